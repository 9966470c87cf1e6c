// Everything that a session says: the script's output, its warnings and its errors.
#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "platform/base/palette.hpp"
#include "platform/bundle/bundle.hpp"
#include "runtime/host/kernel/kernel_side.hpp"
#include "runtime/host/session/commands.hpp"
#include "runtime/host/session/output.hpp"

namespace spile::host {

class Console final : public RecordSink {
 public:
  Console(const abi::Bundle& bundle, OutputFiles files, bool shows_warnings, Palette palette);

  void print(ir::Stream stream, const ir::Format& format, std::span<const Value> values) override;
  void fault(std::uint32_t handler, ir::Fault kind, ir::PositionId position,
             const std::string& message) override;

  // Each writes to standard error, after the output so far. A warning is shown only once.
  void warning(const std::string& text);
  void error(std::string_view text) { say("ERROR: ", text); }
  void note(std::string_view text) { say("staprun: ", text); }

  // Runs `handler`, and gives whether it printed anything, all of which is thrown away.
  bool run_without_output(const std::function<void()>& handler);

  // Writes the output so far, and starts the commands that the script asked for.
  void flush();
  // Flushes, and gives those commands a moment, so that their output precedes the user's next prompt.
  void finish();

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

  const abi::Bundle& bundle_;
  Output output_;
  ShellCommands commands_;
  std::string file_text_;
  bool shows_warnings_;
  Palette palette_;
  std::unordered_set<std::string> warned_;
  std::uint64_t fault_count_ = 0;
  bool saw_overload_ = false;
  bool drops_output_ = false, has_dropped_output_ = false;
};

}  // namespace spile::host
