#include "compiler/bpf/frame.hpp"

#include <algorithm>
#include <numeric>

#include "compiler/ir/flow.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::bpf {
namespace {

// More would spill, and the library's frames leave little of the 512 bytes of stack.
constexpr std::size_t most_registers = 4;

struct Life {
  std::uint32_t start = UINT32_MAX, end = 0;  // in the order of the instructions
  int writes = 0;
  bool crosses_blocks = false;
  const ir::Instruction* origin = nullptr;

  void include(std::uint32_t moment) {
    start = std::min(start, moment);
    end = std::max(end, moment);
  }
};

std::vector<Life> lives_of(const ir::Function& function) {
  const ir::Liveness live = ir::liveness_of(function);
  std::vector<Life> lives(function.locals.size());
  std::uint32_t moment = 0;
  const auto cross = [&](ir::LocalId local) {
    lives[local].include(moment);
    lives[local].crosses_blocks = true;
  };
  const auto read = [&](ir::Operand operand) {
    if (operand.is_local()) lives[operand.value].include(moment);
  };
  for (ir::LocalId local = 0; local < function.parameter_count; ++local) cross(local);
  for (ir::BlockId id = 0; id < function.blocks.size(); ++id, ++moment) {
    std::for_each(live.at_start[id].begin(), live.at_start[id].end(), cross);
    for (const ir::Instruction& instruction : function.blocks[id].code) {
      ++moment;
      std::for_each(instruction.arguments.begin(), instruction.arguments.end(), read);
      if (instruction.result == ir::none) continue;
      Life& life = lives[instruction.result];
      life.include(moment);
      life.origin = &instruction;
      ++life.writes;
    }
    ++moment;
    read(function.blocks[id].end.value);
    std::for_each(live.at_end[id].begin(), live.at_end[id].end(), cross);
  }
  return lives;
}

// The verifier follows each outcome of these on its own for as long as the result is in a register.
bool forks(ir::Op op) {
  return op == ir::Op::select || (op >= ir::Op::less_unsigned && op <= ir::Op::less_equal);
}

class Placer {
 public:
  explicit Placer(FunctionPlan& plan) : plan_(plan), lives_(lives_of(plan.code)) {}

  void run() {
    std::vector<ir::LocalId> order(lives_.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](ir::LocalId a, ir::LocalId b) {
      return std::pair(lives_[a].start, a) < std::pair(lives_[b].start, b);
    });
    plan_.places.resize(order.size());
    plan_.integers.size = abi::word_size;
    for (const ir::LocalId local : order) {
      plan_.places[local] = takes_register(local) ? FunctionPlan::in_register : memory_for(local);
    }
  }

 private:
  [[nodiscard]] bool builds_on_fork(const ir::Instruction& origin) const {
    return std::any_of(origin.arguments.begin(), origin.arguments.end(), [&](ir::Operand argument) {
      return argument.is_local() && plan_.places[argument.value] == FunctionPlan::in_register &&
             forks(lives_[argument.value].origin->op);
    });
  }

  bool takes_register(ir::LocalId local) {
    const Life& life = lives_[local];
    if (plan_.code.locals[local].type != ir::Type::integer || life.crosses_blocks || life.writes != 1)
      return false;
    std::erase_if(register_ends_, [&](std::uint32_t end) { return end <= life.start; });
    if (register_ends_.size() == most_registers) return false;
    if (builds_on_fork(*life.origin) && (life.origin->op == ir::Op::select || !forks(life.origin->op)))
      return false;
    register_ends_.push_back(life.end);
    return true;
  }

  std::uint32_t memory_for(ir::LocalId local) {
    const ir::Local& described = plan_.code.locals[local];
    const bool is_string = described.type == ir::Type::string;
    const std::uint32_t size = is_string ? abi::buffer_size(described.max_length) : abi::word_size;
    Area& area = is_string ? plan_.strings : plan_.integers;
    std::multimap<std::uint32_t, std::uint32_t>& used = used_[size];
    std::uint32_t place = area.size;
    if (!used.empty() && used.begin()->first < lives_[local].start) {
      place = used.begin()->second;
      used.erase(used.begin());
    } else {
      area.size += size;
    }
    used.emplace(lives_[local].end, place);
    return place;
  }

  FunctionPlan& plan_;
  std::vector<Life> lives_;
  std::vector<std::uint32_t> register_ends_;
  // By size (a string's buffer is larger than a word), then by when they come free.
  std::map<std::uint32_t, std::multimap<std::uint32_t, std::uint32_t>> used_;
};

}  // namespace

void place_locals(FunctionPlan& function) { Placer(function).run(); }

}  // namespace spile::bpf
