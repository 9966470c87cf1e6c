#include "compiler/lifting/arch.hpp"

#include "compiler/lifting/x86_64/processor.hpp"

namespace spile::lifting {

const Processor* processor_for(const Arch& arch) {
  return arch.name == std::string_view("x86_64") ? &x86_64::processor() : nullptr;
}

}  // namespace spile::lifting
