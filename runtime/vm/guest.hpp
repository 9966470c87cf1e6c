// A throw-away QEMU guest that sees this machine's files.
#pragma once

#include <string>
#include <vector>

#include "platform/arch/arch.hpp"

namespace spile::vm {

// The exit statuses that run() gives in place of the command's own.
inline constexpr int status_kernel_fault = 99;  // an oops, a warning or a panic
inline constexpr int status_timed_out = 124;

struct Options {
  std::string release;                // from resolve_release()
  std::vector<std::string> writable;  // folders in which the guest's writes reach this machine
  int cpus = 2;
  // Emulated CPUs take turns unless this is set. If they do not, QEMU 7.2 now and then keeps running
  // code that another CPU has just patched, and the kernel oopses on a breakpoint that is gone.
  bool parallel = false;
  int memory_mib = 2048;
  bool count_instructions = false;  // one CPU, on which a nanosecond is an instruction
  int timeout_seconds = 0;          // 0 for none
  std::string kernel_arguments;     // added to the kernel's command line
  std::string stdout_path;          // a file on this machine for the command's output; empty for ours
  bool verbose = false;             // say on stderr how the guest is run
};

// The newest kernel, in /boot or in stap-kernel's cache, that is or belongs to `series` ("6.1", "6.1-rt",
// "newest" or a whole release). An empty `series` means the running kernel if its image is there, or else the
// newest. Throws std::runtime_error, saying how to get one, if there is none. It is one for `arch`, unless
// the series names another.
std::string resolve_release(const std::string& series, const Arch& arch = Arch::of_this_machine());

const Arch& arch_of(const std::string& release);

// One of Spile's static programs for another processor. Throws std::runtime_error if it is not installed.
std::string foreign_program(const Arch& arch, const std::string& name);

// Runs `command` as root in a new guest, with our working directory, environment and standard
// streams. SIGINT, SIGTERM and SIGHUP are passed on to it. Writes outside `writable` succeed in the
// guest and vanish with it. Returns the command's exit status (128 + N after signal N) or one of
// the statuses above. Throws std::runtime_error if the guest cannot be run.
int run(const Options& options, const std::vector<std::string>& command);

}  // namespace spile::vm
