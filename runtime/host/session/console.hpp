// Everything that a session says: the script's output, its warnings and its errors.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "platform/base/palette.hpp"
#include "platform/bundle/bundle.hpp"
#include "runtime/host/kernel/kernel_side.hpp"
#include "runtime/host/monitor/monitor.hpp"
#include "runtime/host/session/commands.hpp"
#include "runtime/host/session/json_records.hpp"
#include "runtime/host/session/output.hpp"
#include "runtime/host/session/session.hpp"

namespace spile::host {

class Console final : public RecordSink {
 public:
  Console(const abi::Bundle& bundle, const SessionOptions& options);

  void print(ir::Stream stream, const ir::Format& format, std::span<const Value> values) override;
  void fault(std::uint32_t handler, ir::Fault kind, ir::PositionId position,
             const std::string& message) override;

  // Each writes to standard error, after the output so far. A warning is shown only once.
  void warning(const std::string& text);
  void error(std::string_view text);
  // `text` says the same to a person, as a warning unless it `is_error`.
  void loss(const Loss& loss, const std::string& text, bool is_error = false);
  void note(std::string_view text) { say("staprun: ", text); }

  // Runs `handler`, and gives whether it printed anything, all of which is thrown away.
  bool run_without_output(const std::function<void()>& handler);

  // Runs `handler` as one that the hosts of --merge have run too: they have given its commands and warnings.
  void run_for_output_alone(const std::function<void()>& handler);

  // Writes the output so far, and starts the commands that the script asked for.
  void flush();
  // Flushes, and gives those commands a moment, so that their output precedes the user's next prompt.
  void finish();

  // While the monitor has the terminal, what is meant for that waits, and appears when the monitor ends.
  void start_monitor();
  void end_monitor();
  Monitor* monitor() { return monitor_ ? &*monitor_ : nullptr; }

  // What handlers have printed to ir::Stream::file since the last call.
  std::string take_file_text() { return std::exchange(file_text_, {}); }

  // As in "probe begin at a.stp:1:7".
  [[nodiscard]] std::string describe(std::uint32_t handler) const;
  Output& output() { return output_; }
  [[nodiscard]] const Output& output() const { return output_; }
  [[nodiscard]] std::uint64_t fault_count() const { return fault_count_; }
  [[nodiscard]] bool saw_overload() const { return saw_overload_; }

 private:
  void say(std::string_view prefix, std::string_view text);
  void show(ir::Stream stream, const ir::Format& format, std::span<const Value> values);

  const abi::Bundle& bundle_;
  Output output_;
  ShellCommands commands_;
  std::optional<JsonRecords> json_;
  std::optional<Monitor> monitor_;
  std::string file_text_;
  bool shows_warnings_;
  Palette palette_;
  std::unordered_set<std::string> warned_;
  std::uint64_t fault_count_ = 0;
  bool saw_overload_ = false;
  bool drops_the_rest_ = false;
  bool drops_output_ = false, has_dropped_output_ = false;
};

}  // namespace spile::host
