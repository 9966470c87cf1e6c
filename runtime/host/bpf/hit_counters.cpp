#include "runtime/host/bpf/hit_counters.hpp"

#include <algorithm>
#include <cstddef>
#include <tuple>
#include <utility>

namespace spile::host {

using enum Assembler::Register;

HitCounters::HitCounters(const abi::Bundle& bundle, int arena_map, FixedAdditions fixed)
    : bundle_(bundle), arena_map_(arena_map), fixed_(std::move(fixed)) {
  if (fixed_.by_site.empty() && fixed_.in_target.empty()) return;
  const std::size_t size = bundle.sites.size() * sizeof(Counter) + sizeof(spile_word);
  map_ = make_value_map("spile_hits", size);
  memory_.emplace(map_.get(), 0, size);
}

HitCounters::Counter& HitCounters::counter(std::uint32_t site) const {
  return *reinterpret_cast<Counter*>(memory_.value().at(site * sizeof(Counter), sizeof(Counter)));
}

// Leaves its address in `second`.
void HitCounters::find_counter(Assembler& code, const LoadRequest& hook) const {
  if (hook.site)
    return code.point_into_map(second, map_.get(), static_cast<std::int32_t>(*hook.site) * counter_size);
  if (hook.site_cell < 0) {
    code.call(BPF_FUNC_get_attach_cookie);
  } else {
    code.compute(BPF_MOV, result, 0);
    code.look_up(hook.site_cell);
    code.load(BPF_W, result, result, 0);
  }
  code.only_if(BPF_JGT, result, site_count() - 1, [&] { code.leave(); });
  code.compute(BPF_MUL, result, counter_size);
  code.point_into_map(second, map_.get(), 0);
  code.add_register(second, result);
}

void HitCounters::only_if_enabled(Assembler& code, const std::function<void()>& body) const {
  code.point_into_map(result, arena_map_, offsetof(spile_header, enabled));
  code.load(BPF_DW, result, result, 0);
  code.only_if(BPF_JNE, result, 0, body);
}

Descriptor HitCounters::load(std::uint32_t site, const LoadRequest& hook) {
  Assembler code;
  only_if_enabled(code, [&] {
    find_counter(code, hook);
    code.compute(BPF_MOV, first, 1);
    if (hook.site && std::ranges::none_of(fixed_.by_site.at(site), &Addition::has_keys))
      return code.add_atomically(second, first);
    code.add_atomically(second, first, BPF_FETCH);
    code.only_if(BPF_JEQ, first, 0, [&] {
      code.point_into_map(result, map_.get(), site_count() * counter_size);
      code.compute(BPF_MOV, first, 1);
      code.add_atomically(result, first, BPF_FETCH);
      code.store(BPF_DW, second, offsetof(Counter, first_hit), first);
    });
  });
  code.leave();
  return code.load_program("spile_count", hook);
}

std::vector<bpf_insn> HitCounters::shortcut_for_target(std::uint32_t site, const LoadRequest& hook) const {
  if (!fixed_.in_target.contains(site)) return {};
  Assembler code;
  const auto count_unless_first = [&] {
    code.move(first, context);
    find_counter(code, hook);
    code.load(BPF_DW, result, second, offsetof(Counter, first_hit));
    code.compute(BPF_MOV, first, 1);
    code.only_if(BPF_JNE, result, 0, [&] {
      code.add_atomically(second, first);
      code.leave();
    });
    code.store(BPF_DW, second, offsetof(Counter, first_hit), first);
  };
  code.move(context, first);
  code.call(BPF_FUNC_get_current_pid_tgid);
  code.compute(BPF_RSH, result, thread_id_bits);
  code.only_if(BPF_JEQ, result, static_cast<std::int32_t>(fixed_.target),
               [&] { only_if_enabled(code, count_unless_first); });
  code.move(first, context);
  return code.instructions();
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

void HitCounters::put_aside(const std::vector<Addition>& additions, std::uint64_t hits) {
  if (hits == 0) return;
  for (const Addition& addition : additions) {
    if (!waiting_hits_.contains(&addition)) waiting_order_.push_back(&addition);
    waiting_hits_[&addition] += hits;
  }
}

void HitCounters::take_counts() {
  add_skips();
  std::vector<std::tuple<spile_word, std::uint32_t, spile_word>> taken;
  for (const auto& [site, additions] : fixed_.by_site) {
    const spile_word first_hit = shared(counter(site).first_hit);
    if (const spile_word hits = shared(counter(site).hits).exchange(0))
      taken.emplace_back(first_hit, site, hits);
  }
  std::ranges::sort(taken);
  for (const auto& [first_hit, site, hits] : taken) put_aside(fixed_.by_site.at(site), hits);
  for (const auto& [site, additions] : fixed_.in_target) {
    // The script may be about to delete the elements, so the real handler takes the next hit.
    shared(counter(site).first_hit) = 0;
    put_aside(additions, shared(counter(site).hits).exchange(0));
  }
}

void HitCounters::deliver(GlobalExchange& globals, std::optional<std::uint64_t> banks) {
  take_counts();
  for (const Addition* addition : std::exchange(waiting_order_, {})) {
    const abi::Sharing& sharing = bundle_.sharing[addition->global];
    if (banks && !(sharing.banked() && (*banks >> sharing.bank & 1) != 0)) {
      waiting_order_.push_back(addition);
      continue;
    }
    const std::uint64_t hits = waiting_hits_.extract(addition).mapped();
    globals.merge(addition->global, {addition->keys, static_cast<std::int64_t>(addition->amount * hits)});
  }
}

}  // namespace spile::host
