#include "runtime/host/bpf/understudies.hpp"

#include <bpf/libbpf.h>

#include <array>
#include <cstddef>

#include "runtime/host/bpf/connector.hpp"

namespace spile::host {
namespace {

using enum Assembler::Register;

struct Notes {
  std::uint64_t task, hits_taken;
  std::array<std::uint64_t, 48> registers;  // room for any processor's pt_regs
};

// Leaves its address in `saved`.
void find_cell(Assembler& code, int map) {
  code.compute(BPF_MOV, result, 0);
  code.look_up(map);
  code.move(saved, result);
}

void count_hit(Assembler& code) {
  code.load(BPF_DW, first, saved, offsetof(Notes, hits_taken));
  code.compute(BPF_ADD, first, 1);
  code.store(BPF_DW, saved, offsetof(Notes, hits_taken), first);
}

}  // namespace

int Understudies::new_cell(SiteId site) {
  Descriptor cell = make_map(BPF_MAP_TYPE_PERCPU_ARRAY, sizeof(std::uint32_t), sizeof(Notes), 1);
  return roles_.emplace_back(Role{connector_.bundle.sites[site].handler, std::move(cell)}).cell.get();
}

int Understudies::load(SiteId site, LoadRequest hook, const Assembler& cue, int cell, bool is_understudy) {
  hook.cue = {cell, is_understudy, &cue.instructions()};
  return connector_.program(site, hook, Connector::Naming::constant);
}

void Understudies::try_to_attach(SiteId site, const std::function<int()>& link) {
  try {
    connector_.hold(Descriptor(check(link(), "cannot attach")), site);
  } catch (const std::runtime_error&) {
    connector_.note("probe " + connector_.bundle.sites[site].point + " cannot have an understudy");
  }
}

// Three programs run in turn, and the kernel may skip any one. The first leaves the task's address in the
// cell. The handler wipes that out, so the understudy knows to act if it is still there.
void Understudies::attach_at_tracepoint(SiteId site) {
  const int cell = new_cell(site);
  Assembler prompt;
  find_cell(prompt, cell);
  prompt.call(BPF_FUNC_get_current_task);
  prompt.store(BPF_DW, saved, offsetof(Notes, task), result);
  prompt.leave();
  const Descriptor prompter = prompt.load_program("spile_cue", raw_tracepoint_hook);
  std::vector<int> programs{prompter.get()};
  for (const bool is_understudy : {false, true}) {
    Assembler cue;
    cue.move(context, first);
    find_cell(cue, cell);
    if (is_understudy) {
      cue.call(BPF_FUNC_get_current_task);
      cue.load(BPF_DW, first, saved, offsetof(Notes, task));
      cue.leave_unless_equal(result, first);
      count_hit(cue);
    }
    cue.compute(BPF_MOV, first, 0);
    cue.store(BPF_DW, saved, offsetof(Notes, task), first);
    cue.move(first, context);
    programs.push_back(load(site, raw_tracepoint_hook, cue, cell, is_understudy));
  }
  connector_.attempt(site, "raw tracepoint", [&] {
    for (const int program : programs) connector_.link_raw_tracepoint(program, site);
  });
}

// The kernel skips a kprobe if either of two variables of its CPU is set.
void Understudies::attach_at_function(SiteId site, std::uint32_t btf_id) {
  try_to_attach(site, [&] {
    const int cell = new_cell(site);
    Assembler cue;
    cue.move(context, first);
    cue.read_variable_of_cpu(BPF_DW, connector_.types.variable("current_kprobe"));
    cue.only_if(BPF_JEQ, result, 0, [&] {
      cue.read_variable_of_cpu(BPF_W, connector_.types.variable("bpf_prog_active"));
      cue.only_if(BPF_JEQ, result, 0, [&] { cue.leave(); });
    });
    find_cell(cue, cell);
    count_hit(cue);
    cue.move(first, context);
    const bool on_return = connector_.event<abi::KernelCodeEvent>(site).on_return;
    return bpf_raw_tracepoint_open(
        nullptr, load(site, trampoline_hook(abi::Form::trampoline, btf_id, on_return), cue, cell));
  });
}

// The handler gets a copy of the registers that the tick has interrupted.
void Understudies::attach_at_tick(SiteId site, int principal) {
  // From here, the kernel's stack would start in the timer's interrupt.
  if (programs_.reads_kernel_stack(connector_.bundle.sites[site].handler, sample_hook.form)) return;
  try_to_attach(site, [&] {
    KernelTypes& types = connector_.types;
    const int cell = new_cell(site);
    Assembler cue;
    find_program_of_dropped_tick(cue, types);
    cue.leave_unless_result_is(program_information(principal).id);
    find_cell(cue, cell);
    count_hit(cue);
    cue.compute(BPF_ADD, saved, offsetof(Notes, registers));
    cue.read_variable_of_cpu(BPF_DW, types.variable("__irq_regs"));
    cue.move(third, result);
    cue.compute(BPF_MOV, second, static_cast<std::int32_t>(types.size_of("pt_regs")));
    cue.move(first, saved);
    cue.call(BPF_FUNC_probe_read_kernel);
    cue.move(first, saved);
    const LoadRequest hook{.form = sample_hook.form, .program_type = BPF_PROG_TYPE_RAW_TRACEPOINT};
    return bpf_raw_tracepoint_open("hrtimer_expire_entry", load(site, hook, cue, cell));
  });
}

std::map<std::uint32_t, std::uint64_t> Understudies::hits_taken() const {
  std::map<std::uint32_t, std::uint64_t> hits;
  for (const Role& role : roles_) {
    std::vector<Notes> cells(check_bpf(libbpf_num_possible_cpus(), "cannot count the CPUs"));
    const std::uint32_t key = 0;
    check_bpf(bpf_map_lookup_elem(role.cell.get(), &key, cells.data()), "cannot read a table in the kernel");
    for (const Notes& cell : cells) hits[role.handler] += cell.hits_taken;
  }
  return hits;
}

}  // namespace spile::host
