#include "runtime/host/bpf/understudy.hpp"

#include <bpf/libbpf.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "runtime/host/bpf/connector.hpp"

namespace spile::host {
namespace {

using enum Assembler::Register;

struct CueCell {
  std::uint64_t task, hits_taken;
};

void find_cell(Assembler& code, int map) {
  code.compute(BPF_MOV, result, 0);
  code.look_up(map);
  code.move(saved, result);
}

}  // namespace

void follow_cue(Assembler& code, const Cue& cue) {
  code.move(context, first);
  find_cell(code, cue.cell);
  if (cue.is_understudy) {
    code.call(BPF_FUNC_get_current_task);
    code.load(BPF_DW, first, saved, offsetof(CueCell, task));
    code.leave_unless_equal(result, first);
    code.load(BPF_DW, first, saved, offsetof(CueCell, hits_taken));
    code.compute(BPF_ADD, first, 1);
    code.store(BPF_DW, saved, offsetof(CueCell, hits_taken), first);
  }
  code.compute(BPF_MOV, first, 0);
  code.store(BPF_DW, saved, offsetof(CueCell, task), first);
  code.move(first, context);
}

Understudy::Understudy(Connector& connector, SiteId site)
    : handler_(connector.bundle.sites[site].handler),
      cell_(make_map(BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(std::uint32_t), sizeof(CueCell), 1)) {
  LoadRequest hook = raw_tracepoint_hook;
  Assembler code;
  find_cell(code, cell_.get());
  code.call(BPF_FUNC_get_current_task);
  code.store(BPF_DW, saved, offsetof(CueCell, task), result);
  code.leave();
  const Descriptor prompter = code.load_program("spile_cue", hook);
  hook.cue = {cell_.get(), false};
  principal_ = connector.program(site, hook, Connector::Naming::constant);
  hook.cue.is_understudy = true;
  const int copy = connector.program(site, hook, Connector::Naming::constant);
  connector.attempt(site, "raw tracepoint with an understudy", [&] {
    for (const int program : {prompter.get(), principal_, copy}) connector.link_raw_tracepoint(program, site);
  });
}

MissedEvents Understudy::missed() const {
  std::uint64_t skipped = program_information(principal_).recursion_misses;
  std::vector<CueCell> cells(check_bpf(libbpf_num_possible_cpus(), "cannot count the CPUs"));
  const std::uint32_t key = 0;
  check_bpf(bpf_map_lookup_elem(cell_.get(), &key, cells.data()), "cannot read a table in the kernel");
  for (const CueCell& cell : cells) skipped -= std::min(skipped, cell.hits_taken);
  return {{handler_}, skipped};
}

}  // namespace spile::host
