#include "runtime/host/bpf/programs.hpp"

#include <bpf/bpf.h>
#include <bpf/btf.h>

#include <unistd.h>
#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

#include "platform/bundle/storage.hpp"
#include "platform/ir/operations.hpp"
#include "runtime/host/bpf/adapters.hpp"
#include "runtime/host/bpf/assembler.hpp"

namespace spile::host {
namespace {

constexpr std::size_t most_parameters = 5;
constexpr std::size_t log_size = 16 << 20;
constexpr std::size_t log_tail = 1500;

// What a 64-bit load of a symbol becomes.
struct Binding {
  std::uint8_t source = 0;  // a BPF_PSEUDO_ kind, or 0 for a number
  std::uint64_t value = 0;
};

// Code that uses an absent map is dead, and the verifier never looks at it.
Binding map_binding(int fd) {
  return fd < 0 ? Binding{} : Binding{BPF_PSEUDO_MAP_FD, static_cast<std::uint64_t>(fd)};
}

std::map<std::string, Binding> bindings(const abi::Bundle& bundle, const Arena& arena, SharedMaps maps,
                                        const LoadRequest& request) {
  const spile_header& header = arena.header();
  const std::uint64_t longest = bundle.program.limits.max_string_length - 1;
  const spile_site_source source = request.site                    ? SPILE_SITE_CONSTANT
                                   : request.path_to_uprobe_offset ? SPILE_SITE_OFFSET
                                   : request.site_cell >= 0        ? SPILE_SITE_CELL
                                                                   : SPILE_SITE_COOKIE;
  const auto path = request.path_to_uprobe_offset.value_or(std::array<std::uint32_t, 4>{});
  return {{"spile_arena", {BPF_PSEUDO_MAP_VALUE, static_cast<std::uint64_t>(maps.arena)}},
          {"spile_ring", map_binding(maps.ring)},
          {"spile_segments", map_binding(maps.segments)},
          {"spile_no_segments", map_binding(maps.no_segments)},
          {"spile_last_near_ref", {0, maps.segments >= 0 ? SPILE_SEGMENT_BASE - 1 : UINT64_MAX}},
          {"spile_site_cell", map_binding(request.site_cell)},
          {"spile_perf_events", map_binding(request.counters)},
          {"spile_has_perf_events", {0, request.counters >= 0}},
          {"spile_task_utask", {0, path[0]}},
          {"spile_utask_dispatch", {0, path[1]}},
          {"spile_dispatch_uprobe", {0, path[2]}},
          {"spile_uprobe_place", {0, path[3]}},
          {"spile_has_heap", {0, maps.segments >= 0}},
          {"spile_last_window", {0, arena.size() - SPILE_WINDOW}},
          {"spile_last_string", {0, arena.size() - abi::buffer_size(longest)}},
          {"spile_string_limit", {0, longest}},
          {"spile_slots", {0, header.slots}},
          {"spile_cpu_slots_size", {0, header.slot_size * SPILE_SLOTS_PER_CPU}},
          {"spile_last_slot", {0, header.heap - header.slot_size}},
          {"spile_record_limit", {0, abi::word_size + bundle.bpf.arena.stage_size}},
          {"spile_page_size", {0, static_cast<std::uint64_t>(getpagesize())}},
          {"spile_sleepable", {0, request.sleepable}},
          {"spile_may_be_preempted", {0, request.may_be_preempted}},
          {"spile_site_source", {0, source}},
          {"spile_site", {0, request.site.value_or(0)}}};
}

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
  for (const abi::BpfRoutine& routine : bundle_.bpf.routines) {
    const bool is_entry =
        routine.name == abi::BpfImage::service ||
        std::any_of(bundle_.bpf.entries.begin(), bundle_.bpf.entries.end(),
                    [&](const abi::BpfEntry& entry) { return entry.routine == routine.name; });
    const bool global = routine.global && !is_entry;
    routine_numbers_[routine.name] = routine_types_.size();
    routine_types_.push_back(
        check_bpf(btf__add_func(types, routine.name.c_str(), global ? BTF_FUNC_GLOBAL : BTF_FUNC_STATIC,
                                prototypes.at(global ? routine.parameters : 0)),
                  action));
  }
  check_bpf(btf__load_into_kernel(types), action);
}

Programs::Linked Programs::link(const std::string& entry, const LoadRequest& request,
                                InterruptSwitches switches) const {
  const std::map<std::string, Binding> values = bindings(bundle_, arena_, maps_, request);
  Linked linked;
  std::vector<std::size_t> order;
  std::map<std::size_t, std::size_t> starts;
  const auto start_of = [&](std::size_t number) {
    const auto [start, added] = starts.try_emplace(number, linked.code.size());
    if (added) {
      order.push_back(number);
      linked.functions.push_back(
          {static_cast<__u32>(start->second), static_cast<__u32>(routine_types_[number])});
      for (const std::uint64_t word : bundle_.bpf.routines[number].code)
        linked.code.push_back(std::bit_cast<bpf_insn>(word));
    }
    return start->second;
  };
  start_of(routine_numbers_.at(entry));
  starts[order[0]] = adapt_entry(linked.code, request, switches);
  for (std::size_t index = 0; index < order.size(); ++index) {
    for (const abi::BpfReference& reference : bundle_.bpf.routines[order[index]].references) {
      const std::size_t at = starts[order[index]] + reference.instruction;
      if (const auto routine = routine_numbers_.find(reference.symbol); routine != routine_numbers_.end()) {
        const std::size_t target = start_of(routine->second);
        bpf_insn& instruction = linked.code.at(at);
        instruction.src_reg = BPF_CLASS(instruction.code) == BPF_JMP ? BPF_PSEUDO_CALL : BPF_PSEUDO_FUNC;
        instruction.imm = static_cast<int>(target - at - 1);
        continue;
      }
      // Only on demand, as it takes the kernel's BTF.
      const Binding binding = reference.symbol == "spile_task_name_offset"
                                  ? Binding{0, task_name_offset(bundle_)}
                                  : values.at(reference.symbol);
      bpf_insn& low = linked.code.at(at);
      linked.code.at(at + 1).imm =
          low.imm + static_cast<int>(reference.offset) + static_cast<int>(binding.value >> 32);
      low.src_reg = binding.source;
      low.imm = static_cast<int>(binding.value);
    }
  }
  if (!request.sleepable) remove_sleeping_calls(linked.code);
  return linked;
}

// Gives a descriptor or a negative errno.
int Programs::try_load(const std::string& entry, const LoadRequest& request, InterruptSwitches switches,
                       std::string* log) const {
  const Linked linked = link(entry, request, switches);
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
  return bpf_prog_load(static_cast<bpf_prog_type>(request.program_type), entry.c_str(), "Dual MIT/GPL",
                       linked.code.data(), linked.code.size(), &options);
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

// Nothing on its CPU can then come between a handler and the release of its lock, but an NMI. The kernel
// offers this from Linux 6.14, and lets such a program call our routines from 6.15. Gives no descriptor
// before that.
Descriptor Programs::load_with_interrupts_off(const std::string& entry, const LoadRequest& request) {
  const std::uint32_t save = kernel_types.function("bpf_local_irq_save");
  if (save == 0) return {};
  LoadRequest unbroken = request;
  unbroken.may_be_preempted = false;
  return Descriptor(try_load(entry, unbroken, {save, kernel_types.function("bpf_local_irq_restore")}));
}

int Programs::load(const LoadRequest& request) {
  const auto entry = std::ranges::find_if(bundle_.bpf.entries, [&](const abi::BpfEntry& each) {
    return each.handler == request.handler && each.form == request.form;
  });
  if (entry == bundle_.bpf.entries.end())
    throw std::runtime_error("the bundle has no BPF program for one of its sites");
  const bool has_events =
      std::ranges::count(bundle_.handlers, abi::Placement::kernel, &abi::Handler::placement) != 0;
  const auto start = std::chrono::steady_clock::now();
  Descriptor program;
  if (has_events && !request.sleepable &&
      takes_lock(bundle_.program.functions[bundle_.handlers[request.handler].body]))
    program = load_with_interrupts_off(entry->routine, request);
  if (!program) program = load(entry->routine, request);
  time_loading += std::chrono::steady_clock::now() - start;
  return loaded_.emplace(request.handler, std::move(program))->second.get();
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
