// The kernel and the initramfs that a guest starts from.
#pragma once

#include <string>
#include <vector>

namespace spile::vm {

std::string kernel_image(const std::string& release);

// A cpio archive of the first process, the modules it needs to reach the host, and its orders.
std::string make_initramfs(const std::string& release, const std::vector<std::string>& writable,
                           const std::vector<std::string>& command);

}  // namespace spile::vm
