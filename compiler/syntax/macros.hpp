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
  // A macro in an earlier group of files hides one in a later group.
  MacroLibrary(const std::vector<std::vector<std::string>>& paths, source::Sources& sources,
               source::Diagnostics& diagnostics, Conditionals& conditionals, Arguments& arguments);

  const Macro* find(const std::string& name);

 private:
  struct Group {
    std::vector<std::string> unread;
    std::vector<const source::File*> unparsed;
    MacroTable macros;
  };

  const Macro* find_in(Group& group, const std::string& name);
  void parse(const source::File& file, MacroTable& macros);

  std::vector<Group> groups_;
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
