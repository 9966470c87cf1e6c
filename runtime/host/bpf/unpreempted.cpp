#include "runtime/host/bpf/unpreempted.hpp"

#include <algorithm>
#include <array>

#include "platform/base/text.hpp"

namespace spile::host {

bool fires_unpreempted(const std::string& tracepoint) {
  static constexpr std::array exceptions{"sched_process_*", "sched_kthread_*", "sched_prepare_exec",
                                         "skb_copy_*",      "sock_*_length",   "workqueue_execute_*"};
  static constexpr std::array patterns{"sys_e*",
                                       "sched_*",
                                       "*irq*",
                                       "*_entry",
                                       "*_apic_exit",
                                       "*timer*",
                                       "*function*",
                                       "reschedule_*",
                                       "ipi_*",
                                       "csd_*",
                                       "nmi_*",
                                       "tasklet_*",
                                       "tick_*",
                                       "cpu_*",
                                       "rcu_*",
                                       "tlb_*",
                                       "*_msr",
                                       "*_fpu_*",
                                       "page_fault_*",
                                       "signal_*",
                                       "workqueue_*",
                                       "contention_*",
                                       "net*",
                                       "napi_*",
                                       "*skb*",
                                       "tcp_*",
                                       "udp_*",
                                       "*sock*",
                                       "inet_*",
                                       "qdisc_*",
                                       "fib*",
                                       "neigh_*",
                                       "xdp_*",
                                       "*_complete*",
                                       "*_done",
                                       "block_rq_error",
                                       "scsi_dispatch_cmd_*",
                                       "mm_filemap_delete_*",
                                       "console"};
  const auto names_it = [&](const char* pattern) { return matches(pattern, tracepoint); };
  return std::ranges::any_of(patterns, names_it) && std::ranges::none_of(exceptions, names_it);
}

bool runs_unpreempted(const std::string& function, std::uint32_t btf_id, KernelTypes& types) {
  // These have the prototype of a timer's callback, but are called from anywhere.
  if (matches("add_timer*", function)) return false;
  static constexpr std::array patterns{"*netif_receive_skb*",
                                       "ip_local_deliver*",
                                       "ip_forward*",
                                       "ip6_input*",
                                       "ip6_forward*",
                                       "ip*_rcv_finish*",
                                       "tcp_v?_rcv",
                                       "udp*_rcv",
                                       "icmp*_rcv",
                                       "bio_endio",
                                       "blk_update_request",
                                       "blk_account_io_done",
                                       "blk_mq_complete_request*",
                                       "blk_mq_end_request*",
                                       "handle_irq_event*",
                                       "*_tick",
                                       "enqueue_task*",
                                       "dequeue_task*",
                                       "activate_task",
                                       "deactivate_task",
                                       "pick_next_task*",
                                       "ttwu_*"};
  static constexpr std::array callbacks{std::pair{"timer_list", "function"}, std::pair{"hrtimer", "function"},
                                        std::pair{"irqaction", "handler"}, std::pair{"napi_struct", "poll"},
                                        std::pair{"packet_type", "func"}};
  const auto names_it = [&](const char* pattern) { return matches(pattern, function); };
  const auto could_hold_it = [&](auto member) {
    return types.fits_pointer(btf_id, member.first, member.second);
  };
  return std::ranges::any_of(patterns, names_it) || std::ranges::any_of(callbacks, could_hold_it);
}

bool also_runs_in_interrupts(const std::string& function, std::uint32_t btf_id, KernelTypes& types) {
  constexpr std::uint32_t most_arguments = 6;
  for (std::uint32_t index = 0; index < most_arguments; ++index)
    if (types.structure_of_argument(btf_id, index) == types.structure("sk_buff")) return true;
  return matches("*skb*", function) || matches("*wake_up*", function);
}

}  // namespace spile::host
