#include "runtime/abi/forms.hpp"

namespace spile::abi {

std::vector<Form> kernel_forms(const Site& site, std::uint32_t /*registers_read*/) {
  if (std::holds_alternative<TimerEvent>(site.event)) return {Form::registers};
  return {};
}

}  // namespace spile::abi
