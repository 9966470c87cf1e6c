// Finds the files of an installed kernel and its modules.
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "compiler/debuginfo/binary_files.hpp"
#include "compiler/debuginfo/boot_image.hpp"
#include "compiler/debuginfo/catalog.hpp"
#include "compiler/debuginfo/remote_kernel.hpp"
#include "platform/base/cache.hpp"
#include "platform/base/compression.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"
#include "platform/system/kernel_files.hpp"

namespace spile::debuginfo {
namespace {

std::string text_of(const std::string& path) {
  const std::optional<Bytes> bytes = Bytes::of_file(path);
  if (!bytes) return {};
  return decompress(bytes->view()).value_or(std::string(bytes->view()));
}

std::string remote_text(const std::string& path) {
  const std::string bytes = RemoteKernel::file(path);
  return decompress(bytes).value_or(bytes);
}

std::string package_advice(const Kernel& kernel) {
  const std::string& release = kernel.release();
  const bool is_ubuntu = text_of("/etc/os-release").find("ubuntu") != std::string::npos;
  return kernel.how_to_get("dwarf",
                           file_exists("/etc/redhat-release")
                               ? "kernel-debuginfo-" + release
                               : fmt::format("linux-image-{}-{}", release, is_ubuntu ? "dbgsym" : "dbg"));
}

class ImageFiles : public BinaryFiles {
 public:
  ImageFiles(const Kernel& kernel, const std::string& sysroot) : BinaryFiles(sysroot), kernel_(kernel) {}

  ElfFile* file() override { return debug_file(); }

  ElfFile* debug_file() override {
    if (!debug_file_) debug_file_ = find_debug_file();
    return debug_file_->get();
  }

  std::string build_id() override {
    if (std::string id = running_build_id(); !id.empty()) return id;
    return debug_file() != nullptr ? debug_file()->build_id() : boot_facts().build_id;
  }

  Bytes btf() override {
    // A debug file that is open already is mapped, and the kernel's own copy would have to be read.
    const bool is_at_hand = debug_file_ && *debug_file_ && !(*debug_file_)->contents(".BTF").empty();
    if (kernel_.is_running() && !is_at_hand) {
      if (std::optional<Bytes> bytes = Bytes::of_file("/sys/kernel/btf/vmlinux")) return *bytes;
    }
    if (debug_file() != nullptr) {
      if (const std::string_view bytes = debug_file()->contents(".BTF"); !bytes.empty())
        return Bytes::borrow(bytes);
    }
    if (std::string bytes = remote_text("/sys/kernel/btf/vmlinux"); !bytes.empty())
      return Bytes(std::move(bytes));
    return boot_facts().btf;
  }

  SymbolTable symbols() override {
    if (debug_file() != nullptr) return BinaryFiles::symbols();
    std::vector<std::string> paths = {kernel_.file("/boot/System.map-" + kernel_.release()),
                                      kernel_.build_tree() + "/System.map"};
    if (kernel_.is_running()) paths.insert(paths.begin(), "/proc/kallsyms");
    if (RemoteKernel::is_chosen()) paths = {"/proc/kallsyms"};
    for (const std::string& path : paths) {
      symbol_text_ = RemoteKernel::is_chosen() ? remote_text(path) : text_of(path);
      SymbolTable table = SymbolTable::parse(symbol_text_);
      if (!table.named("_stext").empty()) return table;  // Debian's System.map is only a notice
    }
    return SymbolTable({});
  }

  std::string how_to_get_dwarf() override { return package_advice(kernel_); }

  bool is_installed() {
    return kernel_.is_running() || RemoteKernel::is_chosen() || !boot_path().empty() ||
           debug_file() != nullptr;
  }

 private:
  struct BootFacts {
    std::string build_id;
    Bytes btf;
  };

  [[nodiscard]] std::string running_build_id() const {
    const std::string notes = "/sys/kernel/notes";
    return build_id_in(kernel_.is_running() ? text_of(notes) : remote_text(notes));
  }

  // Unpacking the boot image to compare build ids would cost more than all else. staprun compares them.
  std::unique_ptr<ElfFile> find_debug_file() {
    const std::string& release = kernel_.release();
    std::string id = running_build_id();
    if (std::unique_ptr<ElfFile> file = search.at(kernel_.build_tree() + "/vmlinux", id)) return file;
    for (const std::string& path : vmlinux_paths(release)) {
      if (std::unique_ptr<ElfFile> file = search.at(kernel_.file(path), id)) return file;
    }
    if (id.empty()) id = boot_facts().build_id;
    std::unique_ptr<ElfFile> file = search.by_build_id(id);
    return file ? std::move(file) : search.from_server(id);
  }

  [[nodiscard]] std::string boot_path() const {
    for (const std::string& path : {kernel_.file("/boot/vmlinuz-" + kernel_.release()),
                                    kernel_.file("/lib/modules/" + kernel_.release() + "/vmlinuz"),
                                    kernel_.build_tree() + "/vmlinux"}) {
      if (file_exists(path)) return path;
    }
    return {};
  }

  const BootFacts& boot_facts() {
    if (!boot_facts_) boot_facts_ = read_boot_facts();
    return *boot_facts_;
  }

  // Cached as the build id, padded to a fixed size that keeps the BTF after it aligned.
  [[nodiscard]] BootFacts read_boot_facts() const {
    constexpr std::size_t id_size = 128;
    const std::string path = boot_path();
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) return {};
    const CacheEntry entry("boot", fmt::format("{} {} {}", path, status.st_size, status.st_ctim.tv_sec));
    std::optional<Bytes> facts = entry.read();
    if (!facts || facts->view().size() < id_size) {
      const std::optional<Bytes> image = Bytes::of_file(path);
      if (!image) return {};
      auto [made, btf] = read_vmlinux(path, kernel_.arch().kernel.boot_payload(image->view()));
      made.resize(id_size);
      made += btf;
      entry.write(made);
      facts = Bytes(std::move(made));
    }
    return {std::string(facts->data(), strnlen(facts->data(), id_size)), facts->from(id_size)};
  }

  const Kernel& kernel_;
  std::optional<std::unique_ptr<ElfFile>> debug_file_;
  std::optional<BootFacts> boot_facts_;
  std::string symbol_text_;
};

std::string without_compression_suffix(const std::string& path) {
  return path.substr(0, path.rfind(".ko")) + ".ko";
}

std::string module_name(const std::string& path) {
  std::string name = file_name_of(path);
  name = name.substr(0, name.rfind(".ko"));
  std::replace_if(name.begin(), name.end(), [](char letter) { return letter == '-' || letter == ','; }, '_');
  return name;
}

class ModuleFiles : public BinaryFiles {
 public:
  ModuleFiles(std::string path, const Kernel& kernel, const std::string& sysroot)
      : BinaryFiles(sysroot), path_(std::move(path)), kernel_(kernel) {}

  // The sections of a module have addresses only within one file, so all must come from the same one.
  ElfFile* file() override { return debug_file() != nullptr ? debug_file() : &installed(); }

  ElfFile* debug_file() override {
    if (!debug_file_) debug_file_ = find_debug_file();
    if (*debug_file_) return debug_file_->get();
    return installed().has_dwarf() ? &installed() : nullptr;
  }

  // The installed file is the one whose BTF was built against the kernel's.
  Bytes btf() override { return Bytes::borrow(installed().contents(".BTF")); }
  std::string_view btf_stand_ins() override { return installed().contents(".BTF.base"); }

  std::string how_to_get_dwarf() override { return package_advice(kernel_); }

 private:
  ElfFile& installed() {
    if (!installed_) installed_ = ElfFile::open(path_);
    return *installed_;
  }

  std::unique_ptr<ElfFile> find_debug_file() {
    const bool is_packed = !path_.ends_with(".ko");  // and so costly to open: staprun compares build ids
    if (!is_packed && installed().has_dwarf()) return nullptr;
    const std::string id = is_packed ? "" : installed().build_id();
    if (const std::size_t installed_at = path_.rfind("/lib/modules/"); installed_at != std::string::npos) {
      const std::string path = "/usr/lib/debug" + without_compression_suffix(path_.substr(installed_at));
      for (const char* suffix : {"", ".debug"}) {
        if (std::unique_ptr<ElfFile> file = search.at(kernel_.file(path + suffix), id)) return file;
      }
    }
    return installed().has_dwarf() ? nullptr : search.for_file(installed());
  }

  std::string path_;
  const Kernel& kernel_;
  std::unique_ptr<ElfFile> installed_;
  std::optional<std::unique_ptr<ElfFile>> debug_file_;
};

}  // namespace

Kernel::Kernel(const Settings& settings)
    : arch_(*settings.arch), sysroot_(settings.sysroot), release_(settings.release) {
  utsname running{};
  uname(&running);
  if (release_.empty()) release_ = running.release;
  if (release_.starts_with('/')) {
    build_tree_ = release_;
    const std::string text = text_of(build_tree_ + "/include/config/kernel.release");
    release_ = text.empty() ? file_name_of(build_tree_) : text.substr(0, text.find('\n'));
  }
  is_running_ = !RemoteKernel::is_chosen() && sysroot_.empty() && release_ == running.release;
  if (build_tree_.empty()) build_tree_ = file("/lib/modules/" + release_ + "/build");
}

// The cache may be another user's, as under `sudo -E`, so it never describes the kernel that runs here.
std::string Kernel::file(const std::string& path) const {
  return sysroot_.empty() && !is_running_ ? kernel_file(release_, path) : sysroot_ + path;
}

std::string Kernel::how_to_get(const std::string& part, const std::string& package) const {
  if (file_exists(file("/.parts"))) return fmt::format("run stap-kernel {} {}", release_, part);
  return "install the package " + package;
}

Kernel::~Kernel() = default;

const std::map<std::string, std::string, std::less<>>& Kernel::config() {
  if (config_) return *config_;
  std::string text = remote_text("/boot/config-" + release_);
  if (text.empty()) text = remote_text("/proc/config.gz");
  if (text.empty()) text = text_of(build_tree_ + "/.config");
  if (text.empty()) text = text_of(file("/boot/config-" + release_));
  if (text.empty() && is_running_) text = text_of("/proc/config.gz");
  config_.emplace();
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t equals = line.find('=');
    if (line.starts_with("CONFIG_") && equals != std::string_view::npos) {
      config_->emplace(line.substr(0, equals), line.substr(equals + 1));
    }
  }
  return *config_;
}

bool Kernel::is_exported(std::string_view symbol) {
  if (!exports_) {
    exports_.emplace();
    const std::string text = text_of(build_tree_ + "/Module.symvers");
    for (const std::string_view line : split(text, "\n")) {
      if (const auto columns = split(line, "\t"); columns.size() > 1) exports_->emplace(columns[1]);
    }
    constexpr std::string_view prefix = "__ksymtab_";
    if (text.empty()) {
      for (const Symbol& entry : image().symbols()) {
        if (entry.name.starts_with(prefix)) exports_->emplace(entry.name.substr(prefix.size()));
      }
    }
  }
  return exports_->contains(symbol);
}

Binary& Kernel::image() {
  if (image_) return *image_;
  auto files = std::make_unique<ImageFiles>(*this, sysroot_);
  if (!files->is_installed()) {
    throw std::runtime_error(
        fmt::format("kernel {0} is not installed: there is no {1}/boot/vmlinuz-{0}", release_, sysroot_));
  }
  image_ = make_binary(Binary::Kind::kernel, "kernel", arch_, std::move(files));
  return *image_;
}

const std::map<std::string, std::string>& Kernel::module_paths() {
  if (module_paths_) return *module_paths_;
  module_paths_.emplace();
  const std::string list = file("/lib/modules/" + release_ + "/modules.dep");
  const std::string folder = folder_of(list) + "/";
  const std::string text = text_of(list);
  for (const std::string_view line : split(text, "\n")) {
    const std::string path(line.substr(0, line.find(':')));
    module_paths_->emplace(module_name(path), path.starts_with('/') ? sysroot_ + path : folder + path);
  }
  return *module_paths_;
}

std::vector<std::string> Kernel::module_names(const std::string& pattern) {
  const std::string plain = pattern.find('[') == std::string::npos ? module_name(pattern) : pattern;
  std::vector<std::string> names;
  for (const auto& [name, path] : module_paths()) {
    if (matches(plain, name)) names.push_back(name);
  }
  return names;
}

Binary* Kernel::module(const std::string& name_or_path) {
  const std::string name = module_name(name_or_path);
  std::string path = name_or_path;
  if (path.find('/') == std::string::npos) {
    const auto known = module_paths().find(name);
    if (known == module_paths().end()) return nullptr;
    path = known->second;
  }
  if (!file_exists(path)) return nullptr;
  std::unique_ptr<Binary>& binary = modules_[path];
  if (!binary) {
    binary = make_binary(Binary::Kind::module, name, arch_,
                         std::make_unique<ModuleFiles>(path, *this, sysroot_), &image());
  }
  return binary.get();
}

}  // namespace spile::debuginfo
