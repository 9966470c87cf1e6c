#include <linux/bpf.h>

#include <algorithm>

#include "compiler/bpf/instruction_writers.hpp"
#include "compiler/layout/library_arguments.hpp"

namespace spile::bpf {
namespace {

using ir::FormatPiece;

Routine routine_for(char conversion) {
  if (conversion == 's') return Routine::put_string;
  if (conversion == 'c') return Routine::put_character;
  return conversion == 'b' ? Routine::put_binary : Routine::put_number;
}

}  // namespace

void Strings::copy() const {
  if (!locals.is_short_string(operand(0))) return give(string(0));
  locals.copy_short_string(operand(0), slot.pointer, result_place());
}

Value Strings::difference(bool only_equality) const {
  const bool literal_is_first = !operand(0).is_local();
  const ir::Operand literal = operand(literal_is_first ? 0 : 1), other = operand(literal_is_first ? 1 : 0);
  if (!only_equality || literal.is_local() || !locals.is_short_string(literal))
    return code.call(Routine::string_compare, {string(0), string(1)});
  const auto in_word = [&](std::uint32_t index) {
    return locals.string_word(literal, index) ^ locals.string_word(other, index);
  };
  const Value first = in_word(0);
  return locals.max_length(literal) < word_size ? first : first | in_word(1);
}

Value Strings::length_of(ir::Operand string) const {
  if (!string.is_local()) return code.word(locals.max_length(string));
  return code.call(Routine::string_length, {locals.string(string)});
}

// `put_pieces` adds to the result through the slot's writer.
void Strings::build(const std::function<void()>& put_pieces) const {
  const bool overlaps = std::ranges::count(instruction.arguments, result()) != 0;
  code.call(Routine::begin_string,
            {writer(), slot.ref(overlaps ? plan.spare_string : result_place()), locals.max_length(result())});
  put_pieces();
  if (overlaps) give(slot.ref(plan.spare_string));
}

// A NUL in the text ends the string.
void Strings::put_text(const std::string& text) const {
  const std::size_t length = std::min(text.find('\0'), text.size());
  if (length != 0) code.call(Routine::put_bytes, {writer(), arena.string(text), length});
  if (length != text.size()) code.call(Routine::put_filler, {writer(), 0, 1});
}

void Strings::put_conversion(const FormatPiece& piece, const std::function<Value()>& next_argument) const {
  if (piece.conversion == 0) return;
  const auto size = [&](std::int32_t declared) {
    if (declared == FormatPiece::from_argument) return code.call(Routine::field_size, {next_argument()});
    return code.word(std::min<std::int64_t>(declared, SPILE_FORMAT_WIDEST));
  };
  const Value width = size(piece.width);
  const Value precision = size(piece.precision);
  const Value value = next_argument();
  code.call(routine_for(piece.conversion), {writer(), value, layout::format_flags(piece), width, precision});
}

void Strings::concatenate() const {
  const auto put = [&](ir::Operand string) {
    const Value length = length_of(string);
    code.call(Routine::put_bytes, {writer(), locals.string(string), length});
  };
  const bool appends = operand(0) == result() && operand(1) != result();
  if (!appends) return build([&] { std::ranges::for_each(instruction.arguments, put); });
  code.call(Routine::resume_string, {writer(), string(0), locals.max_length(result())});
  put(operand(1));
}

void Strings::substring() const {
  build([&] { code.call(Routine::put_substring, {writer(), string(0), integer(1), integer(2)}); });
}

void Strings::format() const {
  std::size_t next = 0;
  build([&] {
    for (const FormatPiece& piece : program.formats[instruction.subject]) {
      put_text(piece.text);
      put_conversion(piece, [&] { return locals.either(operand(next++)); });
    }
  });
}

void Strings::fault_message() const {
  const auto put_message = [&](ir::Fault fault) {
    if (fault == ir::Fault::raised)
      return put_conversion({.conversion = 's'}, [&] { return slot.ref(plan.fault_message); });
    const ir::FaultText text = ir::fault_text(fault);
    put_text(text.before);
    put_conversion({.conversion = text.value}, [&] { return slot.get(SLOT_FIELD(fault_value)); });
    put_text(text.after);
  };
  build([&] {
    for (const ir::Fault fault : ir::all_faults()) {
      if (!ir::can_catch(fault)) continue;
      const Value caught = code.load(slot.pointer, SLOT_FIELD(fault), sizeof fault);
      code.rarely(caught == static_cast<std::uint64_t>(fault), [&] { put_message(fault); });
    }
  });
}

std::uint64_t Strings::item_heading() const {
  return std::uint64_t{instruction.subject} << SPILE_ITEM_SHIFT | instruction.detail;
}

// The verifier wants a constant size, so the record has room for the longest strings.
void Strings::print_at_once() const {
  Label done = code.label();
  const std::size_t room = word_size + layout::item_size(program, flow.function().code, instruction);
  const Value reserved = code.call_helper(BPF_FUNC_ringbuf_reserve, {code.load_time("ring"), room, 0});
  code.rarely(reserved == 0, [&] {
    code.add_atomically(1,
                        code.arena(arena.counters(handler_index) + offsetof(spile_counters, lost_outputs)));
    code.jump(done);
  });
  const Value record = code.as_pointer(reserved);
  code.store(SPILE_RECORD_OF_ONE_ITEM, record);
  code.store(item_heading(), record, word_size);
  locals.pack(instruction.arguments, record, 2 * word_size, {});
  code.call_helper(BPF_FUNC_ringbuf_submit, {reserved, 0});
  code.continue_at(done);
}

// Adds an item to the stage. If the stage may lack the room, what it holds is sent first.
void Strings::print() const {
  if (plan.prints_at_once) return print_at_once();
  const std::size_t room = arena.stage_size() - layout::item_size(program, flow.function().code, instruction);
  Value staged = slot.get(SLOT_FIELD(staged));
  staged = code.unless(staged > room, staged, [&] {
    code.call(Routine::send, {slot.ref(), arena.counters(handler_index), SPILE_RECORD_UNFINISHED});
    return 0;
  });
  const Value item = code.offset(slot.pointer, staged);
  code.store(item_heading(), item, sizeof(spile_slot));
  constexpr std::uint32_t values = sizeof(spile_slot) + word_size;
  const Value size =
      locals.pack(instruction.arguments, item, values, [&] { return slot.ref(values) + staged; });
  slot.set(SLOT_FIELD(staged), staged + (size + word_size));
}

}  // namespace spile::bpf
