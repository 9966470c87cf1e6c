// Writes the instructions of each step.
#include <linux/bpf.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/bpf/quick/steps.hpp"

namespace spile::bpf::quick {
namespace {

using Kind = Step::Kind;
using Base = Operand::Base;

constexpr Place frame_pointer = 10;

bool is_immediate(const Operand& operand) {
  return operand.base == Base::nothing && std::in_range<std::int32_t>(operand.number);
}

class Encoder {
 public:
  Encoder(const std::vector<Place>& places, abi::BpfRoutine& routine) : places_(places), routine_(routine) {}

  void run(const Function& function) {
    labels_.resize(function.label_count);
    for (const Step& step : function.steps) write(step);
    for (const auto& [at, label] : jumps_) {
      const std::int64_t distance = std::int64_t{labels_[label]} - at - 1;
      if (distance < 0 || !std::in_range<std::int16_t>(distance)) throw Unsupported();
      code_[at].off = static_cast<std::int16_t>(distance);
    }
    for (const bpf_insn& instruction : code_)
      routine_.code.push_back(std::bit_cast<std::uint64_t>(instruction));
  }

 private:
  void add(int opcode, Place to, Place from = 0, std::int64_t offset = 0, std::int64_t constant = 0) {
    code_.push_back({static_cast<std::uint8_t>(opcode), static_cast<std::uint8_t>(to),
                     static_cast<std::uint8_t>(from), static_cast<std::int16_t>(offset),
                     static_cast<std::int32_t>(constant)});
  }

  void move(Place to, Place from) {
    if (to != from) add(BPF_ALU64 | BPF_MOV | BPF_X, to, from);
  }

  void load_wide(Place to, std::int64_t number) {
    add(BPF_LD | BPF_DW, to, 0, 0, number);
    add(0, 0, 0, 0, number >> 32);
  }

  void refer_to(LLVMValueRef symbol) {
    std::size_t length = 0;
    const char* name = LLVMGetValueName2(symbol, &length);
    routine_.references.push_back({static_cast<std::uint32_t>(code_.size()), {name, length}});
  }

  // The register that holds the operand's base, if one does.
  [[nodiscard]] std::optional<Place> register_of(const Operand& operand) const {
    if (operand.base == Base::frame) return frame_pointer;
    if (operand.base == Base::value && places_[operand.value] > 0) return places_[operand.value];
    return std::nullopt;
  }

  // It changes no register but `to`.
  void fetch(Place to, const Operand& operand) {
    if (is_immediate(operand)) return add(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, operand.number);
    if (operand.base == Base::nothing) return load_wide(to, operand.number);
    if (const std::optional<Place> from = register_of(operand)) {
      move(to, *from);
    } else if (operand.base == Base::value) {
      add(BPF_LDX | BPF_MEM | BPF_DW, to, frame_pointer, places_[operand.value]);
    } else {
      refer_to(operand.symbol);
      load_wide(to, 0);
    }
    if (operand.number != 0) add(BPF_ALU64 | BPF_ADD, to, 0, 0, operand.number);
  }

  Place in_register(const Operand& operand, Place spare) {
    if (const std::optional<Place> own = register_of(operand); own && operand.number == 0) return *own;
    fetch(spare, operand);
    return spare;
  }

  std::pair<Place, std::int64_t> as_address(Operand operand) {
    const std::int64_t offset =
        std::in_range<std::int16_t>(operand.number) ? std::exchange(operand.number, 0) : 0;
    return {in_register(operand, 1), offset};
  }

  [[nodiscard]] Place register_for(const Step& step) const {
    return std::max<Place>(places_[step.result], 0);
  }

  void give(const Step& step, Place from) {
    const Place to = step.result == no_value ? unused : places_[step.result];
    if (to < 0) add(BPF_STX | BPF_MEM | BPF_DW, frame_pointer, from, to);
    if (to > 0) move(to, from);
  }

  // Adds an instruction that takes a register and then the operand, which may lie in the instruction itself.
  void add_with(int opcode, Place left, const Operand& right, bool may_be_immediate = true) {
    if (may_be_immediate && is_immediate(right)) return add(opcode | BPF_K, left, 0, 0, right.number);
    const Place other = in_register(right, 1);
    add(opcode | BPF_X, left, other);
  }

  void compute(const Step& step) {
    const Operand& right = step.operands[1];
    const Place to = register_of(right) == register_for(step) ? Place{0} : register_for(step);
    fetch(to, step.operands[0]);
    // The verifier refuses a constant divisor of 0 even where it is never reached.
    add_with(BPF_ALU64 | step.code, to, right,
             (step.code != BPF_DIV && step.code != BPF_MOD) || right.number > 0);
    give(step, to);
  }

  void store(const Step& step) {
    const auto [base, offset] = as_address(step.operands[0]);
    const Operand& value = step.operands[1];
    if (is_immediate(value)) return add(BPF_ST | BPF_MEM | step.code, base, 0, offset, value.number);
    const Place from = in_register(value, 0);
    add(BPF_STX | BPF_MEM | step.code, base, from, offset);
  }

  void atomic(const Step& step) {
    const auto [base, offset] = as_address(step.operands[0]);
    Place from = 2;
    if (step.code == BPF_XCHG) {
      fetch(from, step.operands[1]);
    } else {
      from = in_register(step.operands[1], from);
    }
    if (step.code == BPF_CMPXCHG) fetch(0, step.operands[2]);
    add(BPF_STX | BPF_ATOMIC | BPF_DW, base, from, offset, step.code);
    give(step, step.code == BPF_XCHG ? from : 0);
  }

  // An argument may lie in the register of another, so one is fetched only once nothing else needs its
  // register.
  void call(const Step& step) {
    struct Argument {
      Place to;
      Operand operand;
      std::optional<Place> from;
    };
    std::vector<Argument> left;
    for (std::size_t index = 0; index + 1 < step.operands.size(); ++index)
      left.push_back(
          {static_cast<Place>(index + 1), step.operands[index], register_of(step.operands[index])});
    while (!left.empty()) {
      const auto ready = std::ranges::find_if(left, [&](const Argument& one) {
        return std::ranges::none_of(
            left, [&](const Argument& other) { return &other != &one && other.from == one.to; });
      });
      if (ready == left.end()) throw Unsupported();
      fetch(ready->to, ready->operand);
      left.erase(ready);
    }
    const Operand& callee = step.operands.back();
    if (callee.base == Base::symbol) refer_to(callee.symbol);
    add(BPF_JMP | BPF_CALL, 0, callee.base == Base::symbol ? BPF_PSEUDO_CALL : 0, 0, callee.number);
    give(step, 0);
  }

  void write(const Step& step) {
    const bool only_computes =
        step.kind == Kind::move || step.kind == Kind::compute || step.kind == Kind::load;
    if (only_computes && places_[step.result] == unused) return;
    switch (step.kind) {
      case Kind::parameter: return give(step, static_cast<Place>(step.code + 1));
      case Kind::move: return give(step, in_register(step.operands[0], register_for(step)));
      case Kind::compute: return compute(step);
      case Kind::load: {
        const auto [base, offset] = as_address(step.operands[0]);
        add(BPF_LDX | BPF_MEM | step.code, register_for(step), base, offset);
        return give(step, register_for(step));
      }
      case Kind::store: return store(step);
      case Kind::atomic: return atomic(step);
      case Kind::call: return call(step);
      case Kind::label: labels_[step.label] = code_.size(); return;
      case Kind::branch:
        if (step.operands.empty()) add(BPF_JMP | BPF_JA, 0);
        if (!step.operands.empty())
          add_with(BPF_JMP | step.code, in_register(step.operands[0], 0), step.operands[1]);
        jumps_.emplace_back(code_.size() - 1, step.label);
        return;
      case Kind::leave: fetch(0, step.operands[0]); return add(BPF_JMP | BPF_EXIT, 0);
    }
  }

  const std::vector<Place>& places_;
  abi::BpfRoutine& routine_;
  std::vector<bpf_insn> code_;
  std::vector<std::uint32_t> labels_;
  std::vector<std::pair<std::uint32_t, std::uint32_t>> jumps_;  // an instruction and a label
};

}  // namespace

void encode(const Function& function, const std::vector<Place>& places, abi::BpfRoutine& routine) {
  Encoder(places, routine).run(function);
}

}  // namespace spile::bpf::quick
