// What instructions and functions do, for the passes and back ends that must know.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "platform/ir/operations.hpp"

namespace spile::ir {

// Ways to use a global, as bits.
enum Access : std::uint8_t { reads = 1, adds = 2, writes = 4 };

// How the instruction itself uses the global that is its subject; 0 if it has none.
std::uint8_t access_of(const Program& program, const Instruction& instruction);

// A call counts as able to fault.
bool may_fault(const Instruction& instruction);

// Whether the instruction can go when nothing uses its result.
bool is_pure(const Instruction& instruction);

// What a function does, with all that it calls.
struct Effects {
  std::map<GlobalId, std::uint8_t> globals;  // Access bits; per-hit globals are left out
  std::uint32_t registers = 0;               // of register_bit()
  std::uint32_t arguments = 0;               // bit n: Op::argument n
  bool reads_task = false;                   // the interrupted task or its CPU
  bool reads_site = false;
  bool reads_kernel = false;  // memory or addresses, which only BPF can give
  bool reads_user_memory = false;
  bool runs_only_in_kernel = false;  // it writes to the probed program, or its C cannot be interpreted
  bool reads_counter = false;
};

class CallGraph {
 public:
  explicit CallGraph(const Program& program);

  // `root` first, and unless there is a cycle every function before those that it calls.
  [[nodiscard]] std::vector<FunctionId> reachable_from(FunctionId root) const;
  // Every function, after those that it calls unless there is a cycle.
  [[nodiscard]] std::vector<FunctionId> callees_first() const;
  [[nodiscard]] bool is_recursive(FunctionId function) const;
  [[nodiscard]] bool reaches(FunctionId from, FunctionId to) const;

 private:
  std::vector<std::vector<FunctionId>> callees_;
};

// By function.
std::vector<Effects> effects_of(const Program& program);

template <typename FunctionType, typename Visit>
void for_each_instruction(FunctionType& function, Visit visit) {
  for (auto& block : function.blocks) {
    for (auto& instruction : block.code) visit(instruction);
  }
}

}  // namespace spile::ir
