// Runs the IR passes on a script, with the IR validated after each.
#pragma once

#include <algorithm>
#include <string>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/passes.hpp"
#include "platform/bundle/validate.hpp"
#include "testsuite/unit/lowering/lowered.hpp"

namespace spile {

// A script may use `probe event` for something that the kernel raises, and tid().
class Compiled {
 public:
  explicit Compiled(const std::string& script, ir::PassOptions options = {}, const ir::Limits& limits = {}) {
    const std::string prelude =
        "probe event = timer.s(99) {} function tid() { return __pid_tgid() & 0xffffffff }\n";
    bundle = lower(prelude + script, {.display_globals = false, .limits = limits});
    for (abi::Site& site : bundle.sites) {
      if (site.name == "event") site.event = abi::TracepointEvent{"kernel", "event"};
    }
    options.after_pass = [&](std::string_view) { abi::validate_program(bundle.program, true); };
    ir::run_passes(bundle, options);
  }

  [[nodiscard]] ir::GlobalId id_of(const std::string& name) const {
    const auto found = std::ranges::find(bundle.program.globals, name, &ir::Global::name);
    REQUIRE(found != bundle.program.globals.end());
    return found - bundle.program.globals.begin();
  }
  [[nodiscard]] const ir::Global& global(const std::string& name) const {
    return bundle.program.globals[id_of(name)];
  }
  [[nodiscard]] const abi::Sharing& sharing(const std::string& name) const {
    return bundle.sharing[id_of(name)];
  }

  // Probes are counted from 0, in the order written.
  [[nodiscard]] const abi::Handler& handler(std::size_t probe) const {
    return bundle.handlers[bundle.sites.at(probe).handler];
  }
  [[nodiscard]] const ir::Function& body(std::size_t probe) const {
    return bundle.program.functions[handler(probe).body];
  }
  [[nodiscard]] int count(ir::Op op) const { return spile::count(bundle, op); }

  abi::Bundle bundle;
};

}  // namespace spile
