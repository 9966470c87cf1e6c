#include "compiler/lifting/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace spile::lifting {
namespace {

using ir::Op;

constexpr std::uint64_t most_frame_kibibytes = 64;  // four times a task's stack in the kernel
constexpr std::int64_t largest_error_code = 4095;

bool is_null_or_error(LLVMValueRef pointer) {
  if (LLVMIsNull(pointer) != 0 || LLVMIsUndef(pointer) != 0) return true;
  LLVMValueRef number =
      opcode_of(pointer) == LLVMIntToPtr ? LLVMIsAConstantInt(LLVMGetOperand(pointer, 0)) : nullptr;
  return number != nullptr && LLVMConstIntGetSExtValue(number) < 0 &&
         LLVMConstIntGetSExtValue(number) >= -largest_error_code;
}

// clang makes accesses of odd sizes for bit-fields and small structures. This cuts one into powers of two.
void for_each_part(unsigned bytes, const std::function<void(unsigned offset, unsigned size)>& visit) {
  for (unsigned offset = 0; offset < bytes; offset += std::bit_floor(bytes - offset))
    visit(offset, std::bit_floor(bytes - offset));
}

unsigned bytes_for(unsigned bits) { return (bits + byte_bits - 1) / byte_bits; }

}  // namespace

Object Memory::local(LLVMValueRef key, std::uint64_t size, std::uint64_t alignment) const {
  const auto [entry, is_new] = state.locals.try_emplace(key);
  if (!is_new) return entry->second;
  entry->second = {.offset = aligned_place(std::max(state.frame_size, saved_registers.size), alignment),
                   .size = size};
  state.frame_size = entry->second.offset + size;
  if (state.frame_size > most_frame_kibibytes << 10)
    refuse(fmt::format("has over {} KB of local variables", most_frame_kibibytes));
  return entry->second;
}

std::optional<Object> Memory::object_of(LLVMValueRef value) const {
  if (LLVMIsAGlobalVariable(value) != nullptr && LLVMIsDeclaration(value) == 0)
    return unit.data.object_of(value);
  if (LLVMIsAAllocaInst(value) != nullptr) {
    LLVMValueRef count = LLVMIsAConstantInt(LLVMGetOperand(value, 0));
    if (count == nullptr) refuse("has an array of variable length");
    return local(value, LLVMConstIntGetZExtValue(count) * unit.bitcode.size_of(LLVMGetAllocatedType(value)),
                 LLVMGetAlignment(value));
  }
  if (callee_of(value) == "spile_saved_registers") return saved_registers;
  if (callee_of(value) == "spile_message_buffer")
    return local(LLVMGetCalledValue(value), code.limits().max_string_length);
  return std::nullopt;
}

Number Memory::address_of(const Object& object) const {
  state.uses_static_data |= object.is_static;
  if (object.is_static) return code.number(Op::data_address, {}) + object.offset;
  return code.number(Op::frame_address, {}, 0, object.offset + object.size) + object.offset;
}

Memory::Origins Memory::origins_of(LLVMValueRef pointer) const {
  Origins origins;
  std::set<LLVMValueRef> seen;
  for (std::vector open{pointer}; !open.empty();) {
    LLVMValueRef value = open.back();
    open.pop_back();
    if (!seen.insert(value).second) continue;
    const std::optional<LLVMOpcode> opcode = opcode_of(value);
    if (opcode == LLVMGetElementPtr || opcode == LLVMFreeze) {
      open.push_back(LLVMGetOperand(value, 0));
    } else if (opcode == LLVMPHI || opcode == LLVMSelect) {
      for (int index = opcode == LLVMSelect ? 1 : 0; index < LLVMGetNumOperands(value); ++index)
        open.push_back(LLVMGetOperand(value, index));
    } else if (const std::optional<Object> object = object_of(value)) {
      origins.objects.push_back(*object);
    } else {
      (is_null_or_error(value) ? origins.may_be_null : origins.may_be_foreign) = true;
    }
  }
  return origins;
}

bool Memory::is_own(LLVMValueRef pointer) const {
  const Origins origins = origins_of(pointer);
  return !origins.may_be_foreign && !origins.may_be_null;
}

Number Memory::space_at(LLVMValueRef pointer, Number address, const Origins& origins) const {
  const auto [base, offset] = strip_offsets(unit.bitcode, pointer);
  if (const std::optional<Object> object = object_of(base)) return excess(object->size, offset);
  // An address before a variable's start is, without a sign, far beyond its end.
  Number space = 0;
  for (const Object& object : origins.objects)
    space = excess(object.size, address - address_of(object)) | space;
  return space;
}

Destination Memory::destination(LLVMValueRef pointer) const {
  const Origins origins = origins_of(pointer);
  if (origins.may_be_foreign || origins.objects.empty()) refuse("writes to memory that may be the kernel's");
  for (const Object& object : origins.objects) {
    if (!object.is_writable)
      refuse(object == saved_registers ? "writes to a register" : "may write to a constant");
  }
  const Number address = value_of(pointer);
  return {address, space_at(pointer, address, origins)};
}

Number Memory::room_for(LLVMValueRef pointer, Number bytes) const {
  const auto [address, space] = destination(pointer);
  code.raise_if(space < bytes, overrun_message);
  return address;
}

Number Memory::load(LLVMValueRef pointer, unsigned bits) const {
  const Number address = value_of(pointer);
  const bool is_variable = is_own(pointer);
  if (is_variable)
    code.raise_if(space_at(pointer, address, origins_of(pointer)) < bytes_for(bits), overrun_message);
  Number value = 0;
  for_each_part(bytes_for(bits), [&](unsigned offset, unsigned size) {
    const Number part = is_variable ? code.number(Op::load_own, {address + offset}, 0, size)
                                    : code.load(address + offset, size);
    value = part << offset * byte_bits | value;
  });
  return bits % byte_bits == 0 ? value : cut_to(bits, value);
}

void Memory::store(LLVMValueRef pointer, LLVMValueRef value) const {
  const unsigned bytes = bytes_for(bits_of(value));
  const Number address = room_for(pointer, bytes), number = value_of(value);
  for_each_part(bytes, [&](unsigned offset, unsigned size) {
    code.effect(Op::store_own, {address + offset, number >> offset * byte_bits}, 0, size);
  });
}

void Memory::copy(Number to, Number from, Number count, ir::Space space) const {
  code.effect(Op::copy_to_own, {to, from, count}, static_cast<std::uint32_t>(space));
}

// A copy goes upward, which spoils what it has yet to read if it starts within that.
void Memory::move(Number to, Number from, Number count) const {
  code.when(
      to - from < count,
      [&] {
        code.count_to(count, [&](Number done) {
          const Number index = count - 1 - done;
          code.effect(Op::store_own, {to + index, code.load(from + index, 1)}, 0, 1);
        });
      },
      [&] { copy(to, from, count); });
}

void Memory::transfer(std::string_view kind, LLVMValueRef call) const {
  LLVMValueRef target = LLVMGetOperand(call, 0), source = LLVMGetOperand(call, 1);
  const Number count = operand(call, 2), to = room_for(target, count), from = value_of(source);
  if (kind == "memset") return code.effect(Op::fill_own, {to, cut_to(byte_bits, from), count});
  const Origins origins = origins_of(source);
  if (is_own(source)) code.raise_if(space_at(source, from, origins) < count, overrun_message);
  const bool may_overlap =
      origins.may_be_foreign ||
      std::ranges::find_first_of(origins.objects, origins_of(target).objects) != origins.objects.end();
  kind == "memmove" && may_overlap ? move(to, from, count) : copy(to, from, count);
}

void Memory::store_string(Number to, ir::Operand string) const {
  // A string that holds a stack may be longer than any other.
  const Number length = smaller(code.number(Op::length, {string}), code.limits().max_string_length - 1);
  code.effect(Op::string_to_own, {to, string, length});
  code.effect(Op::store_own, {to + length, Number(0)}, 0, 1);
}

}  // namespace spile::lifting
