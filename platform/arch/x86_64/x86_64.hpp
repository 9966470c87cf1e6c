// x86-64, with its 32-bit programs.
#pragma once

#include "platform/arch/machine_code.hpp"

namespace spile::x86_64 {

extern const Arch arch;
extern const MachineCode code;
std::vector<MachineInstruction> decode(std::string_view code, std::uint64_t address, bool is_64_bit);

// Up to ip, each has its DWARF number. Released bundles store these numbers.
constexpr ir::Register ax{0}, dx{1}, cx{2}, bx{3}, si{4}, di{5}, bp{6}, sp{7}, r8{8}, r9{9}, r10{10}, r11{11},
    r12{12}, r13{13}, r14{14}, r15{15}, ip{16};

}  // namespace spile::x86_64
