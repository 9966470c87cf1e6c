// What differs between running a script's handlers as BPF programs and running them in a kernel module.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "platform/bundle/module.h"
#include "platform/system/cgroups.hpp"
#include "runtime/host/kernel/arena.hpp"

namespace spile::host {

class Attachments;
class GlobalExchange;

// Failures are thrown as std::runtime_error.
class BackEnd : public MemorySource {
 public:
  using Receive = std::function<void(std::string_view record)>;

  [[nodiscard]] virtual const char* name() const = 0;

  // Makes the ring buffer, and readies the handlers that staprun triggers. The rest needs this done.
  virtual void start(const Arena& arena, std::size_t ring_bytes) = 0;
  // Readable when the ring has records.
  [[nodiscard]] virtual int ring_descriptor() const = 0;
  // Gives the number of records. It stops after one ring's worth, so that handlers cannot keep it busy.
  virtual std::size_t drain_ring(const Receive& receive) = 0;

  // `target` is the process of -x or -c, or 0. That of -c must exist already, waiting to exec: probes in
  // user space follow it and its descendants.
  // With a `cgroup`, the probes that fire in a task do so only in its tasks.
  virtual std::unique_ptr<Attachments> attach(int target, const std::optional<Cgroup>& cgroup) = 0;
  virtual void before_enabling_handlers() {}
  virtual void after_disabling_handlers() {}
  // Makes the additions of the handlers whose hits it has only counted. With no `banks`, this follows the
  // download.
  virtual void add_counted_hits(GlobalExchange& /*globals*/, std::optional<std::uint64_t> /*banks*/) {}

  // These two give whether they succeeded. A request is a spile_request, an address and a size.
  virtual bool run_triggered(const spile_trigger& trigger) = 0;
  virtual bool serve(const std::array<std::uint64_t, 3>& request) = 0;

  // By handler: the hits that were skipped because a handler was already running on that CPU.
  [[nodiscard]] virtual std::vector<std::uint64_t> reentries() const = 0;
  // For after a failure: one sentence that names what this kernel lacks, or nothing.
  [[nodiscard]] virtual std::string missing_features() const { return {}; }
};

}  // namespace spile::host
