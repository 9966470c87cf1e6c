// Runs handlers in staprun.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/interpreter/globals.hpp"

namespace spile::host {

// What a handler can learn of the world outside its program.
class Machine {
 public:
  virtual ~Machine() = default;
  virtual std::int64_t context(ir::Context which) = 0;
  virtual std::string task_name() = 0;
  virtual std::uint64_t relocate(const ir::Address& address) = 0;
  // Both report a bad address by their result.
  virtual bool read(ir::Space space, std::uint64_t address, std::span<std::byte> into) = 0;
  virtual std::optional<std::string> read_string(ir::Space space, std::uint64_t address,
                                                 std::size_t most_bytes) = 0;
  // Answers an Op::stack.
  virtual Value ask_about_stacks(const ir::Instruction& query, std::span<const Value> arguments) = 0;
};

enum class Wish : std::uint8_t { carry_on, exit };

// Runs the site's handler. Its output, and a fault that nothing catches, go to `sink`.
// The caller resets the per-hit globals, so that it can pass values in them.
Wish interpret(const abi::Bundle& bundle, const abi::Site& site, Globals& globals, Machine& machine,
               RecordSink& sink);

}  // namespace spile::host
