// What differs between processors. Each has one Arch, defined in a folder of its name. The compiler takes
// that of the target and staprun that of its own machine, so nothing outside those folders needs an #ifdef.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "platform/ir/ir.hpp"

namespace spile {

struct Arch {
  // A member of the kernel's struct pt_regs.
  struct SavedRegister {
    const char* name;
    std::uint32_t offset;
  };

  // The programs of one word size.
  struct Mode {
    std::uint16_t elf_machine;
    std::span<const ir::Register> dwarf_registers;  // by DWARF number; the numbers beyond cannot be read
    std::int64_t bytes_pushed_by_call;
    std::array<ir::Register, 6> system_call_arguments;
    std::int32_t sigreturn_number;  // of rt_sigreturn(2)
  };

  struct SystemCalls {
    std::int32_t in_32_bit_call;                 // the flag in thread_info::status
    std::int32_t socketcall_number, ipc_number;  // of 32-bit programs
    // The kernel's function that serves this call and no other, or "" if its name leaves any doubt.
    std::string (*wrapper)(const std::string& call, bool is_32_bit,
                           const std::function<bool(const std::string&)>& has_function);
  };

  struct Kernel {
    const char* source_folder;  // under arch/ in the kernel's sources
    std::uint64_t code_start;   // no code of the kernel or of a module lies below this
    std::uint64_t linked_text;  // where vmlinux has _text, before it is moved at boot
    std::uint64_t modules_start;
    std::int32_t breakpoint_size;  // a kprobe reports the address after its breakpoint
    // The vmlinux inside a boot image, which may still be compressed.
    std::string_view (*boot_payload)(std::string_view image);
    // How many bytes a relocation fills with a plain address. Gives 0 for the other kinds.
    std::size_t (*address_relocation_size)(std::uint32_t type);
  };

  struct Programs {
    const char* loader;
    const char* thread_pointer;  // the member of the kernel's struct thread_struct that holds it
    std::span<const ir::Register> frame_bases;  // besides sp, what compilers address a function's frame by
    ir::Register goroutine;                     // where Go code keeps its struct g
    std::uint32_t relative_relocation;          // the type that adds the load address to a constant
  };

  struct Guest {
    const char *qemu, *qemu_package;
    const char *machine, *emulated_cpu;  // QEMU's -machine and -cpu
    const char* kernel_arguments;
    std::span<const char* const> kvm_flags;  // /proc/cpuinfo has one of these where KVM runs any kernel
  };

  const char* name;  // as `uname -m` prints it
  const char* debian_name;
  std::span<const SavedRegister, ir::register_count> registers;  // by ir::Register
  Mode native, compat;                                           // 64-bit and 32-bit programs
  SystemCalls system_calls;
  Kernel kernel;
  Programs programs;
  Guest guest;

  [[nodiscard]] const Mode& mode(bool is_64_bit) const { return is_64_bit ? native : compat; }
  [[nodiscard]] const SavedRegister& saved(ir::Register which) const {
    return registers[static_cast<std::size_t>(which)];
  }

  static std::span<const Arch* const> all();
  // Takes the kernel's name for it too. Throws std::runtime_error, which lists the supported ones.
  static const Arch& named(std::string_view name);
  static const Arch& of_this_machine();
  static const Arch* of_elf(std::uint16_t machine);  // null if it is not supported
};

}  // namespace spile
