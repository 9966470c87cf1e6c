#include "runtime/host/bpf/anchors.hpp"

#include <csignal>

#include "platform/system/processes.hpp"
#include "runtime/host/attach/running_processes.hpp"
#include "runtime/host/bpf/assembler.hpp"
#include "runtime/host/bpf/connector.hpp"

namespace spile::host {
namespace {

constexpr std::size_t most_processes = 1 << 14;

// A daemon's parent ends, and /proc then no longer shows where it came from. So a program notes each fork.
Descriptor follow_forks(const Descriptor& family, KernelTypes& types) {
  using enum Assembler::Register;
  constexpr int key = -8;
  Assembler code;
  code.load(BPF_DW, context, first, sizeof(std::uint64_t));
  code.call(BPF_FUNC_get_current_pid_tgid);
  code.compute(BPF_RSH, result, 32);
  code.look_up(family.get());
  code.move(result, context);
  code.read_word(static_cast<std::int32_t>(types.offset_of("task_struct", "tgid")));
  code.load_map(first, family.get());
  code.point_at_stack(second, key);
  code.point_at_stack(third, key);
  code.compute(BPF_MOV, fourth, BPF_ANY);
  code.call(BPF_FUNC_map_update_elem);
  code.leave();
  const Descriptor program =
      code.load_program("spile_family", {.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT});
  return Descriptor(
      check(bpf_raw_tracepoint_open("sched_process_fork", program.get()), "cannot follow forks"));
}

}  // namespace

// The kernel does not trade an inherited event whose samples would hold its count. Ours take no samples.
bool forbid_trading(perf_event_attr& attributes, KernelTypes& types) {
  if (!types.find_member("perf_event_context", "nr_no_switch_fast")) return false;
  attributes.sample_type |= PERF_SAMPLE_READ | PERF_SAMPLE_TID;
  return true;
}

Anchors::Anchors(KernelTypes& types, int target)
    : target_(target), family_(make_map(BPF_MAP_TYPE_HASH, sizeof(int), sizeof(int), most_processes)) {
  // Only there do we know processes by the numbers that a BPF program sees.
  if (is_in_first_pid_namespace()) link_ = follow_forks(family_, types);
  living_family();
}

std::set<int> Anchors::living_family() {
  for (const int pid : threads_in_tree(target_)) bpf_map_update_elem(family_.get(), &pid, &pid, BPF_NOEXIST);
  std::set<int> family;
  int pid = 0;
  while (bpf_map_get_next_key(family_.get(), &pid, &pid) == 0) family.insert(pid);
  std::erase_if(family, [&](int member) {
    const bool leads_a_process = tgkill(member, member, 0) == 0;
    if (!leads_a_process) bpf_map_delete_elem(family_.get(), &member);
    return !leads_a_process;
  });
  return family;
}

void Anchors::tend() {
  std::map<int, std::vector<Descriptor>> wanted;
  for (const int pid : living_family()) {
    const auto thread = static_cast<int>(live_thread(pid));
    std::vector<Descriptor>& anchors = wanted[thread] = std::move(by_thread_[thread]);
    try {
      while (anchors.size() < events_.size())
        anchors.push_back(open_perf_event(events_[anchors.size()], thread, -1));
    } catch (const std::system_error&) {
      continue;  // It has ended meanwhile.
    }
  }
  by_thread_ = std::move(wanted);
}

}  // namespace spile::host
