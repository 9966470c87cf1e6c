// A script together with all that it reaches in libraries, its names bound.
//
// Code keeps the form of the syntax tree. Binding records what a `variable` or `call` node names in the
// node's `number`, which only the functions at the end of this file look at.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/probes/resolver.hpp"
#include "compiler/source/diagnostics.hpp"
#include "compiler/syntax/tree.hpp"
#include "platform/ir/ir.hpp"

namespace spile::semantics {

using source::Location;
using syntax::Expression;
using syntax::ExpressionKind;
using syntax::Operator;
using syntax::Statement;
using syntax::StatementKind;

using ProcedureId = std::size_t;
using GlobalId = std::size_t;

// Who wrote a piece of code. A definition hides its namesakes of a later origin.
enum class Origin : std::uint8_t { script, library, tapset };

class Origins {
 public:
  explicit Origins(const source::Sources& sources) : sources_(&sources) {}

  void add(const source::File& file, Origin origin) { files_[&file] = origin; }
  // A macro's code belongs to its caller, and code with no location to the tapset.
  [[nodiscard]] Origin of(Location location) const;

 private:
  const source::Sources* sources_;
  std::unordered_map<const source::File*, Origin> files_;
};

// Here and below, ir::Type::nothing is a type that is not known yet.
struct Local {
  std::string name;
  Location location;
  ir::Type type = ir::Type::nothing;
};

struct Global {
  ir::Global shape;  // all but its initial value
  Expression initial;
  Location location;
  Origin origin = Origin::script;
  Location arity_location;  // what showed how many keys it has; unknown until then
  bool keeps_percentiles = false;
};

// A function, or the handler of a probe.
struct Procedure {
  std::string name;
  Location location;
  Origin origin = Origin::script;
  Statement body;  // a `next` in a function holds the call of the next overload, if there is one
  std::vector<Local> locals;
  std::size_t parameter_count = 0;  // the parameters are the first locals
  ir::Type result = ir::Type::nothing;
  bool is_function = false;
  bool returns_value = false;
  bool is_live = true;                // some probe may run it
  bool depends_on_site = false;       // it, or a function that it calls, has $variables or the like
  std::optional<std::size_t> probe;   // that it handles, or for which this copy of a function was made
  std::optional<GlobalId> displayed;  // by this handler, since the script never reads it
};

// One handler, and sites for which it means the same but for the places of $variables.
struct Probe {
  ProcedureId handler = 0;
  std::vector<probes::Match> matches;  // never empty
  Location location;                   // of the outermost probe point
  std::vector<source::Note> aliases;   // through which it came, outermost first
  bool is_elided = false;
};

// Functions of the tapset that carry out features of the language.
enum class Hook : std::uint8_t {
  print_histogram,
  sprint_histogram,
  check_memory,
  print_memory,
  sprint_memory,
  check_user_memory,
  print_user_memory,
  sprint_user_memory,
  percentile_bucket,
  percentile_value,
  percentile_rank,
};

// The hooks behind %m and %M.
struct MemoryHooks {
  Hook check, show;
};
MemoryHooks memory_hooks(bool user_space, bool to_string);

struct Program {
  Origins origins;
  std::deque<Procedure> procedures;
  std::deque<Global> globals;
  std::deque<Probe> probes;
  std::unordered_map<Hook, ProcedureId> hooks;
  std::optional<std::array<GlobalId, 3>> match_groups;  // in the order of regex::GroupGlobals
  std::vector<syntax::EmbeddedCode> embedded_code;      // outside functions, of each file that is used
  std::string included_headers;                         // by the script's embedded C, as "<a.h><b.h>"
  std::vector<std::string> notes;                       // for -v
};

// While it lives, diagnostics name the aliases through which a procedure's probe came.
class AliasNotes {
 public:
  AliasNotes(source::Diagnostics& diagnostics, const std::vector<source::Note>& aliases);
  AliasNotes(source::Diagnostics& diagnostics, const Program& program, const Procedure& procedure);

 private:
  std::deque<source::Diagnostics::Scope> scopes_;
};

// The name that a `perf.*.counter("NAME")` probe gives its counter; empty for any other probe.
std::string counter_name(const Probe& probe);
// Counters are numbered in the order of their names. Empty if no probe defines this one.
std::optional<std::uint32_t> counter_number(const Program& program, const std::string& name);

const char* type_name(ir::Type type);

Expression make_number(std::int64_t number, Location location);
Expression wrap(ExpressionKind kind, Expression operand);
Statement make_block(Location location);
Statement make_statement(Expression expression);
Statement make_if(Expression condition, Statement then);
bool is_empty(const Statement& statement);

// Puts a part of a tree in the place of the whole.
template <typename Node>
void replace_by_part(Node& whole, Node& part) {
  Node kept = std::move(part);
  whole = std::move(kept);
}

bool is_assignment(const Expression& expression);  // of any kind, `++` and `<<<` too
// The variable that a `variable`, `element` or `histogram` node stands on, else null.
const Expression* variable_under(const Expression& expression);

struct Intrinsic;

void bind_to_local(Expression& variable, std::size_t index);
void bind_to_global(Expression& variable, GlobalId global);
bool is_global(const Expression& variable);
std::size_t index_of(const Expression& variable);  // among the globals, or its procedure's locals

void bind_to_procedure(Expression& call, ProcedureId procedure);
void bind_to_intrinsic(Expression& call, const Intrinsic& intrinsic);
void bind_to_nothing(Expression& call);
// Both are empty for a call of an unknown function, and for any other kind of node.
std::optional<ProcedureId> called_procedure(const Expression& expression);
const Intrinsic* called_intrinsic(const Expression& expression);

}  // namespace spile::semantics
