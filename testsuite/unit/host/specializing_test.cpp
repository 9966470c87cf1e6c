// Random routines must do the same before and after they are shortened. The machine that runs them here
// follows the kernel's instruction-set.rst, and shares no code with the specializer.
#include "runtime/host/bpf/specializing.hpp"

#include <array>
#include <random>

#include "testsuite/unit/catch.hpp"

namespace spile::host {
namespace {

using Word = std::uint64_t;
constexpr std::uint8_t call_code = BPF_JMP | BPF_CALL, exit_code = BPF_JMP | BPF_EXIT,
                       move_code = BPF_ALU64 | BPF_MOV;
constexpr std::uint8_t loop_counter = 9;

bpf_insn instruction(int code, int target = 0, int source = 0, int offset = 0, std::int32_t constant = 0) {
  return {std::uint8_t(code), std::uint8_t(target), std::uint8_t(source), std::int16_t(offset), constant};
}

Word arithmetic(int operation, Word left, Word right, bool is_wide) {
  const unsigned shift = right & (is_wide ? 63 : 31);
  switch (operation) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return right == 0 ? 0 : left / right;
    case BPF_MOD: return right == 0 ? left : left % right;
    case BPF_OR: return left | right;
    case BPF_AND: return left & right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << shift;
    case BPF_RSH: return left >> shift;
    case BPF_ARSH: return (is_wide ? std::int64_t(left) : std::int32_t(left)) >> shift;
    case BPF_NEG: return -left;
    default: return right;
  }
}

bool holds(int test, Word left, Word right, bool is_wide) {
  const Word sign = Word{1} << (is_wide ? 63 : 31);
  if (test == BPF_JSET) return (left & right) != 0;
  if (test == BPF_JSGT || test == BPF_JSGE || test == BPF_JSLT || test == BPF_JSLE)
    left ^= sign, right ^= sign;
  if (left == right)
    return test == BPF_JEQ || test == BPF_JGE || test == BPF_JLE || test == BPF_JSGE || test == BPF_JSLE;
  const bool wants_more = test == BPF_JGT || test == BPF_JGE || test == BPF_JSGT || test == BPF_JSGE;
  return test != BPF_JEQ && (test == BPF_JNE || (left > right) == wants_more);
}

// Gives what the routine stored, passed to others and returned. A load or a call gives one of `inputs`.
std::vector<Word> effects_of(const RoutineCode& routine, const std::array<Word, 11>& inputs) {
  std::vector<Word> effects;
  std::array<Word, 11> registers = inputs;
  for (std::size_t at = 0;; ++at) {
    const bpf_insn what = routine.instructions.at(at);
    const int kind = BPF_CLASS(what.code);
    const bool is_wide = kind != BPF_ALU && kind != BPF_JMP32;
    const Word mask = is_wide ? UINT64_MAX : UINT32_MAX, constant = std::int64_t{what.imm};
    Word& target = registers.at(what.dst_reg);
    const Word source = registers.at(what.src_reg),
               operand = (BPF_SRC(what.code) == BPF_X ? source : constant) & mask;
    if (what.code == exit_code) return effects.push_back(registers[0]), effects;
    if (what.code == call_code) {
      const auto use = std::ranges::find(routine.uses, at, &RoutineCode::Use::instruction);
      effects.push_back(use != routine.uses.end() ? use->routine : what.imm);
      std::copy_n(&registers[1], use != routine.uses.end() ? use->parameters : 5,
                  std::back_inserter(effects));
      std::fill_n(registers.begin(), 6, inputs.at(effects.size() % inputs.size()));
    } else if (kind == BPF_LD) {
      target = (constant & UINT32_MAX) | Word(routine.instructions.at(++at).imm) << 32;
    } else if (kind == BPF_LDX) {
      target = inputs.at(source % inputs.size());
    } else if (kind == BPF_ST || kind == BPF_STX) {
      effects.insert(effects.end(), {target + what.off, kind == BPF_ST ? constant : source});
      if (BPF_MODE(what.code) != BPF_ATOMIC) continue;
      if (what.imm == BPF_CMPXCHG) effects.push_back(registers[0]);
      registers.at(what.imm == BPF_CMPXCHG ? 0 : what.src_reg) = inputs[1];
    } else if (kind == BPF_ALU || kind == BPF_ALU64) {
      target = arithmetic(BPF_OP(what.code), target & mask, operand, is_wide) & mask;
    } else if (BPF_OP(what.code) == BPF_JA || holds(BPF_OP(what.code), target & mask, operand, is_wide)) {
      at += what.off;
    }
  }
}

class RandomRoutines {
 public:
  Word number() {
    constexpr std::array<Word, 10> edges{
        0, 1, 2, 31, 40, INT32_MAX, 1U << 31, UINT32_MAX, Word{1} << 63, UINT64_MAX};
    return below(8) == 0 ? random_() : one_of(edges);
  }

  RoutineCode next() {
    routine_ = {.is_callback = below(2) == 0};
    add_statements(0);
    add(instruction(exit_code));
    return routine_;
  }

 private:
  int below(int limit) { return static_cast<int>(random_() % limit); }
  template <typename Choices>
  typename Choices::value_type one_of(const Choices& choices) {
    return choices.at(below(choices.size()));
  }
  int any_register() { return below(loop_counter); }
  int size() { return static_cast<int>(routine_.instructions.size()); }
  void add(bpf_insn what) { routine_.instructions.push_back(what); }
  void add_with_operand(int code) {
    add(below(2) == 0 ? instruction(code | BPF_X, any_register(), any_register())
                      : instruction(code, any_register(), 0, 0, static_cast<std::int32_t>(number())));
  }
  void land(int jump) { routine_.instructions[jump].off = static_cast<std::int16_t>(size() - jump - 1); }

  void add_branch(int depth) {
    const int branch = size();
    add_with_operand(one_of(std::array{BPF_JMP, BPF_JMP32}) |
                     one_of(std::array{BPF_JEQ, BPF_JNE, BPF_JGT, BPF_JGE, BPF_JLT, BPF_JLE, BPF_JSGT,
                                       BPF_JSGE, BPF_JSLT, BPF_JSLE, BPF_JSET}));
    if (below(3) == 0) {
      add(instruction(move_code));
      add(instruction(exit_code));
      return land(branch);
    }
    if (below(2) == 0) add_statements(depth + 1);
    const int jump = size();
    add(instruction(BPF_JMP | BPF_JA));
    land(branch);
    add_statements(depth + 1);
    land(jump);
  }

  void add_loop() {
    add(instruction(move_code, loop_counter, 0, 0, 3));
    const int start = size();
    add_statements(1);
    add(instruction(BPF_ALU64 | BPF_SUB, loop_counter, 0, 0, 1));
    add(instruction(BPF_JMP | BPF_JNE, loop_counter, 0, start - size() - 1));
  }

  void add_statements(int depth) {
    for (int left = below(depth == 0 ? 30 : 6); left > 0; --left) {
      const int kind = below(13);
      const Word wide = number();
      if (kind < 3) {
        add(instruction(BPF_LD | BPF_DW, any_register(), 0, 0, static_cast<std::int32_t>(wide)));
        add(instruction(0, 0, 0, 0, static_cast<std::int32_t>(wide >> 32)));
      } else if (kind < 6) {
        add_with_operand(one_of(std::array{BPF_ALU, BPF_ALU64}) |
                         one_of(std::array{BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_MOD, BPF_OR, BPF_AND,
                                           BPF_XOR, BPF_LSH, BPF_RSH, BPF_ARSH, BPF_MOV}));
      } else if (kind == 6) {
        add(instruction(one_of(std::array{BPF_LDX, BPF_STX}) | BPF_MEM | BPF_DW, any_register(),
                        any_register(), 8));
      } else if (kind == 7) {
        add(instruction(BPF_STX | BPF_ATOMIC | BPF_DW, any_register(), any_register(), 0,
                        one_of(std::array{BPF_XCHG, BPF_CMPXCHG})));
      } else if (kind == 8) {
        const bool is_own = below(2) == 0;
        if (is_own)
          routine_.uses.push_back({std::uint32_t(size()), std::uint32_t(below(99)), std::uint8_t(below(6))});
        add(instruction(call_code, 0, is_own ? BPF_PSEUDO_CALL : 0, 0, BPF_FUNC_loop));
      } else if (kind == 9 && depth == 0) {
        add_loop();
      } else if (kind == 10) {
        for (const int way : {BPF_LSH, one_of(std::array{BPF_RSH, BPF_ARSH})})
          add(instruction(BPF_ALU64 | way, below(2), 0, 0, 31 + below(2)));
      } else if (depth < 3) {
        add_branch(depth);
      }
    }
  }

  std::mt19937_64 random_{1};
  RoutineCode routine_;
};

// The verifier refuses a routine that has an instruction to which no path leads.
bool is_all_reachable(const std::vector<bpf_insn>& code) {
  std::vector<bool> reached(code.size() + 1);
  reached[0] = true;
  for (std::size_t at = 0; at < code.size(); ++at) {
    const bpf_insn what = code[at];
    if (!reached[at]) return false;
    if (what.code == exit_code) continue;
    if (what.code != (BPF_JMP | BPF_JA)) reached[at + 1] = true;
    if (BPF_CLASS(what.code) == BPF_JMP || BPF_CLASS(what.code) == BPF_JMP32)
      reached.at(at + 1 + what.off) = true;
  }
  return !reached.back();
}

TEST_CASE("a specialized routine has the effects of the original") {
  RandomRoutines routines;
  std::size_t saved = 0, total = 0;
  for (int round = 0; round < 3000; ++round) {
    const RoutineCode original = routines.next(), shorter = specialize(original);
    CAPTURE(round);
    REQUIRE(is_all_reachable(shorter.instructions));
    for (int run = 0; run < 6; ++run) {
      std::array<Word, 11> inputs{};
      for (Word& input : inputs) input = routines.number();
      REQUIRE(effects_of(shorter, inputs) == effects_of(original, inputs));
    }
    total += original.instructions.size();
    saved += original.instructions.size() - shorter.instructions.size();
  }
  CHECK(saved > total / 4);
}

TEST_CASE("a call behind a constant that is 0 is dropped with its routine") {
  const RoutineCode shorter =
      specialize({{instruction(BPF_LD | BPF_DW, 1), instruction(0), instruction(BPF_JMP | BPF_JEQ, 1, 0, 1),
                   instruction(call_code), instruction(move_code), instruction(exit_code)},
                  {{.instruction = 3, .routine = 7}}});
  CHECK(shorter.uses.empty());
  CHECK(shorter.instructions.size() == 2);
}

TEST_CASE("a callback hands on no pointer into the stack but its callee's parameters") {
  const RoutineCode shorter =
      specialize({{instruction(move_code | BPF_X, 1, 2), instruction(call_code, 0, BPF_PSEUDO_CALL),
                   instruction(exit_code)},
                  {{.instruction = 1, .routine = 7, .parameters = 1}},
                  true});
  REQUIRE(shorter.instructions.size() == 4);
  CHECK(shorter.instructions[1].code == move_code);
  CHECK(+shorter.instructions[1].dst_reg == 2);
  CHECK(shorter.uses.at(0).instruction == 2);
}

}  // namespace
}  // namespace spile::host
