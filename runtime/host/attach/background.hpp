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

// The kernel waits for a grace period on each, so a few are closed side by side and many in the background.
void close_attachments(std::vector<Descriptor> attachments);

}  // namespace spile::host
