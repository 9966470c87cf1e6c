#include "runtime/host/session/console.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/host/interpreter/format.hpp"
#include "runtime/host/session/signals.hpp"

namespace spile::host {
namespace {

constexpr std::size_t most_remembered_warnings = 100'000;
constexpr std::chrono::seconds patience_for_commands{2};

const ir::Position* find_position(const ir::Program& program, ir::PositionId id) {
  return id < program.positions.size() && program.positions[id].line != 0 ? &program.positions[id] : nullptr;
}

std::string place(const ir::Position* position) {
  return position == nullptr ? ""
                             : fmt::format(" at {}:{}:{}", position->file, position->line, position->column);
}

std::string_view without_newline(std::string_view text) {
  return text.ends_with('\n') ? text.substr(0, text.size() - 1) : text;
}

}  // namespace

Console::Console(const abi::Bundle& bundle, OutputFiles files, bool shows_warnings, Palette palette)
    : bundle_(bundle),
      output_(std::move(files)),
      shows_warnings_(shows_warnings),
      palette_(std::move(palette)) {}

void Console::print(ir::Stream stream, const ir::Format& format, std::span<const Value> values) {
  if (stream == ir::Stream::output) {
    if (drops_output_) {
      has_dropped_output_ = true;
      return;
    }
    format_values(format, values, output_.buffer());
    return output_.flush_if_full();
  }
  if (stream == ir::Stream::origin || stream == ir::Stream::data) return;
  if (stream == ir::Stream::file) return format_values(format, values, file_text_);
  if (stream == ir::Stream::next_output) return output_.switch_file();
  std::string text;
  format_values(format, values, text);
  if (stream == ir::Stream::warning) return warning(text);
  commands_.add(std::move(text));
}

void Console::fault(std::uint32_t handler, ir::Fault kind, ir::PositionId position,
                    const std::string& message) {
  fault_count_++;
  const ir::Program& program = bundle_.program;
  if (program.limits.suppress_handler_errors && kind != ir::Fault::overload) return;
  const bool raised_by_script = kind == ir::Fault::raised;
  saw_overload_ |= kind == ir::Fault::overload;

  // As in SystemTap, the text given to error() has its line to itself.
  const ir::Position* where = find_position(program, position);
  std::string near;
  if (where != nullptr) near = (where->token.empty() ? "" : " near " + where->token) + place(where);
  error(fmt::format("{}{}\n       {}in {}", without_newline(message), raised_by_script ? "" : near,
                    raised_by_script && where != nullptr ? "raised" + place(where) + ", " : "",
                    describe(handler)));
}

void Console::warning(const std::string& text) {
  if (!shows_warnings_ || warned_.contains(text)) return;
  if (warned_.size() < most_remembered_warnings) warned_.insert(text);
  say("WARNING: ", text);
}

bool Console::run_without_output(const std::function<void()>& handler) {
  drops_output_ = true;
  handler();
  drops_output_ = false;
  return std::exchange(has_dropped_output_, false);
}

void Console::flush() {
  output_.flush();
  for (const std::string& failure : commands_.tend()) warning(failure);
}

void Console::finish() {
  const auto deadline = std::chrono::steady_clock::now() + patience_for_commands;
  for (flush(); commands_.any_running() && std::chrono::steady_clock::now() < deadline; flush())
    sleep_at_most(deadline - std::chrono::steady_clock::now());
}

std::string Console::describe(std::uint32_t handler) const {
  const auto site = std::find_if(bundle_.sites.begin(), bundle_.sites.end(),
                                 [handler](const abi::Site& each) { return each.handler == handler; });
  if (site == bundle_.sites.end()) return "a probe without sites";
  return fmt::format("probe {}{}", site->name.empty() ? site->point : site->name,
                     place(find_position(bundle_.program, bundle_.handlers[handler].position)));
}

void Console::say(std::string_view prefix, std::string_view text) {
  output_.say(palette_.paint(fmt::format("{}{}\n", prefix, without_newline(text))));
}

}  // namespace spile::host
