// The file through which staprun drives a script's kernel module. platform/bundle/module.h has the protocol.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/base/descriptor.hpp"
#include "platform/bundle/module.h"

namespace spile::host {

class ModuleChannel {
 public:
  explicit ModuleChannel(Descriptor file) : file_(std::move(file)) {}
  ModuleChannel(const ModuleChannel&) = delete;
  ModuleChannel& operator=(const ModuleChannel&) = delete;
  ~ModuleChannel();

  [[nodiscard]] int fd() const { return file_.get(); }
  // Gives 0 or an errno.
  int attempt(unsigned command, const void* argument = nullptr) const;
  // Throws std::system_error, whose message starts with `action`.
  void ask(unsigned command, const void* argument, const std::string& action) const;

  void open_ring(std::size_t bytes);
  // Stops after one ring's worth, so that handlers cannot keep it busy. Gives the number of records.
  std::size_t drain_ring(const std::function<void(std::string_view)>& receive);

  [[nodiscard]] std::vector<spile_misses> misses(std::size_t handlers) const;

 private:
  Descriptor file_;
  spile_ring* ring_ = nullptr;
  std::size_t ring_bytes_ = 0;
};

}  // namespace spile::host
