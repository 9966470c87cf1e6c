// A small program runs at the file's first code in each new process, when all of the file is mapped. It gives
// each semaphore that is still 0 the number of its markers that hold a breakpoint, as the kernel meant to. By
// the time that those are removed, the loader has made the wrong copy read-only, so the kernel lowers the
// right one.
#include "runtime/host/bpf/semaphores.hpp"

#include <elf.h>

#include <set>

#include "platform/arch/arch.hpp"
#include "platform/base/files.hpp"
#include "runtime/host/attach/background.hpp"
#include "runtime/host/attach/probed_file.hpp"
#include "runtime/host/bpf/assembler.hpp"

namespace spile::host {
namespace {

using enum Assembler::Register;
using Markers =
    std::map<std::uint64_t, std::set<std::uint64_t>>;  // by semaphore; all are offsets in the file

constexpr int scratch = -8;

std::uint64_t address_of(const ElfFile& file, std::uint64_t offset) {
  for (const ElfFile::Segment& segment : file.segments()) {
    if (segment.type == PT_LOAD && offset - segment.offset < segment.file_size)
      return segment.address + offset - segment.offset;
  }
  throw std::runtime_error("a marker lies outside the program's code and data");
}

// The file's code that runs before any of its constructors.
std::uint64_t offset_of_init(const ElfFile& file) {
  const ElfFile::Header* section = file.find(".init");
  for (const ElfFile::Segment& segment : file.segments()) {
    if (section != nullptr && segment.type == PT_LOAD &&
        section->address - segment.address < segment.file_size)
      return segment.offset + section->address - segment.address;
  }
  throw std::runtime_error("the file has no code that runs first");
}

Descriptor load_raiser(const ElfFile& file, std::uint64_t init, const Markers& markers) {
  Assembler code;
  const auto point_at = [&](Assembler::Register to, std::uint64_t offset) {
    code.move(to, context);
    code.compute(BPF_ADD, to, static_cast<std::int32_t>(address_of(file, offset) - address_of(file, init)));
  };
  const auto if_read = [&](std::uint64_t offset, int size, int test, std::int32_t value, const auto& body) {
    code.point_at_stack(first, scratch);
    code.compute(BPF_MOV, second, size == BPF_B ? 1 : 2);
    point_at(third, offset);
    code.call(BPF_FUNC_probe_read_user);
    code.only_if(BPF_JEQ, result, 0, [&] {
      code.load(size, result, frame, scratch);
      code.only_if(test, result, value, body);
    });
  };
  code.load(BPF_DW, context, first, static_cast<int>(file.arch()->saved(ir::Register::pc).offset));
  for (const auto& [semaphore, places] : markers) {
    code.compute(BPF_MOV, saved, 0);
    for (const std::uint64_t place : places) {
      const auto original = static_cast<std::uint8_t>(file.image().at(place));
      if_read(place, BPF_B, BPF_JNE, original, [&] { code.compute(BPF_ADD, saved, 1); });
    }
    code.only_if(BPF_JNE, saved, 0, [&] {
      if_read(semaphore, BPF_H, BPF_JEQ, 0, [&] {
        code.store(BPF_H, frame, scratch, saved);
        point_at(first, semaphore);
        code.point_at_stack(second, scratch);
        code.compute(BPF_MOV, third, 2);
        code.call(BPF_FUNC_probe_write_user);
      });
    });
  }
  code.leave();
  return code.load_program("spile_semaphore", {.program_type = BPF_PROG_TYPE_KPROBE});
}

void raise_in_file(Connector& connector, const std::vector<SiteId>& sites) {
  const Descriptor descriptor = open_probed_file(connector.event<abi::UserCodeEvent>(sites[0]));
  const std::unique_ptr<ElfFile> file = ElfFile::try_read(descriptor);
  Markers markers;
  std::vector<SiteId> affected;
  for (const SiteId site : sites) {
    const auto& marker = connector.event<abi::UserCodeEvent>(site);
    if (!is_semaphore_misplaced(*file, marker.semaphore)) continue;
    markers[marker.semaphore].insert(marker.offset);
    affected.push_back(site);
  }
  if (markers.empty()) return;
  try {
    const std::string path = path_of(descriptor);
    perf_event_attr attributes = probe_attributes("uprobe", false);
    attributes.uprobe_path = reinterpret_cast<std::uintptr_t>(path.c_str());
    attributes.probe_offset = offset_of_init(*file);
    const Descriptor raiser = load_raiser(*file, attributes.probe_offset, markers);
    Descriptor event;
    run_to_its_end([&] { event = open_perf_event(attributes, -1, online_cpus().front()); });
    connector.link_perf_event(event, raiser.get(), affected[0]);
  } catch (const std::runtime_error&) {
    // A kernel that is locked down lets no program write to a process.
    for (const SiteId site : affected) connector.warn(site, misplaced_semaphore_warning);
  }
}

}  // namespace

void raise_misplaced_semaphores(Connector& connector, const Sites<abi::UserCodeEvent>& sites) {
  std::map<std::string, std::vector<SiteId>> by_file;
  for (const SiteId site : sites) {
    const auto& code = connector.event<abi::UserCodeEvent>(site);
    if (code.semaphore != 0) by_file[code.path].push_back(site);
  }
  for (const auto& [path, guarded] : by_file) raise_in_file(connector, guarded);
}

}  // namespace spile::host
