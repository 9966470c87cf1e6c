#include <algorithm>
#include <bit>

#include "compiler/bpf/instruction_writers.hpp"
#include "compiler/layout/library_arguments.hpp"

namespace spile::bpf {
namespace {

constexpr std::size_t most_short_keys = 4;
constexpr std::size_t largest_near_cell = INT16_MAX / 2;  // an instruction's offset has 16 bits

Value hash_word(Value hash, Value word) {
  const Value product = SPILE_HASH_PRODUCT(hash, word);
  return SPILE_HASH_FOLD(product);
}

}  // namespace

void Arrays::find_or_insert() const {
  for (const ir::Operand key : layout::keys_that_may_be_cut(program, flow.function().code, instruction))
    count_if_full(key);
  Code::Join found(code);
  if (has_short_key()) look_at_chain_head(found);
  found.arrive(look_up_in_library());
  give(found.value());
}

// The buffer's last word is 0 unless a long string is or was there, so most keys need not be measured.
void Arrays::count_if_full(ir::Operand key) const {
  const std::size_t longest = locals.max_length(key);
  const std::size_t last_byte = std::max<std::size_t>(longest, 1) - 1;
  code.rarely(locals.string_word(key, last_byte / word_size) != 0, [&] {
    const Value is_full = code.call(Routine::string_length, {locals.string(key)}) == longest;
    code.rarely(is_full, [&] { code.add_atomically(1, code.arena(arena.full_keys(instruction.subject))); });
  });
}

// A few integers, and at most one string, which is short.
bool Arrays::has_short_key() const {
  const std::vector<ir::Operand>& keys = instruction.arguments;
  const auto is_string = [&](ir::Operand key) { return locals.is_string(key); };
  const auto is_short = [&](ir::Operand key) { return !is_string(key) || locals.is_short_string(key); };
  return plan.takes_shortcuts && keys.size() <= most_short_keys &&
         std::ranges::count_if(keys, is_string) <= 1 && std::ranges::all_of(keys, is_short) &&
         storage().cell_size < largest_near_cell;
}

// Arrives at `found` if the first element of the key's chain settles the matter. Otherwise control goes on
// below.
void Arrays::look_at_chain_head(Code::Join& found) const {
  const bool only_finds = instruction.op == ir::Op::find;
  const std::size_t key_offset = abi::key_offset(storage());
  std::vector<ir::Operand> integers;
  std::optional<ir::Operand> text;
  for (const ir::Operand key : instruction.arguments) {
    if (locals.is_string(key)) {
      text = key;
    } else {
      integers.push_back(key);
    }
  }

  Value hash = code.word(0);
  std::optional<Value> known_index;
  if (global().by_thread_id) {
    // A thread's id has at most 22 bits, so the rotation in its hash is a shift.
    const Value id = locals.integer(integers[0]);
    hash = id * spile_hash_thread_id(1);
    known_index = id & storage().bucket_mask;
  } else {
    for (const ir::Operand key : integers) hash = hash_word(hash, locals.integer(key));
  }
  Value element_words = code.word(key_offset / word_size + instruction.arguments.size());
  if (text) {
    const Value first = locals.string_word(*text, 0);
    const Value with_first = hash_word(hash, first);
    const Value last_byte = last_byte_of(first);
    hash = code.unless(last_byte != 0, with_first,
                       [&] { return hash_word(with_first, locals.string_word(*text, 1)); });
    element_words = element_words + one_unless_nul(last_byte);
  }

  Label unsettled = code.label();
  const Value index = known_index ? *known_index : SPILE_BUCKET_INDEX(hash, storage().bucket_mask);
  const Value bucket = code.offset(global_pointer(), index << std::countr_zero(sizeof(spile_link)));
  const Value head = code.load(bucket, sizeof(spile_table), sizeof(spile_link)) << word_shift;
  code.rarely(head == 0, [&] { only_finds ? found.arrive(0) : code.jump(unsettled); });
  const Value element = window_at(head, unsettled);
  code.rarely(code.load(element, offsetof(spile_element, hash)) != hash, [&] {
    code.jump_if(code.load(element, offsetof(spile_element, chain), sizeof(spile_link)) != 0, unsettled);
    if (only_finds) return found.arrive(0);
    if (!global().per_thread) return code.jump(unsettled);
    // The chain's only element is taken over, if it is vacant.
    const Value old_hash =
        code.claim(code.offset(element, offsetof(spile_element, hash)), hash, SPILE_VACANT);
    code.jump_if(old_hash != SPILE_VACANT, unsettled);
    for (std::size_t key = 0; key < integers.size(); ++key)
      code.store(locals.integer(integers[key]), element, key_offset + key * word_size);
    found.arrive(head);
  });

  // If the words before it are equal, equal hashes mean that the key's last word is equal too.
  const std::size_t compared = integers.size() - (text ? 0 : 1);
  const auto is_long = [](std::uint32_t length) { return length >= 2 * word_size; };
  if (text && std::ranges::any_of(global().max_key_lengths, is_long))
    code.rarely_jump(code.load(element, offsetof(spile_element, words)) != element_words, unsettled);
  if (text || compared != 0) {
    const bool is_near = key_offset + instruction.arguments.size() * word_size <= SPILE_WINDOW;
    const Value keys = is_near ? element : window_at(head + key_offset, unsettled);
    const auto stored = [&](std::size_t word) {
      return code.load(keys, (is_near ? key_offset : 0) + word * word_size);
    };
    for (std::size_t key = 0; key < compared; ++key)
      code.rarely_jump(stored(key) != locals.integer(integers[key]), unsettled);
    if (text) code.rarely_jump(stored(compared) != locals.string_word(*text, 0), unsettled);
  }
  if (arena.erases_lazily(instruction.subject)) revive_if_erased(element, found, unsettled);
  found.arrive(head);
  code.place(unsettled);
}

void Arrays::revive_if_erased(Value element, Code::Join& found, Label unsettled) const {
  const Value is_erased = code.load(element, offsetof(spile_element, chain_back), sizeof(spile_link)) != 0;
  if (instruction.op == ir::Op::find) return code.rarely(is_erased, [&] { found.arrive(0); });
  code.rarely(is_erased, [&] {
    const Value count = code.load(global_pointer(), offsetof(spile_table, count));
    code.rarely_jump(count >= storage().capacity, unsettled);
    code.store(count + 1, global_pointer(), offsetof(spile_table, count));
    code.store(0, element, offsetof(spile_element, chain_back), sizeof(spile_link));
  });
}

Value Arrays::look_up_in_library() const {
  const bool only_finds = instruction.op == ir::Op::find;
  const Value size =
      locals.pack(instruction.arguments, slot.pointer, plan.key, [&] { return slot.ref(plan.key); });
  const Value found = code.call(only_finds ? Routine::table_find : Routine::table_insert,
                                {global_ref(), slot.ref(plan.key), size >> word_shift});
  if (only_finds) return found;
  code.rarely(found <= SPILE_HEAP_FULL, [&] {
    raise_if(found == SPILE_HEAP_FULL, ir::Fault::out_of_memory);
    flow.raise(global().overflow_fault(), instruction.position, global().capacity);
  });
  return found;
}

// A key that comes and goes, such as that of a request, then costs no allocation and no links.
void Arrays::erase_lazily() const {
  Label done = code.label(), general = code.label();
  const Value place = cursor();
  code.jump_if(place == 0, done);
  const Value element = window_at(place, general);
  // One word has both of the links to its neighbours in the chain.
  code.rarely_jump(code.load(element, offsetof(spile_element, chain)) != 0, general);
  code.store(SPILE_ERASED, element, offsetof(spile_element, chain_back), sizeof(spile_link));
  code.store(0, element, abi::cell_offset);
  const Value table = global_pointer();
  code.store(code.load(table, offsetof(spile_table, count)) + -1, table, offsetof(spile_table, count));
  code.jump(done);
  code.place(general);
  code.call(Routine::table_erase, {global_ref(), place});
  code.continue_at(done);
}

void Arrays::erase() const {
  if (plan.takes_shortcuts && arena.erases_lazily(instruction.subject)) return erase_lazily();
  const auto call_library = [&] { return code.call(Routine::table_erase, {global_ref(), cursor()}); };
  if (!global().per_thread || global().type != ir::Type::integer) return give(call_library());
  const auto vacate = [&](Value element) {
    code.store(0, element, abi::cell_offset);
    hand_over(SPILE_VACANT, element, offsetof(spile_element, hash));
    return 0;
  };
  // The element of cursor 0 must stay all zeros.
  Label done = code.label();
  const Value element = cursor();
  code.rarely_jump(element == 0, done);
  at_ref(arch().reorders_memory ? aligned(element) : element, vacate, call_library);
  code.continue_at(done);
}

void Arrays::first() const { give(read_word(global_ref(), offsetof(spile_table, first))); }

// A link is the lower half of the word that is read.
void Arrays::next() const {
  give((read_word(cursor(), offsetof(spile_element, next)) & UINT32_MAX) * word_size);
}

void Arrays::key() const {
  const layout::ElementField field = layout::key_field(global(), storage(), instruction.detail);
  give(code.call(Routine::element_field, {cursor(), field.place, field.mode}));
}

void Arrays::sort() const {
  const layout::ElementField field = layout::sort_field(global(), storage(), instruction);
  const Value is_too_large = code.call(Routine::table_sort, {global_ref(), field.place, field.mode});
  raise_if(is_too_large != 0, ir::Fault::action_limit);
}

}  // namespace spile::bpf
