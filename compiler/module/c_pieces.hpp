// Wraps the script's own C in functions, alike for a module and for the lifter.
#pragma once

#include <map>
#include <set>
#include <string>

#include "platform/ir/ir.hpp"

namespace spile::module {

// As in "a.stp:3:9".
std::string place_of(const ir::Position& position);

// For Op::embedded, the pieces that the script runs. For Op::expose, the globals that they use.
std::set<std::uint32_t> subjects_of(const ir::Program& program, ir::Op op);

// No cache can tell when a header that is not the kernel's has changed.
bool includes_own_files(const ir::Program& program);

// The macros of -D, and those of the script's limits.
std::map<std::string, std::string> with_limits(std::map<std::string, std::string> definitions,
                                               const ir::Limits& limits);

// Declares `struct spile_locals_N`, which holds a piece's arguments and result.
std::string declare_locals(const ir::Program& program, std::uint32_t piece);
// The member of that struct which holds an argument.
std::string member_for(const ir::Local& parameter);

// Appends to a file named script.c.
class PieceWriter {
 public:
  PieceWriter(std::string& file, const ir::Program& program) : file_(file), program_(program) {}

  // Defines STAP_GLOBAL_GET and STAP_GLOBAL_SET for a global. The bodies have `key_0` and so on, and `value`.
  void write_accessors(ir::GlobalId id, const std::string& getter, const std::string& setter);
  void write_top_level();
  // Defines `spile_embedded_N(struct context*, void* locals)`.
  void write_piece(std::uint32_t index);

 private:
  void quote(const ir::EmbeddedCode& code);

  std::string& file_;
  const ir::Program& program_;
  std::ptrdiff_t counted_ = 0, lines_ = 0;  // the bytes of the file whose lines are known, and those
};

}  // namespace spile::module
