#include "compiler/driver/files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "compiler/driver/systemtap_files.hpp"
#include "compiler/source/sources.hpp"
#include "compiler/source/spelling.hpp"
#include "platform/base/files.hpp"
#include "platform/base/process.hpp"
#include "platform/base/text.hpp"

namespace spile::driver {
namespace {

namespace fs = std::filesystem;

// A library keeps the files for other architectures and runtimes in folders of their names.
bool is_foreign_folder(std::string_view name, const Arch& target) {
  constexpr std::array unsupported{"arm",   "i386", "ia64",    "mips", "powerpc",
                                   "riscv", "s390", "dyninst", "bpf"};
  const auto is_named = [&](const Arch* arch) { return name == arch->name; };
  return name != target.name &&
         (std::ranges::count(unsupported, name) != 0 || std::ranges::any_of(Arch::all(), is_named));
}

// The build tree links this folder's contents to the source, so that it looks like an installation.
fs::path shared_folder() { return program_folder().parent_path() / "share" / "spile"; }

enum class Skip : std::uint8_t { foreign, foreign_and_systemtaps };

std::vector<fs::path> files_under(const fs::path& folder, const Arch& target, Skip skip = Skip::foreign) {
  std::vector<fs::path> files;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied);
  for (; entry != fs::recursive_directory_iterator(); ++entry) {
    const std::string name = entry->path().filename();
    std::error_code ignored;
    if (name.starts_with('.') || is_foreign_folder(name, target) ||
        (skip == Skip::foreign_and_systemtaps && is_systemtaps_kernel_folder(entry->path()))) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored)) {
      files.push_back(entry->path());
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

std::vector<std::string> library_folders(const Options& options) {
  std::vector<std::string> folders = options.library_folders;
  const std::string list = environment("SYSTEMTAP_TAPSET");
  for (const std::string_view name : split(list, ":")) folders.emplace_back(name);
  return folders;
}

std::vector<fs::path> package_folders() {
  const std::string data_folders = environment("XDG_DATA_DIRS", "/usr/local/share") + ":/usr/share";
  std::vector<fs::path> folders;
  for (const std::string_view data : split(data_folders, ":")) {
    const fs::path folder = fs::path(data) / "systemtap/tapset";
    std::error_code ignored;
    if (fs::is_directory(folder, ignored)) folders.push_back(folder);
  }
  return folders;
}

// Takes each file once, though the script may lie in a folder of -I and a folder may be named twice.
class LibraryFinder {
 public:
  LibraryFinder(const std::string& script, const Arch& target) : target_(target) {
    std::error_code ignored;
    if (spile::is_regular_file(script)) seen_.insert(fs::canonical(script, ignored));
  }

  // Gives false if the folder has libraries, but all of them are SystemTap's own.
  bool add_users(const fs::path& folder, Libraries& found) {
    bool has_systemtaps = false, has_others = false;
    for (const fs::path& file : files_under(folder, target_)) {
      if (!is_library(file)) continue;
      const fs::path real = fs::canonical(file);
      const bool is_systemtaps = is_systemtaps_own_file(real);
      (is_systemtaps ? has_systemtaps : has_others) = true;
      if (!is_systemtaps) add(file, real, found);
    }
    return has_others || !has_systemtaps;
  }

  void add_tapset(const fs::path& folder, Libraries& found) {
    for (const fs::path& file : files_under(fs::canonical(folder), target_))
      if (is_library(file)) add(file, file, found);
  }

  // The user did not ask for these, so one that cannot be read is no error.
  void add_packages(const fs::path& folder, Libraries& found) {
    for (const fs::path& file : files_under(folder, target_, Skip::foreign_and_systemtaps)) {
      if (!is_library(file) || access(file.c_str(), R_OK) != 0) continue;
      const fs::path real = fs::canonical(file);
      if (!is_systemtaps_own_file(real)) add(file, real, found);
    }
  }

 private:
  static bool is_library(const fs::path& file) {
    return file.extension() == ".stp" || file.extension() == ".stpm";
  }

  void add(const fs::path& file, const fs::path& real, Libraries& found) {
    if (seen_.insert(real).second) (file.extension() == ".stp" ? found.code : found.macros).push_back(file);
  }

  const Arch& target_;
  std::set<fs::path> seen_;
};

void append_words(std::string_view text, std::vector<std::string>& words) {
  constexpr std::string_view spaces = " \t\r\n";
  for (std::size_t at = text.find_first_not_of(spaces); at < text.size();
       at = text.find_first_not_of(spaces, at)) {
    const std::size_t end = text[at] == '#' ? text.find('\n', at) : text.find_first_of(spaces, at);
    if (text[at] != '#') words.emplace_back(text.substr(at, end - at));
    at = end;
  }
}

bool came_from_first_line(std::string_view word, const char* script) {
  // With CRLF line ends, a space after the program's name makes a word of the CR.
  if ((!word.starts_with('-') && word != "\r") || word.find_first_of(" \t\r") == std::string_view::npos ||
      !spile::is_regular_file(script)) {
    return false;
  }
  const std::string text = read_file(script, source::most_file_bytes);
  return text.starts_with("#!") && text.find(word) < text.find('\n');
}

}  // namespace

std::vector<std::string> command_words(int argc, char** argv) {
  std::vector<std::string> words;
  const std::string rc = environment("SYSTEMTAP_DIR", environment("HOME") + "/.systemtap") + "/rc";
  if (spile::is_regular_file(rc)) append_words(source::Sources().load(rc).text, words);
  int next = 1;
  if (argc > 2 && came_from_first_line(argv[1], argv[2])) append_words(argv[next++], words);
  if (next < argc) words.insert(words.end(), argv + next, argv + argc);
  return words;
}

LibraryFiles find_library_files(const Options& options) {
  LibraryFiles found;
  LibraryFinder finder(options.script_path, *options.arch);
  std::error_code ignored;
  for (const std::string& folder : library_folders(options)) {
    if (!fs::is_directory(folder, ignored)) {
      found.missing_folders.push_back(folder);
    } else if (!finder.add_users(folder, found.user)) {
      found.skipped_folders.insert(folder);
    }
  }

  const fs::path tapset = environment("SPILE_TAPSET", shared_folder() / "tapset");
  if (!fs::is_directory(tapset, ignored)) {
    throw std::runtime_error(fmt::format("the tapset folder {} is missing", tapset.string()));
  }
  finder.add_tapset(tapset, found.tapset);
  for (const fs::path& folder : package_folders()) finder.add_packages(folder, found.packages);
  return found;
}

std::string find_script(const Options& options) {
  if (!options.script_is_example) return options.script_path;
  const fs::path folder = shared_folder() / "examples";
  const fs::path wanted = fs::path(options.script_path).replace_extension(".stp");
  std::vector<std::string> names;
  for (const fs::path& file : files_under(folder, *options.arch)) {
    if (file.string().ends_with("/" + wanted.string())) return file;
    if (file.extension() == ".stp") names.push_back(file.stem());
  }
  const auto guess = source::did_you_mean(wanted.stem().string(), names);
  throw std::runtime_error(fmt::format("there is no example '{}' among those that stap --example lists{}",
                                       options.script_path, guess.empty() ? "" : "; " + guess[0].message));
}

// An example's first paragraph, after its #! line, is the question that it answers.
std::string list_of_examples(const Options& options) {
  std::string list;
  for (const fs::path& file : files_under(shared_folder() / "examples", *options.arch)) {
    if (file.extension() != ".stp") continue;
    list += fmt::format("{:<19}", file.stem().string());
    const std::string text = read_file(file);
    for (const std::string_view line : split(cut(text, '\n').second, "\n")) {
      if (!line.starts_with("# ")) break;
      list += line.substr(1);
    }
    list += '\n';
  }
  return list;
}

std::string staprun_path() { return program_folder() / "staprun"; }

}  // namespace spile::driver
