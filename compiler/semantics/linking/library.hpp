// The files in which names are looked up: the user's scripts, -I libraries and the tapset.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "compiler/semantics/program/inputs.hpp"
#include "compiler/semantics/program/program.hpp"

namespace spile::semantics {

struct ScriptFile {
  Origin origin = Origin::script;
  const source::File* text = nullptr;      // of a library
  const syntax::Script* script = nullptr;  // null until it is parsed
  bool is_from_package = false;
};

template <typename Item>
struct Definition {
  const Item* item = nullptr;
  const ScriptFile* file = nullptr;
};

// Scans every library for the names that it defines, and parses one only when such a name is asked for.
class Library {
 public:
  using Index = std::map<std::string, std::vector<ScriptFile*>>;

  Library(const std::vector<syntax::Script>& scripts, const Inputs& inputs, Origins& origins);

  [[nodiscard]] std::vector<const ScriptFile*> scripts() const;

  // The public definitions of a name that have this origin, in the order of the files.
  std::vector<Definition<syntax::Function>> functions(const std::string& name, Origin origin);
  std::vector<Definition<syntax::Global>> globals(const std::string& name, Origin origin);
  // Those of the earliest origin that has any.
  std::vector<Definition<syntax::Alias>> aliases(const std::string& dotted_name);

  // These may hold names that a conditional of the preprocessor leaves out.
  [[nodiscard]] const Index& function_index() const { return functions_; }
  [[nodiscard]] const Index& alias_index() const { return aliases_; }

  // Adds the names that only packages' tapsets have, and gives false if that was done before. Those files can
  // take tens of megabytes, so this waits until a script names a probe or a function that is not known.
  bool add_packages();

  // Parses code that the compiler itself wrote.
  const ScriptFile& add_generated(std::string name, std::string text);

 private:
  void add_script(const syntax::Script& script);
  void add_library(const source::File& text, Origin origin);
  std::vector<const ScriptFile*> parsed_files(const Index& index, const std::string& name, Origin origin);

  const Inputs& inputs_;
  Origins& origins_;
  std::deque<ScriptFile> files_;
  std::deque<syntax::Script> parsed_;
  Index functions_, globals_, aliases_;
  bool has_packages_ = false;
};

// The names of a point's components, joined by dots.
std::string dotted_name(const syntax::ProbePoint& point);

}  // namespace spile::semantics
