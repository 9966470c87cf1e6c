// What the compiler must know of a processor's instructions. staprun needs none of it, so it is kept apart
// from Arch. Each `code` starts with an instruction.
#pragma once

#include <optional>

#include <vector>
#include "platform/arch/arch.hpp"

namespace spile {

struct MachineInstruction {
  enum class Flow : std::uint8_t {
    goes_on,
    calls,
    returns,
    stops,           // it traps, or may be padding
    jumps,           // to `target`
    may_jump,        // to `target`, on a condition
    jumps_through,   // to the address that is stored at `target`
    jumps_by_table,  // to one of the addresses that are stored from `target` on
    jumps_within,    // to a case of a switch
    jumps_anywhere,
  };

  std::uint64_t address = 0, target = 0;
  std::uint8_t size = 0;
  Flow flow = Flow::goes_on;
  const char* why_unprobeable = nullptr;  // set if the kernel would refuse a uprobe here, or run it wrongly
  bool changes_only_vectors = false;      // in registers or memory, so a probe may move past it

  [[nodiscard]] bool may_go_on() const {
    return flow == Flow::goes_on || flow == Flow::calls || flow == Flow::may_jump;
  }
};

struct MachineCode {
  // The instructions of `code`, which lies at `address`. They end early at bytes that are no instruction.
  std::vector<MachineInstruction> (*decode)(std::string_view code, std::uint64_t address, bool is_64_bit);
  // How many bytes at a function's start only mark it as a target of branches and call the tracer's hook.
  std::size_t (*preamble_size)(std::string_view code);
  // For a whole function of the kernel: the offset past ftrace's call, if exactly its calls pass there, or 0.
  std::size_t (*offset_past_ftrace)(std::string_view function);
  // A Go function whose stack is too small has it grown, and then starts again. This gives the length of that
  // check, which changes no argument, or 0 if `code` does not start with one.
  std::size_t (*go_stack_check_size)(std::string_view code);
  // The slot that the entry of a PLT at `address` jumps through. `table` is the address of the GOT.
  std::optional<std::uint64_t> (*plt_slot)(std::string_view entry, std::uint64_t address, std::uint64_t table,
                                           bool is_64_bit);
  std::size_t plt_alignment = 0;  // of entries that may have several sizes, which their section does not tell
};

const MachineCode& machine_code(const Arch& arch);

}  // namespace spile
