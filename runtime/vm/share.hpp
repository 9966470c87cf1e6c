// Serves this machine's files to a guest.
#pragma once

#include <optional>
#include "platform/base/process.hpp"

namespace spile::vm {

// A virtiofsd for one guest. It lives in a mount namespace where everything but `writable` is mounted
// read-only, so this machine's kernel refuses a write whatever the guest does.
class Share {
 public:
  Share(const std::vector<std::string>& writable, int log);

  // The vhost-user connection, for QEMU.
  Descriptor take_connection() { return std::move(connection_); }

 private:
  Descriptor connection_;
  std::optional<Process> server_;
};

}  // namespace spile::vm
