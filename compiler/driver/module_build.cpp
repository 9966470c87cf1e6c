#include "compiler/driver/module_build.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "compiler/module/c_pieces.hpp"
#include "compiler/module/kbuild.hpp"
#include "platform/base/files.hpp"
#include "platform/base/progress.hpp"
#include "platform/bundle/module_name.hpp"

namespace spile::driver {
namespace {

namespace fs = std::filesystem;

// A folder that stays for the user to look into, or "" if none was asked for.
std::string make_kept_folder(const ModuleOptions& options) {
  if (options.folder.empty()) return options.keeps_files ? TemporaryFolder().keep() : "";
  const fs::path path = fs::absolute(options.folder + "/module");
  fs::remove_all(path);
  fs::create_directories(path);
  fs::permissions(path, fs::perms::owner_all);
  return path;
}

}  // namespace

module::Source module_source(const abi::Bundle& bundle, const Options& options) {
  return module::write_source(bundle, {options.analysis.definitions, options.module.information});
}

bool add_module(abi::Bundle& bundle, const Options& options, debuginfo::Kernel& kernel) {
  if (!kernel.config().empty() && !kernel.config().contains("CONFIG_MODULES")) {
    throw std::runtime_error(fmt::format(
        "kernel {} cannot load modules: it was built without CONFIG_MODULES; use another, as stap --vm does",
        kernel.release()));
  }
  const module::Source source = module_source(bundle, options);
  const std::string kept = make_kept_folder(options.module);
  std::optional<TemporaryFolder> temporary;
  if (!kept.empty()) fmt::print(stderr, "Keeping temporary directory \"{}\"\n", kept);
  const module::BuildOptions build{
      &kernel.arch(),
      kernel.release(),
      fs::absolute(kernel.build_tree()),
      options.module.make_arguments,
      kept.empty() ? temporary.emplace().path() : kept,
      kept.empty() && options.module.make_arguments.empty() && !module::includes_own_files(bundle.program),
      kernel.how_to_get("headers", "linux-headers-" + kernel.release())};
  module::Built built;
  try {
    const Progress progress("building the kernel module");
    built = module::build_module(source.text, build);
  } catch (const module::CompileError& error) {
    fmt::print(stderr, "{}", error.what());
    return false;
  }
  if (options.warnings != source::Diagnostics::Warnings::suppressed) fmt::print(stderr, "{}", built.warnings);
  if (options.module.signing_key) {
    built.code = module::sign_module(abi::with_module_name(built.code, bundle.name),
                                     *options.module.signing_key, build);
  }
  bundle.module = {std::move(built.code), source.looks_up_symbols};
  bundle.bpf.arena = source.arena;
  return true;
}

}  // namespace spile::driver
