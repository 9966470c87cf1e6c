#include "compiler/module/embedded_c.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "compiler/module/c_text.hpp"
#include "compiler/syntax/c_words.hpp"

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

class EmbeddedWriter {
 public:
  EmbeddedWriter(std::string& file, const Plan& plan)
      : file_(file), plan_(plan), program_(plan.bundle.program) {}

  void write(std::map<std::string, std::string> definitions) {
    const ir::Limits& limits = program_.limits;
    definitions["MAXSTRINGLEN"] = std::to_string(limits.max_string_length);
    definitions.emplace("MAXMAPENTRIES", std::to_string(limits.max_map_entries));
    definitions.emplace("MAXNESTING", std::to_string(limits.max_nesting));
    definitions.emplace("MAXACTION", std::to_string(limits.max_action));
    file_ += "\n// The script's own C.\n";
    for (const auto& [name, value] : definitions) file_ += fmt::format("#define {} {}\n", name, value);
    file_ += "#include \"runtime/module/embedded.h\"\n";
    for (const ir::GlobalId global : plan_.exposed) write_accessors(global);
    for (const ir::EmbeddedCode& code : program_.embedded) {
      if (code.kind == Kind::top_level) quote(code);
    }
    for (const std::uint32_t index : plan_.embedded) write_piece(index);
  }

 private:
  // The C compiler's messages then name the script's own line and column.
  void quote(const ir::EmbeddedCode& code) {
    const ir::Position& position = program_.positions[code.position];
    file_ += fmt::format("#line {} {}\n{:{}}{}\n", position.line, string_literal(position.file), "",
                         position.column + 1, code.text);
    lines_ += std::count(file_.begin() + std::exchange(counted_, std::ssize(file_)), file_.end(), '\n');
    file_ += fmt::format("#line {} \"script.c\"\n", lines_ + 2);
  }

  void write_piece(std::uint32_t index) {
    const ir::EmbeddedCode& code = program_.embedded[index];
    const bool gives_string = code.result == ir::Type::string;
    std::vector<std::pair<std::string, std::string>> macros{
        {"STAP_RETURN", gives_string                       ? "SPILE_RETURN_STRING"
                        : code.result == ir::Type::integer ? "SPILE_RETURN_INTEGER"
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

  // Gives C that leaves the cursor of the element with the keys key_0 and so on in `place`.
  [[nodiscard]] std::string look_up(ir::GlobalId id, const char* routine) const {
    const std::vector<ir::Type>& keys = program_.globals[id].keys;
    std::string text = "  spile_word place = run->slot + SPILE_KEY;\n";
    for (const ir::Type type : {ir::Type::integer, ir::Type::string}) {
      for (std::size_t index = 0; index < keys.size(); ++index) {
        if (keys[index] != type) continue;
        text += type == ir::Type::string
                    ? fmt::format("  place = spile_pack_text(place, key_{}, MAXSTRINGLEN - 1);\n", index)
                    : fmt::format("  place = spile_pack_integer(place, key_{});\n", index);
      }
    }
    return text +
           fmt::format("  place = {}({}, run->slot + SPILE_KEY, place);\n", routine, plan_.global_ref(id));
  }

  [[nodiscard]] std::string getter(ir::GlobalId id) const {
    const ir::Global& global = program_.globals[id];
    const bool is_string = global.type == ir::Type::string;
    if (!global.is_array())
      return fmt::format("  return {}({});\n", is_string ? "spile_near" : "*spile_integer",
                         plan_.global_ref(id));
    return look_up(id, "spile_find") +
           fmt::format("  return {}(*spile_integer(spile_cell(place)));\n", is_string ? "spile_at" : "");
  }

  [[nodiscard]] std::string setter(ir::GlobalId id) const {
    const ir::Global& global = program_.globals[id];
    const std::string ref = plan_.global_ref(id);
    if (!global.is_array()) {
      return global.type == ir::Type::string
                 ? fmt::format("  spile_pack_text({}, value, MAXSTRINGLEN - 1);\n", ref)
                 : fmt::format("  *spile_integer({}) = value;\n", ref);
    }
    const ir::Fault full = global.capacity != 0 ? ir::Fault::sized_array_overflow : ir::Fault::array_overflow;
    const auto fail_if = [&](const std::string& condition, ir::Fault fault) {
      return fmt::format("  if ({}) SPILE_RETURN_NOTHING(CONTEXT->last_error = {});\n", condition,
                         string_literal(ir::fault_message(fault, global.capacity)));
    };
    const std::string text = look_up(id, "spile_insert") + fail_if("place == SPILE_TABLE_FULL", full) +
                             fail_if("place == SPILE_HEAP_FULL", ir::Fault::out_of_memory);
    if (global.type != ir::Type::string) return text + "  *spile_integer(spile_cell(place)) = value;\n";
    return text + "  spile_pack_text(run->slot + SPILE_SPARE, value, MAXSTRINGLEN - 1);\n" +
           fail_if(fmt::format("spile_table_set_string({}, place, run->slot + SPILE_SPARE)", ref),
                   ir::Fault::out_of_memory);
  }

  void write_accessors(ir::GlobalId id) {
    const ir::Global& global = program_.globals[id];
    // A global that shares its name with an earlier one has a number after a dot.
    const std::string name = global.name.substr(0, global.name.find('.'));
    if (global.type == ir::Type::stats)
      throw std::runtime_error(fmt::format("embedded C cannot use '{}', which is an aggregate", name));
    const auto type = [](ir::Type each) { return each == ir::Type::string ? "const char*" : "int64_t"; };
    std::string keys;
    for (std::size_t index = 0; index < global.keys.size(); ++index)
      keys += fmt::format(", {} key_{}", type(global.keys[index]), index);
    const char* start = "  struct spile_run* run = CONTEXT->run;\n";
    file_ += fmt::format("\nstatic {} spile_get_{}(struct context* CONTEXT{}) {{\n{}{}}}\n",
                         type(global.type), id, keys, start, getter(id));
    file_ += fmt::format("static void spile_set_{}(struct context* CONTEXT{}, {} value) {{\n{}{}}}\n", id,
                         keys, type(global.type), start, setter(id));
    file_ += fmt::format(
        "#define STAP_GLOBAL_GET_{0}(...) spile_get_{1}(CONTEXT, ##__VA_ARGS__)\n"
        "#define STAP_GLOBAL_SET_{0}(...) spile_set_{1}(CONTEXT, __VA_ARGS__)\n",
        identifier(name), id);
  }

  std::string& file_;
  const Plan& plan_;
  const ir::Program& program_;
  std::ptrdiff_t counted_ = 0, lines_ = 0;  // the bytes of the file whose lines are known, and those
};

}  // namespace

std::string member_for(const ir::Local& parameter) { return "l_" + identifier(parameter.name); }

std::string declare_embedded_c(const Plan& plan) {
  if (plan.embedded.empty()) return "";
  const ir::Program& program = plan.bundle.program;
  std::string text =
      "\nstruct context;\n"
      "static int spile_call_embedded(struct spile_run*, spile_word, void (*)(struct context*, void*), "
      "void*);\n";
  for (const std::uint32_t index : plan.embedded) {
    const ir::EmbeddedCode& code = program.embedded[index];
    const std::vector<std::string_view> words = syntax::c_words(code.text);
    text += fmt::format("struct spile_locals_{} {{\n", index);
    for (const ir::Local& parameter : code.parameters) {
      const std::string mangled = member(parameter.type, member_for(parameter), program.limits);
      // The oldest scripts write THIS->name.
      text += has_sequence(words, {"THIS", "-", ">", parameter.name})
                  ? fmt::format("  union {{ {} {} }};\n", mangled,
                                member(parameter.type, parameter.name, program.limits))
                  : fmt::format("  {}\n", mangled);
    }
    text += fmt::format("  {}\n}};\nstatic void spile_embedded_{}(struct context*, void*);\n",
                        member(code.result, "__retvalue", program.limits), index);
  }
  return text;
}

void append_embedded_c(std::string& file, const Plan& plan,
                       const std::map<std::string, std::string>& definitions) {
  if (!plan.embedded.empty()) EmbeddedWriter(file, plan).write(definitions);
}

}  // namespace spile::module
