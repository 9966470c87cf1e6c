// Shortens a routine once its load-time constants are known.
//
// The verifier would drop the same dead code, but only after it has checked every routine that this code
// calls, and it copies the whole program for each piece that it drops. Nothing is done here that the verifier
// could not see for itself, so every proof of a bound survives.
//
// It also clears the pointers into the stack that a call would find in the registers that it has no use for.
// Newer verifiers would take those for arguments, and analyse the callee again for each path to that call.
#pragma once

#include <linux/bpf.h>

#include <cstdint>
#include <vector>

namespace spile::host {

struct RoutineCode {
  // A call of another routine, or a load of its address.
  struct Use {
    std::uint32_t instruction = 0, routine = 0;
    std::uint8_t parameters = 0;
  };
  std::vector<bpf_insn> instructions;
  std::vector<Use> uses;
  bool is_callback = false;  // of bpf_loop, so that its second parameter points into its caller's stack
};

RoutineCode specialize(const RoutineCode& routine);

}  // namespace spile::host
