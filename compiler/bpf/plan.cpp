#include "compiler/bpf/plan.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "compiler/bpf/frame.hpp"
#include "compiler/ir/flow.hpp"
#include "compiler/layout/live_ranges.hpp"
#include "platform/bundle/stack_query.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::bpf {
namespace {

using abi::word_size;
using ir::Op;

// A unit of weight is at most about 20 instructions and 3 branches. A chunk then stays within the reach of a
// jump (32,767) and the verifier's stack of branches (8,192).
constexpr std::size_t chunk_weight = 1500;
constexpr std::size_t block_weight = 300;
constexpr std::size_t straight_weight = 500;  // compiled once for each form
constexpr std::size_t shortcut_weight = 250;  // past this, they slow the start more than they speed a hit
constexpr std::size_t most_chunks = 180;      // with the library, under the limit of 256 subprograms
constexpr std::size_t most_arguments = 12;
constexpr std::size_t largest_slot = 16 << 20;

std::size_t weight_of(const ir::Instruction& instruction) {
  if (instruction.op == Op::fault_message) return ir::all_faults().size();
  return 1 + (ir::has_effect(instruction.op, ir::computes) ? 0 : instruction.arguments.size());
}

std::size_t weight_of(const ir::Block& block) {
  std::size_t weight = 1;
  for (const ir::Instruction& instruction : block.code) weight += weight_of(instruction);
  return weight;
}

// The blocks that follow a failed Op::try_lock lead only to each other.
std::size_t weight_of_postponing(const ir::Function& body) {
  std::vector<bool> postpones(body.blocks.size());
  std::size_t weight = 0;
  for (ir::BlockId id = 0; id < body.blocks.size(); ++id) {
    const ir::Block& block = body.blocks[id];
    if (!block.code.empty() && block.code.back().op == Op::try_lock) postpones[block.end.otherwise] = true;
    if (!postpones[id]) continue;
    weight += weight_of(block);
    ir::for_each_successor(block, [&](ir::BlockId next) { postpones[next] = true; });
  }
  return weight;
}

void initialize_locals(ir::Function& function) {
  std::vector<ir::Instruction> code;
  for (const ir::LocalId local : layout::locals_to_clear(function))
    code.push_back({Op::copy, local, 0, 0, {ir::Operand{}}});
  if (code.empty()) return;
  const ir::BlockId old_entry = ir::split_block(function, 0, 0);
  for (ir::Block& block : function.blocks) {
    ir::for_each_successor(block, [&](ir::BlockId& next) { next = next == 0 ? old_entry : next; });
  }
  function.blocks[0].code = std::move(code);
  function.blocks[0].on_fault = ir::none;
}

void cut_blocks(ir::Function& function) {
  for (ir::BlockId id = function.blocks.size(); id-- > 0;) {
    std::size_t weight = 0;
    for (std::size_t index = function.blocks[id].code.size(); index-- > 0;) {
      const ir::Instruction& instruction = function.blocks[id].code[index];
      weight += weight_of(instruction);
      if (instruction.op != Op::call && !ir::unwinds_kernel(instruction) && weight <= block_weight) continue;
      ir::split_block(function, id, index + 1);
      weight = 0;
    }
  }
  ir::order_blocks(function);
}

class Planner {
 public:
  Planner(const abi::Bundle& bundle, const ir::CallGraph& calls, const layout::ArenaLayout& arena)
      : bundle_(bundle), program_(bundle.program), calls_(calls), arena_(arena) {}

  HandlerPlan run(const abi::Handler& handler) {
    for (const ir::FunctionId id : calls_.reachable_from(handler.body)) add_function(id);
    form_chunks();
    if (plan_.chunk_starts.size() > most_chunks) refuse(handler, "is too long for one BPF program; split it");
    if (handler.placement == abi::Placement::kernel) find_free_blocks();
    if (!plan_.is_machine()) follow_straight_code();
    plan_.ends_locked = !plan_.may_lock_again && locks_before_anything_can_fail();
    end_ = sizeof(spile_slot) + arena_.stage_size();
    lay_out_slot();
    if (end_ > largest_slot)
      refuse(handler, "needs too much memory for BPF; lower MAXSTRINGLEN or MAXNESTING");
    plan_.slot_size = end_;
    return std::move(plan_);
  }

 private:
  [[noreturn]] void refuse(const abi::Handler& handler, const std::string& reason) const {
    const ir::Position& position = program_.positions.at(handler.position);
    throw std::runtime_error("the handler at " + position.file + ":" + std::to_string(position.line) + " " +
                             reason);
  }

  void add_function(ir::FunctionId id) {
    plan_.function_index[id] = plan_.functions.size();
    FunctionPlan& function = plan_.functions.emplace_back(FunctionPlan{id, program_.functions[id]});
    initialize_locals(function.code);
    cut_blocks(function.code);
    place_locals(function);
    function.first_block = plan_.block_count;
    plan_.block_count += function.code.blocks.size();
    ir::for_each_instruction(function.code,
                             [&](const ir::Instruction& each) { survey(function.code, each); });
  }

  void survey(const ir::Function& function, const ir::Instruction& instruction) {
    if (ir::access_of(program_, instruction) != 0) {
      const ir::Global& global = program_.globals[instruction.subject];
      plan_.uses_banks |= bundle_.sharing[instruction.subject].banked();
      if (global.per_hit && !abi::is_file_value(global)) plan_.per_hit[instruction.subject] = 0;
    }
    const Op op = instruction.op;
    plan_.prints |= op == Op::print;
    plan_.ticks |= op == Op::tick;
    plan_.unwinds_kernel |= ir::unwinds_kernel(instruction);
    uses_stacks_ |= op == Op::stack;
    plan_.uses_c_memory |= ir::has_effect(op, ir::uses_c_memory);
    if (op == Op::frame_address)
      plan_.c_frame.size = std::max<std::uint32_t>(plan_.c_frame.size, instruction.detail);
    if (op == Op::lock || op == Op::try_lock) plan_.lock = instruction.subject;
    if (op == Op::read_register) plan_.registers_read |= std::uint64_t{1} << instruction.detail;
    if (op == Op::argument) plan_.arguments_read |= std::uint64_t{1} << instruction.detail;
    if (op == Op::find || op == Op::insert)
      key_size_ = std::max(key_size_, layout::item_size(program_, function, instruction));
  }

  void form_chunks() {
    std::size_t total = 0;
    std::size_t in_chunk = chunk_weight;
    bool loops = false;
    for (const FunctionPlan& function : plan_.functions) {
      for (ir::BlockId id = 0; id < function.code.blocks.size(); ++id) {
        const ir::Block& block = function.code.blocks[id];
        ir::for_each_successor(block, [&](ir::BlockId next) { loops |= next <= id; });
        const std::size_t weight = weight_of(block);
        if (in_chunk + weight > chunk_weight) {
          plan_.chunk_starts.push_back(function.first_block + id);
          in_chunk = 0;
        }
        in_chunk += weight;
        total += weight;
      }
    }
    plan_.weight = total;
    plan_.takes_shortcuts = total - weight_of_postponing(plan_.functions[0].code) <= shortcut_weight;
    if (!loops && plan_.functions.size() == 1 && total <= straight_weight) plan_.chunk_starts.clear();
  }

  [[nodiscard]] bool needs_slot(const ir::Instruction& instruction) const {
    if (instruction.result != ir::none &&
        plan_.functions[0].places[instruction.result] != FunctionPlan::in_register) {
      return true;
    }
    if (ir::may_fault(instruction)) return true;
    if (instruction.op == Op::get || instruction.op == Op::accumulate || instruction.op == Op::sample) {
      const ir::Global& global = program_.globals[instruction.subject];
      const abi::Sharing& sharing = bundle_.sharing[instruction.subject];
      // staprun waits for the slots before it reads the several words of an aggregate.
      return global.per_hit || global.type != ir::Type::integer || sharing.banked() ||
             sharing.lock != ir::none;
    }
    return !ir::has_effect(instruction.op, ir::computes) && instruction.op != Op::context &&
           instruction.op != Op::read_register && instruction.op != Op::argument &&
           instruction.op != Op::address;
  }

  // Finds the leading blocks that need no slot. A counter then claims none, nor does an event that a filter
  // rejects.
  void find_free_blocks() {
    const FunctionPlan& body = plan_.functions[0];
    const std::vector<ir::Block>& blocks = body.code.blocks;
    ir::BlockId first_loop = blocks.size();
    for (ir::BlockId id = 0; id < blocks.size(); ++id) {
      ir::for_each_successor(blocks[id], [&](ir::BlockId next) {
        if (next <= id) first_loop = std::min(first_loop, next);
      });
    }
    ir::BlockId furthest = 0;
    std::size_t weight = 0;
    for (ir::BlockId id = 0; id < first_loop; ++id) {
      bool free = std::none_of(blocks[id].code.begin(), blocks[id].code.end(),
                               [&](const ir::Instruction& each) { return needs_slot(each); });
      ir::for_each_operand(blocks[id], [&](ir::Operand operand) {
        free &= !operand.is_local() || body.places[operand.value] == FunctionPlan::in_register;
      });
      weight += weight_of(blocks[id]);
      if (!free || blocks[id].on_fault != ir::none || weight > straight_weight) return;
      ir::for_each_successor(blocks[id], [&](ir::BlockId next) {
        if (!only_leaves(blocks[next])) furthest = std::max(furthest, next);
      });
      plan_.counts_without_slot |= !std::ranges::all_of(blocks[id].code, ir::is_pure);
      if (furthest <= id + 1) plan_.free_blocks = id + 1;
    }
  }

  // Output that has been sent cannot be taken back, so nothing may follow it that could skip the run.
  void follow_straight_code() {
    enum : std::uint8_t { printed = 1, locked = 2 };
    const ir::Function& body = plan_.functions[0].code;
    const auto is_short = [&](ir::Operand value) {
      return layout::max_length(program_, body, value) < 2 * word_size;
    };
    plan_.prints_at_once = true;
    plan_.may_lock_again = false;
    std::vector<std::uint8_t> may_have(body.blocks.size());
    for (ir::BlockId id = 0; id < body.blocks.size(); ++id) {
      std::uint8_t done = may_have[id];
      for (const ir::Instruction& each : body.blocks[id].code) {
        const bool prints = each.op == Op::print, locks = each.op == Op::lock || each.op == Op::try_lock;
        if (prints || locks || each.op == Op::postpone) plan_.prints_at_once &= (done & printed) == 0;
        if (prints) plan_.prints_at_once &= std::ranges::all_of(each.arguments, is_short);
        plan_.may_lock_again |= locks && (done & locked) != 0;
        done |= (prints ? printed : 0) | (locks ? locked : 0);
      }
      ir::for_each_successor(body.blocks[id], [&](ir::BlockId next) { may_have[next] |= done; });
    }
  }

  // Every path that needs the slot starts with the block after the free ones.
  [[nodiscard]] bool locks_before_anything_can_fail() const {
    if (plan_.lock == ir::none || arena_.finishers().contains(plan_.lock)) return false;
    const std::vector<ir::Instruction>& code = plan_.functions[0].code.blocks.at(plan_.free_blocks).code;
    const auto first = std::ranges::find_if(code, [](const ir::Instruction& each) {
      return ir::may_fault(each) || !ir::is_pure(each) || ir::has_effect(each.op, ir::uses_c_memory);
    });
    return first != code.end() && first->op == Op::lock && first->detail == 0;
  }

  std::uint32_t reserve(std::size_t size) { return std::exchange(end_, end_ + size); }

  // C may ask for any alignment up to that of a cache line.
  void reserve_c_memory() {
    plan_.arena_address = reserve(word_size);
    reserve(-end_ % SPILE_CACHE_LINE);
    plan_.c_scratch = reserve(SPILE_WINDOW);
    plan_.c_frame.offset = reserve(abi::padded_size(plan_.c_frame.size));
  }

  // Integers come first, since generated code reaches them by 16-bit offsets.
  void lay_out_slot() {
    plan_.registers = reserve(ir::register_count * word_size);
    plan_.arguments = reserve(most_arguments * word_size);
    for (FunctionPlan& function : plan_.functions) function.integers.offset = reserve(function.integers.size);
    if (plan_.uses_c_memory) reserve_c_memory();
    if (uses_stacks_) plan_.stack_work = reserve(layout::stack_work_size(program_.limits));
    plan_.key = reserve(key_size_) + word_size;
    for (auto& [global, place] : plan_.per_hit) place = reserve(arena_.storage(global).cell_size);
    std::size_t largest_saved = 0;
    std::size_t longest = program_.limits.max_string_length;
    for (FunctionPlan& function : plan_.functions) {
      function.strings.offset = reserve(function.strings.size);
      for (const ir::Local& local : function.code.locals)
        longest = std::max<std::size_t>(longest, local.max_length);
      for (ir::LocalId local = 0; local < function.places.size(); ++local) {
        if (function.places[local] == FunctionPlan::in_register) continue;
        const bool is_string = function.code.locals[local].type == ir::Type::string;
        function.places[local] += (is_string ? function.strings : function.integers).offset;
      }
      if (calls_.is_recursive(function.id)) {
        largest_saved = std::max<std::size_t>(largest_saved, function.integers.size + function.strings.size);
      }
    }
    const std::size_t longest_buffer = abi::buffer_size(longest);
    plan_.spare_string = reserve(longest_buffer);
    plan_.result_string = reserve(longest_buffer);
    plan_.fault_message = reserve(longest_buffer);
    plan_.call_stack = reserve(largest_saved * program_.limits.max_nesting);
  }

  const abi::Bundle& bundle_;
  const ir::Program& program_;
  const ir::CallGraph& calls_;
  const layout::ArenaLayout& arena_;
  HandlerPlan plan_;
  std::size_t key_size_ = 0;  // with the word before it
  std::size_t end_ = 0;
  bool uses_stacks_ = false;
};

}  // namespace

bool only_leaves(const ir::Block& block) {
  return block.code.empty() && block.end.kind == ir::Terminator::Kind::leave;
}

HandlerPlan plan_handler(const abi::Bundle& bundle, const ir::CallGraph& calls,
                         const layout::ArenaLayout& arena, const abi::Handler& handler) {
  return Planner(bundle, calls, arena).run(handler);
}

}  // namespace spile::bpf
