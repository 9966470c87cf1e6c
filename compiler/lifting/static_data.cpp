#include "compiler/lifting/static_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "compiler/lifting/code.hpp"
#include "compiler/lifting/refusal.hpp"
#include "platform/base/text.hpp"
#include "platform/bundle/arena.h"

namespace spile::lifting {
namespace {

constexpr std::uint64_t most_mebibytes = 16;

}  // namespace

std::uint64_t aligned_place(std::uint64_t end, std::uint64_t alignment) {
  if (alignment > SPILE_CACHE_LINE) refuse("aligns a variable to more than a cache line");
  return end + -end % std::max<std::uint64_t>(alignment, 1);
}

Object StaticData::reserve(std::uint64_t size, std::uint64_t alignment) {
  const std::uint64_t offset = aligned_place(bytes_.size(), alignment);
  if (offset + size > most_mebibytes << 20)
    refuse(fmt::format("has over {} MB of static variables", most_mebibytes));
  bytes_.resize(offset + size);
  return {true, offset, size};
}

Object StaticData::object_of(LLVMValueRef variable) {
  if (const auto known = variables_.find(variable); known != variables_.end()) return known->second;
  const char* section = LLVMGetSection(variable);
  if (section != nullptr && contains(section, "percpu")) refuse("has a per-CPU variable of its own");
  Object object = reserve(bitcode_.size_of(LLVMGlobalGetValueType(variable)), LLVMGetAlignment(variable));
  object.is_writable = LLVMIsGlobalConstant(variable) == 0;
  write(LLVMGetInitializer(variable), object.offset);
  return variables_[variable] = object;
}

Object StaticData::text(const std::string& characters) {
  const auto [entry, is_new] = texts_.try_emplace(characters);
  if (is_new) {
    entry->second = reserve(characters.size() + 1, 1);
    characters.copy(&bytes_[entry->second.offset], characters.size());
  }
  return entry->second;
}

void StaticData::write(LLVMValueRef constant, std::uint64_t offset) {
  if (LLVMIsNull(constant) != 0 || LLVMIsUndef(constant) != 0) return;
  LLVMTypeRef type = LLVMTypeOf(constant);
  const bool is_structure = LLVMGetTypeKind(type) == LLVMStructTypeKind;
  if (is_structure || LLVMGetTypeKind(type) == LLVMArrayTypeKind) {
    const std::uint64_t count = is_structure ? LLVMCountStructElementTypes(type) : LLVMGetArrayLength2(type);
    for (unsigned index = 0; index < count; ++index)
      write(LLVMGetAggregateElement(constant, index), offset + bitcode_.offset_of(type, index));
    return;
  }
  const unsigned bytes = (bits_of(constant) + byte_bits - 1) / byte_bits;
  if (LLVMIsAConstantInt(constant) != nullptr) {
    const std::uint64_t number = LLVMConstIntGetZExtValue(constant);
    std::memcpy(&bytes_[offset], &number, bytes);
  } else {
    if (bytes != word_bytes) refuse("starts a static variable with a part of an address");
    pointers.push_back({offset, constant});
  }
}

}  // namespace spile::lifting
