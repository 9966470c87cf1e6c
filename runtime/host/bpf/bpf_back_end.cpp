#include "runtime/host/bpf/bpf_back_end.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include <exception>
#include <optional>

#include "platform/system/capabilities.hpp"
#include "runtime/host/bpf/assembler.hpp"
#include "runtime/host/bpf/connector.hpp"
#include "runtime/host/bpf/features.hpp"
#include "runtime/host/bpf/hit_counters.hpp"

namespace spile::host {
namespace {

std::uint32_t run_program(int program, std::array<std::uint64_t, 3> arguments) {
  bpf_test_run_opts options{.sz = sizeof options};
  options.ctx_in = arguments.data();
  options.ctx_size_in = sizeof arguments;
  check_bpf(bpf_prog_test_run_opts(program, &options), "cannot run a BPF program");
  return options.retval;
}

// Nothing but BPF tells how deep the top of a cgroup namespace lies. Gives 0 for a cgroup that staprun is not
// in.
int level_of_own_cgroup(std::uint64_t id) {
  using enum Assembler::Register;
  Assembler code;
  code.load(BPF_DW, first, first, 0);
  code.call(BPF_FUNC_get_current_ancestor_cgroup_id);
  code.leave_with_result();
  const Descriptor program =
      code.load_program("spile_cgroup", {.program_type = BPF_PROG_TYPE_RAW_TRACEPOINT});
  for (unsigned level = 0;; ++level) {
    const std::uint32_t found = run_program(program.get(), {level});
    if (found == static_cast<std::uint32_t>(id)) return static_cast<int>(level);
    if (found == 0) return 0;
  }
}

class BpfBackEnd final : public BackEnd {
 public:
  explicit BpfBackEnd(const abi::Bundle& bundle) : bundle_(bundle) {}

  [[nodiscard]] const char* name() const override { return "BPF"; }

  Mapping map_arena(std::size_t size) override {
    arena_ = make_value_map("spile_arena", size);
    return {arena_.get(), 0, size};
  }

  Mapping map_segment(std::uint32_t number, std::size_t size) override {
    const Descriptor segment = make_value_map("spile_segment", size, BPF_F_INNER_MAP);
    const int fd = segment.get();
    check_bpf(bpf_map_update_elem(segments_.get(), &number, &fd, BPF_ANY),
              "cannot add memory for the arrays");
    return {fd, 0, size};
  }

  void start(const Arena& arena, std::size_t ring_bytes) override {
    if (bundle_.bpf.arena.heap_size != 0) make_segment_list();
    header_ = &arena.header();
    ring_bytes_ = ring_bytes;
    ring_map_.reset(check_bpf(bpf_map_create(BPF_MAP_TYPE_RINGBUF, "spile_ring", 0, 0, ring_bytes, nullptr),
                              "cannot allocate the output buffer"));
    ring_.reset(ring_buffer__new(ring_map_.get(), on_record, this, nullptr));
    if (!ring_) throw_errno("cannot map the output buffer");
    programs_.emplace(bundle_, arena,
                      SharedMaps{arena_.get(), segments_.get(), no_segments_.get(), ring_map_.get()});
    for (std::uint32_t handler = 0; handler < bundle_.handlers.size(); ++handler) {
      if (bundle_.handlers[handler].placement != abi::Placement::triggered) continue;
      triggered_[handler] =
          programs_->load({.handler = handler, .program_type = BPF_PROG_TYPE_RAW_TRACEPOINT});
    }
  }

  [[nodiscard]] int ring_descriptor() const override { return ring_map_.get(); }

  std::size_t drain_ring(const Receive& receive) override {
    draining_ = {&receive};
    ring_buffer__consume(ring_.get());
    if (draining_.failure) std::rethrow_exception(draining_.failure);
    return draining_.records;
  }

  std::unique_ptr<Attachments> attach(int target, const std::optional<Cgroup>& cgroup) override {
    // With a cgroup, every handler depends on the task.
    hit_counters_.emplace(
        bundle_, arena_.get(),
        cgroup ? FixedAdditions{}
               : find_fixed_additions(bundle_, static_cast<std::int64_t>(header_->target_pid)));
    auto connector = std::make_unique<Connector>(bundle_, *programs_, *hit_counters_, target);
    if (cgroup) connector->cgroup = {cgroup->id, level_of_own_cgroup(cgroup->top_id) + cgroup->depth};
    connector->attach_all();
    return connector;
  }

  void before_enabling_handlers() override {
    if (hit_counters_) hit_counters_->start();
  }
  void after_disabling_handlers() override {
    if (hit_counters_) hit_counters_->stop();
  }
  void add_counted_hits(GlobalExchange& globals, std::optional<std::uint64_t> banks) override {
    if (hit_counters_) hit_counters_->deliver(globals, banks);
  }

  bool run_triggered(const spile_trigger& trigger) override {
    return run_program(triggered_.at(trigger.handler), {trigger.site}) == 0;
  }

  bool serve(const std::array<std::uint64_t, 3>& request) override {
    return run_program(programs_->service(), request) == 0;
  }

  [[nodiscard]] std::vector<std::uint64_t> reentries() const override {
    std::vector<std::uint64_t> misses = programs_->recursion_misses();
    for (const std::uint32_t handler : programs_->understudied) misses[handler] = 0;
    return misses;
  }
  [[nodiscard]] std::string missing_features() const override { return missing_bpf_features(); }

 private:
  struct Draining {
    const Receive* receive = nullptr;
    std::size_t records = 0, bytes = 0;
    std::exception_ptr failure;
  };

  void make_segment_list() {
    const Descriptor pattern = make_value_map("spile_segment", Arena::segment_bytes, BPF_F_INNER_MAP);
    const bpf_map_create_opts options{.sz = sizeof options,
                                      .inner_map_fd = static_cast<__u32>(pattern.get())};
    const auto make_list = [&](std::uint32_t length) {
      return check_bpf(bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "spile_segments", sizeof(__u32),
                                      sizeof(__u32), length, &options),
                       "cannot make the list of the script's memory");
    };
    segments_.reset(make_list(SPILE_MAX_SEGMENTS));
    no_segments_.reset(make_list(1));
  }

  // A negative result stops libbpf, through which no exception may pass.
  static int on_record(void* self, void* data, std::size_t size) {
    auto& back_end = *static_cast<BpfBackEnd*>(self);
    Draining& draining = back_end.draining_;
    try {
      (*draining.receive)({static_cast<const char*>(data), size});
    } catch (...) {
      draining.failure = std::current_exception();
      return -1;
    }
    ++draining.records;
    draining.bytes += size + BPF_RINGBUF_HDR_SZ;
    return draining.bytes > back_end.ring_bytes_ ? -1 : 0;
  }

  const abi::Bundle& bundle_;
  Descriptor arena_, segments_, no_segments_, ring_map_;
  std::size_t ring_bytes_ = 0;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_{nullptr, ring_buffer__free};
  Draining draining_;
  const spile_header* header_ = nullptr;
  std::optional<Programs> programs_;
  std::optional<HitCounters> hit_counters_;
  std::map<std::uint32_t, int> triggered_;  // programs, by handler
};

}  // namespace

std::unique_ptr<BackEnd> make_bpf_back_end(const abi::Bundle& bundle) {
  if (!may_trace()) {
    throw std::runtime_error(
        "this script needs the kernel's help, which takes privilege: run it as root, with CAP_BPF and "
        "CAP_PERFMON, or in a guest with stap --vm; stap --check tells more");
  }
  return std::make_unique<BpfBackEnd>(bundle);
}

}  // namespace spile::host
