#include "compiler/semantics/linking/points.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/semantics/sites/former_names.hpp"
#include "compiler/source/spelling.hpp"

namespace spile::semantics {
namespace {

using probes::Point;

constexpr std::size_t most_listed = 20;
// Without a limit, a few lines of aliases that each name the last twice would fill the memory.
constexpr std::size_t most_uses_of_alias = 10'000;

bool has_wildcard(const probes::Component& component) {
  return component.name.find('*') != std::string::npos;
}
bool spans_components(const probes::Component& component) {
  return component.name.find("**") != std::string::npos;
}
bool has_argument(const probes::Component& component) { return component.argument.index() != 0; }

Point to_point(const syntax::ProbePoint& written, const Point& suffix) {
  Point point;
  for (const syntax::PointComponent& component : written.components) {
    probes::Argument argument;
    if (component.argument.kind == ExpressionKind::number) argument = component.argument.number;
    if (component.argument.kind == ExpressionKind::string) argument = component.argument.text;
    point.push_back({component.name, std::move(argument)});
  }
  point.insert(point.end(), suffix.begin(), suffix.end());
  return point;
}

std::string joined(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
  return list;
}

std::string mismatch_message(const Point& point) {
  return fmt::format("probe point mismatch: {} is not known", probes::to_string(point));
}

// A candidate may show the type of its argument, as in "ms(number)".
std::vector<source::Note> suggest(const std::string& name, const std::vector<std::string>& candidates) {
  std::set<std::string> names;
  std::vector<std::string> same_name;
  for (const std::string& candidate : candidates) {
    const std::string bare = candidate.substr(0, candidate.find('('));
    names.insert(bare);
    if (bare == name) same_name.push_back(candidate);
  }
  if (!same_name.empty()) return {{{}, "it is written: " + joined(same_name)}};
  return source::did_you_mean(name, {names.begin(), names.end()});
}

// The name of an alias that a point starts with, and the rest of the point.
struct AliasMatch {
  std::string name;
  Point suffix;
};

// Sees the dotted names of the aliases as a tree of components.
class AliasNames {
 public:
  explicit AliasNames(const Library::Index& index) : index_(index) {}

  // The components that may follow `parent`, which is empty for the root.
  [[nodiscard]] std::set<std::string> children(const std::string& parent) const {
    const std::string prefix = join(parent, "");
    std::set<std::string> found;
    for (auto entry = index_.lower_bound(prefix); entry != index_.end(); ++entry) {
      const std::string& name = entry->first;
      if (!name.starts_with(prefix)) break;
      found.insert(name.substr(prefix.size(), name.find('.', prefix.size()) - prefix.size()));
    }
    return found;
  }

  // The longest names win: what is left of a point becomes a suffix only if no name goes on with it.
  void match(const std::string& parent, const Point& rest, std::vector<AliasMatch>& found) const {
    const std::size_t before = found.size();
    if (!rest.empty() && !has_argument(rest[0])) match_children(parent, rest, found);
    if (found.size() > before || !index_.contains(parent)) return;
    if (std::none_of(rest.begin(), rest.end(), spans_components)) found.push_back({parent, rest});
  }

  static std::string join(const std::string& parent, const std::string& child) {
    return parent.empty() ? child : parent + "." + child;
  }

 private:
  void match_children(const std::string& parent, Point rest, std::vector<AliasMatch>& found) const {
    const probes::Component first = rest[0];
    if (const std::size_t stars = first.name.find("**"); stars != std::string::npos) {
      // `a**b` is `a*b` or `a*.**b`.
      rest[0].name.erase(stars, 1);
      match_children(parent, rest, found);
      rest[0].name = first.name.substr(stars);
      rest.insert(rest.begin(), {first.name.substr(0, stars + 1)});
      return match_children(parent, rest, found);
    }
    rest.erase(rest.begin());
    if (!has_wildcard(first)) return match(join(parent, first.name), rest, found);
    for (const std::string& child : children(parent)) {
      if (child.starts_with("__") && !first.name.starts_with("_")) continue;
      if (fnmatch(first.name.c_str(), child.c_str(), 0) == 0) match(join(parent, child), rest, found);
    }
  }

  const Library::Index& index_;
};

struct OverusedAlias {
  std::string name;
};

class Expander {
 public:
  Expander(Library& library, const Inputs& inputs, std::vector<std::string>& notes)
      : library_(library), inputs_(inputs), names_(library.alias_index()), notes_(notes) {}

  void expand_list(const std::vector<syntax::ProbePoint>& points, const Point& suffix, bool optional) {
    for (const syntax::ProbePoint& written : points) {
      const std::size_t before = expansions_.size();
      expand(written, to_point(written, suffix), optional || written.optional);
      if (written.sufficient && expansions_.size() > before) break;
    }
  }

  std::vector<Expansion> take() { return std::move(expansions_); }

 private:
  void expand(const syntax::ProbePoint& written, const Point& point, bool optional) {
    const std::size_t before = expansions_.size();
    const std::size_t errors_before = inputs_.diagnostics.error_count();
    const bool is_pattern = std::any_of(point.begin(), point.end(), has_wildcard);
    std::vector<AliasMatch> aliases;
    names_.match("", point, aliases);

    std::optional<probes::Failure> failure;
    if (is_pattern || aliases.empty() || !aliases[0].suffix.empty()) {
      failure = resolve_built_in(written, point);
      if (!is_pattern && !(failure && failure->mismatch)) aliases.clear();
    }
    if (aliases.empty() && failure && failure->mismatch && library_.add_packages())
      return expand(written, point, optional);
    inner_failure_.clear();
    std::set<std::string> seen;
    for (const AliasMatch& alias : aliases) {
      if (seen.insert(alias.name).second) expand_alias(written, alias, optional || is_pattern);
    }

    if (expansions_.size() > before || inputs_.diagnostics.error_count() > errors_before) return;
    if (optional) {
      if (aliases.empty())
        inner_failure_ = {{written.location, failure->mismatch ? mismatch_message(point) : failure->message}};
    } else if (aliases.empty()) {
      if (!expand_successor(written, point))
        report(written, point, failure->explain ? failure->explain() : *failure);
    } else {
      const AliasNotes through(inputs_.diagnostics, alias_notes(path_));
      inputs_.diagnostics.error("alias-without-sites", written.location,
                                fmt::format("no match for probe point {}", probes::to_string(point)),
                                inner_failure_);
    }
  }

  // Only for a point that must match: a script that marks one with `?` or `!` names the successor itself.
  bool expand_successor(const syntax::ProbePoint& written, const Point& point) {
    const std::size_t before = expansions_.size();
    std::optional<Point> successor = successor_of(point);
    for (; successor; successor = successor_of(*successor)) {
      expand(written, *successor, true);
      if (expansions_.size() > before) break;
    }
    if (!successor) return false;
    inputs_.diagnostics.warning("former-probe-point", written.location,
                                fmt::format("this kernel has no {}; probing its successor {}",
                                            probes::to_string(point), probes::to_string(*successor)));
    return true;
  }

  std::optional<probes::Failure> resolve_built_in(const syntax::ProbePoint& written, const Point& point) {
    probes::Resolution resolution = inputs_.resolver.resolve(point);
    for (std::string& warning : resolution.warnings) {
      inputs_.diagnostics.warning("doubtful-probe-point", written.location, std::move(warning));
    }
    for (std::string& note : resolution.notes) {
      if (std::find(notes_.begin(), notes_.end(), note) == notes_.end()) notes_.push_back(std::move(note));
    }
    if (resolution.failure) return std::move(resolution.failure);
    for (probes::Match& match : resolution.matches) {
      if (!path_.empty()) match.site.name = path_[0].name;
      if (match.site.name.empty()) match.site.name = match.site.point;
    }
    expansions_.push_back({path_, std::move(resolution.matches)});
    expansions_.back().path.push_back({&written});
    return std::nullopt;
  }

  void expand_alias(const syntax::ProbePoint& written, const AliasMatch& match, bool optional) {
    const std::string name =
        match.suffix.empty() ? match.name : match.name + "." + probes::to_string(match.suffix);
    for (const Definition<syntax::Alias>& alias : library_.aliases(match.name)) {
      if (++uses_[alias.item] > most_uses_of_alias) throw OverusedAlias{match.name};
      const auto is_same = [&](const PointUse& use) { return use.alias.item == alias.item; };
      if (std::any_of(path_.begin(), path_.end(), is_same)) {
        inputs_.diagnostics.error("recursive-alias", written.location,
                                  fmt::format("the alias '{}' expands to itself", match.name),
                                  alias_notes(path_));
        continue;
      }
      path_.push_back({&written, alias, name});
      expand_list(alias.item->points, match.suffix, optional);
      path_.pop_back();
    }
  }

  void report(const syntax::ProbePoint& written, const Point& point, const probes::Failure& failure) {
    const AliasNotes through(inputs_.diagnostics, alias_notes(path_));
    if (failure.mismatch) return report_mismatch(written, point, failure);
    std::vector<source::Note> notes;
    if (!failure.candidates.empty()) notes.push_back({{}, "the nearest are: " + joined(failure.candidates)});
    inputs_.diagnostics.error("unresolved-probe-point", written.location, failure.message, std::move(notes));
  }

  // Blames the first component that neither a built-in point nor an alias goes on with.
  void report_mismatch(const syntax::ProbePoint& written, const Point& point,
                       const probes::Failure& failure) {
    std::string parent;
    std::size_t at = 0;
    for (; at < point.size() && !has_argument(point[at]); ++at) {
      if (!names_.children(parent).contains(point[at].name)) break;
      parent = AliasNames::join(parent, point[at].name);
    }
    std::vector<std::string> candidates;
    if (*failure.mismatch >= at) candidates = failure.candidates;
    if (*failure.mismatch <= at) {
      for (const std::string& child : names_.children(parent)) candidates.push_back(child);
    }
    at = std::max(at, *failure.mismatch);

    const Location location =
        at < written.components.size() ? written.components[at].location : written.location;
    const std::string text = probes::to_string(point);
    if (at >= point.size()) {
      return inputs_.diagnostics.error("incomplete-probe-point", location,
                                       fmt::format("probe point {} is incomplete", text),
                                       {{{}, "it can go on with: " + joined(candidates)}});
    }
    std::vector<source::Note> notes = suggest(point[at].name, candidates);
    if (notes.empty() && at > 0 && !candidates.empty() && candidates.size() <= most_listed) {
      notes.push_back({{}, "here can stand: " + joined(candidates)});
    }
    inputs_.diagnostics.error("unknown-probe-point", location, mismatch_message(point), std::move(notes));
  }

  Library& library_;
  const Inputs& inputs_;
  AliasNames names_;
  std::vector<std::string>& notes_;
  std::vector<PointUse> path_;
  std::vector<Expansion> expansions_;
  std::map<const syntax::Alias*, std::size_t> uses_;
  std::vector<source::Note> inner_failure_;  // why the last optional point did not match
};

}  // namespace

std::vector<Expansion> expand_points(const std::vector<syntax::ProbePoint>& points, Library& library,
                                     const Inputs& inputs, std::vector<std::string>& notes) {
  Expander expander(library, inputs, notes);
  try {
    expander.expand_list(points, {}, false);
  } catch (const OverusedAlias& alias) {
    inputs.diagnostics.error("too-many-aliases", points[0].location,
                             fmt::format("this probe goes through the alias '{}' more than {} times",
                                         alias.name, most_uses_of_alias));
    return {};
  }
  return expander.take();
}

std::vector<source::Note> alias_notes(const std::vector<PointUse>& path) {
  std::vector<source::Note> notes;
  for (const PointUse& use : path) {
    if (use.alias.item)
      notes.push_back({use.point->location, fmt::format("through the alias '{}'", use.name)});
  }
  return notes;
}

}  // namespace spile::semantics
