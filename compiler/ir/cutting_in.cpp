// Judges, by their sites, which handlers can interrupt or preempt the holder of their lock.
#include <algorithm>
#include <map>

#include "compiler/ir/postponing.hpp"

namespace spile::ir {
namespace {

// The kernel verifies all of a lock's postponed code again for each handler that takes the lock.
constexpr std::size_t most_handlers = 32;

// Higher for a site that is more likely to fire in an interrupt, and 0 for one that never does.
int interrupt_rank(const abi::Site& site) {
  return abi::match(
      site.event,
      [](const abi::OneOf<abi::PerfEvent, abi::TimerEvent, abi::WatchEvent, abi::PacketEvent> auto&) {
        return 3;
      },
      [](const abi::TracepointEvent& event) {
        return event.name.starts_with("sys_e") || event.name.starts_with("sched_process_") ? 0 : 2;
      },
      [](const abi::KernelCodeEvent&) { return 1; },
      [](const abi::OneOf<abi::LifecycleEvent, abi::SystemCallEvent, abi::UserCodeEvent,
                          abi::FileEvent> auto&) { return 0; });
}

// The kernel does not let a program interrupt itself, and a function's return seldom interrupts its entry.
bool are_at_one_place(const std::vector<const abi::Site*>& sites) {
  const auto* first = std::get_if<abi::KernelCodeEvent>(&sites.front()->event);
  return sites.size() == 1 || std::ranges::all_of(sites, [&](const abi::Site* site) {
           const auto* code = std::get_if<abi::KernelCodeEvent>(&site->event);
           return first != nullptr && code != nullptr && code->symbol == first->symbol &&
                  code->address == first->address;
         });
}

}  // namespace

std::vector<FunctionId> bodies_that_cut_in(const abi::Bundle& bundle, const std::vector<FunctionId>& bodies,
                                           const PassOptions& options) {
  std::vector<const abi::Site*> sites;
  std::map<FunctionId, int> ranks;
  bool has_uprobe = false, may_sleep = false;
  for (const abi::Site& site : bundle.sites) {
    const abi::Handler& handler = bundle.handlers[site.handler];
    if (handler.placement == abi::Placement::host || std::ranges::count(bodies, handler.body) == 0) continue;
    sites.push_back(&site);
    // A uprobe's handler can wait for the holder, and staprun repeats a triggered one.
    if (std::holds_alternative<abi::UserCodeEvent>(site.event)) {
      has_uprobe = true;
      may_sleep |= handler.reads_user_memory;
    } else if (handler.placement == abi::Placement::kernel) {
      ranks[handler.body] = std::max(ranks[handler.body], interrupt_rank(site));
    }
  }
  std::vector<FunctionId> chosen;
  for (const auto& [body, rank] : ranks)
    if (rank > 0 || has_uprobe) chosen.push_back(body);
  if (chosen.empty() || bodies.size() > most_handlers || are_at_one_place(sites)) return {};
  if (options.for_module || (!may_sleep && options.bpf_can_stop_interrupts())) return {};
  std::ranges::sort(chosen, {}, [&](FunctionId body) { return std::pair(-ranks.at(body), body); });
  return chosen;
}

}  // namespace spile::ir
