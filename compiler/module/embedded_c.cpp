#include "compiler/module/embedded_c.hpp"

#include <fmt/core.h>

#include "compiler/module/c_text.hpp"

namespace spile::module {
namespace {

class EmbeddedWriter {
 public:
  explicit EmbeddedWriter(const Plan& plan) : plan_(plan), program_(plan.bundle.program) {}

  void write(std::string& file, const std::map<std::string, std::string>& definitions) const {
    file += "\n// The script's own C.\n";
    for (const auto& [name, value] : with_limits(definitions, program_.limits))
      file += fmt::format("#define {} {}\n", name, value);
    file += "#include \"runtime/module/embedded.h\"\n\n";
    PieceWriter writer(file, program_);
    const std::string start = "  struct spile_run* run = CONTEXT->run;\n";
    for (const ir::GlobalId global : plan_.exposed)
      writer.write_accessors(global, start + getter(global), start + setter(global));
    writer.write_top_level();
    for (const std::uint32_t index : plan_.embedded) writer.write_piece(index);
  }

 private:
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

  const Plan& plan_;
  const ir::Program& program_;
};

}  // namespace

std::string declare_embedded_c(const Plan& plan) {
  if (plan.embedded.empty()) return "";
  const ir::Program& program = plan.bundle.program;
  std::string text =
      "\nstruct context;\n"
      "static int spile_call_embedded(struct spile_run*, spile_word, void (*)(struct context*, void*), "
      "void*);\n";
  for (const std::uint32_t index : plan.embedded)
    text += declare_locals(program, index) +
            fmt::format("static void spile_embedded_{}(struct context*, void*);\n", index);
  return text;
}

void append_embedded_c(std::string& file, const Plan& plan,
                       const std::map<std::string, std::string>& definitions) {
  if (!plan.embedded.empty()) EmbeddedWriter(plan).write(file, definitions);
}

}  // namespace spile::module
