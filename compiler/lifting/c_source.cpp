#include "compiler/lifting/c_source.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/module/c_pieces.hpp"
#include "compiler/syntax/c_words.hpp"

namespace spile::lifting {
namespace {

// Once anything else has come, such as a macro or a condition, a header may mean something else.
std::string leading_includes(const ir::Program& program) {
  std::string lines;
  for (const ir::EmbeddedCode& code : program.embedded) {
    if (code.kind != ir::EmbeddedCode::Kind::top_level) continue;
    const std::vector<std::string_view> words = syntax::c_words(code.text);
    for (auto word = words.begin(); word != words.end();) {
      const auto end = std::find(word, words.end(), ">");
      if (end == words.end() || end - word < 4 || word[0] != "#" || word[1] != "include" || word[2] != "<" ||
          word[3] == "/")
        return lines;
      lines += fmt::format("#include <{}>\n", fmt::join(word + 3, end, ""));
      word = end + 1;
    }
  }
  return lines;
}

void write_accessors(module::PieceWriter& writer, const ir::Program& program, ir::GlobalId id) {
  const ir::Global& global = program.globals[id];
  std::string arguments = std::to_string(id);
  for (std::size_t index = 0; index < global.keys.size(); ++index)
    arguments += fmt::format(", key_{}", index);
  writer.write_accessors(id,
                         fmt::format("  return spile_get_{}({});\n",
                                     global.type == ir::Type::string ? "string" : "integer", arguments),
                         fmt::format("  spile_set_global({}, value);\n", arguments));
}

std::string entry_function(const ir::EmbeddedCode& code, std::uint32_t piece) {
  std::string text =
      fmt::format("void {}(void) {{\n  struct spile_locals_{} spile_given;\n", entry_name(piece), piece);
  for (std::size_t index = 0; index < code.parameters.size(); ++index) {
    const std::string member = "spile_given." + module::member_for(code.parameters[index]);
    text += code.parameters[index].type == ir::Type::string
                ? fmt::format("  spile_string_argument({}, {});\n", member, index)
                : fmt::format("  {} = spile_integer_argument({});\n", member, index);
  }
  return text + fmt::format(
                    "  __builtin_memset(&spile_given.__retvalue, 0, sizeof spile_given.__retvalue);\n"
                    "  SPILE_CALL_PIECE(spile_embedded_{}, &spile_given);\n"
                    "  spile_give_{}(spile_given.__retvalue);\n}}\n",
                    piece, code.result == ir::Type::string ? "string" : "integer");
}

}  // namespace

std::string entry_name(std::uint32_t piece) { return fmt::format("spile_entry_{}", piece); }

CSource write_c_source(const ir::Program& program, const std::map<std::string, std::string>& definitions) {
  CSource source{.includes = leading_includes(program),
                 .includes_own_files = module::includes_own_files(program)};
  // No header names a limit, so scripts with different ones share their precompiled headers.
  const std::map<std::string, std::string> limits = module::with_limits({}, program.limits);
  for (const auto& [name, value] : module::with_limits(definitions, program.limits))
    (limits.contains(name) ? source.script : source.definitions) +=
        fmt::format("#define {} {}\n", name, value);
  source.script += "SPILE_DEFINE_CONTEXT;\n";

  const std::set<std::uint32_t> pieces = module::subjects_of(program, ir::Op::embedded);
  for (const std::uint32_t piece : pieces) source.script += module::declare_locals(program, piece);
  module::PieceWriter writer(source.script, program);
  for (const ir::GlobalId global : module::subjects_of(program, ir::Op::expose))
    write_accessors(writer, program, global);
  writer.write_top_level();
  for (const std::uint32_t piece : pieces) {
    writer.write_piece(piece);
    source.script += entry_function(program.embedded[piece], piece);
  }
  return source;
}

}  // namespace spile::lifting
