// 64-bit Arm. Of its 32-bit programs only the system calls are known, as the kernel has no uprobes for them.
#pragma once

#include "platform/arch/machine_code.hpp"

namespace spile::arm64 {

extern const Arch arch;
extern const MachineCode code;

constexpr int general_registers = 31;

// The general register xN. The first is also ir::Register::result.
constexpr ir::Register x(int number) {
  constexpr int first_unnamed = 21, frame_pointer = 29;
  // The numbers below `first_unnamed` that have no role.
  constexpr std::array<std::uint8_t, 9> spare{3, 10, 11, 12, 13, 14, 15, 17, 18};
  if (number < std::ssize(ir::argument_registers)) return ir::argument_registers.at(number);
  if (number == frame_pointer) return ir::Register::frame_pointer;
  const int other =
      number - static_cast<int>(ir::argument_registers.size()) - (number > frame_pointer ? 1 : 0);
  return static_cast<ir::Register>(other < std::ssize(spare) ? spare.at(other)
                                                             : first_unnamed + other - spare.size());
}

}  // namespace spile::arm64
