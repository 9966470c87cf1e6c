#include "compiler/driver/options.hpp"

#include <fmt/core.h>
#include <getopt.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "compiler/source/spelling.hpp"
#include "platform/base/cache.hpp"
#include "platform/base/palette.hpp"
#include "platform/base/process.hpp"

namespace spile::driver {
namespace {

using Warnings = source::Diagnostics::Warnings;
using Value = const std::string&;

constexpr std::int64_t unlimited_actions = INT64_MAX / 16;

// What must wait until every option has been seen.
struct Reading : Options {
  bool suppress_time_limits = false;
  bool bulk = false;
};

std::int64_t to_number(std::string_view what, Value text, std::int64_t least, std::int64_t most,
                       int base = 10) {
  char* end = nullptr;
  errno = 0;
  const std::int64_t number = std::strtoll(text.c_str(), &end, base);
  if (!text.empty() && *end == '\0' && errno == 0 && number >= least && number <= most) return number;
  throw UsageError(fmt::format("{} takes a number from {} to {}, not '{}'", what, least, most, text));
}

bool is_identifier(std::string_view text) {
  return !text.empty() &&
         std::all_of(text.begin(), text.end(), [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

void choose_task(Reading& options, Task task) {
  if (options.task != Task::compile)
    throw UsageError("only one of -l, -L and the --dump options can be given");
  options.task = task;
}

void set_script(Reading& options, std::string text) {
  if (options.script_text)
    throw UsageError("only one script can be given with -e, -l or -L; add others with -E");
  options.script_text = std::move(text);
}

void list(Reading& options, Task task, Value point) {
  choose_task(options, task);
  set_script(options, "probe " + point + " {}");
}

void set_timeout(Reading& options, Value text) {
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (*end != '\0' || !(seconds > 0 && seconds <= 1e9)) {
    throw UsageError(fmt::format("-T takes a positive number of seconds, not '{}'", text));
  }
  options.run.timeout_ms = static_cast<std::int64_t>(std::ceil(seconds * 1000));
}

void set_name(Reading& options, Value text) {
  std::string_view name = text;
  for (const std::string_view suffix : {".ko", ".spile"}) {
    if (!name.ends_with(suffix)) continue;
    name.remove_suffix(suffix.size());
    options.bundle_suffix = suffix;
  }
  if (!is_identifier(name)) {
    throw UsageError(fmt::format("-m takes a name of letters, digits and '_', not '{}'", text));
  }
  options.bundle_name = name;
}

void add_verbosity(Reading& options, Value digits) {
  if (digits.size() > pass_count || digits.find_first_not_of("0123456789") != std::string::npos) {
    throw UsageError(fmt::format("--vp takes one digit for each of up to five passes, not '{}'", digits));
  }
  for (std::size_t i = 0; i < digits.size(); ++i) options.verbosity[i] += digits[i] - '0';
}

void add_definition(Reading& options, Value text) {
  const std::size_t equals = text.find('=');
  const std::string name = text.substr(0, equals);
  if (!is_identifier(name)) throw UsageError(fmt::format("-D takes NAME or NAME=VALUE, not '{}'", text));
  options.analysis.definitions[name] = equals == std::string::npos ? "1" : text.substr(equals + 1);
}

void add_assignment(Reading& options, Value text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos || !is_identifier(text.substr(0, equals))) {
    throw UsageError(fmt::format("-G takes NAME=VALUE, not '{}'", text));
  }
  options.run.assignments.push_back(text);
}

void set_runtime(Reading& options, Value name) {
  if (name == "dyninst") {
    throw UsageError("the dyninst runtime is not supported; `process` probes work in the default runtime");
  }
  if (name != "kernel" && name != "bpf") {
    throw UsageError(fmt::format("--runtime takes 'kernel' or 'bpf', not '{}'", name));
  }
  options.environment.runtime = name;
  options.analysis.runtime = name == "bpf" ? semantics::Runtime::bpf : semantics::Runtime::module;
}

// The default is the key that DKMS makes, which a machine with Secure Boot is likely to trust already.
void set_signing_key(Reading& options, Value paths) {
  const std::size_t comma = paths.find(',');
  if (!paths.empty() && comma == std::string::npos)
    throw UsageError(fmt::format("--sign-module takes the paths KEY,CERTIFICATE, not '{}'", paths));
  options.module.signing_key = paths.empty()
                                   ? module::SigningKey{"/var/lib/dkms/mok.key", "/var/lib/dkms/mok.pub"}
                                   : module::SigningKey{paths.substr(0, comma), paths.substr(comma + 1)};
}

void set_privilege(Reading& options, Value level) {
  if (level != "stapdev" && level != "stapsys" && level != "stapusr") {
    throw UsageError(fmt::format("--privilege takes 'stapdev', 'stapsys' or 'stapusr', not '{}'", level));
  }
  options.environment.privilege = level;
  if (level == "stapdev") return;
  options.cautions.emplace_back("the privilege level only sets systemtap_privilege; it restricts nothing");
}

void set_compatible(Reading& options, Value version) {
  if (version.empty() || !std::isdigit(static_cast<unsigned char>(version[0]))) {
    throw UsageError(fmt::format("--compatible takes a version such as 4.8, not '{}'", version));
  }
  options.environment.compatible = version;
}

void set_color(Reading& options, Value when) {
  options.color = when.empty() ? "always" : when;
  if (!Palette::is_choice(options.color))
    throw UsageError(fmt::format("--color takes 'never', 'always' or 'auto', not '{}'", when));
}

void set_download(Reading& options, Value choice) {
  if (choice == "ask") throw UsageError("--download-debuginfo=ask is not supported: stap never prompts");
  options.download = choice.empty() ? "yes" : choice;
  if (options.download == "no") return;
  if (options.download != "yes") to_number("--download-debuginfo", choice, 1, INT_MAX);
  if (std::getenv("DEBUGINFOD_URLS") == nullptr)
    options.cautions.emplace_back("--download-debuginfo needs the address of a server in DEBUGINFOD_URLS");
}

void set_sysroot(Reading& options, Value folder) {
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error))
    throw UsageError(fmt::format("--sysroot names '{}', which is not a folder", folder));
  options.sysroot = std::filesystem::canonical(folder);
  if (options.sysroot == "/") options.sysroot.clear();
}

void add_target_variable(Reading& options, Value text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) throw UsageError(fmt::format("--sysenv takes NAME=VALUE, not '{}'", text));
  options.target_environment[text.substr(0, equals)] = text.substr(equals + 1);
}

void set_namespaces(Reading& options, Value pid) {
  options.run.namespaces_pid = to_number("--target-namespaces", pid, 1, INT_MAX);
}

void set_architecture(Reading& options, Value name) {
  try {
    options.arch = &Arch::named(name);
  } catch (const std::runtime_error& error) {
    throw UsageError(error.what());
  }
}

void choose_cgroup(Reading& options, const char* option, Value name) {
  if (name.empty()) throw UsageError(fmt::format("{} needs a name", option));
  if (options.run.cgroup) throw UsageError("only one --cgroup or --container can be given");
  options.run.cgroup = {option, name};
}

void set_monitor(Reading& options, Value seconds) {
  options.run.monitor_seconds = seconds.empty() ? 1 : to_number("--monitor", seconds, 1, 3600);
}

void suppress_handler_errors(Reading& options, Value /*none*/) {
  options.analysis.limits.suppress_handler_errors = true;
}

template <int resource>
void add_resource_limit(Reading& options, Value text) {
  options.resource_limits.emplace_back(resource, to_number("--rlimit", text, 0, INT64_MAX, 0));
}

// An option with neither `apply` nor `refusal` asks for something that Spile does anyway or has no need of.
struct Rule {
  const char* name;  // one letter for a short option
  int argument;
  void (*apply)(Reading&, Value) = nullptr;
  const char* refusal = nullptr;

  [[nodiscard]] bool is_short() const { return name[1] == '\0'; }
  [[nodiscard]] std::string spelling() const { return (is_short() ? "-" : "--") + std::string(name); }
};

constexpr int flag = no_argument;
constexpr int needed = required_argument;
constexpr int optional = optional_argument;
constexpr const char* no_servers = "there are no compile servers; build a bundle with -p4 and copy it";
constexpr const char* no_interaction = "there is no interactive shell; --monitor shows a running script";

// clang-format off
constexpr Rule rules[] = {
    {"e", needed, [](Reading& o, Value v) { set_script(o, v); }},
    {"E", needed, [](Reading& o, Value v) { o.extra_scripts.push_back(v); }},
    {"example", flag, [](Reading& o, Value) { o.script_is_example = true; }},
    {"I", needed, [](Reading& o, Value v) { o.library_folders.push_back(v); }},
    {"l", needed, [](Reading& o, Value v) { list(o, Task::list_probes, v); }},
    {"L", needed, [](Reading& o, Value v) { list(o, Task::list_probes_and_variables, v); }},
    {"dump-probe-types", flag, [](Reading& o, Value) { choose_task(o, Task::dump_probe_types); }},
    {"dump-probe-aliases", flag, [](Reading& o, Value) { choose_task(o, Task::dump_probe_aliases); }},
    {"dump-functions", flag, [](Reading& o, Value) { choose_task(o, Task::dump_functions); }},
    {"h", flag, [](Reading& o, Value) { o.task = Task::show_help; }},
    {"help", flag, [](Reading& o, Value) { o.task = Task::show_help; }},
    {"V", flag, [](Reading& o, Value) { o.task = Task::show_version; }},
    {"version", flag, [](Reading& o, Value) { o.task = Task::show_version; }},
    {"clean-cache", flag, [](Reading& o, Value) { o.task = Task::clean_cache; }},
    {"language-server", flag, [](Reading& o, Value) { o.task = Task::serve_editor; }},
    {"check", flag, [](Reading& o, Value) { o.task = Task::check_machine; }},

    {"p", needed, [](Reading& o, Value v) { o.last_pass = to_number("-p", v, 1, pass_count); }},
    {"v", flag, [](Reading& o, Value) { add_verbosity(o, "11111"); }},
    {"verbose", flag, [](Reading& o, Value) { add_verbosity(o, "11111"); }},
    {"vp", needed, add_verbosity},
    {"w", flag, [](Reading& o, Value) { o.warnings = Warnings::suppressed; }},
    {"W", flag, [](Reading& o, Value) { if (o.warnings != Warnings::suppressed) o.warnings = Warnings::fatal; }},
    {"g", flag, [](Reading& o, Value) { o.environment.guru = o.analysis.guru = true; }},
    {"u", flag, [](Reading& o, Value) { o.analysis.unoptimized = true; }},
    {"D", needed, add_definition},
    {"m", needed, set_name},
    {"r", needed, [](Reading& o, Value v) { o.release = v; }},
    {"a", needed, set_architecture},
    {"sysroot", needed, set_sysroot},
    {"sysenv", needed, add_target_variable},
    {"download-debuginfo", optional, set_download},
    {"disable-cache", flag, [](Reading& o, Value) { o.cache_use = CacheUse::none; }},
    {"poison-cache", flag, [](Reading& o, Value) { o.cache_use = CacheUse::write_only; }},
    {"check-version", flag, [](Reading& o, Value) { o.check_version = true; }},
    {"color", optional, set_color},
    {"colour", optional, set_color},
    {"compatible", needed, set_compatible},
    {"runtime", needed, set_runtime},
    {"bpf", flag, [](Reading& o, Value) { set_runtime(o, "bpf"); }},
    {"dyninst", flag, [](Reading& o, Value) { set_runtime(o, "dyninst"); }},
    {"k", flag, [](Reading& o, Value) { o.module.keeps_files = true; }},
    {"tmpdir", needed, [](Reading& o, Value v) { o.module.folder = v; }},
    {"B", needed, [](Reading& o, Value v) { o.module.make_arguments.push_back(v); }},
    {"modinfo", needed, [](Reading& o, Value v) { o.module.information.push_back(v); }},
    {"sign-module", optional, set_signing_key},
    {"privilege", needed, set_privilege},
    {"unprivileged", flag, [](Reading& o, Value) { set_privilege(o, "stapusr"); }},
    {"skip-badvars", flag, [](Reading& o, Value) { o.analysis.skip_bad_variables = true; }},
    {"no-global-var-display", flag, [](Reading& o, Value) { o.analysis.display_globals = false; }},
    {"suppress-handler-errors", flag, suppress_handler_errors},
    {"suppress-time-limits", flag, [](Reading& o, Value) { o.suppress_time_limits = true; }},
    {"force-kernel", flag, [](Reading& o, Value) { o.force_kernel = true; }},
    {"rlimit-as", needed, add_resource_limit<RLIMIT_AS>},
    {"rlimit-cpu", needed, add_resource_limit<RLIMIT_CPU>},
    {"rlimit-nproc", needed, add_resource_limit<RLIMIT_NPROC>},
    {"rlimit-stack", needed, add_resource_limit<RLIMIT_STACK>},
    {"rlimit-fsize", needed, add_resource_limit<RLIMIT_FSIZE>},

    {"c", needed, [](Reading& o, Value v) { o.run.command = v; }},
    {"x", needed, [](Reading& o, Value v) { o.run.target_pid = to_number("-x", v, 0, INT_MAX); }},
    {"o", needed, [](Reading& o, Value v) { o.run.output_path = v; }},
    {"s", needed, [](Reading& o, Value v) { o.run.buffer_mib = to_number("-s", v, 1, 4095); }},
    {"T", needed, set_timeout},
    {"b", flag, [](Reading& o, Value) { o.bulk = true; }},
    {"target-namespaces", needed, set_namespaces},
    {"G", needed, add_assignment},
    {"F", flag, [](Reading& o, Value) { o.run.background = true; }},
    {"S", needed, [](Reading& o, Value v) { o.run.rotation = v; }},
    {"remote", needed, [](Reading& o, Value v) { o.run.remotes.push_back(v); }},
    {"remote-prefix", flag, [](Reading& o, Value) { o.run.remote_prefix = true; }},
    {"merge", flag, [](Reading& o, Value) { o.run.merges = true; }},
    {"json", flag, [](Reading& o, Value) { o.run.json = o.analysis.describes_output = true; }},
    {"cgroup", needed, [](Reading& o, Value v) { choose_cgroup(o, "--cgroup", v); }},
    {"container", needed, [](Reading& o, Value v) { choose_cgroup(o, "--container", v); }},
    {"monitor", optional, set_monitor},
    {"vm", optional, [](Reading& o, Value v) { o.run.vm_series = v; }},
    {"vm-writable", needed, [](Reading& o, Value v) { o.run.vm_writable.push_back(v); }},
    {"t", flag, [](Reading& o, Value) { o.timing = true; }},

    {"d", needed, [](Reading& o, Value v) { o.stack_files.push_back(v); }},
    {"ldd", flag}, {"all-modules", flag}, {"P", flag},
    {"prologue-searching", optional},
    {"save-uprobes", flag}, {"use-server-on-error", optional}, {"R", needed},

    {"q", flag, nullptr, "there is no database of coverage; -t counts each probe's hits"},
    {"i", flag, nullptr, no_interaction},
    {"interactive", flag, nullptr, no_interaction},
    {"use-server", optional, nullptr, no_servers},
    {"list-servers", optional, nullptr, no_servers},
    {"trust-servers", optional, nullptr, no_servers},
};
// clang-format on

// The rules in the forms that getopt_long takes. A long option's code is its place after all letters.
struct GetoptTables {
  static constexpr int first_long_code = 256;
  std::string letters = "-:";  // other words come back as code 1, and a missing argument as ':'
  std::vector<option> names;

  GetoptTables() {
    for (const Rule& rule : rules) {
      if (rule.is_short()) {
        letters += std::string(rule.name) + (rule.argument == needed ? ":" : "");
      } else {
        names.push_back(
            {rule.name, rule.argument, nullptr, first_long_code + static_cast<int>(&rule - rules)});
      }
    }
    names.push_back({});
  }

  static const Rule& rule_for(int code) {
    if (code >= first_long_code) return rules[code - first_long_code];
    return *std::find_if(std::begin(rules), std::end(rules),
                         [&](const Rule& rule) { return rule.is_short() && rule.name[0] == code; });
  }
};

[[noreturn]] void refuse_unknown(std::string_view word) {
  if (optopt >= GetoptTables::first_long_code) {
    throw UsageError(fmt::format("{} takes no value", GetoptTables::rule_for(optopt).spelling()));
  }
  if (optopt != 0) throw UsageError(fmt::format("unknown option '-{}'", static_cast<char>(optopt)));
  std::vector<std::string> spellings;
  for (const Rule& rule : rules) spellings.push_back(rule.spelling());
  const auto guess = source::did_you_mean(word.substr(0, word.find('=')), spellings);
  throw UsageError(fmt::format("unknown option '{}'{}", word, guess.empty() ? "" : "; " + guess[0].message));
}

// Applies the options, and returns the other words.
std::vector<std::string> apply_options(std::vector<std::string>& words, Reading& options) {
  std::string program = "stap";
  std::vector<char*> argv = argument_vector(words);
  const int argc = static_cast<int>(argv.size());
  argv.insert(argv.begin(), program.data());

  const GetoptTables tables;
  std::vector<std::string> others;
  optind = 0;  // makes glibc start afresh
  for (int code = 0;
       (code = getopt_long(argc, argv.data(), tables.letters.c_str(), tables.names.data(), nullptr)) != -1;) {
    if (code == 1) {
      others.emplace_back(optarg);
      continue;
    }
    if (code == '?') refuse_unknown(argv[optind - 1]);
    if (code == ':')
      throw UsageError(fmt::format("{} needs a value", GetoptTables::rule_for(optopt).spelling()));
    const Rule& rule = GetoptTables::rule_for(code);
    if (rule.refusal) throw UsageError(fmt::format("{} is not supported: {}", rule.spelling(), rule.refusal));
    if (rule.apply) rule.apply(options, optarg ? optarg : "");
  }
  others.insert(others.end(), argv.begin() + optind, argv.end() - 1);
  return others;
}

// Other definitions are only for embedded C.
void apply_limits(Reading& options) {
  const auto read = [&](const std::string& name, auto& limit, std::int64_t least, std::int64_t most) {
    const auto found = options.analysis.definitions.find(name);
    if (found == options.analysis.definitions.end()) return false;
    const std::string& text = found->second;
    limit = to_number("-D" + name, text.substr(0, text.find_first_of("uUlL", 1)), least, most, 0);
    return true;
  };
  ir::Limits& limits = options.analysis.limits;
  read("MAXSTRINGLEN", limits.max_string_length, 1, 1 << 20);
  read("MAXMAPENTRIES", limits.max_map_entries, 1, INT_MAX);
  read("MAXBACKTRACE", limits.max_backtrace, 1, 4096);
  read("MAXERRORS", limits.max_errors, 0, INT64_MAX);
  read("MAXSKIPPED", limits.max_skipped, 0, INT64_MAX);
  options.analysis.max_nesting_given = read("MAXNESTING", limits.max_nesting, 0, INT_MAX);
  const bool action_given = read("MAXACTION", limits.max_action, 0, unlimited_actions);
  if (action_given) limits.max_action_interruptible = limits.max_action * 10;
  options.analysis.max_action_given =
      read("MAXACTION_INTERRUPTIBLE", limits.max_action_interruptible, 0, unlimited_actions) || action_given;
  options.callees_match_all = options.analysis.definitions.contains("STAP_CALLEE_MATCHALL");
  if (options.analysis.definitions.contains("STP_NO_OVERLOAD")) limits.overload_protection = false;

  if (!options.suppress_time_limits) return;
  if (!options.analysis.guru) throw UsageError("--suppress-time-limits needs guru mode (-g)");
  limits.max_action = limits.max_action_interruptible = unlimited_actions;
  limits.overload_protection = false;
  options.analysis.max_action_given = false;
}

// Word processors and web pages turn the hyphens of an option into these.
void warn_of_typographic_dashes(const std::vector<std::string>& words, Options& options) {
  for (const std::string& word : words) {
    for (const std::string_view dash : {"\u2011", "\u2013", "\u2014", "\u2212"}) {
      if (!word.starts_with(dash) || !is_identifier(word.substr(dash.size(), 1))) continue;
      options.cautions.push_back(
          fmt::format("'{}' starts with a typographic dash, so it is no option", word));
    }
  }
}

void check_combinations(const Options& options) {
  const RunOptions& run = options.run;
  if (run.command && run.target_pid != 0)
    throw UsageError("-c and -x both choose the target; give one of them");
  if (run.command && run.command->empty()) throw UsageError("-c needs a command");
  if (run.vm_series && run.target_pid != 0)
    throw UsageError("-x names a process that a --vm guest cannot see; use -c");
  if (run.vm_series && !options.release.empty())
    throw UsageError("--vm and -r both choose the kernel; give one of them");
  if (!run.vm_series && !run.vm_writable.empty()) throw UsageError("--vm-writable needs --vm");
  if (run.vm_series && (run.background || !run.rotation.empty() || !run.remotes.empty()))
    throw UsageError("--vm cannot be used with -F, -S or --remote");
  if (run.background && run.command) throw UsageError("-c cannot be used in the background; use -x");
  if (!run.rotation.empty() && run.output_path.empty()) throw UsageError("-S needs -o");
  if (!run.remotes.empty() && !options.release.empty())
    throw UsageError("--remote and -r both choose the kernel; give one of them");
  if (run.merges && run.remotes.empty()) throw UsageError("--merge needs --remote");
  if (run.merges && (run.background || options.force_kernel))
    throw UsageError("--merge reports from this process, so it cannot be used with -F or --force-kernel");
  if (run.json && run.remote_prefix)
    throw UsageError("--remote-prefix would spoil the lines of --json, which name their host anyway");
  if (run.monitor_seconds && (run.background || run.json || run.vm_series || !run.remotes.empty()))
    throw UsageError("--monitor needs this terminal, so it cannot be used with -F, --json, --vm or --remote");
  if (options.analysis.guru && options.environment.privilege != "stapdev") {
    throw UsageError("-g needs the privilege level stapdev");
  }
}

}  // namespace

Options parse_options(std::vector<std::string> words) {
  Reading options;
  options.words = words;
  std::vector<std::string> arguments = apply_options(words, options);
  warn_of_typographic_dashes(arguments, options);
  if (options.script_is_example && !options.script_text && arguments.empty())
    options.task = Task::list_examples;
  if (options.task == Task::compile && !options.script_text) {
    if (arguments.empty()) throw UsageError("a script must be specified");
    options.script_path = arguments.front();
    arguments.erase(arguments.begin());
  }
  options.analysis.argument_count = arguments.size();
  options.environment.arguments = std::move(arguments);
  // Output is one ordered stream, so bulk mode needs only the file of the first CPU.
  std::string& output = options.run.output_path;
  if (options.bulk) output = output.empty() ? "stpd_cpu0" : output + "_0";
  apply_limits(options);
  check_combinations(options);
  return std::move(static_cast<Options&>(options));
}

}  // namespace spile::driver
