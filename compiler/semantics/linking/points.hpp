// Follows probe points through wildcards and aliases down to their sites.
#pragma once

#include <string>
#include <vector>

#include "compiler/semantics/linking/library.hpp"

namespace spile::semantics {

// One step on the way from a probe to its sites.
struct PointUse {
  const syntax::ProbePoint* point = nullptr;  // as it is written
  Definition<syntax::Alias> alias;            // that it names; empty for a built-in point
  std::string name;                           // with its wildcards filled in, if it names an alias
};

struct Expansion {
  std::vector<PointUse> path;  // from the probe's own point to a built-in one
  std::vector<probes::Match> matches;
};

// Reports each point that must match and does not. Appends remarks for -v to `notes`.
std::vector<Expansion> expand_points(const std::vector<syntax::ProbePoint>& points, Library& library,
                                     const Inputs& inputs, std::vector<std::string>& notes);

// "through the alias ..." for each alias on the path.
std::vector<source::Note> alias_notes(const std::vector<PointUse>& path);

}  // namespace spile::semantics
