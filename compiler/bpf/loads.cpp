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

void Loads::load() const {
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
  give(code.load(code.stack_word(), 0, instruction.detail));
}

void Loads::load_string() const {
  const Value address = integer(0);
  const Value most = integer(1);
  // A failed read must leave the result's old value for the catch block.
  const bool direct = instruction.result != ir::none && flow.block().on_fault == ir::none;
  const std::uint32_t buffer = direct ? result_place() : plan.spare_string;
  read_or_raise(address, program.limits.max_string_length, [&] {
    return code.call(Routine::load_string, {slot.ref(buffer), address, most, is_in_user_space(address)});
  });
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
  const Value name = code.offset(code.as_pointer(code.call_helper(BPF_FUNC_get_current_task_btf)), offset);
  const Value first = up_to_nul(code.load(name));
  slot.set(result_place(), first);
  code.jump_if(last_byte_of(first) == 0, done);
  constexpr std::uint64_t all_but_last_byte = UINT64_MAX >> 8;
  slot.set(result_place() + word_size, up_to_nul(code.load(name, word_size) & all_but_last_byte));
  code.continue_at(done);
}

}  // namespace spile::bpf
