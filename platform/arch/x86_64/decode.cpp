// Tells what each instruction does to the flow of control, with LLVM's disassembler.
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include <algorithm>
#include <set>

#include "platform/arch/x86_64/x86_64.hpp"

namespace spile::x86_64 {
namespace {

using Flow = MachineInstruction::Flow;

constexpr std::string_view lock_and_segments = "\xf0\x26\x2e\x36\x3e";
constexpr std::string_view legacy_prefixes = "\xf0\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3";
constexpr char no_track_prefix = '\x3e';
// The parts of an operand in memory, in LLVM's order.
enum : std::uint8_t { base_part = 0, index_part = 2, displacement_part = 3, segment_part = 4 };

struct Decoded {
  llvm::MCInst instruction;
  const llvm::MCInstrDesc* description = nullptr;
  std::string_view name;  // LLVM's own, such as ADD64rr
  std::string_view prefixes, rest;
  std::vector<unsigned> written;  // registers
};

class Disassembler {
 public:
  explicit Disassembler(const char* triple) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86Disassembler();
    std::string error;
    const llvm::Target& target = *llvm::TargetRegistry::lookupTarget(triple, error);
    registers.reset(target.createMCRegInfo(triple));
    syntax_.reset(target.createMCAsmInfo(*registers, triple, {}));
    processor_.reset(target.createMCSubtargetInfo(triple, "", ""));
    instructions_.reset(target.createMCInstrInfo());
    context_.emplace(llvm::Triple(triple), syntax_.get(), registers.get(), processor_.get());
    disassembler_.reset(target.createMCDisassembler(*processor_, *context_));
  }

  // LLVM gives some prefixes as instructions of their own, which this joins to the next.
  bool decode(std::string_view code, Decoded& decoded) const {
    std::size_t length = 0;
    do {
      std::uint64_t size = 0;
      const llvm::ArrayRef bytes(reinterpret_cast<const std::uint8_t*>(code.data()) + length,
                                 code.size() - length);
      decoded.instruction = {};
      if (disassembler_->getInstruction(decoded.instruction, size, bytes, 0, llvm::nulls()) !=
          llvm::MCDisassembler::Success)
        return false;
      decoded.name = instructions_->getName(decoded.instruction.getOpcode());
      length += size;
    } while (decoded.name.ends_with("_PREFIX"));
    decoded.prefixes = code.substr(0, std::min(length, code.find_first_not_of(legacy_prefixes)));
    decoded.rest = code.substr(decoded.prefixes.size(), length - decoded.prefixes.size());
    decoded.description = &instructions_->get(decoded.instruction.getOpcode());
    decoded.written.assign(decoded.description->implicit_defs().begin(),
                           decoded.description->implicit_defs().end());
    for (unsigned index = 0; index < decoded.description->getNumDefs(); ++index)
      decoded.written.push_back(decoded.instruction.getOperand(index).getReg());
    return true;
  }

  std::unique_ptr<llvm::MCRegisterInfo> registers;

 private:
  std::unique_ptr<llvm::MCAsmInfo> syntax_;
  std::unique_ptr<llvm::MCSubtargetInfo> processor_;
  std::unique_ptr<llvm::MCInstrInfo> instructions_;
  std::optional<llvm::MCContext> context_;
  std::unique_ptr<llvm::MCDisassembler> disassembler_;
};

const Disassembler& disassembler_for(bool is_64_bit) {
  if (is_64_bit) {
    static const Disassembler wide("x86_64-linux-gnu");
    return wide;
  }
  static const Disassembler narrow("i386-linux-gnu");
  return narrow;
}

// The opcode that follows a VEX or EVEX prefix. In 32-bit code those bytes also start three older
// instructions.
std::optional<std::uint8_t> vector_opcode(const Decoded& decoded) {
  const std::size_t prefix = decoded.rest.starts_with('\xc5')   ? 2
                             : decoded.rest.starts_with('\xc4') ? 3
                             : decoded.rest.starts_with('\x62') ? 4
                                                                : 0;
  if (prefix == 0 || decoded.name.starts_with("LDS") || decoded.name.starts_with("LES") ||
      decoded.name.starts_with("BOUND"))
    return std::nullopt;
  return decoded.rest[prefix];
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
  if (decoded.prefixes.find_first_of(lock_and_segments) != std::string_view::npos)
    return "has a lock or segment prefix";
  const std::optional<std::uint8_t> opcode = vector_opcode(decoded);
  return opcode && is_mistaken_by_kernel(*opcode) ? "is an AVX instruction" : nullptr;
}

bool changes_only_vectors(const Decoded& decoded, const llvm::MCRegisterInfo& registers) {
  return vector_opcode(decoded) && std::ranges::all_of(decoded.written, [&](unsigned number) {
           const std::string_view name = registers.getName(number);
           return name.starts_with('K') || name.substr(1, 2) == "MM";
         });
}

// Position-independent code finds a case of a switch by adding a table's entry to a base. Nobody finds a
// function that way, so this keeps track of which registers hold such a sum.
class Sums {
 public:
  explicit Sums(const llvm::MCRegisterInfo& registers) : registers_(registers) {}

  void note(const Decoded& decoded) {
    const bool adds = decoded.name.starts_with("ADD") &&
                      (decoded.name.substr(5).starts_with("rr") || decoded.name.ends_with("rm"));
    for (const unsigned number : decoded.written) {
      std::erase_if(sums_, [&](unsigned sum) { return registers_.regsOverlap(sum, number); });
      if (adds) sums_.insert(number);
    }
    const llvm::MCInstrDesc& kind = *decoded.description;
    if (kind.isCall() || kind.isReturn() || (kind.isBranch() && !kind.isConditionalBranch())) sums_.clear();
  }
  [[nodiscard]] bool holds_sum(unsigned number) const {
    return std::ranges::any_of(sums_, [&](unsigned sum) { return registers_.regsOverlap(sum, number); });
  }

 private:
  const llvm::MCRegisterInfo& registers_;
  std::set<unsigned> sums_;
};

Flow flow_of_jump(const Decoded& decoded, const Sums& sums, bool is_64_bit, MachineInstruction& jump) {
  const llvm::MCInst& instruction = decoded.instruction;
  const std::uint64_t next = jump.address + jump.size, address_bits = is_64_bit ? UINT64_MAX : UINT32_MAX;
  if (instruction.getNumOperands() == 0 || decoded.name.starts_with("FAR")) return Flow::jumps_anywhere;
  if (instruction.getOperand(0).isImm()) {
    jump.target = (next + instruction.getOperand(0).getImm()) & address_bits;
    return decoded.name.starts_with("JMP") ? Flow::jumps : Flow::may_jump;
  }
  const bool is_in_memory = instruction.getNumOperands() > segment_part;
  const unsigned base = instruction.getOperand(base_part).getReg();
  const bool is_relative =
      base != 0 && std::string_view(disassembler_for(is_64_bit).registers->getName(base)) == "RIP";
  if (is_in_memory && (base == 0 || is_relative)) {
    jump.target =
        ((is_relative ? next : 0) + instruction.getOperand(displacement_part).getImm()) & address_bits;
    if (instruction.getOperand(index_part).getReg() == 0) return Flow::jumps_through;
  }
  if (decoded.prefixes.find(no_track_prefix) != std::string_view::npos) return Flow::jumps_within;
  if (!is_in_memory) return sums.holds_sum(base) ? Flow::jumps_within : Flow::jumps_anywhere;
  return base == 0 ? Flow::jumps_by_table : Flow::jumps_anywhere;
}

Flow flow_of(const Decoded& decoded, const Sums& sums, bool is_64_bit, MachineInstruction& described) {
  const std::string_view name = decoded.name;
  if (name.starts_with("RET")) return Flow::returns;
  if (name.starts_with("CALL") || name.starts_with("FARCALL")) return Flow::calls;
  if (name == "TRAP" || name.starts_with("UD1") || name == "INT3" || name == "HLT") return Flow::stops;
  const bool branches = name.starts_with('J') || name.starts_with("FARJMP") || name.starts_with("LOOP") ||
                        name.starts_with("XBEGIN");
  return branches ? flow_of_jump(decoded, sums, is_64_bit, described) : Flow::goes_on;
}

}  // namespace

std::vector<MachineInstruction> decode(std::string_view code, std::uint64_t address, bool is_64_bit) {
  const Disassembler& disassembler = disassembler_for(is_64_bit);
  std::vector<MachineInstruction> all;
  Sums sums(*disassembler.registers);
  for (Decoded decoded; !code.empty() && disassembler.decode(code, decoded);) {
    MachineInstruction described{
        .address = address,
        .size = static_cast<std::uint8_t>(decoded.prefixes.size() + decoded.rest.size()),
        .why_unprobeable = why_unprobeable(decoded),
        .changes_only_vectors = changes_only_vectors(decoded, *disassembler.registers)};
    described.flow = flow_of(decoded, sums, is_64_bit, described);
    sums.note(decoded);
    // Padding leads nowhere, and would make a function seem to run on past its end.
    const bool is_padding = (decoded.name.starts_with("NOOP") || decoded.rest == "\x90") && !all.empty() &&
                            (!all.back().may_go_on() || all.back().flow == Flow::calls);
    if (is_padding) described.flow = Flow::stops;
    all.push_back(described);
    address += described.size;
    code.remove_prefix(described.size);
  }
  return all;
}

}  // namespace spile::x86_64
