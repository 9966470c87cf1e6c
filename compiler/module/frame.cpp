#include "compiler/module/frame.hpp"

#include "compiler/ir/flow.hpp"
#include "compiler/layout/live_ranges.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::module {
namespace {

constexpr std::uint32_t step_header_size = 3 * abi::word_size;  // struct spile_frame
constexpr std::size_t most_live_variables = 32;  // the C compiler would spill more to the stack

}  // namespace

Frame plan_frame(const ir::Function& function, bool runs_in_steps) {
  const layout::LiveRanges ranges(function);
  Frame frame{.places = std::vector(function.locals.size(), Frame::in_variable),
              .cleared = layout::locals_to_clear(function),
              .runs_in_steps = runs_in_steps};
  layout::SharedArea area(runs_in_steps ? step_header_size : 0);
  std::multiset<std::uint32_t> variable_ends;
  for (const ir::LocalId local : ranges.by_start) {
    const layout::LiveRange& range = ranges.of[local];
    const bool is_parameter = local < function.parameter_count;
    // A string parameter that is never written can stay in the caller's buffer.
    const bool needs_buffer =
        function.locals[local].type == ir::Type::string && (!is_parameter || range.writes != 0);
    const bool outlives_step = runs_in_steps && (is_parameter || range.crosses_call);
    variable_ends.erase(variable_ends.begin(), variable_ends.lower_bound(range.start));
    if (needs_buffer || outlives_step || variable_ends.size() == most_live_variables) {
      frame.places[local] = area.place(function.locals[local], range);
    } else {
      variable_ends.insert(range.end);
    }
  }
  frame.size = area.size();
  return frame;
}

bool closes_loop(const ir::Block& block, ir::BlockId id) {
  bool goes_back = false;
  ir::for_each_successor(block, [&](ir::BlockId next) { goes_back |= next <= id; });
  return goes_back;
}

}  // namespace spile::module
