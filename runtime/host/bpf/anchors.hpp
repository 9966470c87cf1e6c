// Keeps the breakpoints in the target's descendants.
//
// The kernel keeps a process's breakpoints for as long as some event was made for one of its live threads.
// But to switch tasks faster, it lets those that inherited their events trade them, and a task that exits
// closes whichever it holds. From Linux 6.12 an event can forbid that. Before, each descendant gets an
// anchor: one event that is its own, and that no trade can take.
#pragma once

#include <linux/perf_event.h>

#include <map>
#include <set>
#include <vector>

#include "platform/base/files.hpp"
#include "platform/system/btf.hpp"

namespace spile::host {

// Changes an event that will be inherited so that it is not traded. Gives false if the kernel has no way.
bool forbid_trading(perf_event_attr& attributes, KernelTypes& types);

class Anchors {
 public:
  Anchors(KernelTypes& types, int target);

  void add(const perf_event_attr& attributes) { events_.push_back(attributes); }
  // Anchors the processes that are new since the last call.
  void tend();

 private:
  std::set<int> living_family();

  int target_;
  std::vector<perf_event_attr> events_;
  std::map<int, std::vector<Descriptor>> by_thread_;
  Descriptor family_, link_;
};

}  // namespace spile::host
