#include "compiler/lifting/bitcode.hpp"

#include <llvm-c/BitReader.h>
#include <llvm-c/DebugInfo.h>

#include "compiler/lifting/code.hpp"
#include "compiler/lifting/refusal.hpp"

namespace spile::lifting {
namespace {

// LLVM gives each text with its size.
template <typename Subject, typename Size>
std::string_view text_from(const char* (*ask)(Subject, Size*), Subject subject) {
  Size size = 0;
  const char* start = ask(subject, &size);
  return {start, size};
}

LLVMValueRef called_value(LLVMValueRef instruction) {
  const std::optional<LLVMOpcode> opcode = opcode_of(instruction);
  return opcode == LLVMCall || opcode == LLVMCallBr ? LLVMGetCalledValue(instruction) : nullptr;
}

}  // namespace

Bitcode::Bitcode(std::string_view bytes) : context_(LLVMContextCreate(), LLVMContextDispose) {
  // LLVM's own handler would end the process.
  LLVMContextSetDiagnosticHandler(context_.get(), [](LLVMDiagnosticInfoRef, void*) {}, nullptr);
  LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.data(), bytes.size(), "C");
  const bool has_failed = LLVMParseBitcodeInContext2(context_.get(), buffer, &module_) != 0;
  LLVMDisposeMemoryBuffer(buffer);
  if (has_failed) refuse("clang compiled to something that stap cannot read");
}

LLVMValueRef Bitcode::function(const std::string& name) const {
  LLVMValueRef found = LLVMGetNamedFunction(module_, name.c_str());
  if (found == nullptr || LLVMIsDeclaration(found) != 0) refuse("is not a whole piece of C");
  return found;
}

std::vector<LLVMValueRef> Bitcode::variables() const {
  std::vector<LLVMValueRef> all;
  for (LLVMValueRef each = LLVMGetFirstGlobal(module_); each != nullptr; each = LLVMGetNextGlobal(each))
    all.push_back(each);
  return all;
}

std::uint64_t Bitcode::size_of(LLVMTypeRef type) const {
  return LLVMABISizeOfType(LLVMGetModuleDataLayout(module_), type);
}

std::uint64_t Bitcode::offset_of(LLVMTypeRef whole, unsigned index) const {
  if (LLVMGetTypeKind(whole) != LLVMStructTypeKind) return index * size_of(LLVMGetElementType(whole));
  return LLVMOffsetOfElement(LLVMGetModuleDataLayout(module_), whole, index);
}

std::int64_t Bitcode::walk_indexes(LLVMValueRef address,
                                   const std::function<void(LLVMValueRef, std::uint64_t)>& visit) const {
  std::uint64_t offset = 0;
  LLVMTypeRef type = LLVMGetGEPSourceElementType(address);
  for (int number = 1; number < LLVMGetNumOperands(address); ++number) {
    LLVMValueRef index = LLVMGetOperand(address, number);
    // The first index steps over whole objects, and each later one goes into a part.
    if (number > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
      offset += offset_of(type, LLVMConstIntGetZExtValue(index));
      type = LLVMStructGetTypeAtIndex(type, LLVMConstIntGetZExtValue(index));
      continue;
    }
    if (number > 1) type = LLVMGetElementType(type);
    if (LLVMIsAConstantInt(index) != nullptr) {
      offset += LLVMConstIntGetSExtValue(index) * size_of(type);
    } else {
      visit(index, size_of(type));
    }
  }
  return static_cast<std::int64_t>(offset);
}

std::string_view name_of(LLVMValueRef value) { return text_from(LLVMGetValueName2, value); }

std::optional<LLVMOpcode> opcode_of(LLVMValueRef value) {
  if (LLVMIsAInstruction(value) != nullptr) return LLVMGetInstructionOpcode(value);
  if (LLVMIsAConstantExpr(value) != nullptr) return LLVMGetConstOpcode(value);
  return std::nullopt;
}

std::vector<LLVMValueRef> instructions_of(LLVMBasicBlockRef block) {
  std::vector<LLVMValueRef> all;
  for (LLVMValueRef each = LLVMGetFirstInstruction(block); each != nullptr;
       each = LLVMGetNextInstruction(each))
    all.push_back(each);
  return all;
}

std::vector<LLVMBasicBlockRef> blocks_of(LLVMValueRef function) {
  std::vector<LLVMBasicBlockRef> all(LLVMCountBasicBlocks(function));
  LLVMGetBasicBlocks(function, all.data());
  return all;
}

unsigned bits_of(LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  if (LLVMGetTypeKind(type) == LLVMPointerTypeKind && LLVMGetPointerAddressSpace(type) == 0) return word_bits;
  if (LLVMGetTypeKind(type) != LLVMIntegerTypeKind || LLVMGetIntTypeWidth(type) > word_bits)
    refuse("computes with a value that is neither a plain pointer nor an integer of up to 64 bits");
  return LLVMGetIntTypeWidth(type);
}

std::string_view callee_of(LLVMValueRef instruction) {
  LLVMValueRef callee = called_value(instruction);
  return LLVMIsAFunction(callee) != nullptr ? name_of(callee) : "";
}

std::optional<std::string_view> assembly_of(LLVMValueRef instruction) {
  LLVMValueRef callee = called_value(instruction);
  if (LLVMIsAInlineAsm(callee) == nullptr) return std::nullopt;
  return text_from(LLVMGetInlineAsmAsmString, callee);
}

std::string_view constraints_of(LLVMValueRef assembly_call) {
  return text_from(LLVMGetInlineAsmConstraintString, called_value(assembly_call));
}

Displaced strip_offsets(const Bitcode& bitcode, LLVMValueRef pointer) {
  Displaced found{pointer, 0};
  while (opcode_of(found.base) == LLVMGetElementPtr) {
    bool varies = false;
    const std::int64_t step =
        bitcode.walk_indexes(found.base, [&](LLVMValueRef, std::uint64_t) { varies = true; });
    if (varies) break;
    found = {LLVMGetOperand(found.base, 0), found.offset + step};
  }
  return found;
}

std::optional<std::string> constant_text(const Bitcode& bitcode, LLVMValueRef pointer) {
  const auto [base, offset] = strip_offsets(bitcode, pointer);
  if (LLVMIsAGlobalVariable(base) == nullptr || LLVMIsGlobalConstant(base) == 0) return std::nullopt;
  LLVMValueRef contents = LLVMGetInitializer(base);
  if (contents == nullptr) return std::nullopt;
  if (LLVMIsNull(contents) != 0) return "";
  if (LLVMIsAConstantDataArray(contents) == nullptr || LLVMIsConstantString(contents) == 0)
    return std::nullopt;
  const std::string_view bytes = text_from(LLVMGetAsString, contents);
  const std::size_t end = bytes.find('\0', offset);
  if (end == std::string_view::npos) return std::nullopt;
  return std::string(bytes.substr(offset, end - offset));
}

std::vector<ir::Position> source_places(LLVMValueRef instruction) {
  std::vector<ir::Position> places;
  for (LLVMMetadataRef place = LLVMInstructionGetDebugLoc(instruction); place != nullptr;
       place = LLVMDILocationGetInlinedAt(place)) {
    LLVMMetadataRef file = LLVMDIScopeGetFile(LLVMDILocationGetScope(place));
    // Code that clang has merged from several lines has none.
    if (file == nullptr || LLVMDILocationGetLine(place) == 0) continue;
    places.push_back({std::string(text_from(LLVMDIFileGetFilename, file)), LLVMDILocationGetLine(place),
                      LLVMDILocationGetColumn(place)});
  }
  return places;
}

}  // namespace spile::lifting
