// staprun's handle on the kernel's half of a script: its memory, its programs and its records.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/kernel/module_channel.hpp"
#include "runtime/host/value.hpp"

namespace spile::host {

class Arena;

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
  virtual void fault(std::uint32_t handler, ir::PositionId position, const std::string& message) = 0;
};

struct LoadRequest {
  std::uint32_t handler = 0;
  abi::Form form = abi::Form::triggered;
  std::uint32_t program_type = 0;  // a bpf_prog_type
  std::uint32_t attach_type = 0;   // a bpf_attach_type
  std::uint32_t attach_btf_id = 0;
  int attach_btf_fd = 0;  // of a module's BTF
  bool sleepable = false;
  // The site's index is this constant, or else element 0 of the per-CPU array of 32-bit numbers
  // `site_cell`, or else the attachment's cookie.
  std::optional<std::uint32_t> site;
  int site_cell = -1;
  // If set, `site_cell` is a hash map from a uprobe's offset in its file. That offset is found by adding each
  // of these in turn to an address, at first the task's, and loading a word.
  std::optional<std::array<std::uint32_t, 4>> path_to_uprobe_offset;
  int counters = -1;  // the array of perf events behind Op::read_counter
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
  std::function<std::uint32_t()> task_name_offset;  // within a task_struct, or 0 if it is not known
  std::shared_ptr<ModuleChannel> module;            // null for BPF
};

// The order of use: construct, load and attach, run `begin`, upload(), enable(), ..., disable(),
// detach, download(), run `end`. Triggered handlers may run between upload() and download(),
// enabled or not. System failures throw std::runtime_error.
class KernelSide {
 public:
  KernelSide(const abi::Bundle& bundle, const KernelSettings& settings);
  ~KernelSide();

  // Null for BPF.
  [[nodiscard]] const ModuleChannel* module() const;
  // Gives a program's descriptor, which stays this object's own.
  int load(const LoadRequest& request);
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
  // Delivers the records that wait now, and tends the shared memory. Call it at least every 100 ms.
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
