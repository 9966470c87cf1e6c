// Decides how one handler becomes BPF: where its values live, and how its code is cut up.
//
// The verifier must never learn a script's values, or it explores each of them; and Linux 6.1 misjudges
// values that a loop keeps on the stack. So locals live in the scratch slot, short-lived temporaries aside.
//
// A handler with a loop or a call, or a long one, is a state machine that bpf_loop drives. Its blocks are
// grouped into chunks, each a global subprogram. Any edge but a forward one within a chunk stores the next
// state and returns. Nesting in the script thus costs no BPF call frames.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "compiler/ir/effects.hpp"
#include "compiler/layout/arena_layout.hpp"

namespace spile::bpf {

// Offsets are from the start of the slot.
struct Area {
  std::uint32_t offset = 0, size = 0;
};

struct FunctionPlan {
  static constexpr std::uint32_t in_register = UINT32_MAX;

  ir::FunctionId id = 0;
  ir::Function code;                  // a call is always the last instruction of its block
  std::vector<std::uint32_t> places;  // by local: its offset, or in_register
  std::vector<bool> has_one_value;    // by local: it is written once, before it is read
  Area integers, strings;             // the first integer is the state to return to
  std::uint32_t first_block = 0;      // the handler's blocks are numbered through all its functions
};

struct HandlerPlan {
  std::vector<FunctionPlan> functions;  // the body is the first
  std::map<ir::FunctionId, std::size_t> function_index;
  std::uint32_t block_count = 0;
  std::vector<std::uint32_t> chunk_starts;  // block numbers; empty for straight code
  // The body's first blocks that need no slot. They only lead to each other, to the next, or to the end.
  ir::BlockId free_blocks = 0;
  bool counts_without_slot = false;  // if not, those blocks change nothing

  std::size_t weight = 0;
  bool takes_shortcuts = false;  // it is short enough to have routines written out in place
  std::uint32_t lock = ir::none;
  bool uses_banks = false, prints = false, ticks = false;
  bool prints_at_once = false;  // a run has at most one item, which goes straight into the ring buffer
  bool may_lock_again = true;
  bool ends_locked = false;  // a run that has claimed a slot is either skipped, or ends with the lock held
  std::uint64_t registers_read = 0, arguments_read = 0;  // bits

  std::uint32_t registers = 0, arguments = 0;  // where a state machine finds them
  std::uint32_t key = 0;                       // after the word that hashing needs
  std::uint32_t spare_string = 0, result_string = 0, fault_message = 0;
  std::uint32_t call_stack = 0;
  std::uint32_t stack_work = 0;  // a spile_stack_work, or 0 if the handler uses no stacks or names
  bool unwinds_kernel = false;
  // For lifted C: a word with the arena's address, SPILE_WINDOW bytes for measuring text, and its variables.
  bool uses_c_memory = false;
  std::uint32_t arena_address = 0, c_scratch = 0;
  Area c_frame;
  std::map<ir::GlobalId, std::uint32_t> per_hit;
  std::uint32_t slot_size = 0;

  [[nodiscard]] bool is_machine() const { return !chunk_starts.empty(); }
};

HandlerPlan plan_handler(const abi::Bundle& bundle, const ir::CallGraph& calls,
                         const layout::ArenaLayout& arena, const abi::Handler& handler);

// Whether reaching the block is the end of its function.
bool only_leaves(const ir::Block& block);

}  // namespace spile::bpf
