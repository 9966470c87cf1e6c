// The script code that sets the variables of syscall.* probes.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "compiler/syscalls/calls.hpp"

namespace spile::syscalls {

// Writes one library file for all the system calls of a probe. It sets only the variables that are wanted, so
// calls that differ only in the others get the same prologue, and with that the same handler.
class Prologues {
 public:
  explicit Prologues(std::function<bool(const std::string& variable)> is_wanted)
      : is_wanted_(std::move(is_wanted)) {}

  // Gives the position, among the library's aliases, of the one whose prologue serves this variant.
  std::size_t add(const Variant& variant, bool on_return);
  [[nodiscard]] std::string library() const;

 private:
  [[nodiscard]] std::string argument_assignments(const Variant& variant) const;
  [[nodiscard]] std::string argstr_function() const;

  std::function<bool(const std::string&)> is_wanted_;
  std::map<std::string, std::size_t> positions_;  // by the text of the prologue
  std::string aliases_;
  std::map<std::string_view, const Parameter*> shown_;  // one parameter of each kind that `argstr` shows
};

}  // namespace spile::syscalls
