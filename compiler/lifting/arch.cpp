#include "compiler/lifting/arch.hpp"

#include "compiler/lifting/arm64/processor.hpp"
#include "compiler/lifting/x86_64/processor.hpp"

namespace spile::lifting {

const Processor& processor_for(const Arch& arch) {
  return arch.name == std::string_view("arm64") ? arm64::processor() : x86_64::processor();
}

}  // namespace spile::lifting
