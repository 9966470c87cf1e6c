#include <linux/bpf.h>

#include "compiler/bpf/instruction_writers.hpp"

namespace spile::bpf {
namespace {

// Clears the bytes that follow a word's first NUL.
Value up_to_nul(Value bytes) {
  constexpr std::uint64_t low_bits = 0x0101010101010101, high_bits = 0x8080808080808080;
  // Subtracting 1 from each byte newly sets the high bit of the first NUL, and of no byte before it.
  const Value nuls = (bytes + -low_bits) & (bytes ^ UINT64_MAX) & high_bits;
  return bytes & (nuls ^ (nuls + -1));
}

}  // namespace

// `attempt` gives whether it failed. A user's page that is not resident is fetched for a second attempt,
// unless the lock is held: waiting for the page would then stall other handlers.
void Loads::read_or_raise(Value address, Word size, const std::function<Value()>& attempt) const {
  Value failed = attempt();
  if (!is_user()) return raise_if(failed != 0, ir::Fault::kernel_read, address);
  if (plan.ends_locked) return raise_if(failed != 0, ir::Fault::user_read, address);
  failed = code.unless(failed != 0, failed, [&] {
    return code.unless(slot.get(SLOT_FIELD(locked)) == 0, 1, [&] {
      code.call(Routine::fault_in, {address, size});
      return attempt();
    });
  });
  raise_if(failed != 0, ir::Fault::user_read, address);
}

Word Loads::is_in_user_space(Value address) const {
  if (static_cast<ir::Space>(instruction.subject) != ir::Space::either) return is_user();
  return (address >> 63) ^ 1;
}

void Loads::current_task() const {
  if (!plan.takes_shortcuts) return give(ProbeContext{*this}.read(ir::Context::task));
  const Value task = code.call_helper(BPF_FUNC_get_current_task_btf);
  give(code.as_number(task));
  locals.trails.add(instruction.result, {.pointer = task});
}

bool Loads::may_load_plainly() const {
  return plan.takes_shortcuts && static_cast<ir::Space>(instruction.subject) == ir::Space::kernel;
}

Value Loads::typed_pointer(const Trail& trail) const {
  if (trail.pointer.llvm != nullptr) return trail.pointer;
  if (trail.path.root == abi::MemberPath::current_task)
    return code.call_helper(BPF_FUNC_get_current_task_btf);
  return code.load(code.as_pointer(code.parameter(0)), trail.path.root * word_size);
}

// Gives what `read` makes of a pointer to the operand's address, or 0 if the kernel will not have that. A
// plain load costs a tenth of the helper, but one that faults gives 0 too, so only the helper can confirm a
// 0.
Value Loads::read_plainly(std::uint32_t size, const std::function<Value(Value)>& read) const {
  const auto through_cast = [&] {
    const Value type = code.load_time("cast_type");
    return code.either(
        type != 0, [&] { return read(code.as_pointer(code.call_kernel("cast", {integer(0), type}))); },
        [] { return 0; });
  };
  const Trail* trail = locals.trails.to(operand(0));
  if (trail == nullptr) return through_cast();
  return code.either(
      code.load_time(trail->path_for(size).name()) != 0,
      [&] { return read(code.offset(code.as_pointer(typed_pointer(*trail)), trail->offset)); }, through_cast);
}

void Loads::load() const {
  if (!may_load_plainly()) return give(load_by_helper());
  const std::uint32_t size = instruction.detail;
  const Value loaded = read_plainly(size, [&](Value pointer) { return code.load(pointer, 0, size); });
  const Value number = size == word_size ? code.as_number(loaded) : loaded;
  give(code.unless(number == 0, number, [&] { return load_by_helper(); }));
  if (const Trail* trail = locals.trails.to(operand(0)); trail != nullptr && size == word_size)
    locals.trails.add(instruction.result, {trail->path_for(size), 0, loaded});
}

Value Loads::load_by_helper() const {
  const Value address = integer(0);
  const auto read = [&](unsigned helper) {
    return code.call_helper(helper, {code.stack_word(), instruction.detail, address});
  };
  read_or_raise(address, instruction.detail, [&] {
    const Value failed = read(is_user() ? BPF_FUNC_probe_read_user : BPF_FUNC_probe_read_kernel);
    if (static_cast<ir::Space>(instruction.subject) != ir::Space::either) return failed;
    // Each helper refuses the addresses of the other.
    return code.unless(failed != 0, failed, [&] { return read(BPF_FUNC_probe_read_user); });
  });
  return code.load(code.stack_word(), 0, instruction.detail);
}

// Copies a text of which `most` bytes count, from 8 to 15. Gives the last word that it loaded.
Value Loads::copy_two_words(Value text, std::uint32_t buffer, std::uint64_t most) const {
  const Value whole = code.load(text), first = up_to_nul(whole);
  slot.set(buffer, first);
  return code.either(
      last_byte_of(first) == 0, [&] { return whole; },
      [&] {
        const Value second = code.load(text, word_size);
        slot.set(buffer + word_size, up_to_nul(second & ((std::uint64_t{1} << (most - word_size) * 8) - 1)));
        return second;
      });
}

void Loads::load_string() const {
  const Value address = integer(0);
  const Value most = integer(1);
  // A failed read must leave the result's old value for the catch block.
  const bool direct = instruction.result != ir::none && flow.block().on_fault == ir::none;
  const std::uint32_t buffer = direct ? result_place() : plan.spare_string;
  const auto call_library = [&] {
    read_or_raise(address, program.limits.max_string_length, [&] {
      return code.call(Routine::load_string, {slot.ref(buffer), address, most, is_in_user_space(address)});
    });
  };
  const std::uint64_t limit = operand(1).is_integer() ? operand(1).value : 0;
  if (may_load_plainly() && limit / word_size == 1 && limit < program.limits.max_string_length) {
    const auto copy = [&](Value text) { return copy_two_words(text, buffer, limit); };
    code.rarely(read_plainly(2 * word_size, copy) == 0, call_library);
  } else {
    call_library();
  }
  if (!direct) give(slot.ref(buffer));
}

// A short handler reads the two words of the name itself, if staprun knows where the task keeps them.
void Loads::task_name() const {
  const auto call_library = [&] { code.call(Routine::task_name, {locals.string(result())}); };
  if (!plan.takes_shortcuts) return call_library();
  Label done = code.label();
  const Value offset = code.load_time("task_name_offset");
  code.rarely(offset == 0, [&] {
    call_library();
    code.jump(done);
  });
  const Value task = code.as_pointer(code.call_helper(BPF_FUNC_get_current_task_btf));
  copy_two_words(code.offset(task, offset), result_place(), 2 * word_size - 1);
  code.continue_at(done);
}

}  // namespace spile::bpf
