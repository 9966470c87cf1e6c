#include "runtime/host/bpf/lost_ticks.hpp"

#include <bpf/bpf.h>

#include "runtime/host/bpf/assembler.hpp"

namespace spile::host {

using enum Assembler::Register;

void find_program_of_dropped_tick(Assembler& code, KernelTypes& types) {
  const auto offset = [&](const char* structure, const char* member) {
    return static_cast<std::int32_t>(types.offset_of(structure, member));
  };
  code.load(BPF_DW, saved, first, 0);
  // This is the test by which the kernel's bpf_overflow_handler() is about to drop the tick.
  code.read_variable_of_cpu(BPF_W, types.variable("bpf_prog_active"));
  code.only_if(BPF_JEQ, result, 0, [&] { code.leave(); });
  // A timer that is not part of a perf event leads to no program of ours.
  code.move(result, saved);
  code.read_word(offset("perf_event", "prog") - offset("perf_event", "hw.hrtimer"));
  code.read_word(offset("bpf_prog", "aux"));
  code.read_word(offset("bpf_prog_aux", "id"));
  code.compute(BPF_LSH, result, 32);
  code.compute(BPF_RSH, result, 32);
}

LostTicks::LostTicks(const std::map<int, std::uint32_t>& programs, KernelTypes& types)
    : counts_(make_map(BPF_MAP_TYPE_HASH, sizeof(std::uint64_t), sizeof(std::uint64_t), programs.size())) {
  for (const auto& [program, handler] : programs) {
    const std::uint64_t id = program_information(program).id, zero = 0;
    check(bpf_map_update_elem(counts_.get(), &id, &zero, BPF_ANY), "cannot make a table of timers");
    handlers_[id] = handler;
  }

  Assembler code;
  find_program_of_dropped_tick(code, types);
  code.look_up(counts_.get());
  code.compute(BPF_MOV, first, 1);
  code.add_atomically(result, first);
  code.leave();
  const Descriptor program = code.load_program("spile_ticks", {.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT});
  link_.reset(
      check(bpf_raw_tracepoint_open("hrtimer_expire_entry", program.get()), "cannot watch the timers"));
}

std::map<std::uint32_t, std::uint64_t> LostTicks::by_handler() const {
  std::map<std::uint32_t, std::uint64_t> lost;
  for (const auto& [id, handler] : handlers_) {
    std::uint64_t count = 0;
    bpf_map_lookup_elem(counts_.get(), &id, &count);
    lost[handler] += count;
  }
  return lost;
}

}  // namespace spile::host
