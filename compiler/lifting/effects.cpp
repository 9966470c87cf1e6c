#include "compiler/lifting/effects.hpp"

#include "platform/base/text.hpp"

namespace spile::lifting {
namespace {

bool uses_user_memory(LLVMValueRef instruction) {
  const std::string_view callee = callee_of(instruction);
  if (callee.starts_with("spile_try_")) return LLVMIsNull(LLVMGetOperand(instruction, 0)) == 0;
  if (callee == "spile_write_bytes") return LLVMIsNull(LLVMGetOperand(instruction, 1)) == 0;
  // The kernel's own routines for this, such as _copy_from_user and __get_user_4, cannot be looked into.
  return contains(callee, "_user") || contains(assembly_of(instruction).value_or(""), "_user");
}

}  // namespace

void find_effects(LLVMValueRef entry, const Processor& processor, ir::EmbeddedCode& code) {
  code.reads_task = code.uses_user_memory = false;
  std::set seen{entry};
  for (std::vector open{entry}; !open.empty();) {
    LLVMValueRef function = open.back();
    open.pop_back();
    for (LLVMBasicBlockRef block : blocks_of(function)) {
      for (LLVMValueRef instruction : instructions_of(block)) {
        code.reads_task |= callee_of(instruction) == "spile_saved_registers" ||
                           processor.reads_this_cpu(assembly_of(instruction).value_or(""));
        code.uses_user_memory |= uses_user_memory(instruction);
        for (int index = 0; index < LLVMGetNumOperands(instruction); ++index) {
          LLVMValueRef named = LLVMIsAFunction(LLVMGetOperand(instruction, index));
          if (named != nullptr && seen.insert(named).second) open.push_back(named);
        }
      }
    }
  }
}

}  // namespace spile::lifting
