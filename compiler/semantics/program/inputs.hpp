// What the analysis of a script depends on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiler/source/diagnostics.hpp"
#include "platform/ir/ir.hpp"

namespace spile::syntax {
class Parser;
}
namespace spile::debuginfo {
class Catalog;
}
namespace spile::probes {
class Resolver;
}

namespace spile::semantics {

enum class Runtime : std::uint8_t { automatic, bpf, module };

struct Options {
  std::vector<std::string> tapset_files;           // the .stp files of Spile's own tapset
  std::vector<std::string> library_files;          // those under -I, which win over the tapset's
  std::vector<std::string> package_files;          // those of other packages, for names that no other has
  std::size_t argument_count = 0;                  // for argc and argv
  std::map<std::string, std::string> definitions;  // of -D
  Runtime runtime = Runtime::automatic;
  std::string script_name;  // for module_name()
  bool guru = false;
  bool unoptimized = false;  // -u
  bool skip_bad_variables = false;
  std::size_t shown_alternatives = 12;  // to a $variable or a member that does not exist
  bool describes_output = false;        // --json: each print also sends its probe, its time and its data
  bool display_globals = true;          // false for --no-global-var-display

  ir::Limits limits;
  bool max_action_given = false;   // by the user, who then expects SystemTap's way of counting
  bool max_nesting_given = false;  // likewise
};

struct Inputs {
  const Options& options;
  source::Sources& sources;
  source::Diagnostics& diagnostics;
  syntax::Parser& parser;
  debuginfo::Catalog& catalog;
  const probes::Resolver& resolver;
};

}  // namespace spile::semantics
