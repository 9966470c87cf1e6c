// Connects a bundle's sites to the events that they name. Each back end derives its own way of doing so.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <system_error>
#include <vector>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/attach/machine_changes.hpp"

namespace spile::host {

using SiteId = std::uint32_t;

// The sites of handlers placed in the kernel that have this kind of event, in order.
template <typename Event>
struct Sites : std::vector<SiteId> {};

// Events that the kernel could not deliver, beyond those that KernelSide counts.
struct MissedEvents {
  std::vector<std::uint32_t> handlers;  // several if the kernel does not say whose they were
  std::uint64_t count = 0;
  bool may_be_unprobed = false;  // the count also holds events that no probe asks for
};

// Nothing that it attaches outlives this object or its process.
class Attachments {
 public:
  Attachments(const abi::Bundle& bundle, int target) : bundle(bundle), target(target) {}
  virtual ~Attachments() = default;

  const abi::Bundle& bundle;
  const int target;                           // the process of -x or -c, or 0
  std::vector<std::function<void()>> chores;  // for tend()
  MachineChanges changes;

  // Does the chores. Call it about every 100 ms.
  void tend();
  // Call it after KernelSide::disable().
  virtual std::vector<MissedEvents> detach() = 0;

  // One line for each problem so far, without the "WARNING: " prefix.
  [[nodiscard]] std::vector<std::string> warnings() const;
  // For -v: how many sites use each mechanism, and why a cheaper one was passed over.
  [[nodiscard]] std::vector<std::string> notes() const;

  template <typename Event>
  [[nodiscard]] Sites<Event> sites() const {
    Sites<Event> found;
    for (SiteId site = 0; site < bundle.sites.size(); ++site)
      if (std::holds_alternative<Event>(bundle.sites[site].event) &&
          handler(site).placement == abi::Placement::kernel)
        found.push_back(site);
    return found;
  }
  template <typename Event>
  [[nodiscard]] const Event& event(SiteId site) const {
    return std::get<Event>(bundle.sites[site].event);
  }
  [[nodiscard]] const abi::Handler& handler(SiteId site) const {
    return bundle.handlers[bundle.sites[site].handler];
  }

  // Runs `attach`, and books the site under `mechanism` or, on a std::system_error, as failed.
  void attempt(SiteId site, const char* mechanism, const std::function<void()>& attach);
  // The same for an attachment that each CPU needs, now and whenever one comes online.
  void attempt_on_each_cpu(SiteId site, const char* mechanism, const std::function<void(int cpu)>& attach);
  void attached(const char* mechanism, std::size_t count = 1) { mechanisms_[mechanism] += count; }
  void failed(SiteId site, const std::string& why) { warn(site, "registration error: " + why); }
  void failed(SiteId site, const std::system_error& error);
  void warn(SiteId site, const std::string& text) { problems_[text].push_back(site); }
  void note(std::string text) { notes_.push_back(std::move(text)); }

  // In another build, a breakpoint could land inside an instruction and corrupt it. This throws then.
  void check_module_builds(const std::vector<SiteId>& code_sites) const;

 protected:
  // Calls `attach` with the Sites of each kind of event, so a kind that a back end forgets fails to compile.
  // Throws std::runtime_error when no site could be attached.
  template <typename Attach>
  void attach_every_kind(const Attach& attach) {
    [&]<typename... Kinds>(std::type_identity<std::variant<Kinds...>>) {
      (attach(sites<Kinds>()), ...);
    }(std::type_identity<abi::Event>());
    finish_attaching();
  }

 private:
  void finish_attaching();

  std::map<std::string, std::size_t> mechanisms_;
  std::map<std::string, std::vector<SiteId>> problems_;
  std::vector<std::string> notes_;
};

}  // namespace spile::host
