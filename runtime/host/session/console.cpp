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

Console::Console(const abi::Bundle& bundle, const SessionOptions& options)
    : bundle_(bundle),
      output_(OutputFiles(options.output_path, options.rotation), options.sends_totals()),
      commands_(options.owns_standard_output()),
      shows_warnings_(options.shows_warnings),
      palette_(options.color) {
  if (options.json) json_.emplace(options.host_name);
}

void Console::show(ir::Stream stream, const ir::Format& format, std::span<const Value> values) {
  if (drops_output_) {
    has_dropped_output_ = true;
  } else if (json_) {
    output_.buffer() += json_->print(stream, format, values);
  } else if (stream == ir::Stream::output) {
    const std::size_t start = output_.buffer().size();
    format_values(format, values, output_.buffer());
    if (monitor_) monitor_->add_text(std::string_view(output_.buffer()).substr(start));
  } else if (stream == ir::Stream::data && monitor_) {
    monitor_->add_datum(values);
  }
  output_.flush_if_full();
}

void Console::print(ir::Stream stream, const ir::Format& format, std::span<const Value> values) {
  if (stream == ir::Stream::output || stream == ir::Stream::origin || stream == ir::Stream::data)
    return show(stream, format, values);
  if (drops_the_rest_) return;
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
  if (!json_) return say("WARNING: ", text);
  output_.buffer() += json_->message("warning", without_newline(text));
}

// An error also goes where a person sees it, whatever becomes of the records.
void Console::error(std::string_view text) {
  if (json_) output_.buffer() += json_->message("error", without_newline(text));
  say("ERROR: ", text);
}

void Console::loss(const Loss& loss, const std::string& text, bool is_error) {
  if (json_) output_.buffer() += json_->loss(loss, text);
  if (is_error || (shows_warnings_ && !json_)) say(is_error ? "ERROR: " : "WARNING: ", text);
}

void Console::run_for_output_alone(const std::function<void()>& handler) {
  drops_the_rest_ = true;
  handler();
  drops_the_rest_ = false;
}

bool Console::run_without_output(const std::function<void()>& handler) {
  drops_output_ = true;
  handler();
  drops_output_ = false;
  return std::exchange(has_dropped_output_, false);
}

void Console::start_monitor() {
  monitor_.emplace();
  output_.hold_back_from_terminal();
}

void Console::end_monitor() {
  monitor_.reset();
  output_.release_to_terminal();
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
  if (monitor_) monitor_->add_text(fmt::format("{}{}\n", prefix, without_newline(text)));
  output_.say(palette_.paint(fmt::format("{}{}\n", prefix, without_newline(text))));
}

}  // namespace spile::host
