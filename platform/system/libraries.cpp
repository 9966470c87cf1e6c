#include "platform/system/libraries.hpp"

#include <elf.h>

#include "platform/base/text.hpp"
#include "platform/system/elf_file.hpp"
#include "platform/system/processes.hpp"

namespace spile {
namespace {

class Search {
 public:
  Search(const std::string& library_path, std::string root)
      : library_path_(library_path), root_(std::move(root)) {
    read_configuration("/etc/ld.so.conf");
    system_folders_ += ":/lib64:/usr/lib64:/lib:/usr/lib:/usr/local/lib";
  }

  std::map<std::string, std::string> run(const std::string& program) {
    const std::unique_ptr<ElfFile> file = open(program);
    if (!file) return {};
    if (const std::string loader = file->interpreter(); open(loader)) found_[file_name_of(loader)] = loader;
    add_needs_of(*file);
    return found_;
  }

  [[nodiscard]] std::string find(const std::string& name) const {
    const std::string folders = library_path_ + system_folders_;
    for (const std::string_view folder : split(folders, ":")) {
      for (const std::string& found : expand_glob(root_ + std::string(folder) + '/' + name + '*')) {
        // The linker's libc.so is a script, and a 32-bit library is seldom what is meant.
        std::string path = found.substr(root_.size());
        const std::unique_ptr<ElfFile> file = is_library_named(path, name) ? open(path) : nullptr;
        if (file && file->is_64_bit()) return path;
      }
    }
    return "";
  }

 private:
  [[nodiscard]] std::unique_ptr<ElfFile> open(const std::string& path) const {
    const std::string real = resolve_in_root(root_, path);
    return real.empty() ? nullptr : ElfFile::try_read(open_regular_file(real), real.substr(root_.size()));
  }

  // Each line is a folder, or "include" and patterns for more such files.
  void read_configuration(const std::string& path, int depth = 0) {
    constexpr int deepest_include = 8;
    const std::string text = read_file_or_empty(resolve_in_root(root_, path));
    for (const std::string_view line : split(text, "\n")) {
      const std::vector<std::string_view> words = split(cut(line, '#').first);
      if (!words.empty() && words[0] != "include") (system_folders_ += ':') += words[0];
      for (std::size_t i = 1; i < words.size() && depth < deepest_include; ++i) {
        const std::string pattern =
            root_ + (words[i].starts_with('/') ? "" : "/etc/") + std::string(words[i]);
        for (const std::string& included : expand_glob(pattern))
          read_configuration(included.substr(root_.size()), depth + 1);
      }
    }
  }

  // The older DT_RPATH comes before LD_LIBRARY_PATH, and counts only where there is no DT_RUNPATH.
  [[nodiscard]] std::string folders_for(const ElfFile& user) const {
    const std::vector<std::string> newer = user.dynamic_strings(DT_RUNPATH),
                                   older = user.dynamic_strings(DT_RPATH);
    std::string folders = library_path_;
    if (!newer.empty()) folders += ':' + newer[0];
    if (newer.empty() && !older.empty()) folders.insert(0, older[0] + ':');
    for (const char* origin : {"$ORIGIN", "${ORIGIN}"})
      folders = replaced(folders, origin, folder_of(user.path()));
    return folders + system_folders_;
  }

  void add_needs_of(const ElfFile& user) {
    const std::string folders = folders_for(user);
    for (const std::string& name : user.dynamic_strings(DT_NEEDED)) {
      for (const std::string_view folder : split(folders, ":")) {
        if (found_.contains(name)) break;
        const std::string path = contains(name, "/") ? name : std::string(folder) + '/' + name;
        const std::unique_ptr<ElfFile> library = open(path);
        if (!library || library->arch() != user.arch() || library->is_64_bit() != user.is_64_bit()) continue;
        found_[name] = path;
        add_needs_of(*library);
      }
    }
  }

  const std::string& library_path_;
  std::string root_, system_folders_;
  std::map<std::string, std::string> found_;
};

}  // namespace

std::map<std::string, std::string> needed_libraries(const std::string& program,
                                                    const std::string& library_path,
                                                    const std::string& root) {
  return Search(library_path, root).run(program);
}

std::string find_library(const std::string& name, const std::string& library_path, const std::string& root) {
  return Search(library_path, root).find(name);
}

bool is_library_named(const std::string& path, const std::string& name) {
  const std::string file = file_name_of(path);
  return contains(file, ".so") && (file == name || file.starts_with(name + '.'));
}

}  // namespace spile
