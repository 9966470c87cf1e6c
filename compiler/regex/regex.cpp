#include "compiler/regex/regex.hpp"

#include <fmt/core.h>

#include <span>

#include "compiler/regex/dfa.hpp"

namespace spile::regex {
namespace {

using ir::BlockId;
using ir::Op;
using ir::Operand;

constexpr std::int64_t digit_base = 255;  // a string cannot hold the byte 0
constexpr std::int64_t largest_offset = digit_base * digit_base - 1;
constexpr std::uint32_t bytes_per_group = 4;

// Writes one loop over the subject that switches on a state number. Jumping from state to state directly
// would make loops with several entries, which BPF cannot take.
class MatcherWriter {
 public:
  MatcherWriter(ir::Tables& tables, ir::Function& function, std::optional<GroupGlobals> groups)
      : code_(tables, function), groups_(groups) {}

  void write(const Dfa& dfa, std::uint32_t group_count) {
    subject_ = Operand::local(code_.add_local(ir::Type::string, "subject"));
    position_ = add_integer("position");
    state_ = add_integer("state");
    matched_ = add_integer("matched");
    for (std::uint32_t tag = 0; groups_ && tag < 2 * group_count; ++tag) tags_.push_back(add_integer("tag"));

    const BlockId loop = code_.add_block();
    done_ = code_.add_block();
    again_ = code_.add_block();
    write_step(dfa.start, loop);

    code_.move_to(loop);
    const Operand byte = code_.binary(Op::byte_at, subject_, position_);
    assign(position_,
           code_.binary(Op::add, position_, code_.binary(Op::not_equal, byte, Operand::integer(0))));
    if (dfa.states.empty()) {
      code_.jump(done_);
    } else {
      write_states(dfa.states, 0, byte);
    }
    code_.move_to(again_);
    code_.jump(loop);

    code_.move_to(done_);
    if (groups_) write_groups(group_count);
    code_.leave(matched_);
  }

 private:
  Operand add_integer(const char* name) { return Operand::local(code_.add_local(ir::Type::integer, name)); }
  void assign(Operand local, Operand value) { code_.assign(local.value, value); }

  template <typename Below, typename Otherwise>
  void split(Operand value, std::int64_t bound, const Below& below, const Otherwise& otherwise) {
    const BlockId low = code_.add_block();
    const BlockId high = code_.add_block();
    code_.branch(code_.binary(Op::less, value, Operand::integer(bound)), low, high);
    code_.move_to(low);
    below();
    code_.move_to(high);
    otherwise();
  }

  void write_states(std::span<const State> states, StateId first, Operand byte) {
    const auto half = static_cast<StateId>(states.size() / 2);
    if (half == 0) {
      split(
          byte, 1, [&] { write_step(states[0].at_end, again_); },
          [&] { write_ranges(states[0].ranges, byte); });
    } else {
      split(
          state_, first + half, [&] { write_states(states.first(half), first, byte); },
          [&] { write_states(states.subspan(half), first + half, byte); });
    }
  }

  void write_ranges(std::span<const Range> ranges, Operand byte) {
    const std::size_t half = ranges.size() / 2;
    if (half == 0) {
      write_step(ranges[0].step, again_);
    } else {
      split(
          byte, ranges[half].first_byte, [&] { write_ranges(ranges.first(half), byte); },
          [&] { write_ranges(ranges.subspan(half), byte); });
    }
  }

  Operand read(Source source) {
    if (source == nowhere) return Operand::integer(0);
    if (source == here) return position_;
    while (registers_.size() <= static_cast<std::size_t>(source))
      registers_.push_back(add_integer("register"));
    return registers_[source];
  }

  void write_step(const Step& step, BlockId onward) {
    if (step.match) {
      assign(matched_, Operand::integer(1));
      for (std::size_t tag = 0; tag < tags_.size(); ++tag) assign(tags_[tag], read((*step.match)[tag]));
    }
    Source number = 0;
    for (const Source source : step.registers) {
      if (source != number) assign(read(number), read(source));
      ++number;
    }
    if (step.target != finished) assign(state_, Operand::integer(step.target));
    code_.jump(step.target == finished ? done_ : onward);
  }

  Operand encode(Operand offset) {
    const Operand most = Operand::integer(largest_offset);
    const Operand bounded =
        code_.value(Op::select, ir::Type::integer, {code_.binary(Op::less, offset, most), offset, most});
    const auto digit = [&](Op op) {
      return code_.binary(Op::add, code_.binary(op, bounded, Operand::integer(digit_base)),
                          Operand::integer(1));
    };
    const std::uint32_t two_bytes = code_.tables().format({{.conversion = 'c'}, {.conversion = 'c'}});
    return code_.value(Op::format, ir::Type::string,
                       {digit(Op::divide_unsigned), digit(Op::remainder_unsigned)}, two_bytes);
  }

  void write_groups(std::uint32_t group_count) {
    const BlockId found = code_.add_block();
    const BlockId after = code_.add_block();
    code_.effect(Op::set, {code_.binary(Op::multiply, matched_, Operand::integer(group_count))},
                 groups_->count);
    code_.branch(matched_, found, after);

    code_.move_to(found);
    Operand bounds = encode(tags_[0]);
    for (const Operand tag : std::span(tags_).subspan(1)) {
      bounds = code_.value(Op::concatenate, ir::Type::string, {bounds, encode(tag)});
    }
    code_.effect(Op::set, {bounds}, groups_->bounds);
    code_.effect(Op::set, {subject_}, groups_->subject);
    code_.jump(after);
    code_.move_to(after);
  }

  ir::Builder code_;
  std::optional<GroupGlobals> groups_;
  Operand subject_, position_, state_, matched_;
  std::vector<Operand> tags_;  // of the best match so far
  std::vector<Operand> registers_;
  BlockId again_ = ir::none, done_ = ir::none;
};

}  // namespace

ir::Function compile(std::string_view pattern, ir::Tables& tables, std::optional<GroupGlobals> groups) {
  const Nfa nfa = parse_pattern(pattern);
  const std::uint32_t bounds_length = nfa.group_count * bytes_per_group;
  if (groups && bounds_length >= tables.program().limits.max_string_length) {
    throw PatternError(fmt::format("the pattern's groups need a MAXSTRINGLEN above {}", bounds_length));
  }
  ir::Function function{.name = "__regex_match", .result = ir::Type::integer, .parameter_count = 1};
  MatcherWriter(tables, function, groups).write(determinise(nfa, groups.has_value()), nfa.group_count);
  return function;
}

void check(std::string_view pattern) { parse_pattern(pattern); }

}  // namespace spile::regex
