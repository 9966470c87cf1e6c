#include "compiler/probes/blocklist.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "compiler/probes/family.hpp"

namespace spile::probes {
namespace {

constexpr const char* discarded = "its code only runs while the kernel or module starts or stops";
constexpr const char* untraceable = "the kernel forbids probes in its entry and exception code";

struct Bounds {
  const char *start, *end, *why;
};
constexpr std::array<Bounds, 6> kernel_bounds{{
    {"__init_begin", "__init_end", discarded},
    {"__entry_text_start", "__entry_text_end", untraceable},
    {"__irqentry_text_start", "__irqentry_text_end", untraceable},
    {"__noinstr_text_start", "__noinstr_text_end", untraceable},
    {"__kprobes_text_start", "__kprobes_text_end", untraceable},
    {"__cpuidle_text_start", "__cpuidle_text_end", untraceable},
}};

// Code that delivers probes, or that a handler needs while it holds the ring buffer's lock.
constexpr std::array<std::string_view, 33> risky_prefixes{
    "__bpf_prog_enter",    "__bpf_prog_exit",   "__bpf_tramp_",
    "bpf_trampoline_",     "trace_call_bpf",    "bpf_ringbuf_",
    "__bpf_ringbuf_",      "bpf_probe_read",    "kprobe_",
    "kretprobe_",          "fprobe_",           "rethook_",
    "arch_rethook_",       "ftrace_ops_",       "text_poke",
    "__text_poke",         "__rcu_read_",       "rcu_read_",
    "migrate_disable",     "migrate_enable",    "preempt_count_",
    "preempt_schedule",    "_raw_spin_",        "_raw_read_",
    "_raw_write_",         "queued_spin_lock_", "native_queued_spin_",
    "__pv_queued_spin_",   "irq_work_queue",    "__irq_work_queue",
    "arch_irq_work_raise", "__switch_to",       "copy_from_kernel_nofault"};

}  // namespace

Blocklist::Blocklist(debuginfo::Binary& binary, bool guru) : binary_(binary), guru_(guru) {
  if (binary.kind() != debuginfo::Binary::Kind::kernel) return;
  for (const Bounds& bounds : kernel_bounds) {
    const auto start = binary.find_symbols(bounds.start);
    const auto end = binary.find_symbols(bounds.end);
    if (!start.empty() && !end.empty()) ranges_.push_back({start[0].address, end[0].address, bounds.why});
  }
}

void Blocklist::check(std::string_view symbol, debuginfo::Address address) const {
  const auto block = [&](const char* why) {
    fail(fmt::format("function {} is blocklisted: {}", symbol, why));
  };
  for (const Range& range : ranges_)
    if (range.start <= address && address < range.end) block(range.why);
  if (binary_.kind() == debuginfo::Binary::Kind::module && address != 0) {
    const auto place = binary_.section_offset(address);
    if (place && place->section == ".init.text") block(discarded);
  }
  const auto starts_symbol = [&](std::string_view prefix) { return symbol.starts_with(prefix); };
  if (!guru_ && std::any_of(risky_prefixes.begin(), risky_prefixes.end(), starts_symbol))
    block("handlers themselves run through it; -g would allow it");
}

}  // namespace spile::probes
