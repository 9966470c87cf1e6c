// From the text of a file to its syntax tree.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/source/diagnostics.hpp"
#include "compiler/syntax/tree.hpp"

namespace spile::syntax {

inline constexpr std::string_view language_version = "5.6";

// What the preprocessor may ask about.
struct Environment {
  std::vector<std::string> arguments;  // $1, @1, ...
  bool guru = false;
  std::string compatible{language_version};
  std::string runtime = "kernel";
  std::string privilege = "stapdev";
  std::string architecture;
  // Groups of .stpm files, the strongest first. A group is read when a macro is first missed in those before
  // it.
  std::vector<std::vector<std::string>> macro_files;

  // Called at most once each, and only when a condition needs the answer. They may throw.
  std::function<std::string()> kernel_release;
  std::function<std::map<std::string, std::string>()> kernel_config;  // "CONFIG_X" to "y"
};

// A library may hold embedded C without -g, and may be empty.
enum class Role : std::uint8_t { user_script, library };

class Parser {
 public:
  Parser(source::Sources& sources, source::Diagnostics& diagnostics, Environment environment);
  ~Parser();

  // Reports mistakes, and returns the top-level items that had none.
  Script parse(const source::File& file, Role role);

  // The numbers, from 1, of the arguments that no file has used so far.
  [[nodiscard]] std::vector<std::size_t> unused_arguments() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The public names that a file may define, found by a quick scan that reports nothing. Both branches of
// each conditional count; names that only a macro's expansion would define are not seen.
struct TopLevelNames {
  std::vector<std::string> functions;
  std::vector<std::string> globals;
  std::vector<std::string> aliases;  // components joined by dots, without their arguments
};
TopLevelNames scan_top_level_names(std::string_view text);

// The token at a location as run-time errors name it: "identifier 'a'", "operator '/'".
std::string describe_token(const source::Sources& sources, Location location);

}  // namespace spile::syntax
