#include "compiler/module/frame.hpp"

#include <algorithm>
#include <utility>

#include "compiler/ir/flow.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::module {
namespace {

constexpr std::uint32_t step_header_size = 3 * abi::word_size;  // struct spile_frame
constexpr std::size_t most_live_variables = 32;  // the C compiler would spill more to the stack

// Instructions and the bounds of blocks are numbered in order, and a local lives from one to another.
struct Span {
  std::uint32_t first = UINT32_MAX, last = 0;
  bool is_written = false;
};

struct Timeline {
  std::vector<Span> spans;  // by local
  std::vector<std::uint32_t> calls;
};

Timeline timeline_of(const ir::Function& function, const ir::Liveness& live) {
  Timeline timeline{std::vector<Span>(function.locals.size())};
  std::uint32_t now = 0;
  const auto touch = [&](ir::LocalId local) {
    timeline.spans[local].first = std::min(timeline.spans[local].first, now);
    timeline.spans[local].last = now;
  };
  const auto touch_all = [&](const std::vector<ir::LocalId>& locals) {
    std::for_each(locals.begin(), locals.end(), touch);
  };
  for (ir::LocalId local = 0; local < function.parameter_count; ++local) touch(local);
  for (ir::BlockId id = 0; id < function.blocks.size(); ++id, ++now) {
    const ir::Block& block = function.blocks[id];
    touch_all(live.at_start[id]);
    for (const ir::Instruction& instruction : block.code) {
      ++now;
      if (instruction.op == ir::Op::call) timeline.calls.push_back(now);
      for (const ir::Operand argument : instruction.arguments) {
        if (argument.is_local()) touch(argument.value);
      }
      if (instruction.result == ir::none) continue;
      touch(instruction.result);
      timeline.spans[instruction.result].is_written = true;
    }
    ++now;
    if (block.end.value.is_local()) touch(block.end.value.value);
    touch_all(live.at_end[id]);
    if (block.on_fault != ir::none) touch_all(live.at_start[block.on_fault]);
  }
  return timeline;
}

}  // namespace

Frame plan_frame(const ir::Function& function, bool runs_in_steps) {
  const ir::Liveness live = ir::liveness_of(function);
  const Timeline timeline = timeline_of(function, live);
  Frame frame{.places = std::vector(function.locals.size(), Frame::in_variable),
              .size = runs_in_steps ? step_header_size : 0,
              .runs_in_steps = runs_in_steps};
  std::copy_if(live.at_start[0].begin(), live.at_start[0].end(), std::back_inserter(frame.cleared),
               [&](ir::LocalId local) { return local >= function.parameter_count; });

  std::multimap<std::uint32_t, ir::LocalId> by_birth;
  for (ir::LocalId local = 0; local < function.locals.size(); ++local)
    by_birth.emplace(timeline.spans[local].first, local);
  std::multiset<std::uint32_t> variable_deaths;
  std::map<std::uint32_t, std::multimap<std::uint32_t, std::uint32_t>> places;  // by size, then by death
  for (const auto& [birth, local] : by_birth) {
    const Span& span = timeline.spans[local];
    const bool is_string = function.locals[local].type == ir::Type::string;
    const bool is_parameter = local < function.parameter_count;
    const auto next_call = std::upper_bound(timeline.calls.begin(), timeline.calls.end(), birth);
    const bool outlives_step = is_parameter || (next_call != timeline.calls.end() && *next_call < span.last);
    variable_deaths.erase(variable_deaths.begin(), variable_deaths.lower_bound(birth));
    if ((!is_string || (is_parameter && !span.is_written)) && !(runs_in_steps && outlives_step) &&
        variable_deaths.size() < most_live_variables) {
      variable_deaths.insert(span.last);
      continue;
    }
    const std::uint32_t size =
        is_string ? abi::buffer_size(function.locals[local].max_length) : abi::word_size;
    auto& alike = places[size];
    const bool reuses = !alike.empty() && alike.begin()->first < birth;
    frame.places[local] =
        reuses ? alike.extract(alike.begin()).mapped() : std::exchange(frame.size, frame.size + size);
    alike.emplace(span.last, frame.places[local]);
  }
  return frame;
}

bool closes_loop(const ir::Block& block, ir::BlockId id) {
  bool goes_back = false;
  ir::for_each_successor(block, [&](ir::BlockId next) { goes_back |= next <= id; });
  return goes_back;
}

}  // namespace spile::module
