#include <algorithm>

#include "compiler/bpf/emitter.hpp"
#include "compiler/bpf/library_arguments.hpp"

namespace spile::bpf {
namespace {

using ir::FormatPiece;

Routine routine_for(char conversion) {
  switch (conversion) {
    case 's': return Routine::put_string;
    case 'c': return Routine::put_character;
    case 'b': return Routine::put_binary;
    default: return Routine::put_number;
  }
}

}  // namespace

// `write` adds the pieces through the slot's writer.
void Emitter::build_string(const Instruction& instruction, const std::function<void()>& write) {
  const ir::Operand result = ir::Operand::local(instruction.result);
  const bool overlaps = std::count(instruction.arguments.begin(), instruction.arguments.end(), result) != 0;
  code_.call(Routine::begin_string, {writer(), overlaps ? slot_ref(plan_.spare_string) : string(result),
                                     code_.word(max_length(program_, function_->code, result))});
  write();
  if (overlaps) give(instruction, slot_ref(plan_.spare_string));
}

Value Emitter::length_of(ir::Operand operand) {
  if (!operand.is_local()) return code_.word(max_length(program_, function_->code, operand));
  return code_.call(Routine::string_length, {string(operand)});
}

// A NUL in the text ends the string.
void Emitter::put_text(const std::string& text) {
  const std::size_t length = std::min(text.find('\0'), text.size());
  if (length != 0)
    code_.call(Routine::put_bytes, {writer(), code_.word(layout_.string(text)), code_.word(length)});
  if (length != text.size()) code_.call(Routine::put_filler, {writer(), code_.word(0), code_.word(1)});
}

void Emitter::put_conversion(const FormatPiece& piece, const std::function<Value()>& next_argument) {
  if (piece.conversion == 0) return;
  const auto size = [&](std::int32_t declared) {
    if (declared == FormatPiece::from_argument) return code_.call(Routine::field_size, {next_argument()});
    return code_.word(std::min<std::int64_t>(declared, SPILE_FORMAT_WIDEST));
  };
  Value width = size(piece.width);
  Value precision = size(piece.precision);
  Value value = next_argument();
  code_.call(routine_for(piece.conversion),
             {writer(), value, code_.word(format_flags(piece)), width, precision});
}

void Emitter::emit_concatenate(const Instruction& instruction) {
  const auto put = [&](ir::Operand operand) {
    Value length = length_of(operand);
    code_.call(Routine::put_bytes, {writer(), string(operand), length});
  };
  const ir::Operand result = ir::Operand::local(instruction.result);
  if (instruction.arguments[0] == result && instruction.arguments[1] != result) {
    code_.call(Routine::resume_string,
               {writer(), string(result), code_.word(max_length(program_, function_->code, result))});
    return put(instruction.arguments[1]);
  }
  build_string(instruction,
               [&] { std::for_each(instruction.arguments.begin(), instruction.arguments.end(), put); });
}

void Emitter::emit_format(const Instruction& instruction) {
  auto argument = instruction.arguments.begin();
  const auto next_argument = [&] {
    const ir::Operand operand = *argument++;
    return is_string(operand) ? string(operand) : integer(operand);
  };
  build_string(instruction, [&] {
    for (const FormatPiece& piece : program_.formats[instruction.subject]) {
      put_text(piece.text);
      put_conversion(piece, next_argument);
    }
  });
}

void Emitter::emit_fault_message(const Instruction& instruction) {
  build_string(instruction, [&] {
    for (int number = 0; number < static_cast<int>(ir::Fault::action_limit); ++number) {
      const auto fault = static_cast<ir::Fault>(number);
      code_.rarely(code_.equals(code_.load(slot_, SLOT_FIELD(fault), 1), number), [&] {
        if (fault == ir::Fault::raised) {
          return put_conversion({.conversion = 's'}, [&] { return slot_ref(plan_.fault_message); });
        }
        const ir::FaultText text = ir::fault_text(fault);
        put_text(text.before);
        put_conversion({.conversion = text.value}, [&] { return field(SLOT_FIELD(fault_value)); });
        put_text(text.after);
      });
    }
  });
}

// Writes integers and then strings, as keys and records hold them, and gives their size in bytes.
// `start` gives the ref of the place that is `offset` bytes after `pointer`.
Value Emitter::lay_out(const std::vector<ir::Operand>& values, Value pointer, std::uint32_t offset,
                       const std::function<Value()>& start) {
  std::uint32_t integers = 0;
  for (const ir::Operand value : values) {
    if (is_string(value)) continue;
    code_.store(integer(value), pointer, offset + integers);
    integers += abi::word_size;
  }
  Value size = code_.word(integers);
  bool size_is_proven = true;  // to the verifier, which knows nothing of what a routine gives
  for (const ir::Operand value : values) {
    if (!is_string(value)) continue;
    size_is_proven &= is_short_string(value);
    size = code_.add(size, size_is_proven
                               ? copy_short_string(value, code_.offset(pointer, size), offset)
                               : code_.call(Routine::string_copy, {code_.add(start(), size), string(value)}));
  }
  return size;
}

void Emitter::emit_print(const Instruction& instruction) {
  const std::size_t room = layout_.stage_size() - item_size(program_, function_->code, instruction);
  Value staged = field(SLOT_FIELD(staged));
  staged = code_.unless(code_.compare(LLVMIntUGT, staged, code_.word(room)), staged, [&] {
    code_.call(Routine::send, {slot_ref(0), code_.word(layout_.counters(handler_index_)),
                               code_.word(SPILE_RECORD_UNFINISHED)});
    return code_.word(0);
  });
  Value item = code_.offset(slot_, staged);
  code_.store(code_.word(std::uint64_t{instruction.subject} << SPILE_ITEM_SHIFT | instruction.detail), item,
              sizeof(spile_slot));
  constexpr std::uint32_t values = sizeof(spile_slot) + abi::word_size;
  Value size =
      lay_out(instruction.arguments, item, values, [&] { return code_.add(slot_ref(values), staged); });
  set_field(SLOT_FIELD(staged), code_.add(staged, code_.add(size, abi::word_size)));
}

}  // namespace spile::bpf
