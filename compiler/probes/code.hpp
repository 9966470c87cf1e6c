// `.function` and `.statement`, which work alike in the kernel, in modules and in user programs.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "compiler/probes/family.hpp"

namespace spile::probes {

// What may follow `kernel`, `module(...)` or `process(...)`, apart from `.return`.
inline constexpr const char* code_patterns =
    ".{function(string){,.call,.inline,.exported,.label(string),.callees,.callees(number),"
    ".callee(string){,.call,.return}},function(number){,.call,.inline,.exported},"
    "statement(string){,.nearest},statement(number)}";

struct CodePlace {
  debuginfo::Function function;
  debuginfo::Address address = 0;
  bool on_return = false;
  bool one_of_many = false;      // of so many that they will be attached in bulk
  std::optional<unsigned> view;  // of a statement: which of the lines that start at its address it is
  std::string scoped_name;       // for ppfunc(), if that is not simply the function's name

  [[nodiscard]] bool is_call() const {
    return address == function.entry && !function.is_inlined && !function.is_fragment;
  }
};

// One binary in which a request looks for code.
struct CodeOwner {
  debuginfo::Binary& binary;
  Point prefix;  // how pp() names it
  // Calls fail() for a place that must not be probed.
  std::function<abi::Event(const CodePlace&)> make_event;
  std::optional<Guard> guard;
  std::function<void(const CodePlace&, Match&)> complete;  // may be absent, and may call fail() too
};

// Adds the sites of each owner. It fails only if none of them has any.
void resolve_code(const Request& request, const std::vector<CodeOwner>& owners);

}  // namespace spile::probes
