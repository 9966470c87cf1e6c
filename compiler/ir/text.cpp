#include <fmt/format.h>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/passes.hpp"

namespace spile::ir {
namespace {

const char* name_of(abi::Placement placement) {
  switch (placement) {
    case abi::Placement::host: return "host";
    case abi::Placement::triggered: return "triggered";
    case abi::Placement::kernel: break;
  }
  return "kernel";
}

const char* name_of(abi::Sharing::Kind kind) {
  switch (kind) {
    case abi::Sharing::Kind::host: return "host";
    case abi::Sharing::Kind::copied: return "copied";
    case abi::Sharing::Kind::kernel: return "kernel";
    case abi::Sharing::Kind::taken: return "taken";
    case abi::Sharing::Kind::added: break;
  }
  return "added";
}

class Printer {
 public:
  explicit Printer(const Program& program) : program_(program) {}

  std::string print(FunctionId id) {
    function_ = &program_.functions[id];
    std::string text = fmt::format("\nfunction {} {}(", id, function_->name);
    for (LocalId local = 0; local < function_->parameter_count; ++local) {
      text += (local != 0 ? ", " : "") + of(Operand::local(local));
    }
    text += ")\n";
    for (BlockId number = 0; number < function_->blocks.size(); ++number) {
      const Block& block = function_->blocks[number];
      text += fmt::format("block {}:", number);
      text += block.on_fault == none ? "\n" : fmt::format(" on fault {}\n", block.on_fault);
      for (const Instruction& instruction : block.code) text += "  " + of(instruction) + "\n";
      text += "  " + of(block.end) + "\n";
    }
    return text;
  }

 private:
  [[nodiscard]] std::string of(Operand operand) const {
    switch (operand.kind) {
      case Operand::Kind::local:
        return fmt::format("{}%{}", function_->locals[operand.value].name, operand.value);
      case Operand::Kind::integer: return std::to_string(operand.value);
      case Operand::Kind::string: return fmt::format("{:?}", program_.strings[operand.value]);
      case Operand::Kind::absent: break;
    }
    return "";
  }

  [[nodiscard]] std::string subject_of(const Instruction& instruction) const {
    if (access_of(program_, instruction) != 0) return " " + program_.globals[instruction.subject].name;
    const Subject subject = operation(instruction.op).subject;
    if (subject == Subject::a_function) return " " + program_.functions[instruction.subject].name;
    if (subject == Subject::a_format) {
      std::string outline;
      for (const FormatPiece& piece : program_.formats[instruction.subject]) {
        outline += piece.text + (piece.conversion != 0 ? std::string{'%', piece.conversion} : "");
      }
      return fmt::format(" {:?}", outline);
    }
    return instruction.subject == 0 ? "" : fmt::format(" #{}", instruction.subject);
  }

  [[nodiscard]] std::string of(const Instruction& instruction) const {
    std::string text = instruction.result == none ? "" : of(Operand::local(instruction.result)) + " = ";
    text += operation(instruction.op).name;
    if (instruction.detail != 0) text += fmt::format(".{}", instruction.detail);
    text += subject_of(instruction);
    for (const Operand argument : instruction.arguments) text += " " + of(argument);
    return text;
  }

  [[nodiscard]] std::string of(const Terminator& end) const {
    if (end.kind == Terminator::Kind::jump) return fmt::format("jump {}", end.target);
    if (end.kind == Terminator::Kind::leave) return "leave " + of(end.value);
    return fmt::format("branch {} ? {} : {}", of(end.value), end.target, end.otherwise);
  }

  const Program& program_;
  const Function* function_ = nullptr;
};

}  // namespace

std::string to_text(const abi::Bundle& bundle) {
  std::string text;
  for (GlobalId id = 0; id < bundle.sharing.size(); ++id) {
    const abi::Sharing& sharing = bundle.sharing[id];
    text += fmt::format("global {}: {}{}{}\n", bundle.program.globals[id].name, name_of(sharing.kind),
                        sharing.lock == none ? "" : fmt::format(", lock {}", sharing.lock),
                        bundle.program.globals[id].per_thread ? ", per thread" : "");
  }
  for (const abi::Site& site : bundle.sites) {
    const abi::Handler& handler = bundle.handlers[site.handler];
    text += fmt::format("probe {}: {}, function {}\n", site.point, name_of(handler.placement), handler.body);
  }
  Printer printer(bundle.program);
  for (FunctionId id = 0; id < bundle.program.functions.size(); ++id) text += printer.print(id);
  return text;
}

}  // namespace spile::ir
