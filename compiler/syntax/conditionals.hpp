// The second stage of preprocessing: `%( CONDITION %? TOKENS %: TOKENS %)`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/source/diagnostics.hpp"
#include "compiler/syntax/lexer.hpp"
#include "compiler/syntax/parser.hpp"

namespace spile::syntax {

class Conditionals {
 public:
  Conditionals(const Environment& environment, source::Diagnostics& diagnostics);

  // The tokens of the chosen branches, or nothing after reporting a malformed conditional.
  std::optional<Tokens> select(Tokens tokens);

  // Says which conditional chose the token, and why. The token's `branch` must not be 0.
  [[nodiscard]] const source::Note& explain(const Token& token) const { return branches_[token.branch - 1]; }

 private:
  struct Condition {
    bool holds = false;
    std::string facts;  // such as `kernel_v is "6.1.0"`
  };
  struct Fact;

  Condition read_condition(const Token*& next);
  bool compare(const Token* comparison, bool needed, std::string& facts);
  Fact look_up(const Token& token, bool needed);
  const std::string& kernel_release(const Token& asker);
  std::string kernel_option(const Token& asker);

  const Environment& environment_;
  source::Diagnostics& diagnostics_;
  std::vector<source::Note> branches_;
  std::optional<std::string> kernel_release_;
  std::optional<std::map<std::string, std::string>> kernel_config_;
};

// Whether --compatible asks for a language before this version.
bool older_than(const Environment& environment, const char* version);

}  // namespace spile::syntax
