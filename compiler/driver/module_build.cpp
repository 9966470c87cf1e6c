#include "compiler/driver/module_build.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "compiler/driver/files.hpp"
#include "compiler/module/kbuild.hpp"
#include "platform/base/progress.hpp"
#include "platform/bundle/module_name.hpp"

namespace spile::driver {
namespace {

namespace fs = std::filesystem;

class BuildFolder {
 public:
  explicit BuildFolder(const ModuleOptions& options)
      : path_(fs::absolute(options.folder.empty() ? make_temporary_folder() : options.folder + "/module")),
        is_kept_(options.keeps_files || !options.folder.empty()) {
    fs::remove_all(path_);
    fs::create_directories(path_);
    fs::permissions(path_, fs::perms::owner_all);
  }
  BuildFolder(const BuildFolder&) = delete;
  BuildFolder& operator=(const BuildFolder&) = delete;

  ~BuildFolder() {
    std::error_code ignored;
    if (is_kept_) {
      std::fprintf(stderr, "Keeping temporary directory \"%s\"\n", path_.c_str());
    } else {
      fs::remove_all(path_, ignored);
    }
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_kept() const { return is_kept_; }

 private:
  std::string path_;
  bool is_kept_;
};

// The cache cannot tell when a header that is not the kernel's has changed.
bool includes_own_files(const abi::Bundle& bundle, const ModuleOptions& options) {
  const auto includes = [](const ir::EmbeddedCode& code) {
    return code.text.find("include \"") != std::string::npos ||
           code.text.find("include </") != std::string::npos;
  };
  const std::vector<ir::EmbeddedCode>& embedded = bundle.program.embedded;
  return !options.make_arguments.empty() || std::any_of(embedded.begin(), embedded.end(), includes);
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
  const BuildFolder folder(options.module);
  const module::BuildOptions build{kernel.release(), fs::absolute(kernel.build_tree()),
                                   options.module.make_arguments, folder.path(),
                                   !folder.is_kept() && !includes_own_files(bundle, options.module)};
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
