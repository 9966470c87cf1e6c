#include "runtime/host/bpf/hit_counters.hpp"

#include <algorithm>
#include <cstddef>
#include <tuple>
#include <utility>

#include "runtime/host/bpf/assembler.hpp"

namespace spile::host {

HitCounters::HitCounters(const abi::Bundle& bundle, int arena_map, FixedAdditions fixed)
    : bundle_(bundle), arena_map_(arena_map), fixed_(std::move(fixed)) {
  if (fixed_.by_site.empty()) return;
  const std::size_t size = bundle.sites.size() * sizeof(Counter) + sizeof(spile_word);
  map_ = make_value_map("spile_hits", size);
  memory_.emplace(map_.get(), 0, size);
}

HitCounters::Counter& HitCounters::counter(std::uint32_t site) const {
  return *reinterpret_cast<Counter*>(memory_.value().at(site * sizeof(Counter), sizeof(Counter)));
}

Descriptor HitCounters::load(std::uint32_t site, const LoadRequest& hook) {
  using enum Assembler::Register;
  const auto site_count = static_cast<std::int32_t>(bundle_.sites.size());
  constexpr std::int32_t counter_size = sizeof(Counter);
  Assembler code;
  code.point_into_map(result, arena_map_, offsetof(spile_header, enabled));
  code.load(BPF_DW, result, result, 0);
  code.only_if(BPF_JNE, result, 0, [&] {
    if (hook.site) {
      code.point_into_map(second, map_.get(), static_cast<std::int32_t>(*hook.site) * counter_size);
    } else {
      if (hook.site_cell < 0) {
        code.call(BPF_FUNC_get_attach_cookie);
      } else {
        code.compute(BPF_MOV, result, 0);
        code.look_up(hook.site_cell);
        code.load(BPF_W, result, result, 0);
      }
      code.only_if(BPF_JGT, result, site_count - 1, [&] { code.leave(); });
      code.compute(BPF_MUL, result, counter_size);
      code.point_into_map(second, map_.get(), 0);
      code.add_register(second, result);
    }
    code.compute(BPF_MOV, first, 1);
    const auto has_keys = [](const Addition& addition) { return !addition.keys.empty(); };
    if (hook.site && std::ranges::none_of(fixed_.by_site.at(site), has_keys))
      return code.add_atomically(second, first);
    code.add_atomically(second, first, BPF_FETCH);
    code.only_if(BPF_JEQ, first, 0, [&] {
      code.point_into_map(result, map_.get(), site_count * counter_size);
      code.compute(BPF_MOV, first, 1);
      code.add_atomically(result, first, BPF_FETCH);
      code.store(BPF_DW, second, offsetof(Counter, first_hit), first);
    });
  });
  code.leave();
  return code.load_program("spile_count", hook);
}

int HitCounters::count_skips(Descriptor program, std::uint32_t site) {
  return skipping_.emplace_back(Skipping{std::move(program), site}).program.get();
}

void HitCounters::add_skips() {
  for (Skipping& each : skipping_) {
    const std::uint64_t skips = program_information(each.program.get()).recursion_misses;
    if (is_running_) shared(counter(each.site).hits) += skips - each.seen;
    each.seen = skips;
  }
}

void HitCounters::start() {
  add_skips();
  is_running_ = true;
}

void HitCounters::stop() {
  add_skips();
  is_running_ = false;
}

void HitCounters::add(GlobalExchange& globals, std::uint32_t site, std::uint64_t hits, bool banked) const {
  for (const Addition& addition : fixed_.by_site.at(site)) {
    if (bundle_.sharing[addition.global].banked() == banked)
      globals.merge(addition.global, {addition.keys, static_cast<std::int64_t>(addition.amount * hits)});
  }
}

void HitCounters::deliver(GlobalExchange& globals, bool is_last) {
  add_skips();
  std::vector<std::tuple<spile_word, std::uint32_t, spile_word>> taken;
  for (const auto& [site, additions] : fixed_.by_site) {
    const spile_word first_hit = shared(counter(site).first_hit);
    if (const spile_word hits = shared(counter(site).hits).exchange(0))
      taken.emplace_back(first_hit, site, hits);
  }
  std::ranges::sort(taken);
  for (const auto& [first_hit, site, hits] : taken) {
    add(globals, site, hits, true);
    if (!waiting_hits_.contains(site)) waiting_order_.push_back(site);
    waiting_hits_[site] += hits;
  }
  if (!is_last) return;
  for (const std::uint32_t site : std::exchange(waiting_order_, {}))
    add(globals, site, waiting_hits_[site], false);
  waiting_hits_.clear();
}

}  // namespace spile::host
