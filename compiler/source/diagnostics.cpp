#include "compiler/source/diagnostics.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace spile::source {
namespace {

constexpr std::size_t shown_before_caret = 100;
constexpr std::size_t shown_after_caret = 60;
constexpr std::size_t shown_expansions = 8;

std::string_view prefix(Severity severity) {
  if (severity == Severity::warning) return "WARNING";
  return severity == Severity::parse_error ? "parse error" : "semantic error";
}

bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

// Control characters in a script must not reach the terminal.
std::string printable(std::string_view text) {
  std::string shown(text);
  for (char& byte : shown) {
    if ((byte >= 0 && byte < ' ' && byte != '\t' && byte != '\n') || byte == '\x7f') byte = '?';
  }
  return shown;
}

std::string excerpt(Location location, const Sources& sources) {
  const Position place = sources.position(location);
  const std::string_view line = place.line_text;
  const std::size_t caret = std::min<std::size_t>(place.column - 1, line.size());
  std::size_t from = caret - std::min(caret, shown_before_caret);
  std::size_t to = std::min(line.size(), caret + shown_after_caret);
  while (from < caret && continues_character(line[from])) ++from;
  while (to < line.size() && to < caret + 2 * shown_after_caret && continues_character(line[to])) ++to;

  std::string padding = from > 0 ? "   " : "";
  for (const char byte : line.substr(from, caret - from)) {
    if (!continues_character(byte)) padding += byte == '\t' ? '\t' : ' ';
  }
  return fmt::format("        at: {}\n    source: {}{}{}\n            {}^\n", sources.describe(location),
                     from > 0 ? "..." : "", line.substr(from, to - from), to < line.size() ? "..." : "",
                     padding);
}

std::string trace(Location location, const Sources& sources) {
  if (!location.known()) return {};
  std::string text = excerpt(location, sources);
  std::size_t depth = 0;
  while (const Expansion* through = sources.expansion(location)) {
    location = through->call;
    if (++depth > shown_expansions && sources.expansion(location)) continue;
    text += fmt::format("      note: in the expansion of '{}'\n", through->macro);
    text += excerpt(location, sources);
  }
  return text;
}

}  // namespace

Diagnostics::Diagnostics(Warnings warnings, Listener listener)
    : warnings_(warnings), listener_(std::move(listener)) {}

void Diagnostics::report(Diagnostic diagnostic) {
  if (diagnostic.severity != Severity::warning) {
    ++error_count_;
  } else if (warnings_ == Warnings::suppressed) {
    return;
  }
  const Location at = diagnostic.location;
  if (!seen_.insert(fmt::format("{} {} {}", at.view, at.offset, diagnostic.message)).second) return;
  diagnostic.notes.insert(diagnostic.notes.end(), scopes_.rbegin(), scopes_.rend());
  accepted_.push_back(std::move(diagnostic));
  if (listener_) listener_(accepted_.back());
}

void Diagnostics::error(std::string id, Location location, std::string message, std::vector<Note> notes) {
  report({Severity::semantic_error, std::move(id), location, std::move(message), std::move(notes)});
}

void Diagnostics::parse_error(std::string id, Location location, std::string message,
                              std::vector<Note> notes) {
  report({Severity::parse_error, std::move(id), location, std::move(message), std::move(notes)});
}

void Diagnostics::warning(std::string id, Location location, std::string message, std::vector<Note> notes) {
  report({Severity::warning, std::move(id), location, std::move(message), std::move(notes)});
}

bool Diagnostics::failed() const {
  return error_count_ > 0 || (warnings_ == Warnings::fatal && !accepted_.empty());
}

Diagnostics::Scope::Scope(Diagnostics& diagnostics, Note note) : diagnostics_(diagnostics) {
  diagnostics_.scopes_.push_back(std::move(note));
}

Diagnostics::Scope::~Scope() { diagnostics_.scopes_.pop_back(); }

std::string render(const Diagnostic& diagnostic, const Sources& sources) {
  std::string text = fmt::format("{}: {}\n", prefix(diagnostic.severity), diagnostic.message);
  text += trace(diagnostic.location, sources);
  for (const Note& note : diagnostic.notes) {
    text += fmt::format("      note: {}\n", note.message);
    text += trace(note.location, sources);
  }
  return printable(text);
}

}  // namespace spile::source
