// The usual cases of the library's commonest routines, written out in a short handler. A call costs more
// than most of them do, and here the shape of the key and of the cell is known.
#include <linux/bpf.h>

#include <algorithm>

#include "compiler/bpf/emitter.hpp"

namespace spile::bpf {
namespace {

using abi::word_size;
using ir::Op;

constexpr std::size_t longest_short_string = 2 * word_size - 1;

}  // namespace

// The comparison proves to the verifier that SPILE_WINDOW bytes lie at the result.
Value Emitter::in_arena(Value ref, Label otherwise) {
  ref = code_.apply(LLVMAnd, ref, code_.word(-word_size));
  code_.rarely(code_.compare(LLVMIntUGT, ref, code_.load_time("last_window")),
               [&] { code_.jump(otherwise); });
  return code_.offset(code_.arena(0), ref);
}

// `direct` gets a pointer to what `ref` names; `general` is for the heap's segments and for long handlers.
Value Emitter::at_ref(Value ref, const std::function<Value(Value)>& direct,
                      const std::function<Value()>& general) {
  if (!plan_.takes_shortcuts) return general();
  Label far = code_.label();
  Code::Join join(code_);
  join.arrive(direct(in_arena(ref, far)));
  code_.place(far);
  join.arrive(general());
  return join.value();
}

Value Emitter::read_word(Value ref) {
  return at_ref(
      ref, [&](Value pointer) { return code_.load(pointer); },
      [&] { return code_.call(Routine::read_word, {ref}); });
}

void Emitter::change_word(Value ref, Value value, Routine how) {
  const auto direct = [&](Value pointer) {
    how == Routine::add_word ? code_.add_atomically(value, pointer) : code_.store(value, pointer);
    return code_.word(0);
  };
  at_ref(ref, direct, [&] { return code_.call(how, {ref, value}); });
}

bool Emitter::is_short_string(ir::Operand operand) const {
  return plan_.takes_shortcuts && max_length(program_, function_->code, operand) <= longest_short_string;
}

// Words past the string's end hold anything.
Value Emitter::string_word(ir::Operand operand, std::uint32_t index) {
  if (operand.is_local()) return field(function_->places[operand.value] + index * word_size);
  const bool literal = operand.kind == ir::Operand::Kind::string;
  const std::string bytes = abi::padded(literal ? program_.strings[operand.value] : "");
  std::uint64_t word = 0;
  if (index < bytes.size() / word_size)
    bytes.copy(reinterpret_cast<char*>(&word), word_size, index * word_size);
  return code_.word(word);
}

// Gives the bytes taken. It may write one word more.
Value Emitter::copy_short_string(ir::Operand source, Value pointer, std::uint32_t offset) {
  Value first = string_word(source, 0);
  code_.store(first, pointer, offset);
  if (max_length(program_, function_->code, source) < word_size) return code_.word(word_size);
  code_.store(string_word(source, 1), pointer, offset + word_size);
  Value last_byte = code_.apply(LLVMLShr, first, code_.word(56));
  Value goes_on = code_.apply(LLVMLShr, code_.add(last_byte, 255), code_.word(8));
  return code_.add(code_.apply(LLVMShl, goes_on, code_.word(3)), word_size);
}

// As spile_task_name().
void Emitter::emit_task_name(const Instruction& instruction) {
  const auto general = [&] {
    return code_.call(Routine::task_name, {string(ir::Operand::local(instruction.result))});
  };
  if (!plan_.takes_shortcuts) {
    general();
    return;
  }
  Label done = code_.label();
  Value offset = code_.load_time("task_name_offset");
  code_.rarely(code_.equals(offset, 0), [&] {
    general();
    code_.jump(done);
  });
  Value name = code_.offset(code_.as_pointer(code_.call_helper(BPF_FUNC_get_current_task_btf)), offset);
  const auto store_up_to_nul = [&](Value bytes, std::uint32_t index) {
    constexpr std::uint64_t ones = 0x0101010101010101;
    Value borrowed =
        code_.apply(LLVMAnd, code_.add(bytes, -ones), code_.apply(LLVMXor, bytes, code_.word(-1)));
    Value nuls = code_.apply(LLVMAnd, borrowed, code_.word(ones << 7));
    Value kept = code_.apply(LLVMAnd, bytes, code_.apply(LLVMXor, nuls, code_.add(nuls, -1)));
    set_field(function_->places[instruction.result] + index * word_size, kept);
    return kept;
  };
  code_.jump_if(code_.equals(code_.apply(LLVMLShr, store_up_to_nul(code_.load(name), 0), code_.word(56)), 0),
                done);
  store_up_to_nul(code_.apply(LLVMAnd, code_.load(name, word_size), code_.word(UINT64_MAX >> 8)), 1);
  code_.jump(done);
  code_.place(done);
}

// Gives 0 if they are equal, or nothing if neither is a short literal.
Value Emitter::compare_with_literal(ir::Operand left, ir::Operand right) {
  if (left.is_local()) std::swap(left, right);
  if (left.is_local() || !is_short_string(left)) return nullptr;
  Value difference = code_.apply(LLVMXor, string_word(left, 0), string_word(right, 0));
  if (max_length(program_, function_->code, left) < word_size) return difference;
  return code_.apply(LLVMOr, difference, code_.apply(LLVMXor, string_word(left, 1), string_word(right, 1)));
}

bool Emitter::has_short_key(const Instruction& lookup) const {
  constexpr std::size_t most_keys = 4;
  const std::vector<ir::Operand>& keys = lookup.arguments;
  const auto strings =
      std::count_if(keys.begin(), keys.end(), [&](ir::Operand key) { return is_string(key); });
  const auto is_short = [&](ir::Operand key) { return !is_string(key) || is_short_string(key); };
  return plan_.takes_shortcuts && keys.size() <= most_keys && strings <= 1 &&
         std::all_of(keys.begin(), keys.end(), is_short) &&
         abi::cell_size(program_.globals[lookup.subject]) < INT16_MAX / 2;
}

// As spile_hash_word().
Value Emitter::hash_word(Value hash, Value word) {
  Value product = code_.apply(LLVMMul, code_.apply(LLVMXor, hash, word), code_.word(SPILE_HASH_FACTOR));
  return code_.apply(LLVMXor, product, code_.apply(LLVMLShr, product, code_.word(32)));
}

// Looks at the head of the key's chain alone. What that does not settle goes on where this leaves off.
void Emitter::look_at_chain_head(const Instruction& lookup, Code::Join& found) {
  const ir::Global& global = program_.globals[lookup.subject];
  const spile_table table = abi::empty_table(global, program_.limits);
  std::vector<ir::Operand> integers = lookup.arguments;
  const auto text =
      std::find_if(integers.begin(), integers.end(), [&](ir::Operand key) { return is_string(key); });
  const std::optional<ir::Operand> name = text == integers.end() ? std::nullopt : std::optional(*text);
  if (name) integers.erase(text);

  Value hash = code_.word(0);
  for (const ir::Operand key : integers) hash = hash_word(hash, integer(key));
  Value words = code_.word(table.key_offset / word_size + lookup.arguments.size());
  if (name) {
    Value first = string_word(*name, 0);
    hash = hash_word(hash, first);
    Value last_byte = code_.apply(LLVMLShr, first, code_.word(56));
    Value shorter = hash;
    hash = code_.unless(code_.is_set(last_byte), shorter,
                        [&] { return hash_word(shorter, string_word(*name, 1)); });
    words = code_.add(words, code_.apply(LLVMLShr, code_.add(last_byte, 255), code_.word(8)));
  }

  Label unsettled = code_.label();
  Value spread =
      code_.apply(LLVMLShr, code_.apply(LLVMMul, hash, code_.word(SPILE_BUCKET_FACTOR)), code_.word(36));
  Value index = code_.apply(LLVMAnd, spread, code_.word(table.bucket_mask));
  Value bucket = code_.offset(global_pointer(lookup.subject), code_.apply(LLVMShl, index, code_.word(2)));
  Value head = code_.apply(LLVMShl, code_.load(bucket, sizeof table, sizeof(spile_link)), code_.word(3));
  code_.rarely(code_.equals(head, 0),
               [&] { lookup.op == Op::find ? found.arrive(code_.word(0)) : code_.jump(unsettled); });
  Value element = in_arena(head, unsettled);
  Value its_hash = code_.load(element, offsetof(spile_element, hash));
  code_.rarely(code_.compare(LLVMIntNE, its_hash, hash), [&] {
    code_.jump_if(code_.is_set(code_.load(element, offsetof(spile_element, chain), sizeof(spile_link))),
                  unsettled);
    if (lookup.op == Op::find) return found.arrive(code_.word(0));
    if (!global.per_thread) return code_.jump(unsettled);
    Value place = code_.offset(element, code_.word(offsetof(spile_element, hash)));
    Value before = code_.claim(place, hash, SPILE_VACANT);
    code_.jump_if(code_.compare(LLVMIntNE, before, code_.word(SPILE_VACANT)), unsettled);
    for (std::size_t key = 0; key < integers.size(); ++key)
      code_.store(integer(integers[key]), element, table.key_offset + key * word_size);
    found.arrive(head);
  });

  // Given the words before it, equal hashes mean that the last word is equal too.
  const std::size_t compared = integers.size() - (name ? 0 : 1);
  const auto expect = [&](Value stored, Value wanted) {
    code_.rarely(code_.compare(LLVMIntNE, stored, wanted), [&] { code_.jump(unsettled); });
  };
  if (name) expect(code_.load(element, offsetof(spile_element, words)), words);
  if (name || compared != 0) {
    const bool is_near = table.key_offset + lookup.arguments.size() * word_size <= SPILE_WINDOW;
    Value keys = is_near ? element : in_arena(code_.add(head, table.key_offset), unsettled);
    const std::uint32_t first = is_near ? table.key_offset : 0;
    for (std::size_t key = 0; key < compared; ++key)
      expect(code_.load(keys, first + key * word_size), integer(integers[key]));
    if (name) expect(code_.load(keys, first + compared * word_size), string_word(*name, 0));
  }
  found.arrive(head);
  code_.place(unsettled);
}

// As spile_table_erase() does in an array of threads. Cursor 0 must stay all zeros.
void Emitter::vacate(Value cursor, const std::function<Value()>& general) {
  code_.unless(code_.is_set(cursor), code_.word(0), [&] {
    const auto direct = [&](Value element) {
      code_.store(code_.word(0), element, sizeof(spile_element));
      code_.store(code_.word(SPILE_VACANT), element, offsetof(spile_element, hash));
      return code_.word(0);
    };
    return at_ref(cursor, direct, general);
  });
}

// As spile_sample(), but for the variance.
void Emitter::add_sample(const Instruction& sample, Value cell) {
  const ir::Global& global = program_.globals[sample.subject];
  const spile_stats_plan plan = abi::stats_plan(global);
  const auto value = [&] { return integer(sample.arguments[0]); };
  Value plan_ref = code_.word(layout_.stats_plan(sample.subject));
  const auto general = [&] { return code_.call(Routine::sample, {cell, value(), plan_ref}); };
  const auto direct = [&](Value stats) {
    code_.add_atomically(code_.word(1), stats);
    code_.add_atomically(value(), code_.offset(stats, code_.word(offsetof(spile_stats, sum))));
    const auto raise_to = [&](std::uint32_t offset, std::uint64_t mask) {
      Value masked = code_.apply(LLVMXor, value(), code_.word(mask));
      code_.rarely(code_.compare(LLVMIntUGT, masked, code_.load(stats, offset)),
                   [&] { code_.call(Routine::raise_to, {code_.add(cell, offset), masked}); });
    };
    if (plan.words * word_size > offsetof(spile_stats, min)) {
      raise_to(offsetof(spile_stats, min), SPILE_MIN_MASK);
      raise_to(offsetof(spile_stats, max), SPILE_MAX_MASK);
    }
    return plan.buckets == 0 ? code_.word(0)
                             : code_.call(Routine::count_in_bucket, {cell, value(), plan_ref});
  };
  plan.words* word_size == sizeof(spile_stats) ? general() : at_ref(cell, direct, general);
}

// As spile_send(), when no part has been sent. After a failure that routine tries again, and counts the loss.
void Emitter::send_whole_output(Label sent) {
  Label general = code_.label();
  const auto give_up_if = [&](Value condition) { code_.rarely(condition, [&] { code_.jump(general); }); };
  give_up_if(code_.is_set(field(SLOT_FIELD(progress))));
  Value staged = field(SLOT_FIELD(staged));
  give_up_if(code_.compare(LLVMIntUGT, staged, code_.word(layout_.stage_size())));
  set_field(SLOT_FIELD(record), code_.word(0));
  Value record = code_.offset(slot_, code_.word(SLOT_FIELD(record)));
  give_up_if(code_.is_set(
      code_.call_helper(BPF_FUNC_ringbuf_output,
                        {code_.load_time("ring"), record, code_.add(staged, word_size), code_.word(0)})));
  set_field(SLOT_FIELD(staged), code_.word(0));
  code_.jump(sent);
  code_.place(general);
}

}  // namespace spile::bpf
