#include "runtime/abi/ir.hpp"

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

}  // namespace spile::ir
