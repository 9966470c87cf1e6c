// staprun's handle on the kernel's half of a script: its memory, its programs and its records.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/value.hpp"

namespace spile::host {

class Arena;
class BackEnd;

// The host's copy of the globals.
class GlobalExchange {
 public:
  virtual ~GlobalExchange() = default;
  // Removes a global's content and returns it in order. A scalar gives one element.
  virtual std::vector<Element> take(ir::GlobalId global) = 0;
  // Adds an integer, merges statistics, or replaces a string. A new key goes last.
  virtual void merge(ir::GlobalId global, Element&& element) = 0;
};

// Receives what kernel handlers sent, each handler's run whole and in order.
class RecordSink {
 public:
  virtual ~RecordSink() = default;
  virtual void print(ir::Stream stream, const ir::Format& format, std::span<const Value> values) = 0;
  virtual void fault(std::uint32_t handler, ir::Fault kind, ir::PositionId position,
                     const std::string& message) = 0;
};

struct HandlerCounts {
  std::uint64_t triggered_runs = 0;     // counted by the BPF program itself
  std::uint64_t skipped_for_lock = 0;   // another handler kept its globals
  std::uint64_t skipped_for_depth = 0;  // no scratch slot was free
  std::uint64_t skipped_by_kernel = 0;  // it was already running on that CPU
  std::uint64_t lost_outputs = 0;       // runs whose output met a full ring buffer
  std::uint64_t faults = 0;
};

struct KernelSettings {
  std::size_t ring_bytes = 0;  // 0 for the default
  std::int64_t timezone_offset = 0;
  std::function<std::uint64_t(const ir::Address&)> relocate;
};

// The order of use: construct, load and attach, run `begin`, upload(), enable(), ..., disable(),
// detach, download(), run `end`. Triggered handlers may run between upload() and download(),
// enabled or not. System failures throw std::runtime_error.
class KernelSide {
 public:
  KernelSide(const abi::Bundle& bundle, BackEnd& back_end, const KernelSettings& settings);
  ~KernelSide();

  // The process id that target() gives, as the kernel's first namespace numbers it.
  void set_target(std::int64_t pid);

  void upload(GlobalExchange& globals);
  void enable();
  // Returns once no handler is running.
  void disable();
  void download(GlobalExchange& globals);
  // Before a host handler, between enable() and disable(): brings it the content of Handler::banks.
  void collect(std::uint64_t banks, GlobalExchange& globals);
  // Runs a triggered handler to its end. Its output waits in the ring buffer, which another thread may
  // drain meanwhile. `value` and the result are those of abi::FileEvent::value_global.
  std::string trigger(std::uint32_t site, const std::string& value = {});

  // Readable when there is something to drain.
  [[nodiscard]] int poll_fd() const;
  // Adds memory for arrays ahead of need, and follows the wall clock. Call it at least every 100 ms.
  void tend();
  // Does that, and delivers the records that wait now.
  std::size_t drain(RecordSink& sink);
  // Whether a kernel handler called exit(). Faults past MAXERRORS stop the handlers too.
  [[nodiscard]] bool exit_requested() const;
  [[nodiscard]] std::vector<HandlerCounts> counts() const;

  // For host handlers. Reading gives false on a fault.
  bool read_memory(std::uint64_t address, std::span<std::byte> into);
  std::optional<std::string> read_string(std::uint64_t address, std::size_t most_bytes);
  // Context::task or Context::pid_tgid of the calling thread, as the kernel sees it.
  std::int64_t context(ir::Context which);
  Arena& arena();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace spile::host
