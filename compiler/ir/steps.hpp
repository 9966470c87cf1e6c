// The single passes that run_passes() is made of.
#pragma once

#include "compiler/ir/builder.hpp"
#include "compiler/ir/passes.hpp"

namespace spile::ir {

// Makes each handler time itself into the array that this gives, by probe point and source position.
GlobalId measure_handlers(abi::Bundle& bundle);

// Makes the script report each probe's hits and their times when it ends.
void time_handlers(abi::Bundle& bundle);

// Propagates constants and copies, tidies the flow, and removes dead code and unused locals.
// Afterwards the blocks are ordered as by order_blocks().
void simplify(Function& function);

// Computes nothing again whose result is at hand. The function must be simplified, and stays so.
void reuse_results(const Program& program, Function& function);

// Simplifies every function, inlines the small ones and drops those that no handler reaches.
void inline_calls(abi::Bundle& bundle);

// Answers each StackQuery::site_is, with a constant where all the sites that reach it agree.
void resolve_site_kinds(abi::Bundle& bundle);

// Decides which stacks and names kernel handlers write as tokens, and which from tables.
void choose_tokens(abi::Bundle& bundle);

// The longest result of an Op::stack whose argument is at most `argument` bytes long.
std::uint64_t stack_text_bound(const Limits& limits, const Instruction& instruction, std::uint64_t argument);

// Finds how long each string can get.
void bound_strings(abi::Bundle& bundle);

// Finds which statistics each aggregate must keep. That decides whether its samples need a lock.
void note_statistics(abi::Bundle& bundle);

// Decides where each handler runs and how each global is shared.
void place_handlers(abi::Bundle& bundle, const PassOptions& options);

// Fills in Bundle::merging, or throws std::runtime_error with the global that is in the way. Needs the
// placements.
void plan_merging(abi::Bundle& bundle);

// By global, whether it could be Global::per_thread, and Global::by_thread_id too. Needs the placements.
enum class ThreadArray : std::uint8_t { no, yes, by_thread_id };
std::vector<ThreadArray> find_thread_arrays(const abi::Bundle& bundle);

// Gives locks to the globals that need one, and takes them in the kernel's handlers.
void insert_locks(abi::Bundle& bundle, const PassOptions& options);

}  // namespace spile::ir
