#include <algorithm>
#include <array>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/steps.hpp"
#include "platform/bundle/stack_query.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::ir {
namespace {

constexpr std::uint64_t task_name_length = 15;
constexpr std::uint64_t longest_number = 24;  // 22 octal digits, a prefix and a sign
// After this many rounds a bound that still grows is in a loop such as `s .= "x"`, and goes to the limit.
constexpr int patient_rounds = 12;

class StringBounds {
 public:
  explicit StringBounds(abi::Bundle& bundle)
      : program_(bundle.program),
        limit_(program_.limits.max_string_length - 1),
        results_(program_.functions.size()) {
    for (const abi::Site& site : bundle.sites) {
      for (std::size_t field = 0; field < site_strings_.size(); ++field) {
        widen(site_strings_[field],
              std::min(abi::site_string(site, static_cast<SiteString>(field)).size(), limit_));
      }
    }
    for (Global& global : program_.globals) {
      global.max_key_lengths.resize(global.keys.size());
      if (global.type != Type::string) continue;
      if ((global.settable && !global.is_array()) || abi::is_file_value(global))
        widen(global.max_length, limit_);
      if (global.initial.kind == Operand::Kind::string) widen(global.max_length, of(global.initial));
    }
  }

  void run() {
    for (int round = 0; round == 0 || changed_; ++round) {
      changed_ = false;
      impatient_ = round >= patient_rounds;
      for (FunctionId id = program_.functions.size(); id-- > 0;) {
        function_ = &program_.functions[id];
        for (const Block& block : function_->blocks) {
          for (const Instruction& instruction : block.code) visit(instruction);
          if (block.end.kind == Terminator::Kind::leave) widen(results_[id], of(block.end.value));
        }
      }
    }
  }

 private:
  // Only what may hold a stack is longer than the limit.
  [[nodiscard]] std::uint64_t limit_for(std::uint64_t length) const {
    return length > limit_ ? longest_stack(program_.limits) : limit_;
  }

  void widen(std::uint32_t& bound, std::uint64_t length) {
    if (length <= bound) return;
    bound = impatient_ ? limit_for(length) : length;
    changed_ = true;
  }

  [[nodiscard]] std::uint64_t of(Operand operand) const {
    if (operand.kind == Operand::Kind::string) return program_.strings[operand.value].size();
    return operand.is_local() ? function_->locals[operand.value].max_length : 0;
  }

  [[nodiscard]] std::uint64_t at_most(Operand count) const {
    return count.is_integer() && count.value >= 0 ? std::min<std::uint64_t>(count.value, limit_) : limit_;
  }

  [[nodiscard]] std::uint64_t formatted(const Instruction& instruction) const {
    std::uint64_t length = 0;
    auto argument = instruction.arguments.begin();
    const auto size = [&](std::int32_t given) -> std::uint64_t {
      return given == FormatPiece::from_argument ? at_most(*argument++) : std::max(given, 0);
    };
    for (const FormatPiece& piece : program_.formats[instruction.subject]) {
      length += piece.text.size();
      if (piece.conversion == 0) continue;
      const std::uint64_t width = size(piece.width);
      const std::uint64_t precision = size(piece.precision);
      const Operand value = *argument++;
      length += std::max(width, piece.conversion == 's' ? of(value) : longest_number + precision);
    }
    return length;
  }

  [[nodiscard]] std::uint64_t cut(std::uint64_t length, const std::vector<Operand>& parts) const {
    std::uint64_t longest = 0;
    for (const Operand part : parts) longest = std::max(longest, of(part));
    return std::min(length, limit_for(longest));
  }

  [[nodiscard]] std::uint64_t produced(const Instruction& instruction) const {
    const std::vector<Operand>& arguments = instruction.arguments;
    const Op op = instruction.op;
    if (op == Op::copy) return of(arguments[0]);
    if (op == Op::concatenate) return cut(of(arguments[0]) + of(arguments[1]), arguments);
    if (op == Op::substring && !arguments[2].is_integer()) return of(arguments[0]);
    if (op == Op::substring) return std::min<std::uint64_t>(of(arguments[0]), arguments[2].value);
    if (op == Op::format) return cut(formatted(instruction), arguments);
    if (op == Op::key) return program_.globals[instruction.subject].max_key_lengths[instruction.detail];
    if (op == Op::get) return program_.globals[instruction.subject].max_length;
    if (op == Op::call) return results_[instruction.subject];
    if (op == Op::task_name) return task_name_length;
    if (op == Op::site_string) return site_strings_[instruction.detail];
    if (op == Op::load_string) return at_most(arguments[1]);
    if (op == Op::stack) {
      return std::min<std::uint64_t>(stack_text_bound(program_.limits, instruction, of(arguments[0])),
                                     longest_stack(program_.limits));
    }
    return limit_;  // every operation cuts its result to this
  }

  void widen_to_limit(Global& global) {
    if (global.type == Type::string) widen(global.max_length, limit_);
    for (std::size_t index = 0; index < global.keys.size(); ++index) {
      if (global.keys[index] == Type::string) widen(global.max_key_lengths[index], limit_);
    }
  }

  void visit(const Instruction& instruction) {
    if (instruction.op == Op::expose) widen_to_limit(program_.globals[instruction.subject]);
    if (instruction.result != none && function_->locals[instruction.result].type == Type::string) {
      widen(function_->locals[instruction.result].max_length, produced(instruction));
    }
    for (std::size_t index = 0; index < instruction.arguments.size(); ++index) {
      const std::uint64_t length = of(instruction.arguments[index]);
      if (instruction.op == Op::call) {
        widen(program_.functions[instruction.subject].locals[index].max_length, length);
      } else if (instruction.op == Op::insert) {
        widen(program_.globals[instruction.subject].max_key_lengths[index], length);
      } else if (instruction.op == Op::set) {
        widen(program_.globals[instruction.subject].max_length, length);
      }
    }
  }

  Program& program_;
  std::uint64_t limit_;
  std::vector<std::uint32_t> results_;  // by function
  std::array<std::uint32_t, abi::site_string_count> site_strings_{};
  Function* function_ = nullptr;
  bool changed_ = false;
  bool impatient_ = false;
};

}  // namespace

void note_statistics(abi::Bundle& bundle) {
  Program& program = bundle.program;
  for (const Function& function : program.functions) {
    for_each_instruction(function, [&](const Instruction& instruction) {
      if (instruction.op != Op::extract && instruction.op != Op::sort) return;
      const std::int64_t statistic =
          instruction.op == Op::extract ? instruction.detail : instruction.arguments[1].value;
      program.globals[instruction.subject].statistics |= 1U << statistic;
    });
  }
}

void bound_strings(abi::Bundle& bundle) { StringBounds(bundle).run(); }

}  // namespace spile::ir
