#include "platform/bundle/forms.hpp"

#include <array>

namespace spile::abi {
namespace {

using ir::Register;

// The registers whose values a trampoline has, exactly as a kprobe at the same place would see them.
std::uint32_t trampoline_registers(const KernelCodeEvent& code) {
  if (code.on_return) return code.returns_value ? ir::register_bit(Register::result) : 0;
  const auto& arguments = ir::argument_registers;
  std::uint32_t known = 0;
  for (std::size_t i = 0; i < code.argument_count && i < arguments.size(); ++i)
    known |= ir::register_bit(arguments[i]);
  return known;
}

}  // namespace

std::vector<Form> kernel_forms(const Site& site, std::uint32_t registers_read) {
  using Forms = std::vector<Form>;
  return match(
      site.event, [](const OneOf<LifecycleEvent, FileEvent> auto&) { return Forms{}; },
      [](const TracepointEvent&) { return Forms{Form::arguments}; },
      [](const SystemCallEvent&) { return Forms{Form::system_call}; },
      [&](const KernelCodeEvent& code) {
        const bool trampoline_serves =
            code.at_entry && code.btf_id != 0 && (registers_read & ~trampoline_registers(code)) == 0;
        return trampoline_serves ? Forms{Form::trampoline, Form::registers} : Forms{Form::registers};
      },
      [](const OneOf<TimerEvent, UserCodeEvent, PerfEvent, WatchEvent, PacketEvent> auto&) {
        return Forms{Form::registers};
      });
}

}  // namespace spile::abi
