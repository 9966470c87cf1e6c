#include "platform/ir/ir.hpp"

#include <fmt/core.h>

namespace spile::ir {

FaultText fault_text(Fault fault) {
  switch (fault) {
    case Fault::raised: break;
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
  return {"", 0, ""};
}

std::string fault_message(Fault fault, std::int64_t value) {
  const FaultText text = fault_text(fault);
  std::string shown;
  if (text.value == 'd') shown = std::to_string(value);
  if (text.value == 'p') shown = fmt::format("{:#x}", static_cast<std::uint64_t>(value));
  return text.before + shown + text.after;
}

}  // namespace spile::ir
