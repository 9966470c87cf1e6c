// What differs between processors. Each has one Arch, defined in a folder of its name. The compiler takes
// that of the target and staprun that of its own machine, so nothing outside those folders needs an #ifdef.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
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
    bool is_int = false;  // and so has only 32 bits
  };

  // The programs of one word size.
  struct Mode {
    std::uint16_t elf_machine;
    std::span<const ir::Register> dwarf_registers;  // by DWARF number; the numbers beyond cannot be read
    std::int64_t bytes_pushed_by_call;
    std::array<ir::Register, 6> system_call_arguments;
    std::int32_t sigreturn_number;  // of rt_sigreturn(2)
  };

  static constexpr std::int32_t no_such_call = -2;

  struct SystemCalls {
    const char* flags_member;                    // of struct thread_info
    std::int32_t in_32_bit_call;                 // the flag there
    std::int32_t socketcall_number, ipc_number;  // of 32-bit programs, or no_such_call
    // The kernel's function that serves this call and no other, or "" if its name leaves any doubt.
    std::string (*wrapper)(const std::string& call, bool is_32_bit,
                           const std::function<bool(const std::string&)>& has_function);
  };

  struct Kernel {
    const char* source_folder;     // under arch/ in the kernel's sources
    std::uint64_t code_start;      // no code of the kernel or of a module lies below this
    std::int32_t breakpoint_size;  // what a kprobe adds to the address that it reports
    bool probes_need_ftrace;       // BPF cannot probe a function that ftrace does not know
    const char* address_space_id;  // the member of struct mm_struct that no other has had the same value in
    // The vmlinux inside a boot image, which may still be compressed, and may be a bare copy of its memory.
    std::string_view (*boot_payload)(std::string_view image);
    // How many bytes a relocation fills with a plain address. Gives 0 for the other kinds.
    std::size_t (*address_relocation_size)(std::uint32_t type);
  };

  struct Programs {
    const char* loader;
    const char* thread_pointer;  // the member of the kernel's struct thread_struct that holds it
    // Whether programs set it without the kernel, whose copy is then stale until it next switches tasks.
    bool thread_pointer_lags = false;
    // Where a program's own thread-local block starts, from the thread pointer.
    std::int64_t (*thread_block_offset)(std::int64_t size, std::int64_t alignment);
    std::int64_t thread_table_offset;           // of the pointer to the table of its libraries' blocks
    std::optional<ir::Register> link;           // where a call leaves its return address, if not on the stack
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

  const char* name;     // as scripts and the folders of libraries have it
  const char* machine;  // as `uname -m` prints it
  const char* debian_name;
  bool reorders_memory;          // whether other CPUs may see its stores, or serve its loads, out of order
  bool always_guards_bpf_loads;  // from user addresses; elsewhere the verifier does that from Linux 6.9
  std::span<const SavedRegister> registers;  // by ir::Register
  Mode native, compat;                       // 64-bit and 32-bit programs
  SystemCalls system_calls;
  Kernel kernel;
  Programs programs;
  Guest guest;

  [[nodiscard]] const Mode& mode(bool is_64_bit) const { return is_64_bit ? native : compat; }
  [[nodiscard]] const SavedRegister& saved(ir::Register which) const {
    return registers[static_cast<std::size_t>(which)];
  }

  static std::span<const Arch* const> all();
  // Takes its other names too. Throws std::runtime_error, which lists the supported ones.
  static const Arch& named(std::string_view name);
  static const Arch& of_this_machine();
  // The one that a kernel's release or series names, as 6.1-arm64 does, or else `otherwise`.
  static const Arch& of_release(std::string_view release, const Arch& otherwise);
  static const Arch* of_elf(std::uint16_t machine);  // null if it is not supported
};

}  // namespace spile
