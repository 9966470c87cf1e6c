// Everything that staprun needs to run a script: what `stap -p4` writes.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "platform/bundle/bpf_image.hpp"
#include "platform/bundle/site.hpp"
#include "platform/ir/ir.hpp"

namespace spile::abi {

enum class Placement : std::uint8_t {
  host = 0,       // staprun interprets it
  triggered = 1,  // staprun decides when, and runs its BPF program
  kernel = 2,     // its BPF program is attached to its sites
};

struct Handler {
  ir::FunctionId body = 0;
  ir::PositionId position = 0;  // of its probe point
  bool interruptible = false;   // begin, end, error and procfs: charged against max_action_interruptible

  // Set by passes.
  Placement placement = Placement::host;
  std::uint32_t registers_read = 0;  // of ir::register_bit()
  bool reads_site = false;           // it needs to know which site fired
  bool reads_user_memory = false;    // so it gains from being loaded as sleepable
  std::uint64_t banks = 0;           // of a host handler: the banks to collect before it runs

  [[nodiscard]] std::int64_t action_limit(const ir::Limits& limits) const {
    return interruptible ? limits.max_action_interruptible : limits.max_action;
  }
};

// How a global is shared between staprun and the kernel. Set by a pass.
struct Sharing {
  enum class Kind : std::uint8_t {
    host = 0,    // no kernel handler uses it
    copied = 1,  // it does not change after `begin`, so each side has a copy
    kernel = 2,  // it moves into the kernel after `begin`, and back before `end`
    taken = 3,   // likewise, in two banks: host handlers take its content, and always leave it empty
    added = 4,   // staprun keeps it; kernel handlers only add, into two banks that staprun collects
  };
  Kind kind = Kind::host;
  std::uint8_t bank = 0;          // which bit of the bank word chooses its bank
  std::uint32_t lock = ir::none;  // the lock that kernel handlers hold to use it

  [[nodiscard]] bool banked() const { return kind == Kind::taken || kind == Kind::added; }
};

// The kernel's half of a script as a kernel module, in place of BPF code. It shares BpfImage::arena.
struct ModuleImage {
  std::string code;               // the .ko file
  bool looks_up_symbols = false;  // its embedded C calls kallsyms_lookup_name()
};

// How `stap --merge` divides a script between the hosts and the machine that reports. Set by a pass.
struct MergePlan {
  std::vector<ir::GlobalId> totals;  // what the hosts add to, and the reports use
  std::vector<ir::GlobalId>
      added_at_begin;  // those totals to which `begin` only adds, so that each host counts
  // The handlers that run where the totals are. Those of `begin` run on the hosts as well.
  std::vector<std::uint32_t> central_handlers;
};

// What staprun's programs use if the kernel has it. Knowing that spares staprun the reading of its BTF.
inline constexpr const char *save_interrupts = "bpf_local_irq_save",
                            *restore_interrupts = "bpf_local_irq_restore", *cast_pointer = "bpf_rdonly_cast",
                            *guard_of_loads = "bpf_arch_uaddress_limit",
                            *direct_entry_probe = "fprobe_ftrace_entry";
inline constexpr std::array optional_functions{save_interrupts, restore_interrupts, cast_pointer,
                                               guard_of_loads, direct_entry_probe};

struct KernelFunction {
  std::string name;
  std::uint32_t btf_id = 0;  // 0 if there is none
};

struct Bundle {
  std::string name;
  std::string kernel_release;          // empty when it runs on any kernel
  std::string kernel_build_id;         // in hex; empty when no address or layout depends on the build
  std::uint32_t task_name_offset = 0;  // of task_struct.comm in that build, or 0 if staprun must look
  ir::Program program;
  std::vector<Handler> handlers;
  std::vector<Site> sites;
  std::vector<Sharing> sharing;          // by global
  BpfImage bpf;                          // without code when the script needs no kernel
  std::vector<std::string> stack_files;  // of -d: their tables are loaded before the first hit
  ModuleImage module;                    // empty when there is none

  Since<2> version_2;
  std::string machine;  // that it was built for, as `uname -m` names it
  MergePlan merging;
  std::vector<KernelFunction> kernel_functions;  // those of optional_functions, in that build

  [[nodiscard]] bool has_kernel_code() const { return !bpf.routines.empty() || !module.code.empty(); }
};

}  // namespace spile::abi
