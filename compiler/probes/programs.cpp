#include "compiler/probes/programs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/xattr.h>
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

constexpr std::size_t longest_instruction = 16;  // bytes, on any processor

std::string first_line(const std::string& path) {
  std::string line(256, '\0');
  std::ifstream(path).getline(line.data(), static_cast<std::streamsize>(line.size()));
  return line.substr(0, line.find('\0'));
}

bool is_elf(const std::string& path) {
  return is_regular_file(path) && first_line(path).starts_with("\177ELF");
}

// The files of a running process, by the paths that it knows them by.
std::map<std::string, std::string> files_of(const Options& options, std::int64_t pid) {
  std::map<std::string, std::string> files;
  if (pid == 0 || !options.sysroot.empty()) return files;
  for (const MappedFile& mapped : mapped_files(pid)) {
    if (mapped.is_executable) files.emplace(mapped.path, reachable_path(pid, mapped.path, mapped.link));
  }
  return files;
}

// What a path means to that process, if it has the file mapped. Otherwise empty.
std::string as_mapped(const Options& options, std::int64_t pid, const std::string& path) {
  const std::map<std::string, std::string> files = files_of(options, pid);
  if (files.empty()) return "";
  const std::string absolute = fs::absolute(path).lexically_normal();
  auto found = files.find(path_for_owner(resolve_in_root(root_of(pid), absolute)));
  if (found == files.end()) found = files.find(absolute);
  return found != files.end() ? found->second : "";
}

// A cgroup that is empty so far has no root of its own.
bool uses_chosen_files(const Options& options) {
  return options.chosen && options.target_pid == 0 && !options.chosen->mapped().empty();
}

std::string search_chosen_files(const ChosenFiles& chosen, const std::string& name) {
  std::vector<std::string> candidates;
  if (contains(name, "/")) {
    candidates.push_back(fs::absolute(name).lexically_normal());
  } else {
    const std::vector<std::string> mapped = chosen.mapped();
    std::ranges::copy_if(mapped, std::back_inserter(candidates),
                         [&](const std::string& path) { return file_name_of(path) == name; });
    for (const char* folder :
         {"/usr/local/sbin/", "/usr/local/bin/", "/usr/sbin/", "/usr/bin/", "/sbin/", "/bin/"})
      candidates.push_back(folder + name);
    std::ranges::copy_if(mapped, std::back_inserter(candidates),
                         [&](const std::string& path) { return is_library_named(path, name); });
  }
  for (const std::string& candidate : candidates)
    if (std::string path = chosen.find(candidate); !path.empty()) return path;
  fail(fmt::format("the chosen cgroup or container has no program \"{}\"", name));
}

std::string search_path(const Options& options, const std::string& name) {
  if (uses_chosen_files(options)) return search_chosen_files(*options.chosen, name);
  const auto file_at = [&](const std::string& path) {
    const std::string mapped = as_mapped(options, options.target_pid, path);
    return mapped.empty() ? lasting_path(in_sysroot(options, path)) : mapped;
  };
  const bool is_bare = !contains(name, "/");
  const std::string folders = is_bare ? variable_on_target(options, "PATH") : "";
  for (const std::string_view folder : split(folders, ":")) {
    std::string path = file_at(fmt::format("{}/{}", folder, name));
    if (is_regular_file(path) && access(path.c_str(), X_OK) == 0) return path;
  }
  if (std::string path = name.empty() ? "" : file_at(name); is_regular_file(path)) return path;
  if (is_bare) {
    for (const auto& [known_as, path] : files_of(options, options.target_pid)) {
      if (is_library_named(known_as, name)) return path;
    }
    // As with a path, this machine's file stands in for one that the sysroot lacks.
    for (const std::string& root : {options.sysroot, std::string()}) {
      const std::string library = find_library(name, variable_on_target(options, "LD_LIBRARY_PATH"), root);
      if (!library.empty()) return file_at(library);
    }
  }
  fail(fmt::format("cannot find executable \"{}\"", name));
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
  return path;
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
  const std::string link = fmt::format("/proc/{}/exe", live_thread(pid));
  std::error_code error;
  const fs::path path = fs::read_symlink(link, error);
  if (error) fail(fmt::format("cannot find the program of process {}: {}", pid, error.message()));
  return reachable_path(pid, path, link);
}

std::set<std::string> find_chosen_files(const ChosenFiles& chosen, const std::string& pattern) {
  std::set<std::string> paths;
  for (const std::string& path : chosen.mapped())
    if (matches(pattern, file_name_of(path)) || matches(pattern, path)) paths.insert(chosen.find(path));
  paths.erase("");
  return paths.empty() ? std::set{search_chosen_files(chosen, pattern)} : paths;
}

std::set<std::string> find_libraries(const Request& request, debuginfo::Binary& program) {
  const std::string& pattern = *request.text("library");
  const Options& options = request.options;
  const std::int64_t pid = request.number_or("process", options.target_pid);
  if (pid == 0 && uses_chosen_files(options)) return find_chosen_files(*options.chosen, pattern);
  if (!has_wildcard(pattern) && contains(pattern, "/")) {
    std::string whole = as_mapped(options, pid, pattern);
    if (whole.empty()) whole = lasting_path(in_sysroot(options, pattern));
    if (is_regular_file(whole)) return {whole};
  }

  std::set<std::string> paths;
  std::vector<std::string> names;
  const auto consider = [&](const std::string& known_as, const std::string& path) {
    names.push_back(file_name_of(known_as));
    if (matches(pattern, names.back()) || matches(pattern, known_as) || matches(pattern, path))
      paths.insert(path);
  };
  for (const auto& [known_as, path] : files_of(options, pid)) {
    if (contains(known_as, ".so")) consider(known_as, path);
  }
  const std::string root =
      (program.name().starts_with(options.sysroot + '/') || &program.arch() != &Arch::of_this_machine()) &&
              !options.sysroot.empty()
          ? options.sysroot
          : root_behind(program.name());
  for (const auto& [name, path] : needed_libraries(path_for_owner(on_target(options, program.name())),
                                                   variable_on_target(options, "LD_LIBRARY_PATH"), root)) {
    const std::string mapped = as_mapped(options, pid, path);
    consider(path, mapped.empty() ? lasting_path(resolve_in_root(root, path)) : mapped);
  }
  if (paths.empty() && is_regular_file(pattern)) paths.insert(lasting_path(pattern));
  if (paths.empty()) fail(fmt::format("{} uses no library \"{}\"", program.name(), pattern), names);
  return paths;
}

// The kernel takes a task's perf events away when it runs such a program.
bool gains_privilege(const std::string& program) {
  struct stat status{};
  return (stat(program.c_str(), &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)) != 0) ||
         getxattr(program.c_str(), "security.capability", nullptr, 0) > 0;
}

}  // namespace

std::vector<std::string> find_programs(const Request& request) {
  if (const std::int64_t* pid = request.number("process")) return {program_of_process(*pid)};
  const std::string* name = request.text("process");
  if (!name) {
    if (uses_chosen_files(request.options))
      return {find_program(request.options, request.options.chosen->mapped().front())};
    if (!request.options.command.empty()) return {program_of_command(request.options)};
    if (request.options.target_pid != 0) return {program_of_process(request.options.target_pid)};
    fail("unspecified process probe is invalid without a -c COMMAND or -x PID");
  }
  if (!has_wildcard(*name) || is_regular_file(*name)) return {find_program(request.options, *name)};
  std::set<std::string> paths;
  if (uses_chosen_files(request.options)) {
    paths = find_chosen_files(*request.options.chosen, *name);
  } else {
    std::vector<std::string> found =
        expand_glob((name->starts_with('/') ? request.options.sysroot : "") + *name);
    if (found.empty()) found = expand_glob(*name);
    for (const std::string& path : found)
      if (is_elf(path)) paths.insert(lasting_path(path));
  }
  if (paths.empty()) fail(fmt::format("no program matches \"{}\"", *name));
  return {paths.begin(), paths.end()};
}

Guard program_guard(const Request& request, const std::string& path) {
  return {"__runs_program", {path_for_owner(on_target(request.options, path))}};
}

static std::vector<MachineInstruction> instructions_from(debuginfo::Binary& binary,
                                                         debuginfo::Address address, std::size_t bytes) {
  return machine_code(binary.arch())
      .decode(binary.bytes_at(address).substr(0, bytes), address, binary.is_64_bit());
}

debuginfo::Address UserFile::probed_address(debuginfo::Address address) const {
  if (binary.is_go()) address += machine_code(binary.arch()).go_stack_check_size(binary.bytes_at(address));
  const std::vector<MachineInstruction> first = instructions_from(binary, address, longest_instruction);
  if (first.empty() || first[0].why_unprobeable == nullptr) return address;
  const std::optional<Symbol> holder = binary.symbol_at(address);
  const std::vector<MachineInstruction> code =
      holder ? binary.instructions_of(holder->address) : std::vector<MachineInstruction>();
  for (auto each = std::ranges::find(code, address, &MachineInstruction::address); each != code.end();
       ++each) {
    const bool is_jumped_to = std::ranges::count(code, each->address, &MachineInstruction::target) != 0;
    if (is_jumped_to && each->address != address) break;
    if (each->why_unprobeable == nullptr) return each->address;
    if (!each->changes_only_vectors) break;
  }
  return address;
}

abi::UserCodeEvent UserFile::event_at(debuginfo::Address address, bool on_return) const {
  const std::optional<std::uint64_t> offset = binary.file_offset(address);
  if (!offset) fail(fmt::format("the address {:#x} is not in {}", address, binary.name()));
  // The kernel would refuse it silently in a process that starts later.
  const std::vector<MachineInstruction> first = instructions_from(binary, address, longest_instruction);
  if (!first.empty() && first[0].why_unprobeable != nullptr)
    fail(fmt::format("the instruction at {:#x} {}, which uprobes do not support", address,
                     first[0].why_unprobeable));
  return {path, binary.build_id(), *offset, 0, on_return, pid};
}

Guard UserFile::guard_with_process() const {
  const std::int64_t chosen = std::max<std::int64_t>(pid, 0);
  if (!guard || guard->function == "__in_chosen_process") return {"__in_chosen_process", {chosen}};
  return {"__in_probed_process", {chosen, guard->arguments.back()}};
}

std::vector<UserFile> find_user_files(const Request& request) {
  const std::int64_t pid = request.number_or("process", 0);
  std::vector<UserFile> files;
  for (const std::string& path : find_programs(request)) {
    debuginfo::Binary& program = request.catalog.program(path);
    const Component process =
        pid != 0 ? request.point.front() : Component{"process", on_target(request.options, path)};
    const bool is_unfollowed = pid == 0 && gains_privilege(path);
    const std::int64_t chosen = is_unfollowed ? abi::UserCodeEvent::unfollowed : pid;
    UserFile file{program, program, on_target(request.options, path), {process}, chosen};
    // A breakpoint in a library is met by every program that uses it.
    if (request.has("library") && pid == 0) file.guard = program_guard(request, path);
    if (is_unfollowed) file.guard = file.guard_with_process();
    if (!request.has("library")) {
      files.push_back(std::move(file));
      continue;
    }
    for (const std::string& library : find_libraries(request, program)) {
      const std::string there = on_target(request.options, library);
      files.push_back({request.catalog.program(library),
                       program,
                       there,
                       {process, {"library", there}},
                       chosen,
                       file.guard});
    }
  }
  return files;
}

}  // namespace spile::probes
