// Reads the records in which kernel handlers send their output and faults.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/host/kernel/kernel_side.hpp"

namespace spile::host {

class Records {
 public:
  explicit Records(const ir::Program& program) : program_(program) {}

  // Passes a handler's run on to `sink` once all of its records have come.
  void receive(std::string_view record, RecordSink& sink);

 private:
  void deliver(std::string_view items, RecordSink& sink);
  void deliver_print(std::uint64_t item, std::string_view& items, RecordSink& sink);

  const ir::Program& program_;
  std::unordered_map<std::uint64_t, std::string> unfinished_;  // by slot
  std::vector<Value> values_;
};

}  // namespace spile::host
