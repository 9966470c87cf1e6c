#include <set>
#include <utility>

#include "compiler/ir/flow.hpp"
#include "compiler/module/embedded_c.hpp"
#include "compiler/module/frame.hpp"
#include "compiler/module/function_writer.hpp"

namespace spile::module {

FunctionWriter::FunctionWriter(const Plan& plan, ir::FunctionId id)
    : plan_(plan),
      program_(plan.bundle.program),
      id_(id),
      function_(program_.functions[id]),
      frame_(plan.frames.at(id)) {}

// A function that runs in steps only prepares its frame here, and gives that.
std::string FunctionWriter::signature() const {
  std::string text = fmt::format("static {} {}(struct spile_run* run, spile_word frame",
                                 frame_.runs_in_steps ? "spile_word" : "int", plan_.function_name(id_));
  for (ir::LocalId local = 0; local < function_.parameter_count; ++local) {
    text += fmt::format(", long {}{}", frame_.places[local] == Frame::in_variable ? "" : "given_",
                        name_of(local));
  }
  return text + ")";
}

std::string FunctionWriter::step_signature() const {
  return fmt::format("static int {}_step(struct spile_run* run, spile_word frame)", plan_.function_name(id_));
}

std::string FunctionWriter::declare() const {
  return signature() + ";\n" + (frame_.runs_in_steps ? step_signature() + ";\n" : "");
}

void FunctionWriter::declare_locals(bool with_variables) {
  for (ir::LocalId local = 0; local < function_.locals.size(); ++local) {
    const std::uint32_t place = frame_.places[local];
    if (place == Frame::in_variable) {
      if (with_variables && local >= function_.parameter_count) line("long {} = 0;", name_of(local));
    } else if (function_.locals[local].type == ir::Type::string) {
      line("const spile_word {} = frame + {};", name_of(local), place);
    }
  }
}

void FunctionWriter::initialise_locals() {
  for (ir::LocalId local = 0; local < function_.parameter_count; ++local) {
    if (frame_.places[local] != Frame::in_variable) give({.result = local}, "given_" + name_of(local));
  }
  for (const ir::LocalId local : frame_.cleared) {
    if (frame_.places[local] != Frame::in_variable)
      line("*spile_near_integer(frame + {}) = 0;", frame_.places[local]);
  }
}

std::string FunctionWriter::define() {
  std::set<ir::BlockId> targets;
  for (const ir::Block& block : function_.blocks)
    ir::for_each_successor(block, [&](ir::BlockId next) { targets.insert(next); });
  for (block_ = 0; block_ < function_.blocks.size(); ++block_) {
    if (targets.contains(block_)) text_ += fmt::format("block_{}:\n", block_);
    write_block(function_.blocks[block_]);
  }
  const std::string blocks = std::exchange(text_, "\n" + signature() + " {\n");

  declare_locals(!frame_.runs_in_steps);
  initialise_locals();
  if (frame_.runs_in_steps) {
    line("*(struct spile_frame*)spile_near(frame) = (struct spile_frame){{{}_step}};",
         plan_.function_name(id_));
    text_ += "  return frame;\n}\n\n" + step_signature() + " {\n";
    declare_locals(true);
    line("struct spile_frame* const header = spile_near(frame);");
  }
  line("spile_word place = 0;");
  line("int outcome = 0;");
  for (std::size_t number = 1; number <= resumptions_; ++number)
    line("if (header->resumption == {0}) goto resumption_{0};", number);
  return text_ + blocks + "}\n";
}

void FunctionWriter::write_block(const ir::Block& block) {
  if (closes_loop(block, block_)) {
    line("if (spile_has_run_away(run)) return spile_fault(run, {}, run->handler->position, 0);",
         static_cast<int>(ir::Fault::action_limit));
  }
  for (const Instruction& instruction : block.code) write(instruction);
  if (block.code.empty() || block.code.back().op != ir::Op::raise) write_end(block.end);
}

void FunctionWriter::write_end(const ir::Terminator& end) {
  if (end.kind == ir::Terminator::Kind::leave) {
    if (function_.result == ir::Type::string) {
      line("spile_string_copy(run->slot + SPILE_RESULT, {});", is_string(end.value) ? of(end.value) : "0");
    } else if (function_.result == ir::Type::integer) {
      line("run->result = {};", of(end.value));
    }
    return line("return SPILE_FINISHED;");
  }
  if (end.kind == ir::Terminator::Kind::jump) return line("goto block_{};", end.target);
  line("if ({}) goto block_{};", of(end.value), end.target);
  if (end.otherwise != block_ + 1) line("goto block_{};", end.otherwise);
}

void FunctionWriter::write_call(const Instruction& call) {
  const ir::Function& callee = program_.functions[call.subject];
  std::string invocation = fmt::format("{}(run, frame + {}", plan_.function_name(call.subject), frame_.size);
  for (const ir::Operand argument : call.arguments) invocation += ", " + of(argument);
  invocation += ")";

  if (callee.counts_nesting) {
    raise_if(fmt::format("run->depth >= {}", program_.limits.max_nesting), ir::Fault::nesting_limit, call);
    line("++run->depth;");
  }
  if (!plan_.frames.at(call.subject).runs_in_steps) {
    line("outcome = {};", invocation);
  } else if (!frame_.runs_in_steps) {
    line("outcome = spile_run_steps(run, {});", invocation);
  } else {
    line("run->callee = {};", invocation);
    line("header->resumption = {};", ++resumptions_);
    line("return SPILE_CALLING;");
    text_ += fmt::format("resumption_{}:\n", resumptions_);
    line("outcome = run->callee_outcome;");
  }
  if (callee.counts_nesting) line("--run->depth;");
  if (call.detail != 0) line("if (outcome) spile_move_fault(run, {});", call.position);
  if (function_.blocks[block_].on_fault != ir::none)
    line("if (outcome && spile_can_catch(run)) {}", after_fault());
  line("if (outcome) return outcome;");
  give(call, callee.result == ir::Type::string    ? "run->slot + SPILE_RESULT"
             : callee.result == ir::Type::integer ? "run->result"
                                                  : "0");
}

void FunctionWriter::write_embedded(const Instruction& instruction) {
  const ir::EmbeddedCode& code = program_.embedded[instruction.subject];
  const std::string locals = fmt::format("((struct spile_locals_{}*)spile_near(place))", instruction.subject);
  line("place = run->slot + SPILE_LOCALS;");
  for (std::size_t index = 0; index < code.parameters.size(); ++index) {
    const std::string member = locals + "->" + member_for(code.parameters[index]);
    const ir::Operand argument = instruction.arguments[index];
    is_string(argument) ? line("spile_copy_text({}, spile_near({}), {});", member, of(argument),
                               program_.limits.max_string_length - 1)
                        : line("{} = {};", member, of(argument));
  }
  const bool gives_string = code.result == ir::Type::string;
  gives_string ? line("__builtin_memset({0}->__retvalue, 0, sizeof {0}->__retvalue);", locals)
               : line("{}->__retvalue = 0;", locals);
  fail_if(fmt::format("spile_call_embedded(run, {}, spile_embedded_{}, spile_near(place))",
                      instruction.position, instruction.subject));
  if (instruction.result == ir::none) return;
  if (!gives_string) return give(instruction, locals + "->__retvalue");
  line("spile_pack_text({}, {}->__retvalue, {});", name_of(instruction.result), locals,
       program_.limits.max_string_length - 1);
}

std::string FunctionWriter::after_fault() const {
  const ir::BlockId catcher = function_.blocks[block_].on_fault;
  return catcher == ir::none ? "return SPILE_FAULTED;" : fmt::format("goto block_{};", catcher);
}

void FunctionWriter::fail_if(const std::string& call_that_raises) {
  line("if ({}) {}", call_that_raises, after_fault());
}

void FunctionWriter::raise_if(const std::string& condition, ir::Fault fault, const Instruction& instruction,
                              std::int64_t value) {
  line("if ({}) {{ spile_fault(run, {}, {}, {}); {} }}", condition, static_cast<int>(fault),
       instruction.position, value, ir::can_catch(fault) ? after_fault() : "return SPILE_FAULTED;");
}

}  // namespace spile::module
