#include "runtime/host/stacks/kernel_names.hpp"

#include <sys/utsname.h>

#include <sstream>

#include "platform/base/files.hpp"
#include "platform/system/debug_files.hpp"
#include "runtime/host/attach/running_kernel.hpp"

namespace spile::host {
namespace {

const Arch::Kernel& layout() { return Arch::of_this_machine().kernel; }

// Several symbols may share this address, and the table of names keeps only one of them.
std::uint64_t text_start() {
  const std::vector<std::uint64_t> found = run_time_addresses({"kernel", "_stext"});
  return found.empty() ? layout().code_start : found[0];
}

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

// A module lies within 2 GB of the kernel's code. Where the top 4 GB hold them all, released bundles take the
// low half of an address for its key.
std::uint64_t KernelNames::window() {
  constexpr std::uint64_t top = ~std::uint64_t{UINT32_MAX}, reach = std::uint64_t{1} << 31;
  return layout().code_start >= top ? top : text_start() - reach;
}

void KernelNames::follow_modules() {
  if (module_names() != modules_) symbols_.reset();
}

Place KernelNames::place_of(std::uint64_t address, bool after_call, bool with_line) {
  Place place{.address = address, .key = address};
  if (address >= layout().code_start && !symbols().find(address)) follow_modules();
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
  if (const ElfFile::Header* text = debug_file_ ? debug_file_->find(".text") : nullptr)
    relocation_ = text_start() - text->address;
  return lines_.emplace(debug_file_ ? debug_file_->descriptor().get() : -1);
}

Symbols KernelNames::all_lines() {
  Symbols all;
  lines().for_each([&](std::uint64_t start, std::uint64_t size, int line, std::string_view file) {
    if (start >= layout().code_start) all.add(start + relocation_, size, std::to_string(line), file, 0);
  });
  all.finish();
  return all;
}

std::vector<spile_range> KernelNames::code_kinds() {
  std::vector<spile_range> ranges;
  const auto add = [&, first = window()](std::uint64_t start, spile_code_kind kind) {
    if (start - first > UINT32_MAX) return;
    const auto key = static_cast<unsigned>(start - first);
    if (!ranges.empty() && ranges.back().start == key) ranges.pop_back();
    if (ranges.empty() || ranges.back().value != kind) ranges.push_back({key, kind});
  };
  const Symbols& all = symbols();
  for (const Symbols::Entry& entry : all.entries()) {
    const bool is_core = all.owners()[entry.owner] == "kernel";
    add(entry.start, is_glue(all.raw_text(entry)) ? SPILE_GLUE_CODE
                     : is_core                    ? SPILE_VMLINUX_CODE
                                                  : SPILE_OTHER_CODE);
    add(entry.start + entry.size, SPILE_OTHER_CODE);
  }
  return ranges;
}

}  // namespace spile::host
