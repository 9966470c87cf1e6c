#include "compiler/module/compile.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/module/c_text.hpp"
#include "compiler/module/embedded_c.hpp"
#include "compiler/module/function_writer.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::module {
namespace {

class SourceWriter {
 public:
  explicit SourceWriter(const Plan& plan) : plan_(plan), bundle_(plan.bundle), program_(bundle_.program) {}

  std::string write(const SourceOptions& options) {
    text_ =
        "// A script's handlers, as Spile compiled them. runtime/module/script.h declares what they call.\n";
    text_ += "#include \"runtime/module/script.h\"\n\n";
    text_ += fmt::format(
        "// Places in a handler's slot.\n"
        "enum {{ SPILE_KEY = {}, SPILE_SPARE = {}, SPILE_RESULT = {}, SPILE_LOCALS = {}, SPILE_FRAMES = {} "
        "}};\n",
        plan_.key, plan_.spare_string, plan_.result_string, plan_.embedded_locals, plan_.frames_start);
    text_ += declare_embedded_c(plan_) + "\n";
    for (const auto& [id, frame] : plan_.frames) text_ += FunctionWriter(plan_, id).declare();
    for (const auto& [id, frame] : plan_.frames) text_ += FunctionWriter(plan_, id).define();
    write_handlers();
    write_script();
    for (std::size_t index = 0; index < options.information.size(); ++index) {
      text_ += fmt::format(
          "static const char spile_information_{}[] __used __section(\".modinfo\") __aligned(1) = {};\n",
          index, string_literal(options.information[index]));
    }
    append_embedded_c(text_, plan_, options.definitions);
    return std::move(text_);
  }

 private:
  // Gives the function's name.
  std::string write_entry(std::size_t number) {
    const ir::FunctionId body = bundle_.handlers[number].body;
    std::string before, after;
    for (const ir::FunctionId id : plan_.calls.reachable_from(body)) {
      if (plan_.stack_users.contains(id))
        before = fmt::format("  spile_forget_stacks(run->slot + {});\n", plan_.stack_work);
    }
    for (const ir::GlobalId id : plan_.per_hit_globals_of(body)) {
      const std::string place = plan_.global_ref(id);
      before += fmt::format("  *spile_near_integer({}) = 0;\n", place);
      if (!abi::is_file_value(program_.globals[id])) continue;
      before += fmt::format("  if (run->file) spile_pack_text({}, run->file->value, {});\n", place,
                            program_.globals[id].max_length);
      after += fmt::format("  if (run->file) spile_copy_text(run->file->value, spile_near({}), {});\n", place,
                           program_.limits.max_string_length - 1);
    }
    std::string name = fmt::format("spile_handler_{}", number);
    text_ += fmt::format(
        "\n// {}\nstatic int {}(struct spile_run* run) {{\n{}"
        "  const int outcome = {}(run, run->slot + SPILE_FRAMES);\n{}  return outcome;\n}}\n",
        comment_text(place_of(program_.positions[bundle_.handlers[number].position])), name, before,
        plan_.function_name(body), after);
    return name;
  }

  void write_handlers() {
    std::string table;
    const ir::Limits& limits = program_.limits;
    for (std::size_t number = 0; number < bundle_.handlers.size(); ++number) {
      const abi::Handler& handler = bundle_.handlers[number];
      if (handler.placement == abi::Placement::host) continue;
      // Straight code is too short to overload a machine, and does without the cost of the clock.
      const bool is_timed = limits.overload_protection && handler.placement == abi::Placement::kernel &&
                            !handler.interruptible && plan_.frames.at(handler.body).repeats;
      table +=
          fmt::format("    [{}] = {{{}, .counters = {}, .position = {}, .actions = {}, .is_timed = {:d}}},\n",
                      number, write_entry(number), plan_.arena.counters(number), handler.position,
                      handler.action_limit(limits), is_timed);
    }
    text_ += fmt::format("\nstatic const struct spile_handler spile_handlers[{}] = {{\n{}}};\n",
                         bundle_.handlers.size(), table);
  }

  void write_script() {
    text_ += "\nstatic const struct spile_fault_text spile_fault_texts[] = {\n";
    for (const ir::Fault kind : ir::all_faults()) {
      const ir::FaultText fault = ir::fault_text(kind);
      text_ += fmt::format("    [{}] = {{{}, {}, {}, .can_catch = {:d}}},\n", static_cast<int>(kind),
                           plan_.string_ref(fault.before),
                           fault.value == 0 ? 0 : layout::format_flags({.conversion = fault.value}),
                           plan_.string_ref(fault.after), ir::can_catch(kind));
    }
    text_ += fmt::format(
        "}};\n\nconst struct spile_script spile_script = {{\n"
        "    .handlers = spile_handlers,\n    .handler_count = {},\n    .longest_string = {},\n"
        "    .stage_size = {},\n    .message = {},\n    .context = {},\n    .text_format = {},\n"
        "    .prints_to_files = {:d},\n    .fault_texts = spile_fault_texts,\n}};\n",
        bundle_.handlers.size(), program_.limits.max_string_length - 1, plan_.arena.stage_size(),
        plan_.fault_message, plan_.embedded_context, plan_.text_format, plan_.prints_to_files);
  }

  const Plan& plan_;
  const abi::Bundle& bundle_;
  const ir::Program& program_;
  std::string text_;
};

}  // namespace

std::optional<std::string> why_needed(const abi::Bundle& bundle,
                                      const std::vector<std::string>& tapset_files) {
  const ir::Program& program = bundle.program;
  for (const abi::Site& site : bundle.sites) {
    const auto* packet = std::get_if<abi::PacketEvent>(&site.event);
    if (!packet) continue;
    if (!packet->takes_chain) return "the probe " + site.name;
    if (bundle.handlers[site.handler].registers_read & ir::register_bit(ir::Register::argument_2))
      return "the $verdict of " + site.name;
  }
  std::optional<std::string> reason;
  for (const ir::Function& function : program.functions) {
    ir::for_each_instruction(function, [&](const ir::Instruction& instruction) {
      if (reason || !ir::has_effect(instruction.op, ir::only_in_module)) return;
      const ir::Position& position = program.positions[instruction.position];
      if (instruction.op != ir::Op::embedded) {
        reason = "the write at " + place_of(position);
      } else if (std::ranges::count(tapset_files, position.file) != 0) {
        reason = fmt::format("the embedded C of {}()", function.name);
      }
    });
  }
  return reason;
}

Source write_source(const abi::Bundle& bundle, const SourceOptions& options) {
  const Plan plan(bundle);
  const auto looks_up_symbols = [](const ir::EmbeddedCode& code) {
    return code.text.find("kallsyms_lookup_name") != std::string::npos;
  };
  const std::vector<ir::EmbeddedCode>& embedded = bundle.program.embedded;
  return {SourceWriter(plan).write(options), plan.arena.finish(plan.slot_size),
          !plan.embedded.empty() && std::any_of(embedded.begin(), embedded.end(), looks_up_symbols)};
}

}  // namespace spile::module
