#include "tools/staprun/command_line.hpp"

#include <fmt/core.h>
#include <getopt.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string_view>

#include "platform/base/palette.hpp"
#include "platform/base/process.hpp"

namespace spile::staprun {
namespace {

constexpr const char* usage = R"(Usage: staprun [OPTION...] BUNDLE [NAME=VALUE...]
Runs a bundle that `stap -p4` made. NAME=VALUE sets one of the script's globals.

  -c CMD      start CMD once the probes are live, make it target(), and end when it ends
  -x PID      make PID target()
  -o FILE     write the output to FILE, whose name may hold strftime(3) conversions
  -S MB[,N]   write FILE.0, FILE.1... of this size, and keep the newest N
  -N PID      have ns_pid() and its kin use the namespaces of PID
  --time-limit SECONDS  end after this time
  --cgroup PATH, --container NAME  fire only in the tasks of this cgroup or container
  --json      write lines of JSON; a bundle from `stap --json` adds probes and data to them
  --monitor[=SECONDS], -M SECONDS  show the output, the probes and the arrays while the script runs
  -b MB       size of the buffer for the kernel's output, from 1 to 4095
  -C WHEN     colour messages: never, always or auto
  -w          show no warnings
  -v          say how probes are attached, and where and how often each handler ran
  -V          show the version
  -h          show this help

In the background:
  -L          run there, and hold the newest output in memory
  -D          run there, write to the file of -o, and print the process's id
  -A NAME     show a script's held output and follow it; Ctrl-C ends it, and Ctrl-\ leaves it
  -d NAME     end a script; '*' is all that are not in use
  --name NAME run the script under this name

For other programs:
  --boot      like -D, but wait for the real root file system (stap-onboot)
  --kernel-of print the release that the bundle needs, if any (stap-onboot)
  --serve     take the script from standard input (stap --remote)
  --merge     send totals in place of reports (stap --merge)
  --await     keep a pod alive while stap --remote uses it
  -r N:URI    the values of remote_id() and remote_uri()
)";

template <typename Number>
Number number_option(std::string_view name, std::string_view text, Number least, Number most) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end() && number >= least && number <= most) return number;
  throw std::runtime_error(fmt::format("{} takes a number from {} to {}, not '{}'", name, least, most, text));
}

enum LongOption : int {
  time_limit_code = 256,
  name_code,
  boot_code,
  serve_code,
  kernel_of_code,
  await_code,
  merge_code,
  json_code,
  cgroup_code,
  container_code
};
constexpr std::size_t largest_buffer_mib = 2048;  // that a ring buffer can have

std::chrono::nanoseconds seconds_option(std::string_view text) {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(
      std::chrono::duration<double>(number_option("--time-limit", text, 0.0, 1e9)));
}

std::string color_option(const std::string& when) {
  if (spile::Palette::is_choice(when)) return when;
  throw std::runtime_error(fmt::format("-C takes 'never', 'always' or 'auto', not '{}'", when));
}

// A word that is neither a path nor a file here names an installed bundle.
std::string find_bundle(const std::string& word) {
  if (word.find('/') != std::string::npos || access(word.c_str(), F_OK) == 0) return word;
  utsname system{};
  uname(&system);
  const std::string installed =
      fmt::format("/lib/modules/{}/systemtap/{}{}", system.release, word, word.ends_with(".ko") ? "" : ".ko");
  return access(installed.c_str(), F_OK) == 0 ? installed : word;
}

void apply_session_option(int letter, host::SessionOptions& session) {
  switch (letter) {
    case 'c': session.command = optarg; break;
    case 'x': session.target_pid = number_option("-x", optarg, 0, INT_MAX); break;
    case 'o': session.output_path = optarg; break;
    case 'S': session.rotation = host::parse_rotation(optarg); break;
    case 'N': session.namespaces_pid = number_option("-N", optarg, 1, INT_MAX); break;
    case 'T': number_option("-T (milliseconds between writes)", optarg, 1, INT_MAX); break;  // none waits
    case time_limit_code: session.time_limit = seconds_option(optarg); break;
    case 'b':
      session.ring_bytes = std::min(number_option<std::size_t>("-b", optarg, 1, 4095), largest_buffer_mib)
                           << 20;
      break;
    case 'C': session.color = color_option(optarg); break;
    case 'R':         // several runs of one bundle never clash
    case 'u': break;  // every kernel that Spile supports has uprobes built in
    case 'M':
      session.monitor_interval =
          std::chrono::seconds(number_option("--monitor", optarg ? optarg : "1", 1, 3600));
      break;
    case json_code: session.json = true; break;
    case 'w': session.shows_warnings = false; break;
    case 'v': session.verbose = true; break;
    case 'V':
      fmt::print("Systemtap module loader/runner (version {}, Spile {})\n", SPILE_LANGUAGE_VERSION,
                 SPILE_VERSION);
      std::exit(0);
    case 'h': fmt::print("{}", usage); std::exit(0);
    default: std::fputs(usage, stderr); std::exit(1);
  }
}

void choose_task(CommandLine& line, Task task) {
  if (line.task != Task::run && line.task != task)
    throw std::runtime_error("only one of -L, -D, -A, -d, --boot, --serve and --kernel-of can be given");
  line.task = task;
}

void set_remote(CommandLine& line, const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) throw std::runtime_error(fmt::format("-r takes N:URI, not '{}'", text));
  line.tapset_values = {
      {"__remote_id", std::to_string(number_option("-r", text.substr(0, colon), 0, INT_MAX))},
      {"__remote_uri", text.substr(colon + 1)}};
  line.session.host_name = text.substr(colon + 1);
}

void apply_option(int code, CommandLine& line) {
  switch (code) {
    case 'L': return choose_task(line, Task::hold);
    case 'D': return choose_task(line, Task::daemon);
    case 'A': return choose_task(line, Task::attach);
    case 'd': return choose_task(line, Task::remove);
    case boot_code: return choose_task(line, Task::boot);
    case serve_code: return choose_task(line, Task::serve);
    case kernel_of_code: return choose_task(line, Task::show_kernel);
    case await_code: return choose_task(line, Task::await);
    case merge_code: line.merges = true; return;
    case cgroup_code: line.cgroup = {"--cgroup", optarg}; return;
    case container_code: line.cgroup = {"--container", optarg}; return;
    case 'r': return set_remote(line, optarg);
    case name_code: line.name = optarg; return;
    default: return apply_session_option(code, line.session);
  }
}

void check_combinations(const CommandLine& line) {
  const host::SessionOptions& session = line.session;
  const auto refuse_if = [](bool condition, const char* reason) {
    if (condition) throw std::runtime_error(reason);
  };
  const bool has_file = !session.output_path.empty();
  refuse_if(session.command && session.target_pid != 0, "-c and -x both choose the target; give one of them");
  refuse_if(
      (line.task == Task::attach || line.task == Task::remove) &&
          (session.command || session.target_pid != 0 || session.time_limit || !session.assignments.empty()),
      "the script already runs, so -c, -x, --time-limit and NAME=VALUE cannot apply");
  refuse_if(line.task != Task::run && session.command, "-c cannot be used in the background; use -x");
  refuse_if(session.monitor_interval && (line.task != Task::run || session.json),
            "--monitor cannot be used in the background, or with --json");
  refuse_if(line.task == Task::daemon && !has_file, "-D needs -o");
  refuse_if(line.task == Task::boot && !session.output_path.starts_with('/'),
            "--boot needs -o with a full path");
  refuse_if(line.task == Task::hold && has_file,
            "-L holds the output in memory; use -D to write it to a file");
  refuse_if(session.rotation.max_bytes != 0 && !has_file, "-S needs -o");
}

}  // namespace

CommandLine parse_command_line(std::vector<std::string> words) {
  constexpr option long_options[] = {{"help", no_argument, nullptr, 'h'},
                                     {"version", no_argument, nullptr, 'V'},
                                     {"time-limit", required_argument, nullptr, time_limit_code},
                                     {"name", required_argument, nullptr, name_code},
                                     {"boot", no_argument, nullptr, boot_code},
                                     {"serve", no_argument, nullptr, serve_code},
                                     {"kernel-of", no_argument, nullptr, kernel_of_code},
                                     {"await", no_argument, nullptr, await_code},
                                     {"merge", no_argument, nullptr, merge_code},
                                     {"json", no_argument, nullptr, json_code},
                                     {"monitor", optional_argument, nullptr, 'M'},
                                     {"cgroup", required_argument, nullptr, cgroup_code},
                                     {"container", required_argument, nullptr, container_code},
                                     {}};
  words.insert(words.begin(), "staprun");
  const int argc = static_cast<int>(words.size());
  std::vector<char*> argv = argument_vector(words);

  CommandLine line;
  optind = 0;  // makes glibc start afresh
  for (int code = 0; (code = getopt_long(argc, argv.data(), "c:x:o:T:b:N:C:M:S:r:LDAdRuwvVh", long_options,
                                         nullptr)) != -1;)
    apply_option(code, line);
  if (line.task == Task::serve || line.task == Task::await) return line;
  if (optind == argc) throw std::runtime_error("no bundle was named; see staprun --help");

  line.bundle_path = find_bundle(argv[optind]);
  for (int i = optind + 1; i < argc; i++) {
    const std::string_view word = argv[i];
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals == std::string_view::npos)
      throw std::runtime_error(fmt::format("expected NAME=VALUE after the bundle, not '{}'", word));
    line.session.assignments.emplace_back(word.substr(0, equals), word.substr(equals + 1));
  }
  check_combinations(line);
  return line;
}

}  // namespace spile::staprun
