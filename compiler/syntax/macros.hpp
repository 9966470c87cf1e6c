// The first stage of preprocessing: `@define`, and the calls of macros.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/source/diagnostics.hpp"
#include "compiler/syntax/conditionals.hpp"
#include "compiler/syntax/lexer.hpp"

namespace spile::syntax {

struct Macro {
  std::string name;                     // with its '@'
  std::vector<std::string> parameters;  // likewise
  Tokens body;
  source::Location location;
};
using MacroTable = std::map<std::string, Macro>;

// The macros of the .stpm files. A file is only parsed once a name that it mentions is looked for.
class MacroLibrary {
 public:
  MacroLibrary(std::vector<std::string> paths, source::Sources& sources, source::Diagnostics& diagnostics,
               Conditionals& conditionals, Arguments& arguments);

  const Macro* find(const std::string& name);

 private:
  void parse(const source::File& file);

  std::vector<std::string> unread_;
  std::vector<const source::File*> unparsed_;
  MacroTable macros_;
  source::Sources& sources_;
  source::Diagnostics& diagnostics_;
  Conditionals& conditionals_;
  Arguments& arguments_;
};

struct Expanded {
  Tokens tokens;
  std::vector<std::string> macro_names;  // those that the file defines
};

// A file's tokens with its definitions removed and its calls replaced. A wrong call becomes an invalid
// token. Gives nothing after reporting a malformed definition or an endless expansion.
std::optional<Expanded> expand_macros(const Tokens& tokens, MacroLibrary& library, source::Sources& sources,
                                      source::Diagnostics& diagnostics);

}  // namespace spile::syntax
