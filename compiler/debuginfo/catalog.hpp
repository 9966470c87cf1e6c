// Finds and owns the binaries that a script refers to. Making a Catalog touches no file.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/debuginfo/binary.hpp"

namespace spile::debuginfo {

struct Settings {
  std::string release;  // or the path of a build tree, as `stap -r` takes; empty for the running kernel
  std::string sysroot;  // goes before the paths of the kernel's files and of debug files
  const Arch* arch = &Arch::of_this_machine();
  std::string program_root;  // in place of the sysroot, for the programs and headers that it has

  [[nodiscard]] const std::string& root_of_programs() const {
    return sysroot.empty() ? program_root : sysroot;
  }
};

class Kernel {
 public:
  explicit Kernel(const Settings& settings);
  ~Kernel();

  [[nodiscard]] const Arch& arch() const { return arch_; }
  [[nodiscard]] const std::string& release() const { return release_; }
  [[nodiscard]] const std::string& build_tree() const { return build_tree_; }
  [[nodiscard]] bool is_running() const { return is_running_; }
  // Finds a file of this kernel by the path that it has once installed.
  [[nodiscard]] std::string file(const std::string& path) const;
  // Advice for a missing part: "dwarf" or "headers" for a kernel from stap-kernel, and `package` for any
  // other.
  [[nodiscard]] std::string how_to_get(const std::string& part, const std::string& package) const;

  // Values by full name ("CONFIG_HZ"), as the file spells them. Empty if there is no such file.
  const std::map<std::string, std::string, std::less<>>& config();
  bool is_exported(std::string_view symbol);

  Binary& image();  // throws std::runtime_error if this kernel is not installed
  std::vector<std::string> module_names(const std::string& pattern);  // with `_` for `-`
  [[nodiscard]] bool has_read_modules() const { return module_paths_ || !modules_.empty(); }
  Binary* module(const std::string& name_or_path);  // null if there is none

 private:
  const std::map<std::string, std::string>& module_paths();

  const Arch& arch_;
  std::string sysroot_, release_, build_tree_;
  bool is_running_ = false;
  std::optional<std::map<std::string, std::string, std::less<>>> config_;
  std::optional<std::set<std::string, std::less<>>> exports_;
  std::optional<std::map<std::string, std::string>> module_paths_;
  std::unique_ptr<Binary> image_;
  std::map<std::string, std::unique_ptr<Binary>> modules_;
};

class Catalog {
 public:
  explicit Catalog(Settings settings = {});
  ~Catalog();

  Kernel& kernel() { return kernel_; }

  // Whether all answers so far follow from the kernel's image. Whoever looks for other files must say so.
  [[nodiscard]] bool has_read_only_the_kernel() const {
    return !has_read_others_ && !kernel_.has_read_modules();
  }
  void note_other_files() { has_read_others_ = true; }

  // A user program or library. Throws std::runtime_error if the file is missing or is not ELF.
  Binary& program(const std::string& path);

  // A binary as @cast and @var name it: "kernel", a kernel module, a program, "<a.h><b.h>" or
  // "kernel<a.h>". Throws std::runtime_error if there is none.
  Binary& named(const std::string& name);

  // The value of an integer constant expression in C, such as a macro, after including the headers
  // "<a.h><b.h>" or "kernel<a.h>". Empty if it does not compile.
  std::optional<std::int64_t> header_constant(const std::string& headers, const std::string& expression);

  // The types in kernel headers, for the few that the kernel itself does not use. Null if they do not
  // compile.
  Binary* kernel_headers(const std::string& headers);

 private:
  Binary& compiled(const std::string& headers, const std::string& code);

  Settings settings_;
  Kernel kernel_;
  bool has_read_others_ = false;
  std::map<std::string, std::unique_ptr<Binary>> programs_;
  std::map<std::string, std::string> failures_;  // of compiled(), so that each is tried once
};

}  // namespace spile::debuginfo
