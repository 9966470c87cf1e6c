// Tells what each instruction does to the flow of control, with Zydis.
#include <Zydis/Zydis.h>

#include <algorithm>
#include <bitset>

#include "platform/arch/x86_64/x86_64.hpp"

namespace spile::x86_64 {
namespace {

using Flow = MachineInstruction::Flow;

struct Decoded {
  ZydisDecodedInstruction instruction;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all_operands;

  [[nodiscard]] std::span<const ZydisDecodedOperand> operands() const {
    return {all_operands.data(), instruction.operand_count};
  }
  [[nodiscard]] bool has_vector_encoding() const {
    return instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_VEX ||
           instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
  }
};

bool is_written(const ZydisDecodedOperand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

// The kernel's arch/x86/kernel/uprobes.c judges a vector instruction by its opcode as if that had no prefix.
// So it refuses some as input, output or invalid, and takes others for jumps, calls, returns or no-ops.
bool is_mistaken_by_kernel(std::uint8_t opcode) {
  constexpr std::pair<int, int> ranges[] = {
      {0x06, 0x07}, {0x0e, 0x0f}, {0x16, 0x17}, {0x1e, 0x1f}, {0x27, 0x27}, {0x2f, 0x2f}, {0x37, 0x37},
      {0x3f, 0x3f}, {0x60, 0x62}, {0x6c, 0x7f}, {0x82, 0x82}, {0x90, 0x90}, {0x9a, 0x9a}, {0x9d, 0x9d},
      {0xc2, 0xc3}, {0xca, 0xcf}, {0xd4, 0xd6}, {0xe4, 0xef}, {0xf1, 0xf1}, {0xf4, 0xf4}, {0xfa, 0xfb}};
  return std::ranges::any_of(
      ranges, [&](const auto& range) { return range.first <= opcode && opcode <= range.second; });
}

const char* why_unprobeable(const Decoded& decoded) {
  constexpr std::string_view lock_and_segments = "\xf0\x26\x2e\x36\x3e";
  for (const auto& prefix :
       std::span(decoded.instruction.raw.prefixes, decoded.instruction.raw.prefix_count)) {
    if (lock_and_segments.find(static_cast<char>(prefix.value)) != std::string_view::npos)
      return "has a lock or segment prefix";
  }
  return decoded.has_vector_encoding() && is_mistaken_by_kernel(decoded.instruction.opcode)
             ? "is an AVX instruction"
             : nullptr;
}

bool changes_only_vectors(const Decoded& decoded) {
  return decoded.has_vector_encoding() &&
         std::ranges::all_of(decoded.operands(), [](const ZydisDecodedOperand& operand) {
           if (!is_written(operand) || operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return true;
           const ZydisRegisterClass kind = ZydisRegisterGetClass(operand.reg.value);
           return kind == ZYDIS_REGCLASS_XMM || kind == ZYDIS_REGCLASS_YMM || kind == ZYDIS_REGCLASS_ZMM ||
                  kind == ZYDIS_REGCLASS_MASK;
         });
}

// Position-independent code finds a case of a switch by adding a table's entry to a base. Nobody finds a
// function that way, so this keeps track of which registers hold such a sum.
class Sums {
 public:
  void note(const Decoded& decoded) {
    const bool adds = decoded.instruction.mnemonic == ZYDIS_MNEMONIC_ADD &&
                      decoded.all_operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
    for (const ZydisDecodedOperand& operand : decoded.operands()) {
      if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && is_written(operand))
        sums_[whole(operand.reg.value)] = adds;
    }
    const ZydisInstructionCategory category = decoded.instruction.meta.category;
    if (category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET ||
        category == ZYDIS_CATEGORY_UNCOND_BR)
      sums_.reset();
  }
  [[nodiscard]] bool holds_sum(ZydisRegister name) const { return sums_[whole(name)]; }

 private:
  static ZydisRegister whole(ZydisRegister name) {
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  }

  std::bitset<ZYDIS_REGISTER_MAX_VALUE + 1> sums_;
};

Flow flow_of_jump(const Decoded& decoded, const Sums& sums, MachineInstruction& jump) {
  const ZydisDecodedOperand& operand = decoded.all_operands[0];
  if (ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&decoded.instruction, &operand, jump.address, &jump.target))) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return Flow::jumps_through;
    return decoded.instruction.meta.category == ZYDIS_CATEGORY_COND_BR ? Flow::may_jump : Flow::jumps;
  }
  if ((decoded.instruction.attributes & ZYDIS_ATTRIB_HAS_NOTRACK) != 0) return Flow::jumps_within;
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER)
    return sums.holds_sum(operand.reg.value) ? Flow::jumps_within : Flow::jumps_anywhere;
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.base != ZYDIS_REGISTER_NONE)
    return Flow::jumps_anywhere;
  jump.target = operand.mem.disp.value;
  return Flow::jumps_by_table;
}

Flow flow_of(const Decoded& decoded, const Sums& sums, MachineInstruction& described) {
  const ZydisMnemonic name = decoded.instruction.mnemonic;
  const ZydisInstructionCategory category = decoded.instruction.meta.category;
  if (name == ZYDIS_MNEMONIC_RET) return Flow::returns;
  if (name == ZYDIS_MNEMONIC_CALL) return Flow::calls;
  if (name == ZYDIS_MNEMONIC_UD2 || name == ZYDIS_MNEMONIC_UD1 || name == ZYDIS_MNEMONIC_INT3 ||
      name == ZYDIS_MNEMONIC_HLT)
    return Flow::stops;
  const bool branches =
      name == ZYDIS_MNEMONIC_JMP || (category == ZYDIS_CATEGORY_COND_BR && name != ZYDIS_MNEMONIC_XEND);
  return branches ? flow_of_jump(decoded, sums, described) : Flow::goes_on;
}

}  // namespace

std::vector<MachineInstruction> decode(std::string_view code, std::uint64_t address, bool is_64_bit) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                   is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
  std::vector<MachineInstruction> all;
  Sums sums;
  Decoded decoded;
  while (ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &decoded.instruction,
                                             decoded.all_operands.data()))) {
    MachineInstruction described{.address = address,
                                 .size = decoded.instruction.length,
                                 .why_unprobeable = why_unprobeable(decoded),
                                 .changes_only_vectors = changes_only_vectors(decoded)};
    described.flow = flow_of(decoded, sums, described);
    sums.note(decoded);
    // Padding leads nowhere, and would make a function seem to run on past its end.
    const bool is_padding = decoded.instruction.mnemonic == ZYDIS_MNEMONIC_NOP && !all.empty() &&
                            (!all.back().may_go_on() || all.back().flow == Flow::calls);
    if (is_padding) described.flow = Flow::stops;
    all.push_back(described);
    address += described.size;
    code.remove_prefix(described.size);
  }
  return all;
}

}  // namespace spile::x86_64
