#include "compiler/probes/programs.hpp"

#include <fmt/core.h>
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
#include "platform/arch/machine_code.hpp"
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"
#include "platform/system/libraries.hpp"
#include "platform/system/processes.hpp"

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

std::string search_path(const Options& options, const std::string& name) {
  const std::string folders = contains(name, "/") ? "" : variable_on_target(options, "PATH");
  for (const std::string_view folder : split(folders, ":")) {
    std::string path = in_sysroot(options, fmt::format("{}/{}", folder, name));
    if (is_regular_file(path) && access(path.c_str(), X_OK) == 0) return path;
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

std::set<std::string> find_libraries(const Request& request, debuginfo::Binary& program) {
  const std::string& pattern = *request.text("library");
  std::set<std::string> paths;
  const std::string whole = in_sysroot(request.options, pattern);
  if (!has_wildcard(pattern) && pattern.find('/') != std::string::npos && is_regular_file(whole))
    return {fs::canonical(whole)};

  const Options& options = request.options;
  std::map<std::string, std::string> libraries;
  if (const std::int64_t pid = request.number_or("process", options.target_pid)) {
    for (const MappedFile& mapped : mapped_files(pid))
      if (contains(mapped.path, ".so") && is_elf(mapped.path))
        libraries.emplace(file_name_of(mapped.path), mapped.path);
  }
  const std::string root = program.name().starts_with(options.sysroot + '/') ? options.sysroot : "";
  for (const auto& [name, path] : needed_libraries(on_target(options, program.name()),
                                                   variable_on_target(options, "LD_LIBRARY_PATH"), root))
    libraries.emplace(name, in_sysroot(options, path));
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

abi::UserCodeEvent UserFile::event_at(debuginfo::Address address, bool on_return) const {
  const bool is_go = binary.section(".go.buildinfo").has_value();
  if (is_go) address += machine_code(binary.arch()).go_stack_check_size(binary.bytes_at(address));
  const std::optional<std::uint64_t> offset = binary.file_offset(address);
  if (!offset) fail(fmt::format("the address {:#x} is not in {}", address, binary.name()));
  // The kernel would refuse it silently in a process that starts later.
  if (const char* why = machine_code(binary.arch()).why_unprobeable(binary.bytes_at(address)))
    fail(fmt::format("the instruction at {:#x} {}, which uprobes do not support", address, why));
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
