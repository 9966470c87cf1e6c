#include "compiler/module/c_pieces.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "compiler/ir/effects.hpp"
#include "compiler/module/c_text.hpp"
#include "compiler/syntax/c_words.hpp"
#include "platform/base/text.hpp"

namespace spile::module {
namespace {

using Kind = ir::EmbeddedCode::Kind;

bool has_sequence(const std::vector<std::string_view>& words,
                  std::initializer_list<std::string_view> wanted) {
  return std::search(words.begin(), words.end(), wanted.begin(), wanted.end()) != words.end();
}

bool defines_label(const std::vector<std::string_view>& words, std::string_view label) {
  for (std::size_t index = 0; index + 1 < words.size(); ++index) {
    const bool starts_statement = index == 0 || (words[index - 1] != "?" && words[index - 1] != "case");
    if (words[index] == label && words[index + 1] == ":" && starts_statement) return true;
  }
  return false;
}

std::string member(ir::Type type, const std::string& name, const ir::Limits& limits) {
  if (type != ir::Type::string) return fmt::format("long long {};", name);
  return fmt::format("char {}[{}] __aligned(8);", name, limits.max_string_length);
}

}  // namespace

std::string place_of(const ir::Position& position) {
  return fmt::format("{}:{}:{}", position.file, position.line, position.column);
}

std::set<std::uint32_t> subjects_of(const ir::Program& program, ir::Op op) {
  std::set<std::uint32_t> subjects;
  for (const ir::Function& function : program.functions) {
    ir::for_each_instruction(function, [&](const ir::Instruction& each) {
      if (each.op == op) subjects.insert(each.subject);
    });
  }
  return subjects;
}

bool includes_own_files(const ir::Program& program) {
  return std::ranges::any_of(program.embedded, [](const ir::EmbeddedCode& code) {
    return contains(code.text, "include \"") || contains(code.text, "include </");
  });
}

std::map<std::string, std::string> with_limits(std::map<std::string, std::string> definitions,
                                               const ir::Limits& limits) {
  definitions["MAXSTRINGLEN"] = std::to_string(limits.max_string_length);
  definitions.emplace("MAXMAPENTRIES", std::to_string(limits.max_map_entries));
  definitions.emplace("MAXNESTING", std::to_string(limits.max_nesting));
  definitions.emplace("MAXACTION", std::to_string(limits.max_action));
  return definitions;
}

std::string member_for(const ir::Local& parameter) { return "l_" + identifier(parameter.name); }

std::string declare_locals(const ir::Program& program, std::uint32_t piece) {
  const ir::EmbeddedCode& code = program.embedded[piece];
  const std::vector<std::string_view> words = syntax::c_words(code.text);
  std::string text = fmt::format("struct spile_locals_{} {{\n", piece);
  for (const ir::Local& parameter : code.parameters) {
    const std::string mangled = member(parameter.type, member_for(parameter), program.limits);
    // The oldest scripts write THIS->name.
    text += has_sequence(words, {"THIS", "-", ">", parameter.name})
                ? fmt::format("  union {{ {} {} }};\n", mangled,
                              member(parameter.type, parameter.name, program.limits))
                : fmt::format("  {}\n", mangled);
  }
  return text + fmt::format("  {}\n}};\n", member(code.result, "__retvalue", program.limits));
}

void PieceWriter::write_accessors(ir::GlobalId id, const std::string& getter, const std::string& setter) {
  const ir::Global& global = program_.globals[id];
  // A global that shares its name with an earlier one has a number after a dot.
  const std::string name = global.name.substr(0, global.name.find('.'));
  if (global.type == ir::Type::stats)
    throw std::runtime_error(fmt::format("embedded C cannot use '{}', which is an aggregate", name));
  const auto type = [](ir::Type each) { return each == ir::Type::string ? "const char*" : "int64_t"; };
  std::string keys;
  for (std::size_t index = 0; index < global.keys.size(); ++index)
    keys += fmt::format(", {} key_{}", type(global.keys[index]), index);
  file_ += fmt::format("\nstatic {} spile_get_{}(struct context* CONTEXT{}) {{\n{}}}\n", type(global.type),
                       id, keys, getter);
  file_ += fmt::format("static void spile_set_{}(struct context* CONTEXT{}, {} value) {{\n{}}}\n", id, keys,
                       type(global.type), setter);
  file_ += fmt::format(
      "#define STAP_GLOBAL_GET_{0}(...) spile_get_{1}(CONTEXT, ##__VA_ARGS__)\n"
      "#define STAP_GLOBAL_SET_{0}(...) spile_set_{1}(CONTEXT, __VA_ARGS__)\n",
      identifier(name), id);
}

void PieceWriter::write_top_level() {
  for (const ir::EmbeddedCode& code : program_.embedded) {
    if (code.kind == Kind::top_level) quote(code);
  }
}

void PieceWriter::write_piece(std::uint32_t index) {
  const ir::EmbeddedCode& code = program_.embedded[index];
  const bool gives_string = code.result == ir::Type::string;
  std::vector<std::pair<std::string, std::string>> macros{{"STAP_RETURN", gives_string ? "SPILE_RETURN_STRING"
                                                                          : code.result == ir::Type::integer
                                                                              ? "SPILE_RETURN_INTEGER"
                                                                              : "SPILE_RETURN_NOTHING"}};
  for (const ir::Local& parameter : code.parameters)
    macros.emplace_back("STAP_ARG_" + identifier(parameter.name), "THIS->" + member_for(parameter));
  file_ += "\n";
  for (const auto& [name, value] : macros) file_ += fmt::format("#define {} {}\n", name, value);
  file_ += fmt::format(
      "static void spile_embedded_{0}(struct context* CONTEXT, void* spile_given) {{\n"
      "  struct spile_locals_{0} *const THIS = spile_given, *const l = THIS;\n"
      "  struct context* const c = CONTEXT;\n",
      index);
  if (code.kind == Kind::function_body) {
    file_ += "  {\n";
  } else {
    file_ += gives_string ? "  spile_strlcpy(STAP_RETVALUE, (\n" : "  STAP_RETVALUE = (int64_t)(\n";
  }
  quote(code);
  file_ += code.kind == Kind::function_body ? "  ;}\n" : gives_string ? "  ), MAXSTRINGLEN);\n" : "  );\n";

  const std::vector<std::string_view> words = syntax::c_words(code.text);
  if (!defines_label(words, "deref_fault") && !has_sequence(words, {"CATCH_DEREF_FAULT"}))
    file_ += "deref_fault:;\n";
  if (!defines_label(words, "out")) file_ += "out:;\n";
  file_ += "}\n";
  for (const auto& [name, value] : macros) file_ += fmt::format("#undef {}\n", name);
}

// The C compiler's messages then name the script's own line and column.
void PieceWriter::quote(const ir::EmbeddedCode& code) {
  const ir::Position& position = program_.positions[code.position];
  file_ += fmt::format("#line {} {}\n{:{}}{}\n", position.line, string_literal(position.file), "",
                       position.column + 1, code.text);
  lines_ += std::count(file_.begin() + std::exchange(counted_, std::ssize(file_)), file_.end(), '\n');
  file_ += fmt::format("#line {} \"script.c\"\n", lines_ + 2);
}

}  // namespace spile::module
