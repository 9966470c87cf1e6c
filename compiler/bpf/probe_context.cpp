#include <linux/bpf.h>

#include <algorithm>
#include <array>
#include <climits>

#include "compiler/bpf/subprogram.hpp"
#include "platform/arch/arch.hpp"

namespace spile::bpf {
namespace {

using ir::argument_registers;
using ir::Register;

}  // namespace

// The source is a load-time constant, so the verifier drops the code for the other sources.
Value ProbeContext::site() const {
  if (form == abi::Form::triggered) return code.load(code.as_pointer(code.parameter(0)));
  const Value source = code.load_time("site_source");
  const Value given = code.unless(source == SPILE_SITE_COOKIE, code.load_time("site"), [&] {
    return code.call_helper(BPF_FUNC_get_attach_cookie, {code.parameter(0)});
  });
  return code.unless(source >= SPILE_SITE_CELL, given, [&] {
    const Value key =
        code.unless(source == SPILE_SITE_OFFSET, 0, [&] { return code.call(Routine::uprobe_offset, {}); });
    code.store(key, code.stack_word());
    const Value cell =
        code.call_helper(BPF_FUNC_map_lookup_elem, {code.load_time("site_cell"), code.stack_word()});
    return code.unless(cell != 0, 0,
                       [&] { return code.load(code.as_pointer(cell), 0, sizeof(std::uint32_t)); });
  });
}

Value ProbeContext::read(ir::Context which) const {
  switch (which) {
    case ir::Context::pid_tgid: return code.call_helper(BPF_FUNC_get_current_pid_tgid);
    case ir::Context::uid_gid: return code.call_helper(BPF_FUNC_get_current_uid_gid);
    case ir::Context::cpu: return code.call_helper(BPF_FUNC_get_smp_processor_id);
    case ir::Context::any_task:
    case ir::Context::task: return code.call_helper(BPF_FUNC_get_current_task);
    case ir::Context::monotonic_ns: return code.call_helper(BPF_FUNC_ktime_get_ns);
    case ir::Context::wall_clock_ns:
      return read(ir::Context::monotonic_ns) + header_field(HEADER_FIELD(wall_clock_offset));
    case ir::Context::random: return code.call_helper(BPF_FUNC_get_prandom_u32) & UINT32_MAX;
    case ir::Context::target_pid: return header_field(HEADER_FIELD(target_pid));
    case ir::Context::staprun_pid: return header_field(HEADER_FIELD(staprun_pid));
    case ir::Context::online_cpus: return header_field(HEADER_FIELD(online_cpus));
    case ir::Context::page_size: return code.load_time("page_size");
    case ir::Context::timezone_offset: break;
  }
  return header_field(HEADER_FIELD(timezone_offset));
}

Value ProbeContext::read(Register which) const {
  const auto number = static_cast<std::size_t>(which);
  if (!form) return slot.get(plan.registers + number * word_size);
  const Value context = code.as_pointer(code.parameter(0));
  const auto in_saved = [&](Value registers) {
    const Arch::SavedRegister& saved = arch().saved(which);
    if (!saved.is_int) return code.load(registers, saved.offset);
    return code.apply(LLVMAShr, code.load(registers, saved.offset, sizeof(int)) << 32, 32);
  };
  if (form == abi::Form::registers) return in_saved(context);
  if (form == abi::Form::system_call)
    return which == Register::result ? code.load(context, word_size)
                                     : in_saved(code.as_pointer(code.load(context)));
  if (form != abi::Form::trampoline) return code.word(0);
  if (which == Register::result) {
    code.call_helper(BPF_FUNC_get_func_ret, {code.parameter(0), code.stack_word()});
    return code.load(code.stack_word());
  }
  const auto* found = std::ranges::find(argument_registers, which);
  return found == argument_registers.end() ? code.word(0) : argument(found - argument_registers.begin());
}

Value ProbeContext::argument(std::uint32_t index) const {
  if (!form) return slot.get(plan.arguments + index * word_size);
  // staprun may tell the verifier the types of a short handler's arguments, and pointers allow no arithmetic.
  const auto load = [&] {
    const Value loaded = code.load(code.as_pointer(code.parameter(0)), index * word_size);
    return plan.takes_shortcuts ? code.as_number(loaded) : loaded;
  };
  if (form == abi::Form::arguments) return load();
  if (form == abi::Form::registers && index < argument_registers.size())
    return read(argument_registers.at(index));
  if (form != abi::Form::trampoline) return code.word(0);
  // The verifier refuses a load of some types, such as a pointer to a pointer.
  const auto ask_helper = [&] {
    code.call_helper(BPF_FUNC_get_func_arg, {code.parameter(0), index, code.stack_word()});
    return code.load(code.stack_word());
  };
  return plan.takes_shortcuts ? code.either(code.load_time("loads_arguments") != 0, load, ask_helper)
                              : ask_helper();
}

void ProbeContext::save_for_chunks() const {
  for (std::uint32_t number = 0; number < sizeof plan.registers_read * CHAR_BIT; ++number) {
    const std::uint32_t offset = number * word_size;
    if (plan.registers_read >> number & 1)
      slot.set(plan.registers + offset, read(static_cast<Register>(number)));
    if (plan.arguments_read >> number & 1) slot.set(plan.arguments + offset, argument(number));
  }
}

}  // namespace spile::bpf
