// The kernel fills a field with arbitrary C, which no type information describes. So only those are listed
// whose value is a plain member, and any other is an error rather than a guess.
#include "compiler/semantics/sites/event_fields.hpp"

#include <algorithm>

#include "platform/base/text.hpp"

namespace spile::semantics {
namespace {

struct Fields {
  std::string_view tracepoints;  // patterns
  std::string_view paths;        // FIELD=ARGUMENT.MEMBER...
};

constexpr Fields table[] = {
    {"sys_exit_*", "ret=return"},
    {"sys_enter_* sys_exit_*", "__syscall_nr=syscall"},
    {"sched_switch",
     "prev_pid=prev.pid prev_comm=prev.comm prev_prio=prev.prio next_pid=next.pid next_comm=next.comm "
     "next_prio=next.prio"},
    {"sched_waking sched_wakeup sched_wakeup_new",
     "pid=p.pid comm=p.comm prio=p.prio target_cpu=p.thread_info.cpu"},
    {"sched_migrate_task", "pid=p.pid comm=p.comm prio=p.prio orig_cpu=p.thread_info.cpu"},
    {"sched_process_exit sched_process_free sched_wait_task", "pid=p.pid comm=p.comm prio=p.prio"},
    {"sched_process_fork",
     "parent_pid=parent.pid parent_comm=parent.comm child_pid=child.pid child_comm=child.comm"},
    {"sched_process_exec", "pid=p.pid filename=bprm.filename"},
    {"sched_stat_* sched_process_hang", "pid=tsk.pid comm=tsk.comm"},
    {"task_newtask", "pid=task.pid comm=task.comm oom_score_adj=task.signal.oom_score_adj"},
    {"task_rename", "pid=task.pid oldcomm=task.comm newcomm=comm"},
    {"signal_generate", "pid=task.pid comm=task.comm"},
    {"signal_deliver", "sa_handler=ka.sa.sa_handler sa_flags=ka.sa.sa_flags"},
    {"irq_handler_entry", "name=action.name"},
    {"softirq_entry softirq_exit softirq_raise", "vec=vec_nr"},
    {"net_dev_queue netif_receive_skb netif_rx", "skbaddr=skb len=skb.len name=skb.dev.name"},
    {"net_dev_xmit", "skbaddr=skb len=skb_len name=dev.name"},
    {"kfree_skb consume_skb", "skbaddr=skb"},
    {"napi_poll", "dev_name=napi.dev.name"},
    {"inet_sock_set_state", "skaddr=sk family=sk.__sk_common.skc_family protocol=sk.sk_protocol"},
    {"tcp_retransmit_skb",
     "skaddr=sk skbaddr=skb family=sk.__sk_common.skc_family state=sk.__sk_common.skc_state"},
    {"block_rq_issue block_rq_insert", "bytes=rq.__data_len"},
    {"timer_expire_entry timer_start", "function=timer.function"},
    {"hrtimer_expire_entry hrtimer_start", "function=hrtimer.function"},
    {"workqueue_execute_start workqueue_queue_work", "function=work.func"},
    {"module_load module_free", "name=mod.name"},
};

Expression expression_for(std::string_view path, Location location) {
  const std::vector<std::string_view> steps = split(path, ".");
  Expression whole{
      .kind = ExpressionKind::target_variable, .location = location, .text = "$" + std::string(steps[0])};
  for (std::size_t n = 1; n < steps.size(); ++n) {
    whole = wrap(ExpressionKind::member, std::move(whole));
    whole.text = steps[n];
  }
  return whole;
}

}  // namespace

std::optional<Expression> event_field(const probes::Match& site, const Expression& variable) {
  const auto name = site.strings.find("$$name");
  if (name == site.strings.end() || !site.strings.contains("$$system")) return std::nullopt;
  const auto is_this_one = [&](std::string_view pattern) {
    return matches(std::string(pattern), name->second);
  };
  for (const Fields& row : table) {
    if (std::ranges::none_of(split(row.tracepoints), is_this_one)) continue;
    for (const std::string_view entry : split(row.paths)) {
      const auto [field, path] = cut(entry, '=');
      if (field == std::string_view(variable.text).substr(1)) return expression_for(path, variable.location);
    }
  }
  return std::nullopt;
}

}  // namespace spile::semantics
