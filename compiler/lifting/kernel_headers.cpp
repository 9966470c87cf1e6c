#include "compiler/lifting/kernel_headers.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "compiler/debuginfo/catalog.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile::lifting {
namespace {

// A kernel that was built outside its sources has a Makefile that only includes theirs.
std::string source_tree_of(const std::string& build_tree) {
  if (file_exists(build_tree + "/include/linux/kconfig.h")) return build_tree;
  const std::string makefile = read_file_or_empty(build_tree + "/Makefile");
  for (const std::string_view line : split(makefile, "\n")) {
    const auto [directive, path] = cut(line, ' ');
    if (directive == "include" && path.ends_with("/Makefile"))
      return (std::filesystem::path(build_tree) / path).parent_path();
  }
  return build_tree + "/source";
}

std::vector<std::string> flags_for(const std::string& build_tree, const std::string& source_tree,
                                   const Arch& arch) {
  std::vector<std::string> flags{"-nostdinc",
                                 "-std=gnu11",
                                 "-D__KERNEL__",
                                 "-DMODULE",
                                 "-DKBUILD_MODNAME=\"script\"",
                                 "-DKBUILD_BASENAME=\"script\"",
                                 "-D__NO_FORTIFY",
                                 "-fshort-wchar",
                                 "-fno-PIE",
                                 "-fno-common",
                                 "-fno-stack-protector",
                                 "-fno-strict-aliasing",
                                 "-fno-strict-overflow",
                                 "-fno-delete-null-pointer-checks"};
  const std::string machine = fmt::format("/arch/{}/include", arch.kernel.source_folder);
  for (const std::string& folder :
       {source_tree + machine, build_tree + machine + "/generated", source_tree + "/include",
        build_tree + "/include", source_tree + machine + "/uapi", build_tree + machine + "/generated/uapi",
        source_tree + "/include/uapi", build_tree + "/include/generated/uapi"})
    flags.push_back("-I" + folder);
  // Newer kernels are written in a slightly different C.
  const std::string makefile = read_file_or_empty(source_tree + "/Makefile");
  if (contains(makefile, "-funsigned-char")) flags.emplace_back("-funsigned-char");
  if (contains(makefile, "-fms-extensions") || contains(makefile, "CONFIG_CC_MS_EXTENSIONS"))
    flags.emplace_back("-fms-extensions");
  return flags;
}

std::string layout_checks(debuginfo::Binary& image) {
  std::string checks;
  for (const char* name :
       {"struct task_struct", "struct mm_struct", "struct file", "struct inode", "struct dentry"}) {
    const debuginfo::CType* type = image.has_btf() ? image.find_type(name) : nullptr;
    if (type == nullptr) continue;
    checks += fmt::format("_Static_assert(sizeof({}) == {}, \"clang and the kernel disagree\");\n", name,
                          type->size());
  }
  return checks;
}

}  // namespace

KernelHeaders find_kernel_headers(debuginfo::Kernel& kernel, const Processor& processor) {
  const std::string build_tree = real_path(kernel.build_tree()), source_tree = source_tree_of(build_tree);
  const std::string configuration = build_tree + "/include/generated/autoconf.h";
  if (!file_exists(configuration) || !file_exists(source_tree + "/include/linux/kconfig.h")) {
    refuse("cannot be compiled without the kernel's headers; " +
           kernel.how_to_get("headers", "linux-headers-" + kernel.release()));
  }
  if (kernel.config().contains("CONFIG_RANDSTRUCT") ||
      kernel.config().contains("CONFIG_GCC_PLUGIN_RANDSTRUCT"))
    refuse("is for a kernel whose structures are shuffled");

  KernelHeaders headers{
      .flags = flags_for(build_tree, source_tree, kernel.arch()),
      .configuration = "#include <linux/kconfig.h>\n",
      .checks = layout_checks(kernel.image()),
      .version = fmt::format("{} {}", kernel.release(),
                             std::filesystem::last_write_time(configuration).time_since_epoch().count())};
  headers.flags.insert(headers.flags.end(), processor.clang_flags.begin(), processor.clang_flags.end());
  for (const std::string& option : processor.dropped_options)
    headers.configuration += fmt::format("#undef {}\n", option);
  headers.configuration += "#include <linux/compiler_types.h>\n";
  return headers;
}

}  // namespace spile::lifting
