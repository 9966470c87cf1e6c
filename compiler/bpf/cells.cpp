#include "compiler/bpf/instruction_writers.hpp"
#include "compiler/layout/library_arguments.hpp"

namespace spile::bpf {

Value GlobalWriter::bank_offset() const {
  const abi::Sharing& sharing = bundle.sharing[instruction.subject];
  if (!sharing.banked()) return code.word(0);
  return (slot.get(SLOT_FIELD(banks)) >> sharing.bank & 1) * storage().bank_size;
}

Value GlobalWriter::global_ref() const {
  const ir::GlobalId id = instruction.subject;
  return plan.per_hit.contains(id) ? slot.ref(plan.per_hit.at(id)) : bank_offset() + arena.global(id);
}

Value GlobalWriter::global_pointer() const {
  const ir::GlobalId id = instruction.subject;
  if (plan.per_hit.contains(id)) return code.offset(slot.pointer, plan.per_hit.at(id));
  const Value first = code.arena(arena.global(id));
  if (!bundle.sharing[id].banked()) return first;
  // This chooses instead of adding, since the verifier cannot bound what LLVM makes of the product.
  return code.select(bank_offset() != 0, code.arena(arena.global(id) + storage().bank_size), first);
}

Value GlobalWriter::at_ref(Value ref, const std::function<Word(Value)>& direct,
                           const std::function<Value()>& general) const {
  if (!plan.takes_shortcuts) return general();
  Label far = code.label();
  Code::Join join(code);
  join.arrive(direct(window_at(ref, far)));
  code.place(far);
  join.arrive(general());
  return join.value();
}

Value GlobalWriter::read_word(Value ref) const {
  const auto load = [&](Value pointer) { return code.load(pointer); };
  return at_ref(ref, load, [&] { return code.call(Routine::read_word, {ref}); });
}

// Cursor 0 needs no test to read: it points at the zeros with which the arena starts.
Value Cells::cell_ref() const { return global().is_array() ? cursor() + abi::cell_offset : global_ref(); }

// A scalar holds a string's text, and an element holds its ref.
void Cells::get() const {
  if (global().is_array()) return give(read_word(cell_ref()));
  give(global().type == ir::Type::string ? global_ref() : code.load(global_pointer()));
}

void Cells::set() const {
  if (global().type != ir::Type::string) {
    change_integer(Routine::write_word);
  } else if (global().is_array()) {
    raise_if(code.call(Routine::table_set_string, {global_ref(), cursor(), string(0)}) != 0,
             ir::Fault::out_of_memory);
  } else {
    code.call(Routine::string_copy, {global_ref(), string(0)});
  }
}

// `how` is Routine::write_word or Routine::add_word.
void Cells::change_integer(Routine how) const {
  const Value cell = global().is_array() ? cell_ref() : Value{};
  const Value value = integer(0);
  const auto change = [&](Value pointer) {
    how == Routine::add_word ? code.add_atomically(value, pointer) : code.store(value, pointer);
    return 0;
  };
  if (global().is_array()) {
    at_ref(cell, change, [&] { return code.call(how, {cell, value}); });
  } else {
    change(global_pointer());
  }
}

void Cells::clear() const {
  if (global().is_array()) {
    code.call(Routine::table_clear, {global_ref()});
  } else if (global().type == ir::Type::stats) {
    code.call(Routine::fill_words, {global_ref(), 0, storage().cell_size / word_size});
  } else {
    code.store(0, global_pointer());
  }
}

void Cells::sample() const {
  const Value cell = cell_ref();
  const std::uint32_t stats_plan = arena.stats_plan(instruction.subject);
  const auto call_library = [&] { return code.call(Routine::sample, {cell, integer(0), stats_plan}); };
  const auto update_in_place = [&](Value stats) -> Word {
    code.add_atomically(1, stats);
    code.add_atomically(integer(0), code.offset(stats, offsetof(spile_stats, sum)));
    const auto update_extreme = [&](std::uint32_t offset, std::uint64_t mask) {
      const Value masked = integer(0) ^ mask;
      code.rarely(masked > code.load(stats, offset),
                  [&] { code.call(Routine::raise_to, {cell + offset, masked}); });
    };
    if (layout::keeps_extremes(global())) {
      update_extreme(offsetof(spile_stats, min), SPILE_MIN_MASK);
      update_extreme(offsetof(spile_stats, max), SPILE_MAX_MASK);
    }
    if (storage().histogram_buckets == 0) return 0;
    return code.call(Routine::count_in_bucket, {cell, integer(0), stats_plan});
  };
  if (global().keeps(ir::Statistic::variance)) {
    call_library();
  } else {
    at_ref(cell, update_in_place, call_library);
  }
}

void Cells::extract() const { give(code.call(Routine::extract, {cell_ref(), instruction.detail})); }

// A histogram's handle is the ref of its first bucket.
void Cells::histogram() const {
  const Value cell = cell_ref();
  const Value buckets = cell + storage().stats_words * word_size;
  give(code.select(cell == abi::cell_offset, 0, buckets));
}

void Cells::bucket() const {
  const Value handle = integer(0);
  const Value place = handle + integer(1) * word_size;
  give(code.call(Routine::read_word, {code.select(handle != 0, place, handle)}));
}

}  // namespace spile::bpf
