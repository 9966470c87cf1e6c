// Decides what stack and symbol queries do in the kernel.
//
// A name that is only printed need not exist until staprun prints it. The handler then writes a token, which
// is cheaper than the text and needs no table. This pass finds the strings for which no handler could tell.
#include <algorithm>
#include <map>
#include <utility>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/steps.hpp"
#include "platform/bundle/languages.h"
#include "platform/bundle/stack_query.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::ir {
namespace {

struct KindOfSite {
  const abi::Site& site;

  SiteKind operator()(const abi::LifecycleEvent& /*event*/) const { return lifecycle_site; }
  SiteKind operator()(const abi::TimerEvent& /*event*/) const { return timer_site; }
  SiteKind operator()(const abi::FileEvent& /*event*/) const { return file_site; }
  SiteKind operator()(const abi::TracepointEvent& /*event*/) const { return tracepoint_site; }
  SiteKind operator()(const abi::WatchEvent& /*event*/) const { return watch_site; }
  SiteKind operator()(const abi::PacketEvent& /*event*/) const { return packet_site; }
  SiteKind operator()(const abi::KernelCodeEvent& event) const {
    return event.on_return ? kretprobe_site : event.at_entry ? kernel_entry_site : kprobe_site;
  }
  SiteKind operator()(const abi::UserCodeEvent& event) const {
    if (event.before_return) return return_instruction_site;
    return event.on_return ? uretprobe_site : uprobe_site;
  }
  SiteKind operator()(const abi::SystemCallEvent& event) const {
    return event.on_return ? system_call_return_site : system_call_site;
  }
  // timer.profile is the same event as perf.sw.cpu_clock, so only its point tells it.
  SiteKind operator()(const abi::PerfEvent& /*event*/) const {
    return site.point.starts_with("timer.") ? profile_site : counter_site;
  }
};

std::int64_t kind_of(const abi::Site& site) { return std::visit(KindOfSite{site}, site.event); }

std::int64_t add_site_column(abi::Bundle& bundle, std::int64_t kinds) {
  std::size_t column = 0;
  for (const abi::Site& site : bundle.sites) column = std::max(column, site.numbers.size());
  for (abi::Site& site : bundle.sites) {
    site.numbers.resize(column);
    site.numbers.push_back((kind_of(site) & kinds) != 0);
  }
  return static_cast<std::int64_t>(column);
}

// What kernel handlers do with a string, at most.
enum class Use : std::uint8_t {
  printed,    // or kept for staprun
  added_to,   // a key of elements that are only added to, which staprun can merge
  inspected,  // anything else
};

class Uses {
 public:
  explicit Uses(abi::Bundle& bundle)
      : program_(bundle.program),
        results_(program_.functions.size()),
        values_(program_.globals.size()),
        keys_(program_.globals.size(), Use::added_to) {
    const CallGraph calls(program_);
    for (const abi::Handler& handler : bundle.handlers) {
      if (handler.placement == abi::Placement::host) continue;
      for (const FunctionId id : calls.reachable_from(handler.body))
        locals_[id].resize(program_.functions[id].locals.size());
    }
    for (GlobalId id = 0; id < values_.size(); ++id) {
      if (abi::is_file_value(program_.globals[id])) values_[id] = Use::inspected;
    }
  }

  void run() {
    while (std::exchange(changed_, false)) {
      for (auto& [id, uses] : locals_) {
        uses_ = &uses;
        for (const Block& block : program_.functions[id].blocks) {
          if (block.end.kind == Terminator::Kind::leave) raise(block.end.value, results_[id]);
          std::for_each(block.code.rbegin(), block.code.rend(),
                        [&](const Instruction& each) { visit(each); });
        }
      }
    }
    for (auto& [id, uses] : locals_) {
      uses_ = &uses;
      for_each_instruction(program_.functions[id], [&](Instruction& each) {
        if (asks(each, StackQuery::frames) || asks(each, StackQuery::name) || asks(each, StackQuery::names))
          each.detail |= flags_for(each);
      });
    }
  }

 private:
  void raise(Use& use, Use to) {
    changed_ |= to > use;
    use = std::max(use, to);
  }

  void raise(Operand operand, Use to) {
    if (operand.is_local()) raise((*uses_)[operand.value], to);
  }

  void raise_arguments(const Instruction& instruction, Use to) {
    for (const Operand argument : instruction.arguments) raise(argument, to);
  }

  [[nodiscard]] Use result_use(const Instruction& instruction) const {
    return instruction.result == none ? Use::printed : (*uses_)[instruction.result];
  }

  [[nodiscard]] std::int64_t flags_for(const Instruction& instruction) const {
    const std::int64_t style = instruction.detail & SPILE_STYLE_MASK;
    if (result_use(instruction) == Use::inspected)
      return spile_style_has_names(style) ? SPILE_STACK_TABLES : 0;
    // Each address of a function would be a key of its own, and could fill the array.
    const bool by_name = result_use(instruction) == Use::added_to && spile_style_is_of_one_address(style);
    return SPILE_STACK_TOKEN | (by_name ? SPILE_STACK_TABLES : 0);
  }

  // No token stands for "".
  [[nodiscard]] bool tests_for_empty(const Instruction& instruction) const {
    return std::any_of(instruction.arguments.begin(), instruction.arguments.end(), [&](Operand operand) {
      return operand.kind == Operand::Kind::string && program_.strings[operand.value].empty();
    });
  }

  [[nodiscard]] bool pads_or_cuts(const Instruction& instruction) const {
    const Format& format = program_.formats[instruction.subject];
    return std::any_of(format.begin(), format.end(), [](const FormatPiece& piece) {
      return piece.conversion == 's' &&
             (piece.width != FormatPiece::unspecified || piece.precision != FormatPiece::unspecified);
    });
  }

  void visit(const Instruction& instruction) {
    const Use result = result_use(instruction);
    const Op op = instruction.op;
    if (op == Op::print || op == Op::accumulate || op == Op::sample || op == Op::clear) return;
    if (op == Op::copy || op == Op::concatenate || (op == Op::format && !pads_or_cuts(instruction)))
      return raise_arguments(instruction, result);
    if ((op == Op::equal || op == Op::not_equal) && tests_for_empty(instruction)) return;
    if (op == Op::stack && result != Use::inspected) return;
    if (op == Op::insert) return raise_arguments(instruction, keys_[instruction.subject]);
    if (op == Op::call) {
      raise(results_[instruction.subject], result);
      for (std::size_t index = 0; index < instruction.arguments.size(); ++index)
        raise(instruction.arguments[index], locals_.at(instruction.subject)[index]);
      return;
    }
    // Any other operation is given the text itself, which is always right.
    if (access_of(program_, instruction) == 0) return raise_arguments(instruction, Use::inspected);
    raise(keys_[instruction.subject], Use::inspected);
    Use& value = values_[instruction.subject];
    if (instruction.op == Op::get) raise(value, result);
    if (instruction.op == Op::sort || instruction.op == Op::expose) raise(value, Use::inspected);
    raise_arguments(instruction, instruction.op == Op::set ? value : Use::inspected);
  }

  Program& program_;
  std::map<FunctionId, std::vector<Use>> locals_;  // of the functions that run in the kernel
  std::vector<Use> results_;                       // by function
  std::vector<Use> values_, keys_;                 // by global
  std::vector<Use>* uses_ = nullptr;
  bool changed_ = true;
};

bool has_stack_queries(const Program& program) {
  bool found = false;
  for (const Function& function : program.functions)
    for_each_instruction(function, [&](const Instruction& each) { found |= each.op == Op::stack; });
  return found;
}

}  // namespace

void resolve_site_kinds(abi::Bundle& bundle) {
  Program& program = bundle.program;
  if (!has_stack_queries(program)) return;
  std::vector<std::int64_t> handler_kinds(bundle.handlers.size());
  for (const abi::Site& site : bundle.sites) handler_kinds[site.handler] |= kind_of(site);
  const CallGraph calls(program);
  std::vector<std::int64_t> kinds(program.functions.size());
  for (std::size_t handler = 0; handler < handler_kinds.size(); ++handler) {
    for (const FunctionId id : calls.reachable_from(bundle.handlers[handler].body))
      kinds[id] |= handler_kinds[handler];
  }
  std::map<std::int64_t, std::int64_t> columns;
  for (FunctionId id = 0; id < kinds.size(); ++id) {
    for_each_instruction(program.functions[id], [&](Instruction& each) {
      if (!asks(each, StackQuery::site_is)) return;
      const std::int64_t matching = kinds[id] & each.detail;
      if (matching == 0 || matching == kinds[id]) {
        each = {Op::copy, each.result, 0, 0, {Operand::integer(matching != 0)}, each.position};
        return;
      }
      if (!columns.contains(each.detail)) columns[each.detail] = add_site_column(bundle, each.detail);
      each = {Op::site_number, each.result, 0, columns[each.detail], {}, each.position};
    });
  }
}

void choose_tokens(abi::Bundle& bundle) {
  if (has_stack_queries(bundle.program)) Uses(bundle).run();
}

std::uint64_t stack_text_bound(const Limits& limits, const Instruction& instruction, std::uint64_t argument) {
  const std::int64_t style = instruction.detail & SPILE_STYLE_MASK;
  const bool is_token = (instruction.detail & SPILE_STACK_TOKEN) != 0;
  if (spile_style_is_of_one_address(style) && !is_token) return limits.max_string_length - 1;
  if (spile_style_has_names(style) && !is_token) return longest_stack(limits);
  if (asks(instruction, StackQuery::name)) argument = SPILE_ADDRESS_BYTES;
  if (asks(instruction, StackQuery::frames)) argument = limits.max_backtrace * SPILE_ADDRESS_BYTES;
  if (asks_of_language(instruction)) argument = spile_most_mixed_frames(argument);
  return std::max<std::uint64_t>(argument + SPILE_TOKEN_BYTES, limits.max_string_length);
}

}  // namespace spile::ir
