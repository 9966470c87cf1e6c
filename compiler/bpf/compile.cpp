#include "compiler/bpf/compile.hpp"

#include <algorithm>
#include <future>
#include <memory>
#include <set>
#include <utility>

#include "compiler/bpf/objects.hpp"
#include "compiler/bpf/subprogram.hpp"
#include "platform/bundle/forms.hpp"

namespace spile::bpf {
namespace {

// By handler.
std::vector<std::set<abi::Form>> forms_needed(const abi::Bundle& bundle) {
  std::vector<std::set<abi::Form>> forms(bundle.handlers.size());
  for (const abi::Site& site : bundle.sites) {
    const abi::Handler& handler = bundle.handlers[site.handler];
    if (handler.placement == abi::Placement::triggered) forms[site.handler].insert(abi::Form::triggered);
    if (handler.placement != abi::Placement::kernel) continue;
    for (const abi::Form form : abi::kernel_forms(site, handler.registers_read))
      forms[site.handler].insert(form);
  }
  return forms;
}

// Short handlers go through LLVM's back end, in batches and on as many CPUs as there are. The batches do not
// depend on that number. All others are compiled quickly.
class Batches {
 public:
  // Where to write this handler.
  Code& room_for(const HandlerPlan& plan) {
    if (quick_weight_ >= least_weight) finish_quick_batch();
    if (weight_ >= least_weight) start_compiling();
    const bool is_quick = !plan.takes_shortcuts;
    std::unique_ptr<Code>& code = is_quick ? quick_code_ : code_;
    if (!code) code = std::make_unique<Code>();
    (is_quick ? quick_weight_ : weight_) += plan.weight;
    return *code;
  }

  std::vector<abi::BpfRoutine> finish() {
    if (quick_code_) finish_quick_batch();
    if (code_) add(code_->compile());
    for (std::future<Routines>& batch : started_) add(batch.get());
    return std::move(routines_);
  }

 private:
  using Routines = std::vector<abi::BpfRoutine>;
  static constexpr std::size_t least_weight = 100;  // less is not worth setting LLVM up for

  void add(Routines more) { std::ranges::move(more, std::back_inserter(routines_)); }

  void finish_quick_batch() {
    add(std::exchange(quick_code_, {})->compile_quickly());
    quick_weight_ = 0;
  }

  void start_compiling() {
    started_.push_back(
        std::async([code = std::move(code_)]() mutable { return std::exchange(code, {})->compile(); }));
    weight_ = 0;
  }

  std::unique_ptr<Code> code_, quick_code_;
  std::size_t weight_ = 0, quick_weight_ = 0;
  std::vector<std::future<Routines>> started_;
  Routines routines_;
};

}  // namespace

abi::BpfImage compile(const abi::Bundle& bundle) {
  const ir::CallGraph calls(bundle.program);
  const layout::ArenaLayout arena(bundle);
  const std::vector<std::set<abi::Form>> forms = forms_needed(bundle);
  abi::BpfImage image;
  std::uint32_t slot_size = 0;
  std::size_t shortcuts_left = 1000;  // by weight: they take LLVM several times as long as calls do
  Batches batches;
  for (std::uint32_t handler = 0; handler < forms.size(); ++handler) {
    if (forms[handler].empty()) continue;
    HandlerPlan plan = plan_handler(bundle, calls, arena, bundle.handlers[handler]);
    plan.takes_shortcuts &= plan.weight <= shortcuts_left;
    plan.prints_at_once &= plan.takes_shortcuts;
    if (plan.takes_shortcuts) shortcuts_left -= plan.weight;
    slot_size = std::max(slot_size, plan.slot_size);
    const Handler planned{batches.room_for(plan), bundle, bundle.program, calls, arena, plan, handler};
    const Value step = plan.is_machine() ? write_machine(planned) : Value{};
    for (const abi::Form form : forms[handler])
      image.entries.push_back({handler, form, write_entry(planned, form, step)});
  }
  // A finisher is compiled as if it were one more handler.
  std::uint32_t number = forms.size();
  for (const auto& [lock, finisher] : arena.finishers()) {
    HandlerPlan plan = plan_handler(bundle, calls, arena, {.body = finisher});
    plan.takes_shortcuts = plan.prints_at_once = false;
    slot_size = std::max(slot_size, plan.slot_size);
    write_finisher({batches.room_for(plan), bundle, bundle.program, calls, arena, plan, number++}, lock);
  }
  image.routines = with_library(batches.finish(), bundle.machine);
  image.arena = arena.finish(slot_size);
  return image;
}

}  // namespace spile::bpf
