#include "runtime/host/bpf/programs.hpp"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "platform/base/threads.hpp"
#include "platform/bundle/storage.hpp"
#include "platform/ir/operations.hpp"
#include "runtime/host/bpf/adapters.hpp"
#include "runtime/host/bpf/assembler.hpp"
#include "runtime/host/bpf/bindings.hpp"
#include "runtime/host/bpf/instruction_facts.hpp"

namespace spile::host {
namespace {

constexpr std::size_t most_parameters = 5;
constexpr std::size_t log_size = 16 << 20;
constexpr std::size_t log_tail = 1500;

// From Linux 6.18, the verifier takes a routine for one that sleeps even if the call can never be reached.
void remove_sleeping_calls(std::vector<bpf_insn>& code) {
  for (bpf_insn& instruction : code) {
    if (calls_helper(instruction, BPF_FUNC_copy_from_user)) instruction.imm = BPF_FUNC_probe_read_user;
  }
}

bool takes_lock(const ir::Function& body) {
  return std::ranges::any_of(body.blocks, [](const ir::Block& block) {
    return std::ranges::any_of(block.code, [](const ir::Instruction& each) {
      return ir::operation(each.op).subject == ir::Subject::a_lock;
    });
  });
}

}  // namespace

int check_bpf(int result, const std::string& action) {
  if (result >= 0) return result;
  throw_errno(result == -EPERM ? action + " (this takes root, or CAP_BPF and CAP_PERFMON)" : action, -result);
}

struct Programs::Linked {
  std::string name;
  LoadRequest request;
  std::vector<bpf_insn> code;
  std::vector<bpf_func_info> functions;
};

Programs::Programs(const abi::Bundle& bundle, const Arena& arena, SharedMaps maps)
    : bundle_(bundle), arena_(arena), maps_(maps), types_(btf__new_empty(), btf__free) {
  if (!types_) throw_errno("cannot describe the script's programs");
  describe_routines();
}

// The verifier learns from BTF which subprograms are global, and that their arguments are numbers.
void Programs::describe_routines() {
  const std::string action = "cannot describe the script's programs to the kernel";
  btf* types = types_.get();
  const int word = check_bpf(btf__add_int(types, "long", abi::word_size, BTF_INT_SIGNED), action);
  std::array<int, most_parameters + 1> prototypes{};
  for (std::size_t count = 0; count < prototypes.size(); ++count) {
    prototypes.at(count) = check_bpf(btf__add_func_proto(types, word), action);
    for (std::size_t index = 0; index < count; ++index)
      check_bpf(btf__add_func_param(types, "word", word), action);
  }
  std::unordered_set<std::string_view> entries{abi::BpfImage::service};
  for (const abi::BpfEntry& entry : bundle_.bpf.entries) entries.insert(entry.routine);
  for (const abi::BpfRoutine& routine : bundle_.bpf.routines) {
    const bool global = routine.global && !entries.contains(routine.name);
    routine_numbers_[routine.name] = routine_types_.size();
    routine_types_.push_back(
        check_bpf(btf__add_func(types, routine.name.c_str(), global ? BTF_FUNC_GLOBAL : BTF_FUNC_STATIC,
                                prototypes.at(global ? routine.parameters : 0)),
                  action));
  }
  check_bpf(btf__load_into_kernel(types), action);
}

// Most routines come out the same for every program, so they are kept by the values of their symbols.
const RoutineCode& Programs::specialized(std::uint32_t number, const Bindings& bindings) {
  const abi::BpfRoutine& routine = bundle_.bpf.routines[number];
  std::vector<Binding> values;
  for (const abi::BpfReference& reference : routine.references)
    if (!routine_numbers_.contains(reference.symbol)) values.push_back(bindings.of(reference));
  std::vector<std::uint64_t> key{number};
  std::ranges::transform(values, std::back_inserter(key), &Binding::value);
  if (const auto known = specialized_.find(key); known != specialized_.end()) return known->second;

  RoutineCode code{std::vector<bpf_insn>(routine.code.size()), {}, !routine.global};
  std::memcpy(code.instructions.data(), routine.code.data(), routine.code.size() * sizeof(bpf_insn));
  auto value = values.begin();
  for (const abi::BpfReference& reference : routine.references) {
    bpf_insn& instruction = code.instructions.at(reference.instruction);
    if (const auto other = routine_numbers_.find(reference.symbol); other != routine_numbers_.end()) {
      const abi::BpfRoutine& used = bundle_.bpf.routines[other->second];
      instruction.src_reg = instruction.code == any_call ? BPF_PSEUDO_CALL : BPF_PSEUDO_FUNC;
      code.uses.push_back({reference.instruction, other->second,
                           static_cast<std::uint8_t>(used.global ? used.parameters : most_parameters)});
      continue;
    }
    if (instruction.code == wide_load)
      code.instructions.at(reference.instruction + 1).imm =
          instruction.imm + static_cast<int>(value->value >> 32);
    instruction.src_reg = value->source;
    instruction.imm = static_cast<int>(value++->value);
  }
  return specialized_[key] = specialize(code);
}

Programs::Linked Programs::link(const std::string& entry, LoadRequest request, InterruptSwitches switches) {
  if (switches.save != 0) request.may_be_preempted = false;
  const Bindings bindings(bundle_, arena_, maps_, request, kernel_types);
  Linked linked{entry, request};
  std::vector<std::pair<const RoutineCode*, std::size_t>> placed;
  std::map<std::uint32_t, std::size_t> starts;
  const auto start_of = [&](std::uint32_t number) {
    const auto [start, added] = starts.try_emplace(number, linked.code.size());
    if (added) {
      const RoutineCode& code = specialized(number, bindings);
      placed.emplace_back(&code, start->second);
      linked.functions.push_back(
          {static_cast<__u32>(start->second), static_cast<__u32>(routine_types_[number])});
      linked.code.insert(linked.code.end(), code.instructions.begin(), code.instructions.end());
    }
    return start->second;
  };
  start_of(routine_numbers_.at(entry));
  placed[0].second = adapt_entry(linked.code, request, switches);
  for (std::size_t index = 0; index < placed.size(); ++index) {
    const auto [code, start] = placed[index];
    for (const RoutineCode::Use& use : code->uses) {
      const std::size_t at = start + use.instruction, target = start_of(use.routine);
      linked.code.at(at).imm = static_cast<int>(target - at - 1);
    }
  }
  if (!request.sleepable) remove_sleeping_calls(linked.code);
  return linked;
}

// This and try_load() give a descriptor or a negative errno.
int Programs::submit(const Linked& linked, std::string* log) const {
  const LoadRequest& request = linked.request;
  bpf_prog_load_opts options{};
  options.sz = sizeof options;
  options.expected_attach_type = static_cast<bpf_attach_type>(request.attach_type);
  options.attach_btf_id = request.attach_btf_id;
  options.attach_btf_obj_fd = request.attach_btf_fd;
  options.prog_flags = request.sleepable ? BPF_F_SLEEPABLE : 0;
  options.prog_btf_fd = btf__fd(types_.get());
  options.func_info = linked.functions.data();
  options.func_info_cnt = linked.functions.size();
  options.func_info_rec_size = sizeof(bpf_func_info);
  if (log != nullptr) {
    options.log_level = 1;
    options.log_buf = log->data();
    options.log_size = log->size();
  }
  return bpf_prog_load(static_cast<bpf_prog_type>(request.program_type), linked.name.c_str(), "Dual MIT/GPL",
                       linked.code.data(), linked.code.size(), &options);
}

int Programs::try_load(const std::string& entry, const LoadRequest& request, InterruptSwitches switches,
                       std::string* log) {
  const int result = submit(link(entry, request, switches), log);
  if (result >= 0 || result == -EPERM || !request.loads_plainly) return result;
  // Each kernel has rules of its own for which pointers a program may follow. The helpers work on all.
  LoadRequest cautious = request;
  cautious.loads_plainly = false;
  return try_load(entry, cautious, switches, log);
}

Descriptor Programs::load(const std::string& entry, const LoadRequest& request) {
  const int result = try_load(entry, request, {});
  if (result >= 0 || result == -EPERM) return Descriptor(check_bpf(result, "cannot load a BPF program"));

  std::string log(log_size, '\0');
  const Descriptor second_try(try_load(entry, request, {}, &log));
  log.resize(log.find('\0'));
  log.erase(0, log.size() - std::min(log.size(), log_tail));
  throw_errno(
      "the kernel refused a BPF program. That is no mistake in the script, which --runtime=kernel may still "
      "run:\n" +
          log,
      -result);
}

// With interrupts off, nothing on its CPU can come between a handler and the release of its lock, but an NMI.
// The kernel offers this from Linux 6.14, and lets such a program call our routines from 6.15.
InterruptSwitches Programs::switches_for(const LoadRequest& request) {
  const bool has_events =
      std::ranges::count(bundle_.handlers, abi::Placement::kernel, &abi::Handler::placement) != 0;
  if (!has_events || request.sleepable ||
      !takes_lock(bundle_.program.functions[bundle_.handlers[request.handler].body]))
    return {};
  return {optional_function(bundle_, kernel_types, abi::save_interrupts),
          optional_function(bundle_, kernel_types, abi::restore_interrupts)};
}

const std::string& Programs::entry_of(std::uint32_t handler, abi::Form form) const {
  const auto entry = std::ranges::find_if(bundle_.bpf.entries, [&](const abi::BpfEntry& each) {
    return each.handler == handler && each.form == form;
  });
  if (entry == bundle_.bpf.entries.end())
    throw std::runtime_error("the bundle has no BPF program for one of its sites");
  return entry->routine;
}

bool Programs::gains_from_typed_arguments(std::uint32_t handler) {
  const auto starts_at_argument = [](const abi::BpfReference& reference) {
    const auto path = abi::MemberPath::of_symbol(reference.symbol);
    return path && path->root != abi::MemberPath::current_task;
  };
  const std::uint32_t entry = routine_numbers_.at(entry_of(handler, abi::Form::arguments));
  return std::ranges::any_of(bundle_.bpf.routines[entry].references, starts_at_argument) &&
         has_guarded_loads(bundle_, kernel_types) &&
         optional_function(bundle_, kernel_types, abi::cast_pointer) == 0;
}

bool Programs::reads_kernel_stack(std::uint32_t handler, abi::Form form) const {
  return std::ranges::any_of(
      bundle_.bpf.routines[routine_numbers_.at(entry_of(handler, form))].code,
      [](auto word) { return calls_helper(std::bit_cast<bpf_insn>(word), BPF_FUNC_get_stack); });
}

int Programs::load(const LoadRequest& request) {
  const std::string& entry = entry_of(request.handler, request.form);
  const auto start = std::chrono::steady_clock::now();
  Descriptor program;
  if (const InterruptSwitches switches = switches_for(request); switches.save != 0)
    program = Descriptor(try_load(entry, request, switches));
  if (!program) program = load(entry, request);
  time_loading += std::chrono::steady_clock::now() - start;
  return keep(request, std::move(program));
}

std::vector<int> Programs::load_side_by_side(const std::vector<LoadRequest>& requests) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<Linked> programs;
  programs.reserve(requests.size());
  for (const LoadRequest& request : requests)
    programs.push_back(link(entry_of(request.handler, request.form), request, switches_for(request)));
  std::vector<int> results(programs.size());
  for_each_side_by_side(programs.size(),
                        [&](std::size_t index) { results[index] = submit(programs[index]); });
  for (std::size_t index = 0; index < results.size(); ++index)
    results[index] = results[index] >= 0 ? keep(requests[index], Descriptor(results[index])) : -1;
  time_loading += std::chrono::steady_clock::now() - start;
  return results;
}

// A hit that an understudy misses is nearly always one that it would have left alone.
int Programs::keep(const LoadRequest& request, Descriptor program) {
  if (!request.cue.is_understudy) return adopt(request.handler, std::move(program));
  understudied.insert(request.handler);
  return understudies_.emplace_back(std::move(program)).get();
}

int Programs::adopt(std::uint32_t handler, Descriptor program) {
  return loaded_.emplace(handler, std::move(program))->second.get();
}

int Programs::service() {
  if (!service_) service_ = load(abi::BpfImage::service, {.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT});
  return service_.get();
}

std::vector<std::uint64_t> Programs::recursion_misses() const {
  std::vector<std::uint64_t> misses(bundle_.handlers.size());
  for (const auto& [handler, program] : loaded_)
    misses[handler] += program_information(program.get()).recursion_misses;
  return misses;
}

}  // namespace spile::host
