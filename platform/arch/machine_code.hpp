// What the compiler must know of a processor's instructions. staprun needs none of it, so it is kept apart
// from Arch. Each `code` starts with an instruction.
#pragma once

#include <optional>

#include "platform/arch/arch.hpp"

namespace spile {

struct MachineCode {
  // How many bytes at a function's start only mark it as a target of branches and call the tracer's hook.
  std::size_t (*preamble_size)(std::string_view code);
  // For a whole function of the kernel: the offset past ftrace's call, if exactly its calls pass there, or 0.
  std::size_t (*offset_past_ftrace)(std::string_view function);
  // A Go function whose stack is too small has it grown, and then starts again. This gives the length of that
  // check, which changes no argument, or 0 if `code` does not start with one.
  std::size_t (*go_stack_check_size)(std::string_view code);
  // Why the kernel will not put a uprobe on the first instruction, or null if it will.
  const char* (*why_unprobeable)(std::string_view code);
  // The slot that an entry of a PLT jumps through, as a distance from the entry.
  std::optional<std::int64_t> (*plt_slot)(std::string_view entry);
};

const MachineCode& machine_code(const Arch& arch);

}  // namespace spile
