#include "runtime/host/attach/machine_changes.hpp"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <array>
#include <string_view>

namespace spile::host {

void MachineChanges::on_cpu_online(std::function<void(int cpu)> action) {
  listen();
  cpu_actions_.push_back(std::move(action));
}

void MachineChanges::on_module_loaded(const std::string& module, std::function<void()> action) {
  listen();
  module_actions_.emplace(module, std::move(action));
}

void MachineChanges::listen() {
  if (socket_) return;
  constexpr std::uint32_t from_kernel = 1;  // udev sends to the second group
  const char* action = "cannot listen for CPUs and modules";
  socket_.reset(
      check(socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT), action));
  const sockaddr_nl address{.nl_family = AF_NETLINK, .nl_groups = from_kernel};
  check(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), action);
}

// Each message starts with "ACTION@PATH", where the path is within /sys. The rest is not needed.
void MachineChanges::deliver() {
  constexpr std::string_view cpu_online = "online@/devices/system/cpu/cpu", module_added = "add@/module/";
  for (std::array<char, 128> message{}; socket_; message = {}) {
    if (recv(socket_.get(), message.data(), message.size() - 1, 0) < 0 && errno != ENOBUFS) return;
    const std::string_view news = message.data();
    if (news.starts_with(cpu_online)) {
      for (const auto& action : cpu_actions_) action(std::stoi(std::string(news.substr(cpu_online.size()))));
    } else if (news.starts_with(module_added)) {
      const auto [first, last] = module_actions_.equal_range(news.substr(module_added.size()));
      for (auto entry = first; entry != last; ++entry) entry->second();
    }
  }
}

}  // namespace spile::host
