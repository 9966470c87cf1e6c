// Clean-up that goes on after staprun has ended.
#pragma once

#include <functional>
#include <vector>

#include "platform/base/descriptor.hpp"

namespace spile::host {

// Starts a process that is no child of this one and that holds only the descriptors `kept`. It runs `work`
// and ends once the returned descriptor is closed, which the death of this process does too.
Descriptor run_when_closed(std::vector<int> kept, const std::function<void()>& work);

// Not in a pid namespace: if that ends while one of its processes removes a probe, Linux 6.1 can hang.
bool may_leave_work_behind();

// Runs `work`, which should be little more than a system call, where the killing of this process cannot cut
// it short. The kernel cannot take a uprobe's breakpoints back for a thread that is being killed, and leaves
// them for good.
void run_to_its_end(const std::function<void()>& work);

// The kernel waits for a grace period on each, so a few are closed side by side and many in the background.
void close_attachments(std::vector<Descriptor> attachments, bool has_uprobes);

}  // namespace spile::host
