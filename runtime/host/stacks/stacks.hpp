// staprun's part in stacks and symbol names. For a script that uses none, it does nothing.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/host/kernel/kernel_side.hpp"

namespace spile::host {

class Stacks {
 public:
  // `kernel` may be null, and must not have allocated from its heap yet.
  Stacks(const abi::Bundle& bundle, KernelSide* kernel, RecordSink& sink, GlobalExchange& globals);
  ~Stacks();

  // Loads the tables that the first hits will need. `program` is that of -c, which has not started yet.
  void prepare(int target, std::int64_t global_target, const std::string& program);
  // Loads the tables that handlers have asked for. Call it whenever the ring buffer is drained.
  void tend();

  // The same, except that the tokens in what comes from the kernel become text.
  RecordSink& sink();
  GlobalExchange& globals();

  // For a host handler's Op::stack. Such a handler has no stack of its own.
  Value answer(const ir::Instruction& query, std::span<const Value> arguments);

  [[nodiscard]] std::vector<std::string> warnings() const;
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace spile::host
