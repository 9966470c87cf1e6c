#include <map>

#include "platform/arch/arm64/arm64.hpp"
#include "platform/arch/machine_code.hpp"
#include "platform/arch/x86_64/x86_64.hpp"

namespace spile {

const MachineCode& machine_code(const Arch& arch) {
  static const std::map<const Arch*, const MachineCode*> by_arch{{&x86_64::arch, &x86_64::code},
                                                                 {&arm64::arch, &arm64::code}};
  return *by_arch.at(&arch);
}

}  // namespace spile
