#include "runtime/host/bpf/specializing.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "runtime/host/bpf/instruction_facts.hpp"

namespace spile::host {
namespace {

constexpr unsigned frame_pointer = 10;
constexpr bpf_insn no_operation{.code = plain_jump};

// The registers that hold one number on every path to an instruction.
struct Numbers {
  Registers known = 0;
  std::array<std::uint64_t, frame_pointer> values;
  Registers into_stack = register_bit(frame_pointer);  // those that point there on some path

  [[nodiscard]] std::optional<std::uint64_t> in(unsigned number) const {
    return (known & register_bit(number)) != 0 ? std::optional(values[number]) : std::nullopt;
  }
  [[nodiscard]] std::optional<std::uint64_t> operand_of(bpf_insn what) const {
    return has_register_operand(what) ? in(what.src_reg) : std::int64_t{what.imm};
  }
  // Keeps what the other path agrees with, and says whether anything was lost.
  bool meet(const Numbers& other) {
    Registers agreed = known & other.known;
    for (Registers left = agreed; left != 0; left &= left - 1) {
      const unsigned number = std::countr_zero(left);
      if (values[number] != other.values[number]) agreed &= ~register_bit(number);
    }
    const bool has_more_pointers = (other.into_stack & ~into_stack) != 0;
    into_stack |= other.into_stack;
    return std::exchange(known, agreed) != agreed || has_more_pointers;
  }
};

bool fits_in_instruction(std::uint64_t number) {
  return std::in_range<std::int32_t>(static_cast<std::int64_t>(number));
}

// Instructions keep their places until the end. One that goes is first made a jump to the next.
class Specializer {
 public:
  explicit Specializer(const RoutineCode& routine)
      : code_(routine.instructions), uses_(routine.uses), places_(code_.size() + 1) {
    add_label(0);
    for (std::size_t at = 0; at < code_.size(); ++at) {
      if (jumps(code_[at])) add_label(target_of(at));
      if (code_[at].code == any_call) places_[at].arguments = most_arguments_of(code_[at]);
    }
    for (const RoutineCode::Use& use : uses_) places_.at(use.instruction).arguments = use.parameters;
    if (routine.is_callback) at_start_.into_stack |= register_bit(2);
  }

  RoutineCode run() {
    reach(0, at_start_);
    while (!open_.empty()) {
      const std::size_t start = open_.back();
      open_.pop_back();
      follow(start, false);
    }
    for (std::size_t at = 0; at < code_.size(); ++at)
      if (places_[at].label != no_label && at_labels_[places_[at].label]) follow(at, true);
    find_live_registers();
    return without_needless_instructions();
  }

 private:
  static constexpr std::uint32_t no_label = UINT32_MAX;
  struct Place {
    std::uint32_t label = no_label;
    Registers live = 0;     // before the instruction
    Registers cleared = 0;  // just before it
    std::uint8_t arguments = 0;
    bool is_kept = false;
  };

  [[nodiscard]] std::size_t target_of(std::size_t at) const { return at + 1 + code_[at].off; }
  [[nodiscard]] std::size_t after(std::size_t at) const { return at + (code_[at].code == wide_load ? 2 : 1); }
  [[nodiscard]] bool goes_on(std::size_t at) const {
    return code_[at].code != plain_jump && code_[at].code != leaving;
  }

  void add_label(std::size_t at) {
    if (places_.at(at).label != no_label) return;
    places_[at].label = at_labels_.size();
    at_labels_.emplace_back();
  }

  void reach(std::size_t at, const Numbers& numbers) {
    std::optional<Numbers>& known = at_labels_[places_[at].label];
    if (known && !known->meet(numbers)) return;
    if (!known) known = numbers;
    // Taking the earliest first lets most paths meet before the code after them is followed.
    const auto place = std::ranges::lower_bound(open_, at, std::greater());
    if (place == open_.end() || *place != at) open_.insert(place, at);
  }

  [[nodiscard]] std::optional<std::uint64_t> result_of(std::size_t at, const Numbers& numbers) const {
    const bpf_insn what = code_[at];
    if (what.code == wide_load && what.src_reg == 0)
      return static_cast<std::uint32_t>(what.imm) | static_cast<std::uint64_t>(code_.at(at + 1).imm) << 32;
    if (!computes(what)) return std::nullopt;
    const auto left = BPF_OP(what.code) == BPF_MOV ? 0 : numbers.in(what.dst_reg);
    const auto right = numbers.operand_of(what);
    if (!left || !right) return std::nullopt;
    if (what.code == (BPF_ALU | BPF_END | BPF_TO_LE) && what.imm == 64) return left;
    return BPF_CLASS(what.code) == BPF_ALU ? computed<std::uint32_t>(what, *left, *right)
                                           : computed(what, *left, *right);
  }

  // Gives the branch as a plain jump if its way is known.
  static bpf_insn decided(bpf_insn branch, const Numbers& numbers) {
    const auto left = numbers.in(branch.dst_reg), right = numbers.operand_of(branch);
    if (!left || !right) return branch;
    const bool taken = BPF_CLASS(branch.code) == BPF_JMP32 ? is_taken<std::uint32_t>(branch, *left, *right)
                                                           : is_taken(branch, *left, *right);
    return taken ? bpf_insn{.code = plain_jump, .off = branch.off} : no_operation;
  }

  // Goes from a label to the next.
  void follow(std::size_t at, bool rewrites) {
    Numbers numbers = at_labels_[places_[at].label].value_or(Numbers{});
    while (true) {
      const bpf_insn what = branches(code_[at]) ? decided(code_[at], numbers) : code_[at];
      const std::optional<std::uint64_t> result = result_of(at, numbers);
      const std::size_t next = after(at);
      if (rewrites) rewrite(at, what, result, numbers);
      const bool gives_pointer = computes(what) && (registers_read(what) & numbers.into_stack) != 0;
      numbers.into_stack &= ~registers_written(what);
      if (gives_pointer) numbers.into_stack |= register_bit(what.dst_reg);
      numbers.known &= ~registers_written(what);
      if (result) {
        numbers.known |= register_bit(what.dst_reg);
        numbers.values.at(what.dst_reg) = *result;
      }
      if (jumps(what) && what.off != 0 && !rewrites) reach(target_of(at), numbers);
      if (what.code == leaving || (what.code == plain_jump && what.off != 0) || next >= code_.size()) return;
      at = next;
      if (places_[at].label == no_label) continue;
      if (!rewrites) reach(at, numbers);
      return;
    }
  }

  void rewrite(std::size_t at, bpf_insn what, std::optional<std::uint64_t> result, const Numbers& numbers) {
    places_[at].is_kept = true;
    code_[at] = what;
    if (what.code == any_call && what.src_reg == BPF_PSEUDO_CALL)
      places_[at].cleared = numbers.into_stack & first_arguments(5) & ~first_arguments(places_[at].arguments);
    const std::optional<std::uint64_t> source = numbers.in(what.src_reg);
    if (result && fits_in_instruction(*result)) {
      if (what.code == wide_load) {
        code_[at + 1] = no_operation;
        places_[at + 1].is_kept = true;
      }
      code_[at] = {BPF_ALU64 | BPF_MOV, what.dst_reg, 0, 0, static_cast<std::int32_t>(*result)};
    } else if (source && fits_in_instruction(*source) && may_take_constant(what, *source)) {
      const bool stores = BPF_CLASS(what.code) == BPF_STX;
      code_[at] = {static_cast<std::uint8_t>(stores ? what.code ^ BPF_STX ^ BPF_ST : what.code ^ BPF_X),
                   what.dst_reg, 0, what.off, static_cast<std::int32_t>(*source)};
    }
  }

  // The verifier refuses some constant divisors and shifts, and before Linux 6.3 it forgets a constant that
  // goes straight to the stack.
  static bool may_take_constant(bpf_insn what, std::uint64_t number) {
    if (BPF_CLASS(what.code) == BPF_STX)
      return BPF_MODE(what.code) == BPF_MEM && what.dst_reg != frame_pointer;
    if (!(computes(what) || branches(what)) || !has_register_operand(what)) return false;
    if (branches(what)) return true;
    const unsigned operation = BPF_OP(what.code);
    if (operation == BPF_LSH || operation == BPF_RSH || operation == BPF_ARSH) return number < 32;
    return what.off == 0 && (number != 0 || (operation != BPF_DIV && operation != BPF_MOD));
  }

  [[nodiscard]] Registers live_after(std::size_t at) const {
    return (goes_on(at) ? places_[after(at)].live : 0) | (jumps(code_[at]) ? places_[target_of(at)].live : 0);
  }

  [[nodiscard]] bool is_in_vain(std::size_t at) const {
    return only_writes_register(code_[at]) && (register_bit(code_[at].dst_reg) & live_after(at)) == 0;
  }

  // Only a jump backward can have used what a later step of the same round changes, and it ends at a label.
  void find_live_registers() {
    std::vector<bool> is_jumped_back_to(code_.size());
    for (bool again = true; std::exchange(again, false);) {
      for (std::size_t at = code_.size(); at-- > 0;) {
        if (!places_[at].is_kept) continue;
        const bpf_insn what = code_[at];
        if (jumps(what) && what.off < 0) is_jumped_back_to[target_of(at)] = true;
        Registers live = live_after(at);
        if (!is_in_vain(at)) live = (live & ~registers_written(what)) | registers_read(what);
        if (what.code == any_call) live |= first_arguments(places_[at].arguments);
        again |= std::exchange(places_[at].live, live) != live && is_jumped_back_to[at];
      }
    }
  }

  // Each proof of a bound in the library branches over two instructions that leave the routine. All can share
  // those of the last.
  void share_exit(std::size_t at) {
    const bool skips_exit = code_[at + 1].code == (BPF_ALU64 | BPF_MOV) && code_[at + 1].dst_reg == 0 &&
                            code_[at + 1].imm == 0 && code_[at + 2].code == leaving;
    if (!skips_exit || !places_[at + 1].is_kept || places_[at + 1].label != no_label ||
        places_[at + 2].label != no_label || BPF_OP(code_[at].code) == BPF_JSET)
      return;
    if (last_exit_ == 0 || last_exit_ - at > INT16_MAX) return void(last_exit_ = at + 1);
    code_[at] = opposite_of(code_[at]);
    code_[at].off = static_cast<std::int16_t>(last_exit_ - at - 1);
    places_[at + 1].is_kept = places_[at + 2].is_kept = false;
  }

  // LLVM often branches over a jump, where the opposite branch would do.
  void absorb_jump(std::size_t at) {
    const bpf_insn jump = code_[at + 1];
    if (jump.code != plain_jump || !places_[at + 1].is_kept || places_[at + 1].label != no_label ||
        jump.off == INT16_MAX || BPF_OP(code_[at].code) == BPF_JSET)
      return;
    code_[at] = opposite_of(code_[at]);
    code_[at].off = static_cast<std::int16_t>(jump.off + 1);
    places_[at + 1].is_kept = false;
  }

  // LLVM clears the upper half of a register with two shifts, where one narrow move does.
  void join_shifts(std::size_t at) {
    const auto shifts_by_half = [&](bpf_insn what, std::uint8_t way) {
      return what.code == (BPF_ALU64 | way) && what.imm == 32 && what.dst_reg == code_[at].dst_reg;
    };
    if (!shifts_by_half(code_[at], BPF_LSH) || !shifts_by_half(code_.at(at + 1), BPF_RSH) ||
        !places_[at + 1].is_kept || places_[at + 1].label != no_label)
      return;
    code_[at + 1] = {BPF_ALU | BPF_MOV | BPF_X, code_[at].dst_reg, code_[at].dst_reg};
    code_[at] = no_operation;
  }

  // Also drops a jump to the next instruction that is kept.
  void drop_needless_instructions() {
    std::size_t next_kept = code_.size();
    for (std::size_t at = code_.size(); at-- > 0;) {
      if (!places_[at].is_kept) continue;
      join_shifts(at);
      if (branches(code_[at]) && code_[at].off == 1) {
        absorb_jump(at);
      } else if (branches(code_[at]) && code_[at].off == 2) {
        share_exit(at);
      }
      const bool leads_nowhere = jumps(code_[at]) && code_[at].off >= 0 && target_of(at) <= next_kept;
      places_[at].is_kept = !leads_nowhere && !is_in_vain(at);
      if (places_[at].is_kept) next_kept = at;
    }
  }

  RoutineCode without_needless_instructions() {
    drop_needless_instructions();
    std::vector<std::uint32_t> moved_to(code_.size() + 1);
    for (std::size_t at = 0; at < code_.size(); ++at)
      moved_to[at + 1] =
          moved_to[at] + (places_[at].is_kept ? after(at) - at + std::popcount(places_[at].cleared) : 0);
    RoutineCode shorter;
    shorter.instructions.reserve(moved_to.back());
    for (std::size_t at = 0; at < code_.size(); ++at) {
      if (!places_[at].is_kept) continue;
      for (Registers left = places_[at].cleared; left != 0; left &= left - 1)
        shorter.instructions.push_back(
            {BPF_ALU64 | BPF_MOV, static_cast<std::uint8_t>(std::countr_zero(left))});
      bpf_insn& what = shorter.instructions.emplace_back(code_[at]);
      if (jumps(what)) what.off = static_cast<std::int16_t>(moved_to[target_of(at)] - moved_to[at] - 1);
      if (what.code == wide_load) shorter.instructions.push_back(code_[at + 1]);
    }
    for (const RoutineCode::Use& use : uses_) {
      if (places_[use.instruction].is_kept)
        shorter.uses.push_back({moved_to[use.instruction] + std::popcount(places_[use.instruction].cleared),
                                use.routine, use.parameters});
    }
    return shorter;
  }

  std::vector<bpf_insn> code_;
  const std::vector<RoutineCode::Use>& uses_;
  std::vector<Place> places_;
  Numbers at_start_{};
  std::vector<std::optional<Numbers>> at_labels_;
  std::size_t last_exit_ = 0;
  std::vector<std::size_t> open_;  // the labels that must be followed again, the earliest last
};

}  // namespace

RoutineCode specialize(const RoutineCode& routine) { return Specializer(routine).run(); }

}  // namespace spile::host
