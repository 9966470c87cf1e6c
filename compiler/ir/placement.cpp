#include <algorithm>
#include <map>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/flow.hpp"
#include "compiler/ir/steps.hpp"
#include "platform/bundle/forms.hpp"

namespace spile::ir {
namespace {

using abi::Placement;
using SharingKind = abi::Sharing::Kind;

constexpr std::size_t bank_count = 64;  // the bits of the bank word

enum class Occasion : std::uint8_t {
  lifecycle,  // while no other handler runs
  request,    // raised by staprun, beside the kernel's handlers
  file,       // likewise, unless a module offers the file
  timer,      // raised by either
  event,      // raised by the kernel
};

Occasion occasion_of(const abi::Site& site) {
  if (std::holds_alternative<abi::LifecycleEvent>(site.event)) return Occasion::lifecycle;
  if (std::holds_alternative<abi::TimerEvent>(site.event)) return Occasion::timer;
  const auto* file = std::get_if<abi::FileEvent>(&site.event);
  if (file != nullptr && file->path != abi::FileEvent::standard_input) return Occasion::file;
  return abi::kernel_forms(site, 0).empty() ? Occasion::request : Occasion::event;
}

// Leaves one handler for each handler and occasion that a site uses, each with a body of its own.
std::vector<Occasion> split_by_occasion(abi::Bundle& bundle) {
  std::vector<Function>& functions = bundle.program.functions;
  std::map<std::pair<std::uint32_t, Occasion>, std::uint32_t> numbers;
  std::vector<bool> owned(functions.size());
  std::vector<abi::Handler> handlers;
  std::vector<Occasion> occasions;
  for (abi::Site& site : bundle.sites) {
    const Occasion occasion = occasion_of(site);
    const auto [entry, added] = numbers.try_emplace({site.handler, occasion}, handlers.size());
    if (added) {
      abi::Handler& handler = handlers.emplace_back(bundle.handlers[site.handler]);
      occasions.push_back(occasion);
      if (owned[handler.body]) {
        functions.push_back(Function(functions[handler.body]));
        handler.body = functions.size() - 1;
      } else {
        owned[handler.body] = true;
      }
    }
    site.handler = entry->second;
  }
  bundle.handlers = std::move(handlers);
  return occasions;
}

class Placer {
 public:
  explicit Placer(abi::Bundle& bundle)
      : bundle_(bundle),
        program_(bundle.program),
        occasions_(split_by_occasion(bundle)),
        effects_(effects_of(program_)) {}

  void run(const PassOptions& options) {
    merges_ = options.merges;
    for (std::size_t index = 0; index < occasions_.size(); ++index) {
      abi::Handler& handler = bundle_.handlers[index];
      const Effects& effects = effects_[handler.body];
      handler.registers_read = effects.registers;
      handler.reads_site = effects.reads_site;
      // The kernel keeps perf events from programs that may sleep.
      handler.reads_user_memory = effects.reads_user_memory && !effects.reads_counter;
      const bool samples =
          occasions_[index] == Occasion::timer && (effects.reads_task || effects.registers != 0);
      if (occasions_[index] == Occasion::event || samples ||
          (occasions_[index] == Occasion::file && options.for_module)) {
        handler.placement = Placement::kernel;
      } else {
        handler.placement =
            options.force_kernel || effects.runs_only_in_kernel ? Placement::triggered : Placement::host;
      }
    }
    while (!share_globals()) {
    }
  }

 private:
  // Fails if it had to move a handler into the kernel, since that changes what the kernel uses.
  bool share_globals() {
    std::vector<std::uint8_t> kernel_access(program_.globals.size());
    std::vector<std::vector<abi::Handler*>> host_users(program_.globals.size());
    for (std::size_t index = 0; index < occasions_.size(); ++index) {
      abi::Handler& handler = bundle_.handlers[index];
      handler.banks = 0;
      for (const auto& [global, access] : effects_[handler.body].globals) {
        if (handler.placement != Placement::host) {
          kernel_access[global] |= access;
        } else if (occasions_[index] != Occasion::lifecycle) {
          host_users[global].push_back(&handler);
        }
      }
    }
    bundle_.sharing.assign(program_.globals.size(), {});
    // Globals that the same handlers use can change banks together.
    std::map<std::vector<abi::Handler*>, std::uint8_t> banks;
    for (GlobalId global = 0; global < program_.globals.size(); ++global) {
      if (kernel_access[global] == 0) continue;
      const std::vector<abi::Handler*>& users = host_users[global];
      abi::Sharing& sharing = bundle_.sharing[global];
      sharing.kind = sharing_for(global, kernel_access[global], users);
      if (sharing.banked() && banks.size() == bank_count && !banks.contains(users)) {
        sharing.kind = SharingKind::kernel;
      }
      if (sharing.kind == SharingKind::kernel && !users.empty()) {
        for (abi::Handler* user : users) user->placement = Placement::triggered;
        return false;
      }
      if (!sharing.banked()) continue;
      sharing.bank = banks.try_emplace(users, banks.size()).first->second;
      for (abi::Handler* user : users) user->banks |= std::uint64_t{1} << sharing.bank;
    }
    return true;
  }

  [[nodiscard]] SharingKind sharing_for(GlobalId global, std::uint8_t kernel_access,
                                        const std::vector<abi::Handler*>& users) const {
    const auto all_users = [&](auto test) { return std::all_of(users.begin(), users.end(), test); };
    const auto only_reads = [&](const abi::Handler* user) {
      return effects_[user->body].globals.at(global) == reads;
    };
    if (kernel_access == reads && all_users(only_reads)) return SharingKind::copied;
    if (users.empty()) return SharingKind::kernel;
    if (kernel_access == adds && !may_catch_overflow(global)) return SharingKind::added;
    // A host hands over all that it has, or else plan_merging() refuses the script.
    if (merges_ && program_.globals[global].keeps(Statistic::variance)) return SharingKind::taken;
    const auto empties = [&](const abi::Handler* user) { return leaves_empty(user->body, global); };
    return all_users(empties) ? SharingKind::taken : SharingKind::kernel;
  }

  // staprun finds the overflow of an array that it keeps only later, when no `try` can catch it.
  [[nodiscard]] bool may_catch_overflow(GlobalId global) const {
    if (program_.globals[global].capacity == 0) return false;
    const auto inserts = [&](const Instruction& each) {
      return each.op == Op::call ? effects_[each.subject].globals.contains(global)
                                 : each.op == Op::insert && each.subject == global;
    };
    return std::ranges::any_of(program_.functions, [&](const Function& function) {
      return std::ranges::any_of(function.blocks, [&](const Block& block) {
        return block.on_fault != none && std::ranges::any_of(block.code, inserts);
      });
    });
  }

  [[nodiscard]] bool empty_after(const Instruction& instruction, GlobalId global, bool empty_before) const {
    if (instruction.op == Op::call) {
      const auto& used = effects_[instruction.subject].globals;
      const auto access = used.find(global);
      if (access == used.end() || access->second == reads) return empty_before;
      return !program_.functions[instruction.subject].counts_nesting &&
             leaves_empty(instruction.subject, global);
    }
    if (instruction.subject != global || access_of(program_, instruction) <= reads) return empty_before;
    if (instruction.op == Op::sort || instruction.op == Op::erase) return empty_before;
    return instruction.op == Op::clear ||
           (instruction.op == Op::set && instruction.arguments == std::vector{Operand::integer(0)});
  }

  // Whether the global is empty at every return, whatever it held before.
  [[nodiscard]] bool leaves_empty(FunctionId id, GlobalId global) const {
    const Function& function = program_.functions[id];
    std::vector<bool> empty_at_start(function.blocks.size(), true);
    empty_at_start[0] = false;
    for (bool changed = true; changed;) {
      changed = false;
      for (BlockId number = 0; number < function.blocks.size(); ++number) {
        const Block& block = function.blocks[number];
        bool empty = empty_at_start[number];
        for (const Instruction& instruction : block.code) empty = empty_after(instruction, global, empty);
        const bool raises = !block.code.empty() && block.code.back().op == Op::raise;
        if (block.end.kind == Terminator::Kind::leave && !empty && !raises) return false;
        for_each_successor(block, [&](BlockId next) {
          if (!empty_at_start[next] || (empty && next != block.on_fault)) return;
          empty_at_start[next] = false;
          changed = true;
        });
      }
    }
    return true;
  }

  abi::Bundle& bundle_;
  const Program& program_;
  std::vector<Occasion> occasions_;  // by handler
  std::vector<Effects> effects_;     // by function
  bool merges_ = false;
};

}  // namespace

void place_handlers(abi::Bundle& bundle, const PassOptions& options) { Placer(bundle).run(options); }

}  // namespace spile::ir
