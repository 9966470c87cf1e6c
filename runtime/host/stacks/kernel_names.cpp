#include "runtime/host/stacks/kernel_names.hpp"

#include <sys/utsname.h>

#include <sstream>

#include "platform/base/files.hpp"
#include "platform/system/debug_files.hpp"

namespace spile::host {
namespace {

const Arch::Kernel& layout() { return Arch::of_this_machine().kernel; }

std::string module_names() {
  std::istringstream lines(read_file_or_empty("/proc/modules"));
  std::string names;
  for (std::string line; std::getline(lines, line);) names += line.substr(0, line.find(' ') + 1);
  return names;
}

bool is_glue(std::string_view name) {
  return name.starts_with("bpf_trace_run") || name.starts_with("__bpf_trace_") ||
         name.starts_with("__traceiter_") || name.starts_with("perf_trace_") ||
         name.starts_with("bpf_get_stack");
}

}  // namespace

const Symbols& KernelNames::symbols() {
  if (!symbols_) {
    modules_ = module_names();
    symbols_ = Symbols::of_kernel(read_file_or_empty("/proc/kallsyms"));
  }
  return *symbols_;
}

void KernelNames::follow_modules() {
  if (module_names() != modules_) symbols_.reset();
}

Place KernelNames::place_of(std::uint64_t address, bool after_call, bool with_line) {
  Place place{.address = address, .key = address};
  if (address >= layout().modules_start && !symbols().find(address)) follow_modules();
  place.symbol = symbols().find(address - after_call);
  if (!place.symbol) place.symbol = symbols().find(address);
  if (!place.symbol) return place;
  place.module = place.symbol->owner;
  if (with_line && place.module == "kernel") {
    const SourceLines& all = lines();
    place.line = all.find(address - after_call - relocation_);
  }
  return place;
}

const SourceLines& KernelNames::lines() {
  if (lines_) return *lines_;
  utsname names{};
  uname(&names);
  const std::string build_id = build_id_in(read_file_or_empty("/sys/kernel/notes"));
  DebugFileSearch search("", DebugFileSearch::Purpose::naming);
  debug_file_ = search.by_build_id(build_id);
  if (!debug_file_) debug_file_ = search.from_server(build_id);
  for (const std::string& path : vmlinux_paths(names.release)) {
    if (!debug_file_) debug_file_ = search.at(path, build_id);
  }
  // The image starts with its first symbol.
  if (!symbols().entries().empty()) relocation_ = symbols().entries()[0].start - layout().linked_text;
  return lines_.emplace(debug_file_ ? debug_file_->descriptor().get() : -1);
}

Symbols KernelNames::all_lines() {
  Symbols all;
  lines().for_each([&](std::uint64_t start, std::uint64_t size, int line, std::string_view file) {
    if (start >= layout().linked_text) all.add(start + relocation_, size, std::to_string(line), file, 0);
  });
  all.finish();
  return all;
}

std::vector<spile_range> KernelNames::code_kinds() {
  std::vector<spile_range> ranges;
  const auto add = [&](std::uint64_t start, spile_code_kind kind) {
    if (!ranges.empty() && ranges.back().start == static_cast<unsigned>(start)) ranges.pop_back();
    if (ranges.empty() || ranges.back().value != kind) ranges.push_back({static_cast<unsigned>(start), kind});
  };
  const Symbols& all = symbols();
  for (const Symbols::Entry& entry : all.entries()) {
    const bool is_core = entry.owner == all.entries()[0].owner;
    add(entry.start, is_glue(all.raw_text(entry)) ? SPILE_GLUE_CODE
                     : is_core                    ? SPILE_VMLINUX_CODE
                                                  : SPILE_OTHER_CODE);
    add(entry.start + entry.size, SPILE_OTHER_CODE);
  }
  return ranges;
}

}  // namespace spile::host
