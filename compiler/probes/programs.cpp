#include "compiler/probes/programs.hpp"

#include <fmt/core.h>
#include <glob.h>
#include <unistd.h>
#include <wordexp.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "compiler/probes/sysroot.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile::probes {
namespace {

namespace fs = std::filesystem;

std::string first_line(const std::string& path) {
  std::string line(256, '\0');
  std::ifstream(path).getline(line.data(), static_cast<std::streamsize>(line.size()));
  return line.substr(0, line.find('\0'));
}

bool is_elf(const std::string& path) {
  return is_regular_file(path) && first_line(path).starts_with("\177ELF");
}

std::vector<std::string> expand_glob(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::string search_path(const Options& options, const std::string& name) {
  if (name.find('/') == std::string::npos) {
    for (const std::string& folder : folders_in(options, "PATH")) {
      const std::string path = in_sysroot(options, folder + '/' + name);
      if (is_regular_file(path) && access(path.c_str(), X_OK) == 0) return path;
    }
  }
  std::string path = in_sysroot(options, name);
  if (!is_regular_file(path)) fail(fmt::format("cannot find executable \"{}\"", name));
  return path;
}

std::string find_program(const Options& options, const std::string& name) {
  constexpr int most_interpreters = 4;  // as the kernel allows
  std::string path = search_path(options, name);
  for (int depth = 0; depth < most_interpreters; ++depth) {
    const std::string line = first_line(path);
    if (!line.starts_with("#!")) break;
    std::istringstream words(line.substr(2));
    std::string interpreter;
    words >> interpreter;
    if (interpreter.ends_with("/env"))
      while (words >> interpreter &&
             (interpreter.starts_with('-') || interpreter.find('=') != std::string::npos)) {
      }
    path = search_path(options, interpreter);
  }
  return fs::canonical(path);
}

std::string program_of_command(const Options& options) {
  wordexp_t words{};
  if (wordexp(options.command.c_str(), &words, WRDE_NOCMD) != 0)
    fail("the -c command needs a shell, so its program is unknown; name it with process(\"PATH\")");
  const std::string name = words.we_wordc > 0 ? words.we_wordv[0] : "";
  wordfree(&words);
  return find_program(options, name);
}

std::string program_of_process(std::int64_t pid) {
  std::error_code error;
  const fs::path path = fs::read_symlink(fmt::format("/proc/{}/exe", pid), error);
  if (error) fail(fmt::format("cannot find the program of process {}: {}", pid, error.message()));
  // A process in a container, or one whose file was replaced, runs another file than the one of that name.
  std::string own = fmt::format("/proc/{}/exe", pid);
  return fs::equivalent(path, own, error) ? path.string() : own;
}

void read_linker_folders(const std::string& file, std::vector<std::string>& folders, int depth = 0) {
  constexpr int deepest_include = 8;
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line.substr(0, line.find('#')));
    std::string word;
    if (!(words >> word)) continue;
    if (word != "include") folders.push_back(word);
    while (depth < deepest_include && words >> word)
      for (const std::string& included : expand_glob(word.starts_with('/') ? word : "/etc/" + word))
        read_linker_folders(included, folders, depth + 1);
  }
}

// By the names that the dynamic linker knows them by.
using Libraries = std::map<std::string, std::string>;

void find_needed(const Request& request, debuginfo::Binary& user, const std::vector<std::string>& system,
                 Libraries& found) {
  debuginfo::Catalog& catalog = request.catalog;
  std::vector<std::string> folders = folders_in(request.options, "LD_LIBRARY_PATH");
  for (std::string& folder : user.library_paths()) folders.push_back(std::move(folder));
  folders.insert(folders.end(), system.begin(), system.end());
  for (const std::string& name : user.needed_libraries()) {
    for (const std::string& folder : folders) {
      const std::string path =
          in_sysroot(request.options, name.find('/') == std::string::npos ? folder + '/' + name : name);
      if (found.contains(name)) break;
      if (!is_elf(path) || catalog.program(path).is_64_bit() != user.is_64_bit()) continue;
      found[name] = path;
      find_needed(request, catalog.program(path), system, found);
    }
  }
}

void find_mapped(std::int64_t pid, Libraries& found) {
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);) {
    const std::size_t slash = line.find('/');
    if (slash == std::string::npos || line.find(".so", slash) == std::string::npos) continue;
    const fs::path path = line.substr(slash);
    if (is_elf(path)) found.emplace(path.filename(), path);
  }
}

std::set<std::string> find_libraries(const Request& request, debuginfo::Binary& program) {
  const std::string& pattern = *request.text("library");
  std::set<std::string> paths;
  const std::string whole = in_sysroot(request.options, pattern);
  if (!has_wildcard(pattern) && pattern.find('/') != std::string::npos && is_regular_file(whole))
    return {fs::canonical(whole)};

  std::vector<std::string> system;
  read_linker_folders("/etc/ld.so.conf", system);
  system.insert(system.end(), {"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  Libraries libraries;
  if (const std::int64_t pid = request.number_or("process", request.options.target_pid))
    find_mapped(pid, libraries);
  find_needed(request, program, system, libraries);
  std::vector<std::string> names;
  for (const auto& [name, path] : libraries) {
    const std::string real = fs::canonical(path);
    if (matches(pattern, name) || matches(pattern, path) || matches(pattern, real)) paths.insert(real);
    names.push_back(name);
  }
  if (paths.empty() && is_regular_file(pattern)) paths.insert(fs::canonical(pattern));
  if (paths.empty()) fail(fmt::format("{} uses no library \"{}\"", program.name(), pattern), names);
  return paths;
}

}  // namespace

std::vector<std::string> find_programs(const Request& request) {
  if (const std::int64_t* pid = request.number("process")) return {program_of_process(*pid)};
  const std::string* name = request.text("process");
  if (!name) {
    if (!request.options.command.empty()) return {program_of_command(request.options)};
    if (request.options.target_pid != 0) return {program_of_process(request.options.target_pid)};
    fail("unspecified process probe is invalid without a -c COMMAND or -x PID");
  }
  if (!has_wildcard(*name) || is_regular_file(*name)) return {find_program(request.options, *name)};
  std::set<std::string> paths;
  for (const std::string& path : expand_glob((name->starts_with('/') ? request.options.sysroot : "") + *name))
    if (is_elf(path)) paths.insert(fs::canonical(path));
  if (paths.empty()) fail(fmt::format("no program matches \"{}\"", *name));
  return {paths.begin(), paths.end()};
}

Guard program_guard(const Request& request, const std::string& path) {
  return {"__runs_program", {on_target(request.options, path)}};
}

// A Go function whose stack is too small has it grown, and then starts again. This gives the length of that
// check, if `code` starts with one. It changes no argument.
static std::size_t go_stack_check(std::string_view code) {
  std::string_view rest = code;
  const auto skip = [&](std::string_view opcode, std::size_t operand = 0) {
    if (!rest.starts_with(opcode) || rest.size() < opcode.size() + operand) return false;
    rest.remove_prefix(opcode.size() + operand);
    return true;
  };
  // A larger frame has its end computed in r12: by lea, or by mov, sub and jb.
  const bool in_r12 = skip("\x4c\x8d\x64\x24", 1) || skip("\x4c\x8d\xa4\x24", 4) ||
                      (skip("\x49\x89\xe4\x49\x81\xec", 4) && (skip("\x72", 1) || skip("\x0f\x82", 4)));
  const bool compares = skip(in_r12 ? "\x4d\x3b\x66\x10" : "\x49\x3b\x66\x10");
  return compares && (skip("\x76", 1) || skip("\x0f\x86", 4)) ? code.size() - rest.size() : 0;
}

abi::UserCodeEvent UserFile::event_at(debuginfo::Address address, bool on_return) const {
  const bool is_go = binary.section(".go.buildinfo").has_value();
  if (is_go) address += go_stack_check(binary.bytes_at(address));
  const std::optional<std::uint64_t> offset = binary.file_offset(address);
  if (!offset) fail(fmt::format("the address {:#x} is not in {}", address, binary.name()));
  // The kernel would refuse it silently in a process that starts later.
  const std::string_view code = binary.bytes_at(address);
  const std::string_view prefixes =
      code.substr(0, code.find_first_not_of("\x26\x2e\x36\x3e\xf0\x64\x65\x66\x67\xf2\xf3"));
  if (prefixes.find_first_of("\x26\x2e\x36\x3e\xf0") != std::string_view::npos)
    fail(fmt::format("the instruction at {:#x} has a lock or segment prefix, which uprobes do not support",
                     address));
  // Go moves and walks its stacks, and dies on the return address that the kernel plants there.
  if (on_return && is_go)
    fail(fmt::format("{} is a Go program, which a return probe would crash", binary.name()));
  return {path, binary.build_id(), *offset, 0, on_return, pid};
}

std::vector<UserFile> find_user_files(const Request& request) {
  const std::int64_t pid = request.number_or("process", 0);
  std::vector<UserFile> files;
  for (const std::string& path : find_programs(request)) {
    debuginfo::Binary& program = request.catalog.program(path);
    const Component process =
        pid != 0 ? request.point.front() : Component{"process", on_target(request.options, path)};
    if (!request.has("library")) {
      files.push_back({program, on_target(request.options, path), {process}, pid});
      continue;
    }
    // A breakpoint in a library is met by every program that uses it.
    const std::optional<Guard> guard = pid != 0 ? std::nullopt : std::optional(program_guard(request, path));
    for (const std::string& library : find_libraries(request, program)) {
      const std::string there = on_target(request.options, library);
      files.push_back({request.catalog.program(library), there, {process, {"library", there}}, pid, guard});
    }
  }
  return files;
}

}  // namespace spile::probes
