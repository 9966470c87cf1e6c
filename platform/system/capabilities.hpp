// What this process is allowed to do.
#pragma once

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "platform/base/descriptor.hpp"

namespace spile {

inline bool has_capability(int which) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  check(syscall(SYS_capget, &header, sets.data()), "cannot read this process's capabilities");
  return (sets[CAP_TO_INDEX(which)].effective & CAP_TO_MASK(which)) != 0;
}

inline bool may_trace() {
  return has_capability(CAP_SYS_ADMIN) || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

}  // namespace spile
