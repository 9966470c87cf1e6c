// Gathers a program: the scripts' probes, and every function, global and library probe that they reach.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/semantics/linking/library.hpp"
#include "compiler/semantics/linking/points.hpp"

namespace spile::semantics {

class Linker {
 public:
  Linker(Program& program, Library& library, const Inputs& inputs)
      : program_(program), library_(library), inputs_(inputs) {}

  // Each of these three also links all that it reaches.
  void link_scripts();
  void link_probe(const syntax::Probe& probe, const ScriptFile& file);
  ProcedureId link_function(Definition<syntax::Function> function);

  // What a name means in `file`. A file whose definition is chosen joins the program, with its probes.
  // The tapset's code sees the globals of others only `in_alias`, whose variables are shared with its user.
  std::optional<GlobalId> find_global(const std::string& name, const ScriptFile& file, bool in_alias);
  std::optional<GlobalId> find_tapset_global(const std::string& name);
  std::optional<ProcedureId> find_function(const std::string& name, std::size_t arity,
                                           const ScriptFile& file);
  bool link_hook(Hook hook, Location user);

  [[nodiscard]] const ScriptFile& file_of(GlobalId global) const { return *global_files_[global]; }
  [[nodiscard]] const std::vector<GlobalId>& globals_by_first_use() const { return used_globals_; }
  void warn_of_unused_functions() const;
  void report_unknown_function(const Expression& call);

  bool sets_all_variables = false;  // of system calls, whether or not the probe names them

 private:
  using Overloads = std::vector<Definition<syntax::Function>>;
  struct PendingFunction {
    ProcedureId id;
    Overloads overloads;  // the function, then those that `next` goes on to
  };

  void reach(const ScriptFile& file);
  void declare(const syntax::Global& global, const ScriptFile& file);
  void finish();
  void add_probes(const syntax::Probe& probe, const ScriptFile& file);
  void add_probe(const syntax::Probe& probe, const ScriptFile& file, const std::vector<PointUse>& path,
                 std::vector<probes::Match> matches);
  ProcedureId procedure_for(const Overloads& overloads);
  void define(const PendingFunction& pending);
  void link_match_groups();

  Program& program_;
  Library& library_;
  const Inputs& inputs_;
  std::set<const ScriptFile*> reached_;
  std::deque<const ScriptFile*> pending_files_;
  std::deque<PendingFunction> pending_functions_;
  std::map<const syntax::Global*, GlobalId> globals_;
  std::vector<const ScriptFile*> global_files_;
  std::vector<GlobalId> used_globals_;
  std::map<std::vector<const syntax::Function*>, ProcedureId> functions_;
  std::set<const syntax::Function*> called_;
};

}  // namespace spile::semantics
