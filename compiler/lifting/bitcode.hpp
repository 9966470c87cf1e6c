// Reads the LLVM IR that clang wrote, through LLVM's C interface.
#pragma once

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/ir/ir.hpp"

namespace spile::lifting {

class Bitcode {
 public:
  explicit Bitcode(std::string_view bytes);

  [[nodiscard]] LLVMValueRef function(const std::string& name) const;
  [[nodiscard]] std::vector<LLVMValueRef> variables() const;
  [[nodiscard]] std::uint64_t size_of(LLVMTypeRef type) const;
  // Of a member of a structure, or an element of an array.
  [[nodiscard]] std::uint64_t offset_of(LLVMTypeRef whole, unsigned index) const;

  // Goes through the indexes of a `getelementptr`. It gives the sum of what the constant ones add, and shows
  // each other one to `visit`, with the bytes of one step.
  std::int64_t walk_indexes(LLVMValueRef address,
                            const std::function<void(LLVMValueRef, std::uint64_t)>& visit) const;

 private:
  std::unique_ptr<LLVMOpaqueContext, void (*)(LLVMContextRef)> context_;
  LLVMModuleRef module_ = nullptr;  // the context owns it
};

std::string_view name_of(LLVMValueRef value);
// Of an instruction or of a constant expression. Empty for any other value.
std::optional<LLVMOpcode> opcode_of(LLVMValueRef value);
std::vector<LLVMValueRef> instructions_of(LLVMBasicBlockRef block);
std::vector<LLVMBasicBlockRef> blocks_of(LLVMValueRef function);

// The width of an integer or a pointer. Any other type is refused.
unsigned bits_of(LLVMValueRef value);

// The function that an instruction calls by name, or "".
std::string_view callee_of(LLVMValueRef instruction);
// The text of the assembly that an instruction runs, if it does.
std::optional<std::string_view> assembly_of(LLVMValueRef instruction);
std::string_view constraints_of(LLVMValueRef assembly_call);

// A pointer as a base and a constant distance from it.
struct Displaced {
  LLVMValueRef base;
  std::int64_t offset;
};
Displaced strip_offsets(const Bitcode& bitcode, LLVMValueRef pointer);
// What a pointer to a constant string points to, without the NUL.
std::optional<std::string> constant_text(const Bitcode& bitcode, LLVMValueRef pointer);

// Where an instruction came from: first the place in the innermost inlined function, and last that in the
// outermost.
std::vector<ir::Position> source_places(LLVMValueRef instruction);

}  // namespace spile::lifting
