#include <algorithm>
#include <cstring>

#include "platform/arch/x86_64/x86_64.hpp"

namespace spile::x86_64 {
namespace {

constexpr std::string_view endbr64 = "\xf3\x0f\x1e\xfa";
constexpr std::string_view nop_of_5_bytes{"\x0f\x1f\x44\x00\x00", 5};
constexpr char call_opcode = '\xe8';

std::size_t preamble_size(std::string_view code) {
  const std::size_t marker = code.starts_with(endbr64) ? endbr64.size() : 0;
  code.remove_prefix(marker);
  // A call through the GOT takes six bytes, also after the linker has made it a direct one.
  if (code.starts_with("\xff\x15") || code.starts_with("\x67\xe8")) return marker + 6;
  return marker +
         (code.starts_with(call_opcode) || code.starts_with(nop_of_5_bytes) ? nop_of_5_bytes.size() : 0);
}

// Whether any bytes of `code` could be a jump back to `target`. It errs only towards yes.
bool may_jump_back_to(std::string_view code, std::int64_t target) {
  for (std::int64_t at = target; at + 1 < std::ssize(code); ++at) {
    const auto opcode = static_cast<std::uint8_t>(code[at]);
    const bool is_short = opcode == 0xeb || (opcode & 0xf0) == 0x70;
    if (is_short && at + 2 + static_cast<std::int8_t>(code[at + 1]) == target) return true;
    if ((opcode != 0xe9 && (opcode & 0xf0) != 0x80) || at + 5 > std::ssize(code)) continue;
    std::int32_t distance = 0;
    std::memcpy(&distance, &code[at + 1], sizeof distance);
    if (at + 5 + distance == target) return true;
  }
  return false;
}

std::size_t offset_past_ftrace(std::string_view function) {
  const std::size_t past = preamble_size(function);
  if (past < nop_of_5_bytes.size() || past >= function.size()) return 0;
  return may_jump_back_to(function, static_cast<std::int64_t>(past)) ? 0 : past;
}

std::size_t go_stack_check_size(std::string_view code) {
  std::string_view rest = code;
  const auto skip = [&](std::string_view opcode, std::size_t operand = 0) {
    if (!rest.starts_with(opcode) || rest.size() < opcode.size() + operand) return false;
    rest.remove_prefix(opcode.size() + operand);
    return true;
  };
  // A larger frame has its end computed in r12: by lea, or by mov, sub and jb.
  const bool in_r12 = skip("\x4c\x8d\x64\x24", 1) || skip("\x4c\x8d\xa4\x24", 4) ||
                      (skip("\x49\x89\xe4\x49\x81\xec", 4) && (skip("\x72", 1) || skip("\x0f\x82", 4)));
  const bool compares = skip(in_r12 ? "\x4d\x3b\x66\x10" : "\x49\x3b\x66\x10");
  return compares && (skip("\x76", 1) || skip("\x0f\x86", 4)) ? code.size() - rest.size() : 0;
}

// Linkers lay the PLT out in several ways, but each entry holds one jump through its slot. 32-bit code gives
// the slot's address, or if it is position-independent the slot's distance from the GOT, which is in ebx.
std::optional<std::uint64_t> plt_slot(std::string_view entry, std::uint64_t address, std::uint64_t table,
                                      bool is_64_bit) {
  constexpr std::string_view jump = "\xff\x25", jump_by_ebx = "\xff\xa3";
  std::int32_t operand = 0;
  const std::string_view opcodes = entry.substr(0, entry.size() - sizeof operand);
  const std::size_t start =
      std::min(opcodes.find(jump), is_64_bit ? std::string_view::npos : opcodes.find(jump_by_ebx));
  if (start == std::string_view::npos) return {};
  std::memcpy(&operand, &entry[start + jump.size()], sizeof operand);
  if (is_64_bit) return address + start + jump.size() + sizeof operand + operand;
  return entry.substr(start).starts_with(jump) ? static_cast<std::uint32_t>(operand) : table + operand;
}

}  // namespace

constinit const MachineCode code{decode, preamble_size, offset_past_ftrace, go_stack_check_size, plt_slot};

}  // namespace spile::x86_64
