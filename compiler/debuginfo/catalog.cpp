#include "compiler/debuginfo/catalog.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include "compiler/debuginfo/sources.hpp"

namespace spile::debuginfo {
namespace {

constexpr std::string_view kernel_word = "kernel";

class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "spile-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot make the folder " + path_);
    }
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Throws the command's first error message if it fails.
void run(std::vector<std::string> command, const std::string& log, const std::string& purpose) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(),
                            fmt::format("cannot run {} to {}", command[0], purpose));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status == 0) return;
  const Bytes output = Bytes::of_file(log).value_or(Bytes());
  std::string_view message = output.view();
  if (const std::size_t at = message.find("error: "); at != std::string_view::npos) message.remove_prefix(at);
  throw std::runtime_error(fmt::format("cannot {}: {}", purpose, message.substr(0, message.find('\n'))));
}

// "<a.h><b.h>" as #include lines.
std::string include_lines(std::string_view headers) {
  std::string lines;
  for (const std::string_view header : split(headers, '>')) {
    if (!header.starts_with('<') || !headers.ends_with('>') ||
        header.find_first_of("<\n\r\\", 1) != std::string_view::npos) {
      throw std::runtime_error(fmt::format("'{}' is not a list of headers such as <a.h><b.h>", headers));
    }
    lines += fmt::format("#include {}>\n", header);
  }
  return lines;
}

}  // namespace

Catalog::Catalog(Settings settings) : settings_(std::move(settings)), kernel_(settings_) {}

Catalog::~Catalog() = default;

Binary& Catalog::program(const std::string& path) {
  note_other_files();
  const std::string real = real_path(path);
  if (const auto known = programs_.find(real); known != programs_.end()) return *known->second;
  std::unique_ptr<ElfFile> file = ElfFile::open(real);
  if (!file->is_x86()) throw std::runtime_error("'" + real + "' is not built for x86");
  return *(programs_[real] = make_program(std::move(file), settings_.sysroot));
}

Binary& Catalog::named(const std::string& module) {
  if (module.starts_with('<')) return compiled(module, "");
  if (module == kernel_word || module.starts_with("kernel<")) return kernel_.image();
  note_other_files();
  const bool is_path = module.find('/') != std::string::npos;
  if (!is_path || file_name_of(module).find(".ko") != std::string::npos) {
    if (Binary* found = kernel_.module(module)) return *found;
  }
  if (is_path) return program(module.starts_with('/') ? settings_.sysroot + module : module);
  const char* search_path = std::getenv("PATH");
  for (const std::string_view folder : split(search_path != nullptr ? search_path : "", ':')) {
    const std::string path = fmt::format("{}{}/{}", settings_.sysroot, folder, module);
    if (file_exists(path)) return program(path);
  }
  if (file_exists(module)) return program(module);
  // A script cannot know that this kernel has the module built in.
  const Bytes built_in =
      Bytes::of_file(fmt::format("{}/lib/modules/{}/modules.builtin", settings_.sysroot, kernel_.release()))
          .value_or(Bytes());
  if (built_in.view().find("/" + module + ".ko") != std::string_view::npos) return kernel_.image();
  throw std::runtime_error("there is no kernel module or program named '" + module + "'");
}

Binary& Catalog::compiled(const std::string& headers, const std::string& code) {
  note_other_files();
  const std::string key = headers + code;
  if (const auto known = programs_.find(key); known != programs_.end()) return *known->second;
  if (const auto failed = failures_.find(key); failed != failures_.end())
    throw std::runtime_error(failed->second);

  const bool for_kernel = headers.starts_with(kernel_word);
  const std::string source = include_lines(headers.substr(for_kernel ? kernel_word.size() : 0)) + code;
  // Kernel headers change only with the kernel, and kbuild takes seconds.
  const std::string cache_name = for_kernel ? fmt::format("headers-1-{}-{:x}", kernel_.image().build_id(),
                                                          std::hash<std::string>()(source))
                                            : "";
  std::optional<Bytes> object = for_kernel ? read_cache(cache_name) : std::nullopt;
  if (!object) {
    const TemporaryFolder folder;
    const std::string stem = folder.path() + "/types";
    std::ofstream(stem + ".c") << source;
    std::vector<std::string> command = {
        "cc", "-g", "-fno-eliminate-unused-debug-types", "-c", stem + ".c", "-o", stem + ".o"};
    if (!settings_.sysroot.empty()) command.push_back("--sysroot=" + settings_.sysroot);
    if (for_kernel) {
      std::ofstream(folder.path() + "/Kbuild") << "obj-m := types.o\n"
                                                  "ccflags-y := -g -fno-eliminate-unused-debug-types -w\n";
      command = {"make", "-s", "-C", kernel_.build_tree(), "M=" + folder.path(), "types.o"};
    }
    try {
      run(command, stem + ".log", "compile " + headers);
    } catch (const std::runtime_error& error) {
      failures_[key] = error.what();
      throw;
    }
    object = Bytes::of_file(stem + ".o").value_or(Bytes());
    if (for_kernel) write_cache(cache_name, object->view());
  }
  return *(programs_[key] = make_program(std::make_unique<ElfFile>(headers, *object), settings_.sysroot));
}

std::optional<std::int64_t> Catalog::header_constant(const std::string& headers,
                                                     const std::string& expression) {
  try {
    Binary& object =
        compiled(headers, fmt::format("const long long spile_value = (long long)({});\n", expression));
    for (const Symbol& symbol : object.find_symbols("spile_value")) {
      // An address is no constant: it would be filled in by a relocation.
      const std::optional<SectionOffset> place = object.section_offset(symbol.address);
      std::int64_t value = 0;
      const std::string_view bytes = object.bytes_at(symbol.address);
      if (!place || object.section(".rela" + place->section) || bytes.size() < sizeof value) return {};
      std::memcpy(&value, bytes.data(), sizeof value);
      return value;
    }
    return {};
  } catch (const std::runtime_error&) {
    return {};
  }
}

Binary* Catalog::kernel_headers(const std::string& headers) {
  try {
    return &compiled(headers, "");
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

}  // namespace spile::debuginfo
