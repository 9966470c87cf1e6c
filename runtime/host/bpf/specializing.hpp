// Shortens a routine once its load-time constants are known.
//
// The verifier would drop the same dead code, but only after it has checked every routine that this code
// calls, and it copies the whole program for each piece that it drops. Nothing is done here that the verifier
// could not see for itself, so every proof of a bound survives.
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
};

RoutineCode specialize(const RoutineCode& routine);

}  // namespace spile::host
