#include <algorithm>

#include "compiler/module/function_writer.hpp"

namespace spile::module {
namespace {

const char* routine_for(char conversion) {
  if (conversion == 's') return "spile_put_string";
  if (conversion == 'c') return "spile_put_character";
  return conversion == 'b' ? "spile_put_binary" : "spile_put_number";
}

}  // namespace

// `write_pieces` adds to the slot's writer.
void FunctionWriter::build_string(const Instruction& instruction, const std::function<void()>& write_pieces) {
  const std::vector<ir::Operand>& arguments = instruction.arguments;
  const bool overlaps = std::find(arguments.begin(), arguments.end(),
                                  ir::Operand::local(instruction.result)) != arguments.end();
  const std::string buffer = overlaps ? "run->slot + SPILE_SPARE" : name_of(instruction.result);
  line("spile_begin_string(spile_writer(run), {}, {});", buffer,
       function_.locals[instruction.result].max_length);
  write_pieces();
  if (overlaps) give(instruction, buffer);
}

std::string FunctionWriter::length_of(ir::Operand operand) const {
  if (operand.is_local()) return fmt::format("spile_string_length({})", of(operand));
  return std::to_string(layout::max_length(program_, function_, operand));
}

void FunctionWriter::write_concatenate(const Instruction& instruction) {
  const ir::Operand left = instruction.arguments[0], right = instruction.arguments[1];
  const auto put = [&](ir::Operand string) {
    line("spile_put_bytes(spile_writer(run), {}, {});", of(string), length_of(string));
  };
  if (left == ir::Operand::local(instruction.result) && right != left) {
    line("spile_resume_string(spile_writer(run), {}, {});", of(left),
         function_.locals[left.value].max_length);
    return put(right);
  }
  build_string(instruction, [&] {
    put(left);
    put(right);
  });
}

void FunctionWriter::write_format(const Instruction& instruction) {
  auto argument = instruction.arguments.begin();
  const auto size = [&](std::int32_t declared) {
    if (declared == ir::FormatPiece::from_argument)
      return fmt::format("spile_field_size({})", of(*argument++));
    return std::to_string(std::min<std::int64_t>(declared, SPILE_FORMAT_WIDEST));
  };
  build_string(instruction, [&] {
    for (const ir::FormatPiece& piece : program_.formats[instruction.subject]) {
      // A NUL in the text ends the string.
      const std::size_t length = std::min(piece.text.find('\0'), piece.text.size());
      if (length != 0)
        line("spile_put_bytes(spile_writer(run), {}, {});", plan_.string_ref(piece.text), length);
      if (length != piece.text.size()) return;
      if (piece.conversion == 0) continue;
      const std::string width = size(piece.width);
      const std::string precision = size(piece.precision);
      line("{}(spile_writer(run), {}, {:#x}, {}, {});", routine_for(piece.conversion), of(*argument++),
           layout::format_flags(piece), width, precision);
    }
  });
}

// Writes integers and then strings at `place`, as keys and records hold them.
void FunctionWriter::pack(const std::vector<ir::Operand>& values) {
  for (const bool strings : {false, true}) {
    for (const ir::Operand value : values) {
      if (is_string(value) == strings)
        line("place = spile_pack_{}(place, {});", strings ? "string" : "integer", of(value));
    }
  }
}

void FunctionWriter::write_print(const Instruction& instruction) {
  if (static_cast<ir::Stream>(instruction.detail) == ir::Stream::file) {
    return fail_if(
        fmt::format("spile_print_to_file(run, {}, {})", instruction.position, of(instruction.arguments[0])));
  }
  line("place = spile_begin_item(run, {} << SPILE_ITEM_SHIFT | {}, {});", instruction.subject,
       instruction.detail, layout::item_size(program_, function_, instruction));
  pack(instruction.arguments);
  line("spile_end_item(run, place);");
}

}  // namespace spile::module
