#include "compiler/driver/environment.hpp"

#include <fmt/core.h>
#include <unistd.h>

namespace spile::driver {

syntax::Environment parser_environment(const Options& options, const LibraryFiles& files,
                                       debuginfo::Kernel& kernel) {
  syntax::Environment environment = options.environment;
  environment.architecture = options.arch->name;
  environment.macro_files = {files.user.macros, files.tapset.macros, files.packages.macros};
  environment.kernel_release = [&kernel] { return kernel.release(); };
  environment.kernel_config = [&kernel] {
    const auto& config = kernel.config();
    if (config.empty())
      throw std::runtime_error(
          fmt::format("the configuration of kernel {} is not installed", kernel.release()));
    return std::map<std::string, std::string>(config.begin(), config.end());
  };
  return environment;
}

probes::Options resolver_options(const Options& options) {
  const bool has_copies = options.chosen_files && !options.chosen_files->copies.empty();
  return {.guru = options.analysis.guru,
          .command = options.run.command.value_or(""),
          .target_pid = options.run.target_pid,
          .sysroot = has_copies                ? options.chosen_files->copies
                     : options.sysroot.empty() ? options.program_root
                                               : options.sysroot,
          .environment = options.target_environment,
          .callees_match_all = options.callees_match_all,
          .chosen = options.chosen_files};
}

semantics::Options analysis_options(const Options& options, const LibraryFiles& files) {
  semantics::Options analysis = options.analysis;
  analysis.script_name = options.bundle_name.empty() ? fmt::format("stap_{}", getpid()) : options.bundle_name;
  analysis.tapset_files = files.tapset.code;
  analysis.library_files = files.user.code;
  analysis.package_files = files.packages.code;
  return analysis;
}

}  // namespace spile::driver
