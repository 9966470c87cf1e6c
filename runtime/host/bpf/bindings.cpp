#include "runtime/host/bpf/bindings.hpp"

#include <linux/bpf.h>
#include <unistd.h>

#include <algorithm>

#include "platform/arch/arch.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::host {
namespace {

// Code that uses an absent map is dead, and the verifier never looks at it.
Binding map_binding(int fd) {
  return fd < 0 ? Binding{} : Binding{BPF_PSEUDO_MAP_FD, static_cast<std::uint64_t>(fd)};
}

}  // namespace

bool has_guarded_loads(const abi::Bundle& bundle, KernelTypes& types) {
  return Arch::of_this_machine().always_guards_bpf_loads ||
         optional_function(bundle, types, abi::guard_of_loads) != 0;
}

Bindings::Bindings(const abi::Bundle& bundle, const Arena& arena, SharedMaps maps, const LoadRequest& request,
                   KernelTypes& types)
    : bundle_(bundle), arena_(arena), request_(request), types_(types) {
  const spile_header& header = arena.header();
  const std::uint64_t longest = bundle.program.limits.max_string_length - 1;
  const spile_site_source source = request.site                    ? SPILE_SITE_CONSTANT
                                   : request.path_to_uprobe_offset ? SPILE_SITE_OFFSET
                                   : request.site_cell >= 0        ? SPILE_SITE_CELL
                                                                   : SPILE_SITE_COOKIE;
  const auto path = request.path_to_uprobe_offset.value_or(std::array<std::uint32_t, 4>{});
  const auto any_global = [&](auto test) {
    return Binding{0, std::ranges::any_of(bundle.program.globals, test)};
  };
  values_ = {
      {"spile_arena", {BPF_PSEUDO_MAP_VALUE, static_cast<std::uint64_t>(maps.arena)}},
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
      {"spile_first_slot",
       {BPF_PSEUDO_MAP_VALUE, header.slots << 32 | static_cast<std::uint64_t>(maps.arena)}},
      {"spile_distance_to_last_slot", {0, header.heap - header.slot_size - header.slots}},
      {"spile_last_slot", {0, header.heap - header.slot_size}},
      {"spile_record_limit", {0, abi::word_size + bundle.bpf.arena.stage_size}},
      {"spile_page_size", {0, static_cast<std::uint64_t>(getpagesize())}},
      {"spile_sleepable", {0, request.sleepable}},
      {"spile_may_be_preempted", {0, request.may_be_preempted}},
      {"spile_has_wrapping_arrays", any_global(&ir::Global::wraps)},
      {"spile_has_thread_arrays", any_global(&ir::Global::per_thread)},
      {"spile_has_variances", any_global([](auto& each) { return each.keeps(ir::Statistic::variance); })},
      {"spile_has_histograms", any_global([](auto& each) { return each.histogram.bucket_count() != 0; })},
      {"spile_loads_arguments", {0, request.loads_plainly}},
      {"spile_site_source", {0, source}},
      {"spile_site", {0, request.site.value_or(0)}}};
}

// What takes the kernel's BTF is found only on demand.
Binding Bindings::of(const abi::BpfReference& reference) const {
  const std::string& symbol = reference.symbol;
  if (const auto found = values_.find(symbol); found != values_.end())
    return {found->second.source, found->second.value + (std::uint64_t{reference.offset} << 32)};
  if (symbol == "spile_site_word") return {0, word_of_site(reference.offset)};
  if (symbol == "spile_task_name_offset") return {0, task_name_offset(bundle_)};
  if (symbol == "spile_cast") return {BPF_PSEUDO_KFUNC_CALL, cast_function()};
  // Any structure will do whose first member is a number of 64 bits.
  if (symbol == "spile_cast_type") return {0, cast_function() != 0 ? types_.structure("timespec64") : 0};
  if (const auto path = abi::MemberPath::of_symbol(symbol)) return {0, may_follow(*path)};
  throw std::runtime_error("the bundle needs a newer staprun, which knows " + symbol);
}

std::uint64_t Bindings::word_of_site(std::uint32_t column) const {
  return arena_.at<spile_word>(column + request_.site.value_or(0) * abi::word_size);
}

bool Bindings::may_load_plainly() const {
  return request_.loads_plainly && has_guarded_loads(bundle_, types_);
}

// From Linux 6.2, this lets a program read any address with a plain load.
std::uint32_t Bindings::cast_function() const {
  return may_load_plainly() ? optional_function(bundle_, types_, abi::cast_pointer) : 0;
}

bool Bindings::may_follow(const abi::MemberPath& path) const {
  if (!may_load_plainly() || cast_function() != 0) return false;
  if (path.root == abi::MemberPath::current_task)
    return types_.has_path(types_.structure("task_struct"), path.offsets, path.size);
  return request_.attach_btf_id != 0 && request_.attach_btf_fd == 0 &&
         types_.has_path(types_.structure_of_argument(request_.attach_btf_id, path.root), path.offsets,
                         path.size);
}

}  // namespace spile::host
