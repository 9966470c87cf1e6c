// Mistakes in a script, kept as data and rendered apart.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "compiler/source/sources.hpp"

namespace spile::source {

enum class Severity : std::uint8_t { warning, parse_error, semantic_error };

struct Note {
  Location location;  // may be unknown
  std::string message;
};

struct Diagnostic {
  Severity severity = Severity::semantic_error;
  std::string id;  // names the kind of mistake for tests, such as "unknown-function"
  Location location;
  std::string message;
  std::vector<Note> notes;
};

// Collects diagnostics, each once however often its code is reached.
class Diagnostics {
 public:
  enum class Warnings : std::uint8_t { shown, suppressed, fatal };  // by default, -w, -W
  using Listener = std::function<void(const Diagnostic&)>;

  Diagnostics() = default;
  // The listener hears each diagnostic as it is accepted.
  explicit Diagnostics(Warnings warnings, Listener listener = {});

  void report(Diagnostic diagnostic);
  void error(std::string id, Location location, std::string message, std::vector<Note> notes = {});
  void parse_error(std::string id, Location location, std::string message, std::vector<Note> notes = {});
  void warning(std::string id, Location location, std::string message, std::vector<Note> notes = {});

  // Counts repeats too, so that a rise always shows that a step failed.
  [[nodiscard]] std::size_t error_count() const { return error_count_; }
  // Whether the compilation must stop: there was an error, or a warning under -W.
  [[nodiscard]] bool failed() const;
  [[nodiscard]] const std::vector<Diagnostic>& all() const { return accepted_; }

  // While it lives, its note ("in the alias ...") is added to everything reported, innermost first.
  class Scope {
   public:
    Scope(Diagnostics& diagnostics, Note note);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    Diagnostics& diagnostics_;
  };

 private:
  Warnings warnings_ = Warnings::shown;
  Listener listener_;
  std::vector<Diagnostic> accepted_;
  std::vector<Note> scopes_;
  std::unordered_set<std::string> seen_;
  std::size_t error_count_ = 0;
};

// The message with SystemTap's prefix, then its place, source line and caret, the macros through which
// it came, and its notes. Ends with a newline.
std::string render(const Diagnostic& diagnostic, const Sources& sources);

}  // namespace spile::source
