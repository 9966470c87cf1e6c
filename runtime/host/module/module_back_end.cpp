#include "runtime/host/module/module_back_end.hpp"

#include <exception>
#include <map>

#include "runtime/host/module/loader.hpp"
#include "runtime/host/module/module_sites.hpp"

namespace spile::host {
namespace {

class ModuleBackEnd final : public BackEnd {
 public:
  explicit ModuleBackEnd(const abi::Bundle& bundle) : bundle_(bundle) {}

  ~ModuleBackEnd() override {
    if (module_ && std::uncaught_exceptions() == 0) module_->attempt(SPILE_FORGIVE);
  }

  [[nodiscard]] const char* name() const override { return "module"; }

  Mapping map_arena(std::size_t size) override {
    module_ = load_module(bundle_);
    return {module_->fd(), SPILE_ARENA_PAGE, size};
  }

  Mapping map_segment(std::uint32_t number, std::size_t size) override {
    return {module_->fd(), SPILE_FIRST_SEGMENT_PAGE + number, size};
  }

  void start(const Arena& /*arena*/, std::size_t ring_bytes) override { module_->open_ring(ring_bytes); }
  [[nodiscard]] int ring_descriptor() const override { return module_->fd(); }
  std::size_t drain_ring(const Receive& receive) override { return module_->drain_ring(receive); }

  std::unique_ptr<Attachments> attach(int target, const std::optional<Cgroup>& cgroup) override {
    if (cgroup) module_->ask(SPILE_NARROW, &cgroup->id, "cannot keep the module to a cgroup");
    return attach_to_module(bundle_, *module_, target);
  }

  // If staprun dies from now on, the module runs the `end` handlers itself.
  void before_enabling_handlers() override {
    std::multimap<std::int64_t, spile_trigger> in_order;
    for (std::uint32_t site = 0; site < bundle_.sites.size(); ++site) {
      const auto* event = std::get_if<abi::LifecycleEvent>(&bundle_.sites[site].event);
      const std::uint32_t handler = bundle_.sites[site].handler;
      if (event && event->kind == abi::LifecycleEvent::Kind::end &&
          bundle_.handlers[handler].placement != abi::Placement::host)
        in_order.emplace(event->sequence, spile_trigger{site, handler});
    }
    for (const auto& [sequence, trigger] : in_order)
      module_->ask(SPILE_OWE, &trigger, "cannot arm an end handler");
  }

  bool run_triggered(const spile_trigger& trigger) override {
    const int error = module_->attempt(SPILE_TRIGGER, &trigger);
    if (error != 0 && error != EAGAIN) throw_errno("cannot run a handler in the module", error);
    return error == 0;
  }

  bool serve(const std::array<std::uint64_t, 3>& request) override {
    return module_->attempt(SPILE_SERVE, request.data()) == 0;
  }

  [[nodiscard]] std::vector<std::uint64_t> reentries() const override {
    std::vector<std::uint64_t> counts;
    for (const spile_misses& misses : module_->misses(bundle_.handlers.size()))
      counts.push_back(misses.reentered);
    return counts;
  }

 private:
  const abi::Bundle& bundle_;
  std::shared_ptr<ModuleChannel> module_;
};

}  // namespace

std::unique_ptr<BackEnd> make_module_back_end(const abi::Bundle& bundle) {
  require_right_to_load(bundle);
  return std::make_unique<ModuleBackEnd>(bundle);
}

}  // namespace spile::host
