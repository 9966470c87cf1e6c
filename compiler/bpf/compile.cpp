#include "compiler/bpf/compile.hpp"

#include <algorithm>
#include <set>

#include "compiler/bpf/emitter.hpp"
#include "compiler/bpf/objects.hpp"
#include "runtime/abi/forms.hpp"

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

}  // namespace

abi::BpfImage compile(const abi::Bundle& bundle) {
  const ir::CallGraph calls(bundle.program);
  const ArenaLayout layout(bundle);
  const std::vector<std::set<abi::Form>> forms = forms_needed(bundle);
  abi::BpfImage image;
  std::uint32_t slot_size = 0;
  std::size_t shortcuts_left = 1000;  // by weight: they take LLVM several times as long as calls do
  Code code;
  for (std::uint32_t handler = 0; handler < forms.size(); ++handler) {
    if (forms[handler].empty()) continue;
    HandlerPlan plan = plan_handler(bundle, calls, bundle.handlers[handler], layout.stage_size());
    plan.takes_shortcuts &= plan.weight <= shortcuts_left;
    if (plan.takes_shortcuts) shortcuts_left -= plan.weight;
    slot_size = std::max(slot_size, plan.slot_size);
    Emitter emitter(code, bundle, calls, layout, handler, plan);
    for (const abi::Form form : forms[handler])
      image.entries.push_back({handler, form, emitter.emit_entry(form)});
  }
  image.routines = gather_routines(image.entries.empty() ? "" : code.compile());
  image.arena = layout.finish(slot_size);
  return image;
}

}  // namespace spile::bpf
