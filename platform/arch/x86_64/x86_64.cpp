#include "platform/arch/x86_64/x86_64.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace spile::x86_64 {
namespace {

constexpr std::array<Arch::SavedRegister, 21> saved_registers{{
    {"ax", 80},  {"dx", 96}, {"cx", 88},  {"bx", 40},     {"si", 104}, {"di", 112}, {"bp", 32},
    {"sp", 152}, {"r8", 72}, {"r9", 64},  {"r10", 56},    {"r11", 48}, {"r12", 24}, {"r13", 16},
    {"r14", 8},  {"r15", 0}, {"ip", 128}, {"flags", 144}, {"cs", 136}, {"ss", 160}, {"orig_ax", 120},
}};
static_assert(ir::argument_registers == std::array{di, si, dx, cx, r8, r9} && ir::Register::result == ax &&
              ir::Register::frame_pointer == bp && ir::Register::sp == sp && ir::Register::pc == ip);

constexpr std::array dwarf_registers{ax, dx,  cx,  bx,  si,  di,  bp,  sp, r8,
                                     r9, r10, r11, r12, r13, r14, r15, ip};
constexpr std::array dwarf_registers_of_32_bits{ax, cx, dx, bx, sp, bp, si, di, ip};
constexpr std::array frame_bases{bp, bx};
constexpr std::array kvm_flags{"vmx", "svm"};

std::string wrapper(const std::string& call, bool is_32_bit,
                    const std::function<bool(const std::string&)>& has_function) {
  const auto first_of = [&](std::initializer_list<std::string> names) {
    const auto* found = std::ranges::find_if(names, has_function);
    return found != names.end() ? *found : "";
  };
  // A wrapper without arguments serves both conventions. BTF hides most, but lists the weak stubs of these.
  if (call == "munlockall" || call == "inotify_init") return "";
  if (!is_32_bit) {
    // The call `stat` is served by sys_newstat, and `sendfile` by sys_sendfile64.
    if (call == "sendfile") return first_of({"__x64_sys_sendfile64"});
    return first_of({"__x64_sys_new" + call, "__x64_sys_" + call});
  }

  // A 32-bit `chown` is served by sys_chown16, `futex` by sys_futex_time32 and `futex_time64` by sys_futex.
  const auto named = [&](const std::string& name) {
    return first_of({"__ia32_compat_sys_" + name, "__ia32_sys_" + name});
  };
  constexpr std::string_view wide = "_time64";
  if (std::string narrow = named(call + "_time32"); !narrow.empty()) return narrow;
  if (call.ends_with(wide) && named(call).empty())
    return first_of({"__ia32_sys_" + call.substr(0, call.size() - wide.size())});
  for (const std::string& rival :
       {"new" + call, "old" + call, "old_" + call, "ia32_" + call, call + "16", call + "32", call + "64"}) {
    if (!named(rival).empty()) return "";
  }
  return named(call);
}

// The compressed vmlinux inside a bzImage, by the header in the kernel's Documentation/arch/x86/boot.rst.
std::string_view boot_payload(std::string_view image) {
  constexpr std::size_t setup_sectors_at = 0x1f1, magic_at = 0x202, payload_at = 0x248, sector_size = 512;
  std::uint32_t offset_and_length[2];
  if (image.size() < payload_at + sizeof offset_and_length || image.substr(magic_at, 4) != "HdrS")
    return image;
  std::memcpy(offset_and_length, image.data() + payload_at, sizeof offset_and_length);
  const std::size_t start =
      (static_cast<unsigned char>(image[setup_sectors_at]) + 1) * sector_size + offset_and_length[0];
  std::string_view payload = image.substr(std::min(start, image.size()), offset_and_length[1]);
  // The build appends the unpacked size, which gzip alone has as a part of its format.
  constexpr std::string_view gzip_magic = "\x1f\x8b";
  if (!payload.starts_with(gzip_magic))
    payload.remove_suffix(std::min(payload.size(), sizeof(std::uint32_t)));
  return payload;
}

std::size_t address_relocation_size(std::uint32_t type) {
  if (type == R_X86_64_64) return sizeof(std::uint64_t);
  return type == R_X86_64_32 || type == R_X86_64_32S ? sizeof(std::uint32_t) : 0;
}

}  // namespace

constinit const Arch arch{
    .name = "x86_64",
    .machine = "x86_64",
    .debian_name = "amd64",
    .reorders_memory = false,
    .always_guards_bpf_loads = true,
    .registers = saved_registers,
    .native = {.elf_machine = EM_X86_64,
               .dwarf_registers = dwarf_registers,
               .bytes_pushed_by_call = 8,
               .system_call_arguments = {di, si, dx, r10, r8, r9},
               .sigreturn_number = 15},
    .compat = {.elf_machine = EM_386,
               .dwarf_registers = dwarf_registers_of_32_bits,
               .bytes_pushed_by_call = 4,
               .system_call_arguments = {bx, cx, dx, si, di, bp},
               .sigreturn_number = 173},
    .system_calls = {.flags_member = "status",
                     .in_32_bit_call = 2,
                     .socketcall_number = 102,
                     .ipc_number = 117,
                     .wrapper = wrapper},
    .kernel = {.source_folder = "x86",
               .code_start = 0xffffffff80000000,
               .breakpoint_size = 1,
               .probes_need_ftrace = true,
               .address_space_id = "context.ctx_id",
               .boot_payload = boot_payload,
               .address_relocation_size = address_relocation_size},
    .programs = {.loader = "/lib64/ld-linux-x86-64.so.2",
                 .thread_pointer = "fsbase",
                 .thread_block_offset =
                     [](std::int64_t size, std::int64_t alignment) {
                       return -((size + alignment - 1) / alignment * alignment);
                     },
                 .thread_table_offset = 8,
                 .frame_bases = frame_bases,
                 .goroutine = r14,
                 .relative_relocation = R_X86_64_RELATIVE},
    .guest = {.qemu = "qemu-system-x86_64",
              .qemu_package = "qemu-system-x86",
              .machine = "q35,smm=off,vmport=off,sata=off,smbus=off,i8042=off",
              // A fifth level of page tables slows emulation.
              .emulated_cpu = "max,la57=off",
              // A busy host must not look like a broken clock. Probing disks and patching for one CPU only
              // cost time.
              .kernel_arguments = "console=ttyS0 tsc=reliable no_timer_check noreplace-smp edd=off",
              .kvm_flags = kvm_flags},
};

}  // namespace spile::x86_64
