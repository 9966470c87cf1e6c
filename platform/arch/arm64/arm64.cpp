#include "platform/arch/arm64/arm64.hpp"

#include <elf.h>

#include <cstring>

namespace spile::arm64 {
namespace {

using ir::Register;

constexpr Register pstate{19}, orig_x0{36};

constexpr auto saved_registers = [] {
  constexpr std::array<const char*, general_registers> names{
      "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
      "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
      "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30"};
  std::array<Arch::SavedRegister, ir::register_count> all{};
  const auto at = [&](Register which) -> Arch::SavedRegister& {
    return all.at(static_cast<std::size_t>(which));
  };
  for (int number = 0; number < general_registers; ++number) at(x(number)) = {names.at(number), 8U * number};
  at(Register::result) = at(x(0));
  at(Register::sp) = {"sp", 248};
  at(Register::pc) = {"pc", 256};
  at(pstate) = {"pstate", 264};
  at(orig_x0) = {"orig_x0", 272};
  at(Register::system_call_number) = {"syscallno", 280, true};
  return all;
}();
static_assert(std::ranges::all_of(saved_registers, [](const auto& each) { return each.name != nullptr; }));

constexpr auto dwarf_registers = [] {
  std::array<Register, general_registers + 2> all{};
  for (int number = 0; number < general_registers; ++number) all.at(number) = x(number);
  all.at(general_registers) = Register::sp;
  all.back() = Register::pc;
  return all;
}();
constexpr std::array frame_bases{x(29), x(19)};
// By its return, a call has its result in place of its first argument.
constexpr std::array system_call_arguments{orig_x0, x(1), x(2), x(3), x(4), x(5)};
// The kernel makes /dev/kvm only where the processor can run guests, and every processor has this flag.
constexpr std::array kvm_flags{"fp"};

// An image is bare, or compressed whole, or else lies in an EFI program, whose header the kernel's
// drivers/firmware/efi/libstub/zboot-header.S gives.
std::string_view boot_payload(std::string_view image) {
  constexpr std::size_t magic_at = 4, payload_at = 8;
  std::uint32_t offset_and_length[2];
  if (image.size() < payload_at + sizeof offset_and_length || image.substr(magic_at, 4) != "zimg")
    return image;
  std::memcpy(offset_and_length, image.data() + payload_at, sizeof offset_and_length);
  return image.substr(std::min<std::size_t>(offset_and_length[0], image.size()), offset_and_length[1]);
}

std::size_t address_relocation_size(std::uint32_t type) {
  return type == R_AARCH64_ABS64   ? sizeof(std::uint64_t)
         : type == R_AARCH64_ABS32 ? sizeof(std::uint32_t)
                                   : 0;
}

// The block follows the two words at which the thread pointer points.
std::int64_t thread_block_offset(std::int64_t /*size*/, std::int64_t alignment) {
  return std::max<std::int64_t>(alignment, 2 * sizeof(std::uint64_t));
}

}  // namespace

constinit const Arch arch{
    .name = "arm64",
    .machine = "aarch64",
    .debian_name = "arm64",
    .reorders_memory = true,
    .always_guards_bpf_loads = false,
    .registers = saved_registers,
    .native = {.elf_machine = EM_AARCH64,
               .dwarf_registers = dwarf_registers,
               .bytes_pushed_by_call = 0,
               .system_call_arguments = system_call_arguments,
               .sigreturn_number = 139},
    .compat = {.elf_machine = EM_NONE,
               .system_call_arguments = system_call_arguments,
               .sigreturn_number = 173},
    .system_calls = {.flags_member = "flags",
                     .in_32_bit_call = 1 << 22,
                     .socketcall_number = Arch::no_such_call,
                     .ipc_number = Arch::no_such_call,
                     // Most wrappers serve both conventions, so none stands for one call.
                     .wrapper = [](const auto&, bool, const auto&) { return std::string(); }},
    .kernel = {.source_folder = "arm64",
               .code_start = 0xffff800000000000,
               .breakpoint_size = 0,
               .probes_need_ftrace = false,
               .address_space_id = "context.id",
               .boot_payload = boot_payload,
               .address_relocation_size = address_relocation_size},
    .programs = {.loader = "/lib/ld-linux-aarch64.so.1",
                 .thread_pointer = "uw.tp_value",
                 .thread_pointer_lags = true,
                 .thread_block_offset = thread_block_offset,
                 .thread_table_offset = 0,
                 .link = x(30),
                 .frame_bases = frame_bases,
                 .goroutine = x(28),
                 .relative_relocation = R_AARCH64_RELATIVE},
    .guest = {.qemu = "qemu-system-aarch64",
              .qemu_package = "qemu-system-arm",
              .machine = "virt,gic-version=max,acpi=off",
              // The standard cipher for pointers, and long vectors, are very slow to emulate.
              .emulated_cpu = "max,pauth-impdef=on,sve=off",
              .kernel_arguments = "console=ttyAMA0",
              .kvm_flags = kvm_flags},
};

}  // namespace spile::arm64
