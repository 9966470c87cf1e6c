// stap: compiles a script, and runs it here, in a guest or on other hosts.
#include <fmt/core.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "compiler/driver/compilation.hpp"
#include "compiler/driver/files.hpp"
#include "compiler/driver/resources.hpp"
#include "compiler/probes/resolver.hpp"
#include "platform/base/cache.hpp"
#include "platform/base/descriptor.hpp"
#include "platform/base/palette.hpp"
#include "platform/system/clock.hpp"
#include "platform/system/kernel_files.hpp"
#include "runtime/vm/guest.hpp"
#include "tools/stap/check.hpp"
#include "tools/stap/editor/server.hpp"
#include "tools/stap/hosts.hpp"
#include "tools/stap/launch.hpp"

namespace spile::driver {
namespace {

std::string choose_release(const Options& options) {
  if (options.run.vm_series) return vm::resolve_release(*options.run.vm_series, *options.arch);
  const char* from_environment = std::getenv("SYSTEMTAP_RELEASE");
  return options.release.empty() && from_environment ? from_environment : options.release;
}

// A kernel's release may name its processor. The programs that its guest runs are then the ones to probe.
Options for_release(Options options, const std::string& release) {
  options.arch = &Arch::of_release(release, *options.arch);
  if (options.arch != &Arch::of_this_machine()) options.program_root = guest_programs(release);
  return options;
}

// The cgroup is looked for only if a probe point names a program.
probes::ChosenFiles files_of(const CgroupChoice& choice) {
  const auto files = [choice,
                      known = std::make_shared<std::optional<CgroupFiles>>()]() -> const CgroupFiles& {
    return *known ? **known : known->emplace(find_cgroup(choice));
  };
  return {[files] { return files().mapped(); },
          [files](const std::string& path) { return files().find(path); }};
}

int list_names(const Options& options) {
  if (options.run.remotes.empty()) {
    const std::string release = choose_release(options);
    return list(for_release(options, release), release) ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  bool found = false;
  run_on_hosts(options, [&found](const Options& used, const std::string& release) {
    found |= list(used, release);
    return std::nullopt;
  });
  return found ? EXIT_SUCCESS : EXIT_FAILURE;
}

int compile_and_run(const Options& given) {
  if (!given.run.remotes.empty()) return run_on_hosts(given, compile);
  const std::string release = choose_release(given);
  const Options options = for_release(given, release);
  const std::optional<abi::Bundle> bundle = compile(options, release);
  if (!bundle) return EXIT_SUCCESS;
  if (options.verbose(pass_count)) fmt::print(stderr, "Pass 5: starting run.\n");
  if (options.run.vm_series) return run_in_guest(*bundle, options, release);
  run_here(*bundle, options);
}

int perform(const Options& options) {
  for (const auto& [resource, amount] : options.resource_limits) limit_resource(resource, amount);
  set_cache_use(options.cache_use);
  switch (options.task) {
    case Task::compile: return compile_and_run(options);
    case Task::list_probes:
    case Task::list_probes_and_variables:
    case Task::dump_probe_aliases:
    case Task::dump_functions: return list_names(options);
    case Task::dump_probe_types:
      for (const std::string& type : probes::probe_types()) fmt::print("{}\n", type);
      break;
    case Task::show_help: fmt::print("{}", help_text()); break;
    case Task::show_version: fmt::print("{}", version_text()); break;
    case Task::check_machine:
      return check_machine(choose_release(options), options.sysroot) ? EXIT_SUCCESS : EXIT_FAILURE;
    case Task::clean_cache: empty_cache(); break;
    case Task::list_examples: fmt::print("{}", list_of_examples(options)); break;
    case Task::serve_editor: return editor::serve(options, choose_release(options));
  }
  return EXIT_SUCCESS;
}

int run_stap(int argc, char** argv) {
  // A file over the size limit then fails with a message. Unlike SIG_IGN, a handler is not inherited.
  std::signal(SIGXFSZ, [](int /*signal*/) {});
  enter_pending_time_namespace();
  Palette palette;
  const auto complain = [&palette](const std::string& text) {
    std::fputs(palette.paint("ERROR: " + text + "\n").c_str(), stderr);
  };
  try {
    Options options = parse_options(command_words(argc, argv));
    const RunOptions& run = options.run;
    if (run.cgroup && !run.vm_series && options.sysroot.empty()) options.chosen_files = files_of(*run.cgroup);
    palette = Palette(options.color);
    const int status = perform(options);
    check(std::fflush(stdout), "cannot write the output");
    return status;
  } catch (const UsageError& error) {
    complain(fmt::format("{}\nTry 'stap --help' for more information.", error.what()));
  } catch (const std::exception& error) {
    complain(error.what());
  } catch (const PassFailed&) {
    return EXIT_FAILURE;
  }
  return EXIT_FAILURE;
}

}  // namespace
}  // namespace spile::driver

int main(int argc, char** argv) { return spile::driver::run_stap(argc, argv); }
