#include "compiler/driver/compilation.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "compiler/debuginfo/catalog.hpp"
#include "compiler/driver/bundle_cache.hpp"
#include "compiler/driver/environment.hpp"
#include "compiler/driver/files.hpp"
#include "compiler/driver/ftrace_sites.hpp"
#include "compiler/driver/module_build.hpp"
#include "compiler/driver/options.hpp"
#include "compiler/driver/resources.hpp"
#include "compiler/ir/passes.hpp"
#include "compiler/lifting/lift.hpp"
#include "compiler/lowering/translate.hpp"
#include "compiler/module/c_pieces.hpp"
#include "compiler/probes/resolver.hpp"
#include "compiler/semantics/listing.hpp"
#include "compiler/semantics/program/program.hpp"
#include "compiler/syntax/printer.hpp"
#include "platform/base/files.hpp"
#include "platform/base/palette.hpp"
#include "platform/bundle/bundle_file.hpp"
#include "platform/bundle/validate.hpp"

namespace spile::driver {
namespace {

using Warnings = source::Diagnostics::Warnings;

// For -p2: what the script came to.
void print_outline(const abi::Bundle& bundle) {
  fmt::print("# globals\n");
  for (const ir::Global& global : bundle.program.globals) {
    std::string keys;
    for (const ir::Type key : global.keys)
      keys += fmt::format("{}{}", keys.empty() ? " [" : ", ", semantics::type_name(key));
    fmt::print("{}:{}{}{}\n", global.name, semantics::type_name(global.type), keys, keys.empty() ? "" : "]");
  }
  fmt::print("# functions\n");
  for (const ir::Function& function : bundle.program.functions) {
    fmt::print("{}:{}\n", function.name, semantics::type_name(function.result));
  }
  fmt::print("# probes\n");
  for (const abi::Site& site : bundle.sites) fmt::print("{}\n", site.point);
}

std::vector<abi::KernelFunction> optional_functions(debuginfo::Binary& kernel) {
  std::vector<abi::KernelFunction> found;
  if (!kernel.has_btf()) return found;
  for (const char* name : abi::optional_functions)
    found.push_back({name, kernel.prototype(name).value_or(debuginfo::Prototype{}).btf_id});
  return found;
}

std::uint32_t task_name_offset(debuginfo::Binary& kernel) {
  const debuginfo::CType* task = kernel.has_btf() ? kernel.find_type("struct task_struct") : nullptr;
  if (task == nullptr) return 0;
  const std::vector<debuginfo::Member>& members = task->body().members;
  const auto name = std::ranges::find(members, "comm", &debuginfo::Member::name);
  return name == members.end() ? 0 : name->bit_offset / 8;
}

void check_ir(const abi::Bundle& bundle, std::string_view pass) {
  try {
    abi::validate_program(bundle.program, true);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("the IR was checked after {}, and {}", pass, error.what()));
  }
}

// Passes 1 to 4, and the listings.
class Compilation {
 public:
  Compilation(const Options& options, const std::string& release)
      : options_(options),
        files_(find_library_files(options)),
        diagnostics_(options.task == Task::compile ? options.warnings : Warnings::suppressed,
                     [this](const source::Diagnostic& diagnostic) { show(diagnostic); }),
        catalog_({release, options.sysroot, options.arch, options.program_root}),
        resolver_(catalog_, resolver_options(options)),
        parser_(sources_, diagnostics_, environment()),
        analysis_(analysis_options(options, files_)) {}

  // Gives the bundle if it is to be run.
  std::optional<abi::Bundle> compile() {
    parse();
    if (options_.last_pass == 1) {
      for (const syntax::Script& script : scripts_) fmt::print("{}", syntax::to_text(script));
      return std::nullopt;
    }
    BundleCache cache(options_, script_texts_, files_, catalog_.kernel());
    std::optional<abi::Bundle> bundle = may_use_cache() ? cache.find() : std::nullopt;
    if (bundle) {
      bundle->name = analysis_.script_name;
    } else {
      bundle = translate();
      if (!bundle) return std::nullopt;
      if (may_use_cache() && !uses_module_ && catalog_.has_read_only_the_kernel()) cache.store(*bundle);
    }
    save(*bundle);
    if (options_.last_pass == 4) return std::nullopt;
    return bundle;
  }

  // Whether there was anything to list.
  bool list() {
    parse();
    const bool with_internal = options_.verbose(2);
    std::vector<std::string> lines;
    if (options_.task == Task::dump_probe_aliases) {
      lines = semantics::list_aliases(inputs(), with_internal);
    } else if (options_.task == Task::dump_functions) {
      lines = semantics::list_functions(inputs(), with_internal);
    } else {
      lines = semantics::list_probes(scripts_, inputs(), options_.task == Task::list_probes_and_variables);
    }
    for (const std::string& line : lines) fmt::print("{}\n", line);
    report(2, fmt::format("listed {} names", lines.size()));
    if (lines.empty() && isatty(STDERR_FILENO) != 0 && !options_.verbose(2)) explain_empty_listing();
    return !lines.empty();
  }

 private:
  void explain_empty_listing() const {
    for (const source::Diagnostic& diagnostic : diagnostics_.all())
      fmt::print(stderr, "{}", Palette(options_.color).paint(source::render(diagnostic, sources_)));
    if (scripts_.empty() || scripts_[0].probes.empty()) return;
    const std::vector<syntax::PointComponent>& point = scripts_[0].probes[0].points[0].components;
    if (point.size() == 1 && !point[0].argument.present())
      fmt::print(stderr, "To list the kernel's functions, write 'kernel.function(\"{}\")'.\n", point[0].name);
  }

  // A run from the cache would leave out the messages.
  [[nodiscard]] bool may_use_cache() const {
    const bool is_verbose = std::ranges::any_of(options_.verbosity, [](int level) { return level > 0; });
    return options_.last_pass >= 4 && !has_shown_diagnostics_ && !is_verbose;
  }

  // Passes 2 to 4. Gives nothing if an earlier one is the last.
  std::optional<abi::Bundle> translate() {
    abi::Bundle bundle = analyse();
    if (options_.last_pass == 2) {
      print_outline(bundle);
      return std::nullopt;
    }
    bundle.stack_files = options_.stack_files;
    choose_back_end(bundle);
    optimise(bundle);
    if (options_.last_pass == 3) {
      fmt::print("{}", uses_module_ ? module_source(bundle, options_).text : ir::to_text(bundle));
      return std::nullopt;
    }
    if (ir::needs_kernel(bundle)) {
      bundle.kernel_release = catalog_.kernel().release();
      bundle.kernel_build_id = catalog_.kernel().image().build_id();
    }
    build(bundle);
    return bundle;
  }

  syntax::Environment environment() { return parser_environment(options_, files_, catalog_.kernel()); }

  semantics::Inputs inputs() { return {analysis_, sources_, diagnostics_, parser_, catalog_, resolver_}; }

  // A listing that matches nothing says so by its exit status alone, as wrappers expect.
  void show(const source::Diagnostic& diagnostic) {
    has_shown_diagnostics_ = true;
    const bool quiet = options_.task != Task::compile && !options_.verbose(2);
    if (quiet && diagnostic.severity != source::Severity::parse_error) return;
    fmt::print(stderr, "{}", Palette(options_.color).paint(source::render(diagnostic, sources_)));
  }

  void report(int pass, std::string_view outcome) {
    const std::string cost = stopwatch_.lap();
    if (options_.verbose(pass)) fmt::print(stderr, "Pass {}: {}, {}.\n", pass, outcome, cost);
  }

  void stop_if_failed(int pass, std::string_view activity) const {
    if (!diagnostics_.failed()) return;
    fmt::print(stderr, "Pass {}: {} failed{}.\n", pass, activity,
               diagnostics_.error_count() == 0 ? ", as -W makes warnings errors" : "");
    throw PassFailed{};
  }

  void add_script(const source::File& file) {
    script_texts_.push_back(file.text);
    scripts_.push_back(parser_.parse(file, syntax::Role::user_script));
    if (options_.check_version && !diagnostics_.failed()) check_version(file);
  }

  // The language changed after each of these versions.
  void check_version(const source::File& file) {
    for (const char* version : {"3.3", "2.9"}) {
      source::Diagnostics unseen;
      syntax::Environment older = environment();
      older.compatible = version;
      const syntax::Script script =
          syntax::Parser(sources_, unseen, older).parse(file, syntax::Role::user_script);
      if (syntax::to_text(script) == syntax::to_text(scripts_.back())) continue;
      return diagnostics_.warning(
          "version-specific", {},
          fmt::format("{} is read differently with --compatible={}", file.name, version));
    }
  }

  void parse() {
    for (const std::string& caution : options_.cautions) diagnostics_.warning("weaker-option", {}, caution);
    for (const std::string& folder : files_.missing_folders) {
      diagnostics_.warning("missing-folder", {},
                           fmt::format("the library folder '{}' does not exist", folder));
    }
    for (const std::string& folder : files_.skipped_folders) {
      diagnostics_.warning("foreign-tapset", {},
                           fmt::format("SystemTap's own tapset, in '{}', is skipped", folder));
    }
    if (options_.script_text) {
      add_script(sources_.add("<input>", *options_.script_text));
    } else if (options_.script_path == "-") {
      add_script(sources_.add("<input>", source::read_standard_input()));
    } else if (options_.task == Task::compile) {
      add_script(sources_.load(find_script(options_)));
    }
    for (const std::string& text : options_.extra_scripts) add_script(sources_.add("<input>", text));
    // A bundle that is only built must carry its own time limit.
    if (options_.run.timeout_ms != 0 && options_.last_pass == 4) {
      add_script(
          sources_.add("<timeout>", fmt::format("probe timer.ms({}) {{ exit() }}", options_.run.timeout_ms)));
    }
    report(1, fmt::format("parsed user script and found {} library scripts",
                          files_.tapset.code.size() + files_.user.code.size()));
    stop_if_failed(1, "parse");
  }

  abi::Bundle analyse() {
    lowering::Translation translation = lowering::translate(scripts_, inputs());
    if (options_.verbose(2)) {
      for (const std::string& note : translation.notes) fmt::print(stderr, "{}\n", note);
    }
    stop_if_failed(2, "analysis");
    for (const std::size_t number : parser_.unused_arguments()) {
      diagnostics_.warning("unused-argument", {},
                           fmt::format("unused command line option ${0}/@{0}", number));
    }
    abi::Bundle& bundle = translation.bundle;
    script_globals_ = translation.script_globals;
    report(2, fmt::format("analyzed script: {} probes, {} functions, {} globals", bundle.sites.size(),
                          bundle.program.functions.size(), bundle.program.globals.size()));
    stop_if_failed(2, "analysis");
    bundle.name = analysis_.script_name;
    bundle.machine = options_.arch->name;
    return std::move(bundle);
  }

  std::optional<std::string> why_module_is_needed(const abi::Bundle& bundle) {
    if (std::optional<std::string> reason = module::why_needed(bundle, files_.tapset.code)) return reason;
    // Where no module can be had, a function's other copies still work on BPF, and staprun warns of this one.
    const bool may_build = options_.analysis.runtime == semantics::Runtime::automatic &&
                           file_exists(catalog_.kernel().build_tree() + "/Module.symvers");
    const std::optional<std::string> function =
        named_function_without_ftrace(bundle, scripts_, catalog_.kernel(), may_build);
    if (!function) return std::nullopt;
    return fmt::format("the probe on {} (which has no ftrace site)", *function);
  }

  lifting::Settings lifting_settings() { return {catalog_.kernel(), options_.analysis.definitions}; }

  // Gives the reason if there is C that cannot run on BPF.
  std::optional<std::string> lift_embedded_c(abi::Bundle& bundle) {
    if (module::subjects_of(bundle.program, ir::Op::embedded).empty()) return std::nullopt;
    if (!options_.module.make_arguments.empty()) return "the embedded C (whose meaning -B may change)";
    if (module::includes_own_files(bundle.program)) catalog_.note_other_files();
    return lifting::lift_embedded_c(bundle, lifting_settings());
  }

  void choose_back_end(abi::Bundle& bundle) {
    std::optional<std::string> reason = why_module_is_needed(bundle);
    const semantics::Runtime runtime = options_.analysis.runtime;
    if (!reason && runtime != semantics::Runtime::module) reason = lift_embedded_c(bundle);
    uses_module_ = reason || runtime == semantics::Runtime::module;
    if (reason && runtime == semantics::Runtime::bpf) {
      diagnostics_.error("needs-module", {}, *reason + " needs a kernel module, which --bpf rules out");
      stop_if_failed(2, "analysis");
    }
    if (reason && runtime == semantics::Runtime::automatic && options_.warnings != Warnings::suppressed)
      fmt::print(stderr, "Using a kernel module, not BPF, because of {}.\n", *reason);
    if (uses_module_) lifting::narrow_effects(bundle, lifting_settings());
    if (!uses_module_) drop_functions_without_ftrace(bundle, catalog_.kernel());
  }

  void optimise(abi::Bundle& bundle) {
    // The tests set this, so that a pass which breaks the IR is named.
    const char* setting = std::getenv("SPILE_CHECK_IR");
    const bool checks_ir = setting != nullptr && *setting != '\0';
    if (checks_ir) check_ir(bundle, "lowering");
    std::string times;
    auto start = std::chrono::steady_clock::now();
    const auto after_pass = [&](std::string_view name) {
      const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
      times += fmt::format("{} {} {:.2f}", times.empty() ? "" : ",", name, time.count());
      if (checks_ir) check_ir(bundle, name);
      start = std::chrono::steady_clock::now();
    };
    const auto bpf_can_stop_interrupts = [this] {
      debuginfo::Binary& kernel = catalog_.kernel().image();
      return kernel.has_btf() && kernel.prototype("bpf_local_irq_save").has_value();
    };
    if (options_.run.monitor_seconds)
      ir::add_monitoring(bundle, script_globals_, std::chrono::seconds(*options_.run.monitor_seconds));
    ir::run_passes(bundle,
                   {options_.force_kernel, uses_module_, options_.timing && !options_.run.monitor_seconds,
                    options_.run.merges, after_pass, bpf_can_stop_interrupts});
    uses_module_ = uses_module_ && ir::needs_kernel(bundle);
    report(3, "optimised the program");
    if (options_.verbose(3)) fmt::print(stderr, "  IR passes, in ms:{}.\n", times);
  }

  void build(abi::Bundle& bundle) {
    const bool needs_kernel = ir::needs_kernel(bundle);
    if (uses_module_ && !add_module(bundle, options_, catalog_.kernel())) {
      fmt::print(stderr, "Pass 4: compilation failed.\n");
      throw PassFailed{};
    }
    if (needs_kernel && !uses_module_) {
      bundle.bpf = compile_or_recall_bpf(bundle);
      bundle.task_name_offset = task_name_offset(catalog_.kernel().image());
      bundle.kernel_functions = optional_functions(catalog_.kernel().image());
    }
    report(4, uses_module_   ? "compiled to a kernel module"
              : needs_kernel ? "compiled to BPF"
                             : "found nothing to compile for the kernel");
  }

  void save(const abi::Bundle& bundle) const {
    const bool named = !options_.bundle_name.empty();
    if (!named && options_.last_pass > 4) return;
    const std::string path =
        (named ? "" : TemporaryFolder().keep() + "/") + bundle.name + options_.bundle_suffix;
    abi::write_bundle(bundle, path);
    if (options_.last_pass == 4) fmt::print("{}\n", path);
  }

  const Options& options_;
  LargeStack stack_;
  DownloadSettings download_{options_.download};
  Stopwatch stopwatch_;
  LibraryFiles files_;
  source::Sources sources_;
  source::Diagnostics diagnostics_;
  debuginfo::Catalog catalog_;
  probes::Resolver resolver_;
  syntax::Parser parser_;
  semantics::Options analysis_;
  std::vector<syntax::Script> scripts_;
  std::vector<std::string> script_texts_;
  std::vector<ir::GlobalId> script_globals_;
  bool uses_module_ = false;
  bool has_shown_diagnostics_ = false;
};

}  // namespace

std::optional<abi::Bundle> compile(const Options& options, const std::string& release) {
  return Compilation(options, release).compile();
}

bool list(const Options& options, const std::string& release) { return Compilation(options, release).list(); }

}  // namespace spile::driver
