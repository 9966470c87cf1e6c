// The functions named "llvm.*", into which clang turns idioms and builtins.
#include <fmt/core.h>

#include "compiler/lifting/bits.hpp"
#include "compiler/lifting/memory.hpp"
#include "platform/base/text.hpp"

namespace spile::lifting {
namespace {

struct Builtin : Piece {
  LLVMValueRef call;
  std::string_view name = callee_of(call).substr(std::string_view("llvm.").size());

  [[nodiscard]] std::vector<Number> lift() const {
    // The stack pointer is read and written around assembly that calls. Any other use of it is refused.
    if (is("lifetime") || is("dbg") || is("assume") || is("experimental.noalias") || is("prefetch") ||
        is("read_register") || is("write_register"))
      return {};
    if (is("memcpy") || is("memmove") || is("memset")) {
      Memory{*this}.transfer(cut(name, '.').first, call);
      return {};
    }
    if (name == "ubsantrap" || name == "trap") {
      raise_for_trap();
      return {};
    }
    if (contains(name, ".with.overflow.")) return with_overflow();
    return {arithmetic()};
  }

 private:
  [[nodiscard]] bool is(std::string_view family) const {
    return name == family || name.starts_with(std::string(family) + '.');
  }
  [[nodiscard]] Number plain(unsigned index) const { return operand(call, index); }
  [[nodiscard]] Number with_sign(unsigned index) const { return signed_operand(call, index); }
  [[nodiscard]] unsigned width() const { return bits_of(LLVMGetOperand(call, 0)); }

  // clang checks divisors and indexes, since it would otherwise assume that they are right.
  void raise_for_trap() const {
    constexpr std::int64_t division_check = 3;  // of clang's SanitizerHandler
    if (name == "trap") return code.raise_if(1, "a trap was reached in embedded C");
    if (plain(0).known() != division_check) return code.raise_if(1, overrun_message);
    code.effect(ir::Op::fail, {Number(0)}, 0, static_cast<std::int64_t>(ir::Fault::division_by_zero));
  }

  [[nodiscard]] Number arithmetic() const {
    if (is("umin")) return smaller(plain(0), plain(1));
    if (is("umax")) return choose(plain(0) < plain(1), plain(1), plain(0));
    if (is("smin")) return choose(less_with_sign(with_sign(0), with_sign(1)), plain(0), plain(1));
    if (is("smax")) return choose(less_with_sign(with_sign(0), with_sign(1)), plain(1), plain(0));
    if (is("abs")) return choose(less_with_sign(with_sign(0), 0), cut_to(width(), 0 - plain(0)), plain(0));
    if (is("usub.sat")) return excess(plain(0), plain(1));
    if (is("uadd.sat")) return plain(0) + smaller(plain(1), cut_to(width(), plain(0) ^ -1));
    if (is("ctpop")) return count_ones(plain(0));
    if (is("ctlz")) return width() - bit_width(plain(0));
    if (is("cttz")) return count_trailing_zeros(width(), plain(0));
    if (is("bswap")) return swap_bytes(width(), plain(0));
    if (is("fshl") || is("fshr")) return funnel_shift();
    if (is("stacksave")) refuse("has an array of variable length");
    refuse(fmt::format("compiles to LLVM's {}", name));
  }

  // Shifts the first two operands as one number, and gives its upper half if to the left, or else its lower.
  [[nodiscard]] Number funnel_shift() const {
    const unsigned bits = width();
    const Number count = apply(ir::Op::remainder_unsigned, plain(2), bits), rest = (bits - 1) - count;
    if (is("fshl")) return cut_to(bits, plain(0) << count) | plain(1) >> 1 >> rest;
    return cut_to(bits, plain(0) << 1 << rest) | plain(1) >> count;
  }

  [[nodiscard]] std::vector<Number> with_overflow() const {
    const unsigned bits = width();
    const Number left = plain(0), right = plain(1);
    const Number whole = is("uadd") || is("sadd")   ? left + right
                         : is("usub") || is("ssub") ? left - right
                                                    : left * right;
    const Number result = cut_to(bits, whole);
    if (is("uadd")) return {result, result < left};
    if (is("usub")) return {result, left < right};
    if (is("umul")) return {result, (multiply_high(left, right) | (whole ^ result)) != 0};
    if (is("sadd")) return {result, ((left ^ result) & (right ^ result)) >> (bits - 1)};
    if (is("ssub")) return {result, ((left ^ right) & (left ^ result)) >> (bits - 1)};
    // The signed product fits if all 128 bits of it are the result with its sign extended.
    const auto signs_of = [](Number value) { return apply(ir::Op::shift_right, value, word_bits - 1); };
    const Number first = with_sign(0), second = with_sign(1), extended = extend_sign(bits, result);
    const Number high =
        multiply_high(first, second) - (signs_of(first) & second) - (signs_of(second) & first);
    return {result, ((high ^ signs_of(extended)) | (first * second ^ extended)) != 0};
  }
};

}  // namespace

std::vector<Number> lift_builtin(const Piece& piece, LLVMValueRef call) {
  return Builtin{piece, call}.lift();
}

}  // namespace spile::lifting
