// The files of `procfs` probes and the standard input of `input` probes. Needs no privilege.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "platform/bundle/bundle.hpp"

namespace spile::host {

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
