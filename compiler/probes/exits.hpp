// Finds the instructions at which a call of a function in a program ends.
//
// The kernel's own return probe replaces the return address on the stack. That kills a program whose
// exceptions or whose Go runtime then walk the stack, and it works for only 64 pending calls. A probe on each
// return instruction changes nothing.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/debuginfo/binary.hpp"

namespace spile::probes {

struct Exit {
  debuginfo::Address address = 0;
  // Unless this is set, it is a return instruction. If it is, the function is left for code that cannot be
  // followed, with its return address on top of the stack, so the kernel's return probe goes here.
  bool replaces_return_address = false;
  unsigned tail_calls = 0;  // how many lead from the function to the one that holds this exit
};

class ExitFinder {
 public:
  // `has_unwinder` says whether anything in the process may walk its stack while it runs.
  ExitFinder(debuginfo::Binary& binary, bool has_unwinder) : binary_(binary), has_unwinder_(has_unwinder) {}

  // Each call that returns passes exactly one of these. None for a function that never returns. Calls fail(),
  // with the reason, if there is no safe set.
  std::vector<Exit> exits_of(debuginfo::Address entry);

 private:
  // What one function's own code does.
  struct Survey {
    struct TailCall {
      debuginfo::Address address = 0;
      bool is_conditional = false;
      debuginfo::Address callee = 0;  // 0 unless it is known, and in this file
      std::string_view imported;      // or else its name, if that is known
    };
    std::vector<debuginfo::Address> returns;
    std::vector<TailCall> tail_calls;
    const char* doubt = nullptr;  // why these may not be all
  };

  const Survey& survey(debuginfo::Address entry);
  void add_jump(const MachineInstruction& jump, const std::vector<MachineInstruction>& code, Survey& found);
  const char* follow(debuginfo::Address entry, std::vector<debuginfo::Address>& path,
                     std::map<debuginfo::Address, Exit>& exits);

  debuginfo::Binary& binary_;
  bool has_unwinder_;
  std::map<debuginfo::Address, Survey> surveys_;
  std::optional<std::vector<debuginfo::PltEntry>> plt_;
};

// Whether the file's code may throw an exception, panic, or move its stack.
bool has_unwinder(debuginfo::Binary& binary);
// For a function of the C or C++ library that no exception can leave.
bool cannot_throw(std::string_view function);
// For one that saves its return address, which must therefore be the real one.
bool returns_twice(std::string_view function);

}  // namespace spile::probes
