// Connects a bundle's sites to the events that they name.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "platform/bundle/bundle.hpp"

namespace spile::host {

class KernelSide;

// Throws std::runtime_error unless the running kernel is the one that the bundle was built for.
void check_running_kernel(const abi::Bundle& bundle);

// Gives the run-time address, for KernelSettings::relocate; 0 in a module that is not loaded.
std::uint64_t relocate(const ir::Address& address);

// Where a task_struct has its name, or 0 if the kernel has no BTF.
std::uint32_t task_name_offset(const abi::Bundle& bundle);

// Events that the kernel could not deliver to a handler, beyond those that KernelSide counts.
struct MissedEvents {
  std::uint32_t handler = 0;
  std::uint64_t count = 0;
};

// Every site of the handlers placed in the kernel. Nothing outlives this object or its process.
class Attachments {
 public:
  // `target` is the process of -x or -c, or 0. That of -c must exist already, waiting to exec: probes in
  // user space follow it and its descendants. Throws std::runtime_error when no site can be attached.
  Attachments(const abi::Bundle& bundle, KernelSide& kernel, int target);
  ~Attachments();

  // One line for each problem that left some sites unattached, without the "WARNING: " prefix.
  [[nodiscard]] const std::vector<std::string>& warnings() const;
  // For -v: how many sites use each mechanism.
  [[nodiscard]] std::string summary() const;

  // Picks up modules that have loaded and varies randomized timers. Call it about every 100 ms.
  void tend();
  // Call it after KernelSide::disable().
  std::vector<MissedEvents> detach();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// The files of `procfs` probes and the standard input of `input` probes. Needs no privilege.
class ScriptFiles {
 public:
  // Runs the handler of a site with abi::FileEvent::value_global set to `value`, and returns what that
  // global holds at the handler's end.
  using RunHandler = std::function<std::string(std::uint32_t site, const std::string& value)>;

  // Makes nothing for a bundle without such sites.
  explicit ScriptFiles(const abi::Bundle& bundle);
  ~ScriptFiles();

  [[nodiscard]] bool empty() const;
  // Those to poll for input; ask again after each serve().
  [[nodiscard]] std::vector<int> poll_fds() const;
  // Never blocks. Call it when a descriptor is ready, and at least every 100 ms unless empty().
  void serve(const RunHandler& run);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace spile::host
