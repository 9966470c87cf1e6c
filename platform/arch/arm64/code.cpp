// The few instructions of A64 that matter to probes. The Arm Architecture Reference Manual gives their
// encodings.
#include <algorithm>
#include <cstring>
#include <utility>

#include "platform/arch/arm64/arm64.hpp"

namespace spile::arm64 {
namespace {

using Flow = MachineInstruction::Flow;

constexpr std::size_t instruction_size = 4;

struct Encoding {
  std::uint32_t mask, bits;
};
constexpr Encoding branch{0xfc000000, 0x14000000}, branch_with_link{0xfc000000, 0x94000000},
    branch_on_condition{0xff000000, 0x54000000}, branch_on_zero{0x7e000000, 0x34000000},
    branch_on_bit{0x7e000000, 0x36000000}, branch_if_lower_or_same{0xff00001f, 0x54000009};
// These three take a register, and leave open whether it is authenticated.
constexpr Encoding jump_to_register{0xfeff0000, 0xd61f0000}, call_register{0xfeff0000, 0xd63f0000},
    return_to_register{0xffff0000, 0xd65f0000}, authenticating_branch{0xfe00f800, 0xd6000800};
constexpr Encoding exception{0xff000000, 0xd4000000}, breakpoint{0xffe0001f, 0xd4200000},
    undefined{0xffff0000, 0};
constexpr Encoding no_operation{0xffffffff, 0xd503201f}, branch_target{0xffffff3f, 0xd503241f},
    sign_return_address{0xffffffbf, 0xd503233f}, save_link_for_ftrace{0xffffffff, 0xaa1e03e9};
constexpr Encoding add_registers{0xff000000, 0x8b000000}, page_address{0x9f000000, 0x90000000},
    load_word{0xffc00000, 0xf9400000}, load_literal{0x3b000000, 0x18000000},
    exclusive{0x3f800000, 0x08000000}, write_system_register{0xffe00000, 0xd5000000},
    hint{0xfffff01f, 0xd503201f}, barrier{0xfffff01f, 0xd503301f},
    load_go_stack_guard{0xffffffff, 0xf9400b90};

struct Word {
  std::uint32_t bits = 0;

  Word(std::string_view code, std::size_t at) {
    if (at + instruction_size <= code.size()) std::memcpy(&bits, &code[at], instruction_size);
  }
  [[nodiscard]] bool is(Encoding encoding) const { return (bits & encoding.mask) == encoding.bits; }
  [[nodiscard]] std::uint32_t field(int lowest, int count) const {
    return bits >> lowest & ((1U << count) - 1);
  }
  [[nodiscard]] std::int64_t signed_field(int lowest, int count) const {
    return static_cast<std::int32_t>(bits << (32 - lowest - count)) >> (32 - count);
  }
  [[nodiscard]] std::uint32_t destination() const { return field(0, 5); }
  [[nodiscard]] std::uint32_t source() const { return field(5, 5); }
};

// As the kernel's arch/arm64/kernel/probes/decode-insn.c judges them.
const char* why_unprobeable(Word word) {
  if (word.is(exception)) return "traps";
  if (word.is(authenticating_branch)) return "authenticates a pointer as it branches";
  if (word.is(load_literal)) return "loads a constant that lies in the code";
  if (word.is(exclusive)) return "is part of an atomic sequence";
  return word.is(write_system_register) && !word.is(hint) && !word.is(barrier) ? "writes a system register"
                                                                               : nullptr;
}

// A switch finds its case by adding a table's entry to a base, just before it jumps. Nobody finds a function
// that way.
void find_flow(Word word, Word before, MachineInstruction& described) {
  const auto set = [&](Flow flow, std::int64_t instructions = 0) {
    described.flow = flow;
    described.target = described.address + instructions * instruction_size;
  };
  if (word.is(branch)) set(Flow::jumps, word.signed_field(0, 26));
  if (word.is(branch_on_condition) || word.is(branch_on_zero)) set(Flow::may_jump, word.signed_field(5, 19));
  if (word.is(branch_on_bit)) set(Flow::may_jump, word.signed_field(5, 14));
  if (word.is(branch_with_link) || word.is(call_register)) set(Flow::calls);
  if (word.is(return_to_register)) set(Flow::returns);
  if (word.is(breakpoint) || word.is(undefined)) set(Flow::stops);
  if (word.is(jump_to_register))
    set(before.is(add_registers) && before.destination() == word.source() ? Flow::jumps_within
                                                                          : Flow::jumps_anywhere);
}

std::vector<MachineInstruction> decode(std::string_view code, std::uint64_t address, bool /*is_64_bit*/) {
  std::vector<MachineInstruction> all;
  Word before({}, 0);
  for (std::size_t at = 0; at + instruction_size <= code.size(); at += instruction_size) {
    const Word word(code, at);
    MachineInstruction described{
        .address = address + at, .size = instruction_size, .why_unprobeable = why_unprobeable(word)};
    find_flow(word, std::exchange(before, word), described);
    // Padding leads nowhere, and would make a function seem to run on past its end.
    if (word.is(no_operation) && !all.empty() && (!all.back().may_go_on() || all.back().flow == Flow::calls))
      described.flow = Flow::stops;
    all.push_back(described);
  }
  return all;
}

std::size_t preamble_size(std::string_view code) {
  constexpr std::array preamble{branch_target, no_operation, save_link_for_ftrace, sign_return_address};
  std::size_t size = 0;
  while (std::ranges::any_of(preamble, [&](Encoding each) { return Word(code, size).is(each); }))
    size += instruction_size;
  return size;
}

// It loads the stack's limit, and after a few instructions that depend on the frame's size, it branches.
std::size_t go_stack_check_size(std::string_view code) {
  constexpr std::size_t longest = 8 * instruction_size;
  if (!Word(code, 0).is(load_go_stack_guard)) return 0;
  for (std::size_t at = 0; at < longest; at += instruction_size)
    if (Word(code, at).is(branch_if_lower_or_same)) return at + instruction_size;
  return 0;
}

// An entry computes the page of its slot, and loads from there.
std::optional<std::uint64_t> plt_slot(std::string_view entry, std::uint64_t address, std::uint64_t /*table*/,
                                      bool /*is_64_bit*/) {
  constexpr int page_bits = 12;
  const std::size_t start = Word(entry, 0).is(branch_target) ? instruction_size : 0;
  const Word page(entry, start), load(entry, start + instruction_size);
  if (!page.is(page_address) || !load.is(load_word)) return {};
  const std::uint64_t pages =
      ((address + start) >> page_bits) + page.signed_field(5, 19) * 4 + page.field(29, 2);
  return (pages << page_bits) + load.field(10, 12) * sizeof(std::uint64_t);
}

// No kprobe goes through ftrace here, so there is nothing to gain by moving past it.
std::size_t offset_past_ftrace(std::string_view /*function*/) { return 0; }

}  // namespace

constinit const MachineCode code{decode, preamble_size, offset_past_ftrace, go_stack_check_size, plt_slot, 8};

}  // namespace spile::arm64
