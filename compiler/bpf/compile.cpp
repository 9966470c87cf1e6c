#include "compiler/bpf/compile.hpp"

#include <algorithm>
#include <future>
#include <memory>
#include <set>
#include <thread>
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

// Compiles the handlers in batches, on as many CPUs as there are. The batches do not depend on that number.
class Batches {
 public:
  // Where to write a handler of this weight.
  Code& room_for(std::size_t weight) {
    if (weight_ >= least_weight) start_compiling();
    if (!code_) code_ = std::make_unique<Code>();
    weight_ += weight;
    return *code_;
  }

  std::vector<std::string> finish() {
    if (!code_) return {};
    std::string last = code_->compile();
    while (objects_.size() < started_.size()) wait_for_oldest();
    objects_.push_back(std::move(last));
    return std::move(objects_);
  }

 private:
  static constexpr std::size_t least_weight = 100;  // less is not worth setting LLVM up for

  void wait_for_oldest() { objects_.push_back(started_[objects_.size()].get()); }

  void start_compiling() {
    if (started_.size() - objects_.size() >= std::max(1U, std::thread::hardware_concurrency()))
      wait_for_oldest();
    started_.push_back(
        std::async([code = std::move(code_)]() mutable { return std::exchange(code, {})->compile(); }));
    weight_ = 0;
  }

  std::unique_ptr<Code> code_;
  std::size_t weight_ = 0;
  std::vector<std::future<std::string>> started_;
  std::vector<std::string> objects_;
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
    if (plan.takes_shortcuts) shortcuts_left -= plan.weight;
    slot_size = std::max(slot_size, plan.slot_size);
    const Handler planned{batches.room_for(plan.weight), bundle, bundle.program, calls, arena, plan, handler};
    const Value step = plan.is_machine() ? write_machine(planned) : Value{};
    for (const abi::Form form : forms[handler])
      image.entries.push_back({handler, form, write_entry(planned, form, step)});
  }
  // A finisher is compiled as if it were one more handler.
  std::uint32_t number = forms.size();
  for (const auto& [lock, finisher] : arena.finishers()) {
    HandlerPlan plan = plan_handler(bundle, calls, arena, {.body = finisher});
    plan.takes_shortcuts = false;
    slot_size = std::max(slot_size, plan.slot_size);
    write_finisher({batches.room_for(plan.weight), bundle, bundle.program, calls, arena, plan, number++},
                   lock);
  }
  image.routines = gather_routines(batches.finish());
  image.arena = arena.finish(slot_size);
  return image;
}

}  // namespace spile::bpf
