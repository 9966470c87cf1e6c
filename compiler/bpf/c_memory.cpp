#include "compiler/bpf/instruction_writers.hpp"

namespace spile::bpf {

// The lifted code has checked the address already. This check is for the verifier.
Value CMemory::own_pointer() const {
  const Value ref = own_ref();
  raise_if(ref > code.load_time("last_window"), ir::Fault::kernel_read, ref);
  return code.offset(code.arena(0), ref);
}

void CMemory::load_own() const { give(code.load(own_pointer(), 0, instruction.detail)); }

void CMemory::store_own() const {
  const Value pointer = own_pointer();
  code.store(integer(1), pointer, 0, instruction.detail);
}

void CMemory::fill() const { code.call(Routine::fill_memory, {own_ref(), integer(1), integer(2)}); }

void CMemory::copy() const {
  const Value from = integer(1), count = integer(2);
  read_or_raise(from, count, [&] {
    return code.call(Routine::copy_memory, {own_ref(), from, count, is_in_user_space(from)});
  });
}

void CMemory::copy_string() const {
  code.call(Routine::copy_memory, {own_ref(), address_of(string(1)), integer(2), 0});
}

void CMemory::text_length() const {
  const Value address = integer(0);
  read_or_raise(address, program.limits.max_string_length, [&] {
    const Value length = code.call(
        Routine::text_length, {slot.ref(plan.c_scratch), address, integer(1), is_in_user_space(address)});
    code.store(length, code.stack_word());
    return length >> 63;
  });
  give(code.load(code.stack_word()));
}

}  // namespace spile::bpf
