// What one BPF instruction does to the registers, as the kernel's instruction-set.rst defines it.
#pragma once

#include <linux/bpf.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace spile::host {

using Registers = std::uint16_t;  // a bit for each
constexpr Registers register_bit(unsigned number) { return 1U << number; }
constexpr Registers first_arguments(unsigned count) { return register_bit(count + 1) - register_bit(1); }

inline constexpr std::uint8_t wide_load = BPF_LD | BPF_DW, plain_jump = BPF_JMP | BPF_JA,
                              any_call = BPF_JMP | BPF_CALL, leaving = BPF_JMP | BPF_EXIT;

inline bool computes(bpf_insn what) {
  return BPF_CLASS(what.code) == BPF_ALU || BPF_CLASS(what.code) == BPF_ALU64;
}
inline bool jumps(bpf_insn what) {
  return (BPF_CLASS(what.code) == BPF_JMP || BPF_CLASS(what.code) == BPF_JMP32) && what.code != any_call &&
         what.code != leaving;
}
inline bool branches(bpf_insn what) { return jumps(what) && what.code != plain_jump; }
// For an instruction that computes or branches. In a change of byte order, the same bit means another thing.
inline bool has_register_operand(bpf_insn what) {
  return BPF_SRC(what.code) == BPF_X && !(computes(what) && BPF_OP(what.code) == BPF_END);
}
inline bool only_writes_register(bpf_insn what) {
  return computes(what) || what.code == wide_load || BPF_CLASS(what.code) == BPF_LDX;
}

inline Registers registers_written(bpf_insn what) {
  if (only_writes_register(what)) return register_bit(what.dst_reg);
  if (what.code == any_call) return register_bit(0) | first_arguments(5);
  if (BPF_CLASS(what.code) != BPF_STX || BPF_MODE(what.code) != BPF_ATOMIC || (what.imm & BPF_FETCH) == 0)
    return 0;
  return register_bit(what.imm == BPF_CMPXCHG ? 0 : what.src_reg);
}

// A call's arguments are left out.
inline Registers registers_read(bpf_insn what) {
  const Registers target = register_bit(what.dst_reg), source = register_bit(what.src_reg);
  if (computes(what) || branches(what)) {
    const bool only_moves = computes(what) && BPF_OP(what.code) == BPF_MOV;
    return (only_moves ? 0 : target) | (has_register_operand(what) ? source : 0);
  }
  switch (BPF_CLASS(what.code)) {
    case BPF_LDX: return source;
    case BPF_ST: return target;
    case BPF_STX: return target | source | (what.imm == BPF_CMPXCHG ? register_bit(0) : 0);
    default: return what.code == leaving ? register_bit(0) : 0;
  }
}

// `Word` has the width of the instruction. Gives nothing for the kinds that are not worth knowing.
template <typename Word>
std::optional<std::uint64_t> computed(bpf_insn what, Word left, Word right) {
  const unsigned count = right % (sizeof(Word) * 8);
  if (what.off != 0) return std::nullopt;
  switch (BPF_OP(what.code)) {
    case BPF_MOV: return right;
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_AND: return left & right;
    case BPF_OR: return left | right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << count;
    case BPF_RSH: return left >> count;
    case BPF_ARSH: return static_cast<Word>(static_cast<std::make_signed_t<Word>>(left) >> count);
    default: return std::nullopt;
  }
}

inline std::uint8_t most_arguments_of(bpf_insn call) {
  constexpr std::array without_arguments{BPF_FUNC_get_smp_processor_id, BPF_FUNC_get_current_pid_tgid,
                                         BPF_FUNC_get_current_task_btf, BPF_FUNC_ktime_get_ns};
  return call.src_reg == 0 && std::ranges::count(without_arguments, call.imm) != 0 ? 0 : 5;
}

// BPF_JSET has none.
inline bpf_insn opposite_of(bpf_insn branch) {
  constexpr std::array pairs{BPF_JEQ, BPF_JNE,  BPF_JGT,  BPF_JLE,  BPF_JGE,
                             BPF_JLT, BPF_JSGT, BPF_JSLE, BPF_JSGE, BPF_JSLT};
  const std::size_t own = std::ranges::find(pairs, BPF_OP(branch.code)) - pairs.begin();
  branch.code ^= pairs.at(own) ^ pairs.at(own ^ 1);
  return branch;
}

template <typename Word>
bool is_taken(bpf_insn branch, Word left, Word right) {
  const std::make_signed_t<Word> signed_left = left, signed_right = right;
  switch (BPF_OP(branch.code)) {
    case BPF_JEQ: return left == right;
    case BPF_JNE: return left != right;
    case BPF_JGT: return left > right;
    case BPF_JGE: return left >= right;
    case BPF_JLT: return left < right;
    case BPF_JLE: return left <= right;
    case BPF_JSGT: return signed_left > signed_right;
    case BPF_JSGE: return signed_left >= signed_right;
    case BPF_JSLT: return signed_left < signed_right;
    case BPF_JSLE: return signed_left <= signed_right;
    default: return (left & right) != 0;
  }
}

}  // namespace spile::host
