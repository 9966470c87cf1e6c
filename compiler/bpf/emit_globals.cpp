#include "compiler/bpf/emitter.hpp"
#include "compiler/bpf/library_arguments.hpp"

namespace spile::bpf {
namespace {

using ir::Op;

constexpr std::uint32_t cell_offset = sizeof(spile_element);

}  // namespace

Value Emitter::bank_offset(ir::GlobalId global) {
  const abi::Sharing& sharing = bundle_.sharing[global];
  if (!sharing.banked()) return code_.word(0);
  Value shifted = code_.apply(LLVMLShr, field(SLOT_FIELD(banks)), code_.word(sharing.bank));
  return code_.apply(LLVMMul, code_.apply(LLVMAnd, shifted, code_.word(1)),
                     code_.word(abi::bank_size(program_.globals[global], program_.limits)));
}

Value Emitter::global_ref(ir::GlobalId global) {
  if (plan_.per_hit.contains(global)) return slot_ref(plan_.per_hit.at(global));
  return code_.add(bank_offset(global), layout_.global(global));
}

// A branch, since the verifier cannot bound what LLVM makes of the product.
Value Emitter::global_pointer(ir::GlobalId global) {
  if (plan_.per_hit.contains(global)) return code_.offset(slot_, code_.word(plan_.per_hit.at(global)));
  Value first = code_.arena(layout_.global(global));
  if (!bundle_.sharing[global].banked()) return first;
  const std::size_t size = abi::bank_size(program_.globals[global], program_.limits);
  return code_.select(code_.is_set(bank_offset(global)), code_.arena(layout_.global(global) + size), first);
}

void Emitter::emit_global_access(const Instruction& instruction) {
  if (program_.globals[instruction.subject].is_array()) return emit_array_access(instruction);
  emit_scalar_access(instruction);
}

void Emitter::emit_scalar_access(const Instruction& instruction) {
  const ir::GlobalId id = instruction.subject;
  const ir::Global& global = program_.globals[id];
  const bool holds_string = global.type == ir::Type::string;
  if (global.type == ir::Type::stats) return emit_stats_access(instruction, global_ref(id));
  if (instruction.op == Op::get)
    return give(instruction, holds_string ? global_ref(id) : code_.load(global_pointer(id)));
  if (instruction.op == Op::clear) return code_.store(code_.word(0), global_pointer(id));
  if (holds_string) {
    code_.call(Routine::string_copy, {global_ref(id), string(instruction.arguments[0])});
    return;
  }
  Value value = integer(instruction.arguments[0]);
  if (instruction.op == Op::set) return code_.store(value, global_pointer(id));
  code_.add_atomically(value, global_pointer(id));
}

void Emitter::emit_stats_access(const Instruction& instruction, Value cell) {
  const ir::Global& global = program_.globals[instruction.subject];
  if (instruction.op == Op::sample) {
    add_sample(instruction, cell);
  } else if (instruction.op == Op::extract) {
    give(instruction, code_.call(Routine::extract,
                                 {cell, code_.word(instruction.detail), code_.word(variance_shift(global))}));
  } else if (instruction.op == Op::histogram) {
    Value buckets = code_.add(cell, abi::stats_plan(global).words * abi::word_size);
    give(instruction, code_.select(code_.equals(cell, cell_offset), code_.word(0), buckets));
  } else {
    code_.call(Routine::fill_words,
               {cell, code_.word(0), code_.word(abi::cell_size(global) / abi::word_size)});
  }
}

// Cursor 0 needs no test to read: it points at the zeros with which the arena starts.
void Emitter::emit_array_access(const Instruction& instruction) {
  const ir::GlobalId id = instruction.subject;
  const ir::Global& global = program_.globals[id];
  const auto cursor = [&](std::uint64_t offset = 0) {
    return code_.add(integer(instruction.arguments.back()), offset);
  };
  const auto read = [&](Value ref) { return read_word(ref); };
  switch (instruction.op) {
    case Op::find:
    case Op::insert: return emit_lookup(instruction);
    case Op::sort: return emit_sort(instruction);
    case Op::erase: {
      const auto erase = [&] { return code_.call(Routine::table_erase, {global_ref(id), cursor()}); };
      if (global.per_thread && global.type == ir::Type::integer) return vacate(cursor(), erase);
      return give(instruction, erase());
    }
    case Op::clear: return give(instruction, code_.call(Routine::table_clear, {global_ref(id)}));
    case Op::first: return give(instruction, read(code_.add(global_ref(id), offsetof(spile_table, first))));
    case Op::next: {
      Value link = code_.apply(LLVMAnd, read(cursor(offsetof(spile_element, next))), code_.word(UINT32_MAX));
      return give(instruction, code_.apply(LLVMMul, link, code_.word(abi::word_size)));
    }
    case Op::key: {
      const ElementField key = key_field(global, instruction.detail);
      return give(instruction, code_.call(Routine::element_field,
                                          {cursor(), code_.word(key.place), code_.word(key.mode)}));
    }
    case Op::get: return give(instruction, read(cursor(cell_offset)));
    case Op::set:
      if (global.type == ir::Type::string) {
        Value failed = code_.call(Routine::table_set_string,
                                  {global_ref(id), cursor(), string(instruction.arguments[0])});
        return raise_if(code_.is_set(failed), ir::Fault::out_of_memory, instruction);
      }
      return change_word(cursor(cell_offset), integer(instruction.arguments[0]), Routine::write_word);
    case Op::accumulate:
      return change_word(cursor(cell_offset), integer(instruction.arguments[0]), Routine::add_word);
    default: return emit_stats_access(instruction, cursor(cell_offset));
  }
}

void Emitter::emit_lookup(const Instruction& instruction) {
  Code::Join found(code_);
  if (has_short_key(instruction)) look_at_chain_head(instruction, found);
  found.arrive(look_up(instruction));
  give(instruction, found.value());
}

Value Emitter::look_up(const Instruction& instruction) {
  const ir::Global& global = program_.globals[instruction.subject];
  Value size = lay_out(instruction.arguments, slot_, plan_.key, [&] { return slot_ref(plan_.key); });
  Value cursor = code_.call(
      instruction.op == Op::find ? Routine::table_find : Routine::table_insert,
      {global_ref(instruction.subject), slot_ref(plan_.key), code_.apply(LLVMLShr, size, code_.word(3))});
  if (instruction.op == Op::insert) {
    code_.rarely(code_.compare(LLVMIntULE, cursor, code_.word(SPILE_HEAP_FULL)), [&] {
      raise_if(code_.equals(cursor, SPILE_HEAP_FULL), ir::Fault::out_of_memory, instruction);
      raise(global.capacity != 0 ? ir::Fault::sized_array_overflow : ir::Fault::array_overflow,
            instruction.position, code_.word(global.capacity));
    });
  }
  return cursor;
}

void Emitter::emit_sort(const Instruction& instruction) {
  const ElementField by = sort_field(program_.globals[instruction.subject], instruction);
  Value too_large = code_.call(Routine::table_sort,
                               {global_ref(instruction.subject), code_.word(by.place), code_.word(by.mode)});
  raise_if(code_.is_set(too_large), ir::Fault::action_limit, instruction);
}

// The banks are read under the lock, so that a later holder never fills an older bank.
// The slot notes which of a lock's words it holds, as the offset plus 1.
void Emitter::emit_lock(const Instruction& instruction) {
  const std::uint32_t lock = layout_.lock(plan_.lock);
  Label held = code_.label();
  code_.jump_if(code_.is_set(field(SLOT_FIELD(locked))), held);
  Value offset = code_.word(0);
  if (!instruction.arguments.empty()) {
    Value number =
        code_.apply(LLVMAnd, integer(instruction.arguments[0]), code_.word(SPILE_THREAD_LOCKS - 1));
    offset = code_.apply(LLVMMul, number, code_.word(SPILE_CACHE_LINE));
  }
  code_.rarely(
      code_.is_set(code_.claim(code_.offset(code_.arena(lock), offset), field(SLOT_FIELD(mark)))), [&] {
        Value taken = code_.call(Routine::wait_for_lock, {code_.add(offset, lock), field(SLOT_FIELD(mark))});
        code_.jump_if(code_.equals(taken, 0), ending(SPILE_SKIPPED));
      });
  set_field(SLOT_FIELD(locked), code_.add(offset, 1));
  if (plan_.uses_banks) set_field(SLOT_FIELD(banks), code_.load(code_.arena(HEADER_FIELD(banks))));
  code_.jump(held);
  code_.place(held);
}

void Emitter::release_lock() {
  Label unlocked = code_.label();
  Value locked = field(SLOT_FIELD(locked));
  code_.jump_if(code_.equals(locked, 0), unlocked);
  const std::uint64_t mask = program_.globals[plan_.lock].per_thread ? SPILE_THREAD_LOCKS - 1 : 0;
  Value offset = code_.apply(LLVMAnd, locked, code_.word(mask * SPILE_CACHE_LINE));
  code_.store(code_.word(0), code_.offset(code_.arena(layout_.lock(plan_.lock)), offset));
  set_field(SLOT_FIELD(locked), code_.word(0));
  code_.jump(unlocked);
  code_.place(unlocked);
}

}  // namespace spile::bpf
