#include <algorithm>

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

Value GlobalWriter::read_word(Value ref, std::uint32_t offset) const {
  const auto load = [&](Value pointer) { return code.load(pointer, offset); };
  return at_ref(ref, load, [&] { return code.call(Routine::read_word, {ref + offset}); });
}

// Where a program serves one site, staprun fills the word in.
Value GlobalWriter::site_word() const {
  const std::uint32_t column = arena.site_column(instruction);
  const auto look_up = [&] { return read_word(slot.get(SLOT_FIELD(site)) * word_size + column); };
  if (!plan.takes_shortcuts) return look_up();
  return code.either(
      code.load_time("site_source") == SPILE_SITE_CONSTANT,
      [&] { return code.load_time("site_word." + std::to_string(column)); }, look_up);
}

void GlobalWriter::site_string() const {
  if (instruction.result == ir::none) return;
  const ir::Operand result = ir::Operand::local(instruction.result);
  const std::size_t longest = locals.max_length(result);
  // Only the library cuts a string to its limit.
  if (!locals.is_short_string(result) || longest + 1 >= program.limits.max_string_length)
    return give(site_word());
  const std::uint32_t place = flow.function().places[instruction.result];
  const Value text = site_word();
  for (std::uint32_t offset = 0; offset <= longest; offset += word_size)
    slot.set(place + offset, read_word(text, offset));
}

// Cursor 0 needs no test to read: it points at the zeros with which the arena starts.
Value Cells::cell_ref() const { return global().is_array() ? cursor() + abi::cell_offset : global_ref(); }

// A scalar holds a string's text, and an element holds its ref.
void Cells::get() const {
  if (global().is_array()) return give(read_word(cursor(), abi::cell_offset));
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

// Like at_ref(), for the cell of a scalar or of an element.
void Cells::at_cell(bool is_atomic, const std::function<void(Value)>& direct,
                    const std::function<Value()>& general) const {
  if (!global().is_array()) return direct(global_pointer());
  const auto in_element = [&](Value element) {
    direct(code.offset(element, abi::cell_offset));
    return 0;
  };
  at_ref(is_atomic && plan.takes_shortcuts ? aligned(cursor()) : cursor(), in_element, general);
}

// `how` is Routine::write_word or Routine::add_word.
void Cells::change_integer(Routine how) const {
  const bool adds = how == Routine::add_word;
  at_cell(
      adds, [&](Value cell) { adds ? code.add_atomically(integer(0), cell) : code.store(integer(0), cell); },
      [&] { return code.call(how, {cell_ref(), integer(0)}); });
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

// The usual values of a logarithmic histogram are shifted down to their highest byte, which a table measures.
void Cells::count_in_bucket() const {
  const auto call_library = [&] {
    code.call(Routine::count_in_bucket, {cell_ref(), integer(0), arena.stats_plan(instruction.subject)});
  };
  if (global().histogram.kind != ir::Histogram::Kind::logarithmic) return call_library();
  Label general = code.label(), done = code.label();
  const Value value = integer(0);
  Code::Join width(code);
  for (const std::uint64_t dropped : {0, 8, 16, 24}) {
    Label wider = code.label();
    code.jump_if(value > std::min<std::uint64_t>((0x100UL << dropped) - 1, INT32_MAX), wider);
    const Value place = code.offset(code.arena(arena.bit_widths()), value >> dropped & 0xff);
    width.arrive(code.load(place, 0, 1) + dropped * word_size);
    code.place(wider);
  }
  code.jump(general);
  constexpr std::uint64_t bucket_of_zero = 64;
  const Value offset = width.value() & (bucket_of_zero - 1) * word_size;
  const std::uint32_t first = (storage().stats_words + bucket_of_zero) * word_size;
  const Value bucket = global().is_array() ? window_at(aligned(cell_ref() + first) + offset, general)
                                           : code.offset(code.offset(global_pointer(), offset), first);
  code.add_atomically(1, bucket);
  code.jump(done);
  code.place(general);
  call_library();
  code.continue_at(done);
}

void Cells::sample() const {
  const std::uint32_t stats_plan = arena.stats_plan(instruction.subject);
  const auto call_library = [&] { return code.call(Routine::sample, {cell_ref(), integer(0), stats_plan}); };
  const auto update_in_place = [&](Value stats) {
    code.add_atomically(1, stats);
    if (global().keeps(ir::Statistic::sum) || global().keeps(ir::Statistic::average))
      code.add_atomically(integer(0), code.offset(stats, offsetof(spile_stats, sum)));
    const auto update_extreme = [&](std::uint32_t offset, std::uint64_t mask) {
      const Value masked = integer(0) ^ mask;
      code.rarely(masked > code.load(stats, offset),
                  [&] { code.call(Routine::raise_to, {cell_ref() + offset, masked}); });
    };
    if (layout::keeps_extremes(global())) {
      update_extreme(offsetof(spile_stats, min), SPILE_MIN_MASK);
      update_extreme(offsetof(spile_stats, max), SPILE_MAX_MASK);
    }
    if (storage().histogram_buckets != 0) count_in_bucket();
  };
  if (global().keeps(ir::Statistic::variance) || !plan.takes_shortcuts) {
    call_library();
  } else {
    at_cell(true, update_in_place, call_library);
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
