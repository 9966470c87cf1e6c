#include "runtime/host/bpf/fixed_additions.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "platform/bundle/storage.hpp"
#include "platform/ir/operations.hpp"

namespace spile::host {
namespace {

using ir::Op;

// Runs a handler for one site with no event, and gives up at the first thing that would need one.
class Rehearsal {
 public:
  enum class Process : std::uint8_t { any, target };

  Rehearsal(const abi::Bundle& bundle, const abi::Site& site, std::int64_t target, Process process)
      : program_(bundle.program),
        body_(program_.functions[bundle.handlers[site.handler].body]),
        site_(site),
        target_(target),
        process_(process) {}

  std::optional<std::vector<Addition>> run() {
    const ir::Block* block = body_.blocks.data();
    // A longer path goes round a loop.
    for (std::size_t steps = 0; steps < body_.blocks.size(); ++steps) {
      if (block->on_fault != ir::none) break;
      if (!std::ranges::all_of(block->code, [this](const ir::Instruction& each) { return step(each); }))
        break;
      const ir::Terminator& end = block->end;
      if (end.kind == ir::Terminator::Kind::leave) return std::move(additions_);
      if (holds_thread_id(end.value)) break;
      const bool is_taken = end.kind == ir::Terminator::Kind::jump || number(end.value) != 0;
      block = &body_.blocks[is_taken ? end.target : end.otherwise];
    }
    return std::nullopt;
  }

 private:
  Value value(ir::Operand operand) {
    if (operand.kind == ir::Operand::Kind::string) return program_.strings[operand.value];
    if (!operand.is_local()) return operand.value;
    const bool is_text = body_.locals[operand.value].type == ir::Type::string;
    return locals_.try_emplace(operand.value, is_text ? Value("") : Value(0)).first->second;
  }
  std::int64_t number(ir::Operand operand) { return std::get<std::int64_t>(value(operand)); }

  [[nodiscard]] bool holds_thread_id(ir::Operand operand) const {
    return operand.is_local() && with_thread_id_.contains(operand.value);
  }

  // One word has the ids of the process and of the thread, and only the first is known.
  [[nodiscard]] bool depends_on_thread(const ir::Instruction& instruction) const {
    const bool keeps_upper_half =
        (instruction.op == Op::shift_right || instruction.op == Op::shift_right_unsigned) &&
        instruction.arguments[1] == ir::Operand::integer(thread_id_bits);
    return !keeps_upper_half && std::ranges::any_of(instruction.arguments, [this](ir::Operand each) {
      return holds_thread_id(each);
    });
  }

  std::optional<Value> context(const ir::Instruction& instruction) {
    const auto which = static_cast<ir::Context>(instruction.detail);
    if (which == ir::Context::target_pid) return target_;
    if (which != ir::Context::pid_tgid || process_ != Process::target) return std::nullopt;
    with_thread_id_.insert(instruction.result);
    return target_ << thread_id_bits;
  }

  bool step(const ir::Instruction& instruction) {
    if (depends_on_thread(instruction)) return false;
    with_thread_id_.erase(instruction.result);
    std::optional<Value> result = result_of(instruction);
    if (!result) return false;
    // A string that may have been cut is the real handler's to report.
    const auto* text = std::get_if<std::string>(&*result);
    if (text != nullptr && text->size() + 1 >= program_.limits.max_string_length) return false;
    if (instruction.result != ir::none) locals_[instruction.result] = std::move(*result);
    return true;
  }

  std::optional<Value> result_of(const ir::Instruction& instruction) {
    const std::vector<ir::Operand>& in = instruction.arguments;
    const auto detail = static_cast<std::size_t>(instruction.detail);
    switch (instruction.op) {
      case Op::lock:
      case Op::try_lock: return 1;
      case Op::copy: return value(in[0]);
      case Op::select: return value(in[number(in[0]) != 0 ? 1 : 2]);
      case Op::site_string: return abi::site_string(site_, static_cast<ir::SiteString>(detail));
      case Op::site_number: return detail < site_.numbers.size() ? site_.numbers[detail] : 0;
      case Op::context: return context(instruction);
      case Op::insert: return insert(instruction.subject, in);
      case Op::accumulate: return accumulate(instruction.subject, in);
      default: return compute(instruction.op, in);
    }
  }

  std::optional<Value> compute(Op op, const std::vector<ir::Operand>& in) {
    const auto formula = ir::operation(op).formula;
    if (formula == nullptr || std::holds_alternative<std::string>(value(in[0]))) return std::nullopt;
    if (ir::has_effect(op, ir::divides) && number(in[1]) == 0) return std::nullopt;
    return formula(number(in[0]), number(in[1]));
  }

  // A cursor is the number of additions up to and including its own.
  std::optional<Value> insert(ir::GlobalId id, const std::vector<ir::Operand>& keys) {
    const ir::Global& global = program_.globals[id];
    if (global.type != ir::Type::integer || global.wraps || global.per_hit) return std::nullopt;
    Addition& addition = additions_.emplace_back(Addition{id});
    for (const ir::Operand key : keys) {
      const auto* text = std::get_if<std::string>(&addition.keys.emplace_back(value(key)));
      if (text != nullptr && text->size() + 1 >= program_.limits.max_string_length) return std::nullopt;
    }
    return std::ssize(additions_);
  }

  std::optional<Value> accumulate(ir::GlobalId id, const std::vector<ir::Operand>& in) {
    const std::optional<Value> cursor = program_.globals[id].is_array() ? value(in[1]) : insert(id, {});
    if (cursor) additions_.at(std::get<std::int64_t>(*cursor) - 1).amount += number(in[0]);
    return cursor;
  }

  const ir::Program& program_;
  const ir::Function& body_;
  const abi::Site& site_;
  std::int64_t target_;
  Process process_;
  std::set<std::int64_t> with_thread_id_;  // locals
  std::map<std::int64_t, Value> locals_;
  std::vector<Addition> additions_;
};

// What some of the kernel's handlers may do, with the functions that they call.
struct Uses {
  std::set<ir::GlobalId> added_to, otherwise_used;
  std::set<ir::FunctionId> functions;
  bool exits = false;

  void add(const ir::Program& program, ir::FunctionId function) {
    if (!functions.insert(function).second) return;
    for (const ir::Block& block : program.functions[function].blocks) {
      for (const ir::Instruction& instruction : block.code) {
        const ir::Subject subject = ir::operation(instruction.op).subject;
        exits |= instruction.op == Op::exit;
        if (subject == ir::Subject::a_function) add(program, instruction.subject);
        if (subject != ir::Subject::a_global && subject != ir::Subject::an_array) continue;
        (ir::has_effect(instruction.op, ir::adds_to_global) ? added_to : otherwise_used)
            .insert(instruction.subject);
      }
    }
  }
};

bool is_in_kernel_code(const abi::Event& event) {
  return std::holds_alternative<abi::KernelCodeEvent>(event) ||
         std::holds_alternative<abi::TracepointEvent>(event) ||
         std::holds_alternative<abi::SystemCallEvent>(event);
}

std::optional<std::vector<Addition>> rehearse(const abi::Bundle& bundle, const abi::Site& site,
                                              std::int64_t target, Rehearsal::Process process) {
  if (bundle.handlers[site.handler].placement != abi::Placement::kernel || !is_in_kernel_code(site.event))
    return std::nullopt;
  return Rehearsal(bundle, site, target, process).run();
}

// An array's order, and the hit at which it overflows, stay right only if all that is added to it goes one
// way. Gives whether any site had to go back to its real handler.
bool drop_what_others_could_see(FixedAdditions& fixed, const abi::Bundle& bundle) {
  const ir::Program& program = bundle.program;
  Uses others;
  std::map<ir::GlobalId, std::size_t> most_keys;
  for (std::uint32_t site = 0; site < bundle.sites.size(); ++site) {
    const abi::Handler& handler = bundle.handlers[bundle.sites[site].handler];
    if (const auto found = fixed.by_site.find(site); found != fixed.by_site.end()) {
      for (const Addition& addition : found->second) ++most_keys[addition.global];
    } else if (handler.placement != abi::Placement::host) {
      others.add(program, handler.body);
    }
  }
  fixed.kernel_handlers_exit = others.exits;
  const auto could_be_seen = [&](const Addition& addition) {
    const ir::Global& global = program.globals[addition.global];
    const std::size_t capacity = global.capacity != 0 ? global.capacity : program.limits.max_map_entries;
    return others.otherwise_used.contains(addition.global) ||
           (global.is_array() &&
            (others.added_to.contains(addition.global) || most_keys[addition.global] > capacity));
  };
  const auto must_go = [&](const auto& site) { return std::ranges::any_of(site.second, could_be_seen); };
  if (std::erase_if(fixed.by_site, must_go) != 0) return true;
  // A handler's sites may share one program.
  const auto has_real_sibling = [&](const auto& site) {
    return others.functions.contains(bundle.handlers[bundle.sites[site.first].handler].body);
  };
  return std::erase_if(fixed.by_site, has_real_sibling) != 0;
}

// The real handler makes each element, so the order is right whatever else adds to the array. But an overflow
// would be a fault of the first hit alone, so that must end the session.
void find_additions_in_target(FixedAdditions& fixed, const abi::Bundle& bundle) {
  const ir::Limits& limits = bundle.program.limits;
  if (fixed.target == 0 || limits.max_errors != 0 || limits.suppress_handler_errors) return;
  Uses uses;
  for (const abi::Handler& handler : bundle.handlers)
    if (handler.placement != abi::Placement::host) uses.add(bundle.program, handler.body);
  const auto could_be_seen = [&](const Addition& each) { return uses.otherwise_used.contains(each.global); };
  std::set<std::uint32_t> unsuited;  // handlers, since their sites may share one program
  for (std::uint32_t index = 0; index < bundle.sites.size(); ++index) {
    const abi::Site& site = bundle.sites[index];
    if (fixed.by_site.contains(index) || unsuited.contains(site.handler)) continue;
    auto additions = rehearse(bundle, site, fixed.target, Rehearsal::Process::target);
    // With no key to look up, the real handler is as quick.
    if (additions && std::ranges::any_of(*additions, &Addition::has_keys) &&
        std::ranges::none_of(*additions, could_be_seen)) {
      fixed.in_target[index] = std::move(*additions);
    } else {
      unsuited.insert(site.handler);
    }
  }
  std::erase_if(fixed.in_target,
                [&](const auto& site) { return unsuited.contains(bundle.sites[site.first].handler); });
}

}  // namespace

FixedAdditions find_fixed_additions(const abi::Bundle& bundle, std::int64_t target) {
  FixedAdditions fixed{.target = target};
  for (std::uint32_t site = 0; site < bundle.sites.size(); ++site) {
    if (auto additions = rehearse(bundle, bundle.sites[site], target, Rehearsal::Process::any))
      fixed.by_site[site] = std::move(*additions);
  }
  while (!fixed.by_site.empty() && drop_what_others_could_see(fixed, bundle)) {
  }
  find_additions_in_target(fixed, bundle);
  return fixed;
}

}  // namespace spile::host
