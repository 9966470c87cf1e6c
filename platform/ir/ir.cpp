#include "platform/ir/ir.hpp"

#include <fmt/core.h>

namespace spile::ir {

Type type_of(const Function& function, Operand operand) {
  switch (operand.kind) {
    case Operand::Kind::local: return function.locals[operand.value].type;
    case Operand::Kind::integer: return Type::integer;
    case Operand::Kind::string: return Type::string;
    case Operand::Kind::absent: break;
  }
  return Type::nothing;
}

FaultText fault_text(Fault fault) {
  switch (fault) {
    case Fault::raised: return {"", 0, ""};
    case Fault::division_by_zero: return {"division by 0", 0, ""};
    case Fault::array_overflow: return {"Array overflow, check MAXMAPENTRIES", 0, ""};
    case Fault::sized_array_overflow: return {"Array overflow, check size limit (", 'd', ")"};
    case Fault::out_of_memory: return {"arrays grew faster than memory could be added", 0, ""};
    case Fault::kernel_read:
    case Fault::user_read: return {"read fault [man error::fault] at ", 'p', ""};
    case Fault::nesting_limit: return {"MAXNESTING exceeded", 0, ""};
    case Fault::action_limit: return {"MAXACTION exceeded", 0, ""};
    case Fault::overload: return {"probe overhead exceeded threshold", 0, ""};
  }
  return {};
}

// They are found through the switch above, which the compiler checks for a forgotten one.
std::vector<Fault> all_faults() {
  std::vector<Fault> faults;
  for (int number = 0; number <= UINT8_MAX; ++number) {
    if (fault_text(static_cast<Fault>(number)).before != nullptr)
      faults.push_back(static_cast<Fault>(number));
  }
  return faults;
}

std::string fault_message(Fault fault, std::int64_t value) {
  const FaultText text = fault_text(fault);
  if (text.before == nullptr) return fmt::format("unknown fault {}", static_cast<int>(fault));
  std::string shown;
  if (text.value == 'd') shown = std::to_string(value);
  if (text.value == 'p') shown = fmt::format("{:#x}", static_cast<std::uint64_t>(value));
  return text.before + shown + text.after;
}

}  // namespace spile::ir
