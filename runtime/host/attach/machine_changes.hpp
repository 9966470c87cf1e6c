// Hears from the kernel of CPUs that come online and modules that load.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "platform/base/descriptor.hpp"

namespace spile::host {

class MachineChanges {
 public:
  void on_cpu_online(std::function<void(int cpu)> action);
  void on_module_loaded(const std::string& module, std::function<void()> action);

  // Readable when there is news; -1 until someone asks for any.
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  // Runs the actions for what has happened since the last call.
  void deliver();

 private:
  void listen();

  Descriptor socket_;
  std::vector<std::function<void(int)>> cpu_actions_;
  std::multimap<std::string, std::function<void()>, std::less<>> module_actions_;
};

}  // namespace spile::host
