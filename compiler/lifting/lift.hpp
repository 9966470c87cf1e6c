// Runs a script's embedded C on BPF: clang compiles it against the kernel's headers, and the result is lifted
// to functions of the IR. docs/guru-mode.md says what lifts.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "platform/bundle/bundle.hpp"

namespace spile::debuginfo {
class Kernel;
}

namespace spile::lifting {

struct Settings {
  debuginfo::Kernel& kernel;
  const std::map<std::string, std::string>& definitions;  // of -D
};

// Replaces each Op::embedded by a call. If any piece cannot be lifted, this changes nothing, and gives the
// reason, as in "the embedded C at a.stp:3:9 (which calls kfree())".
std::optional<std::string> lift_embedded_c(abi::Bundle& bundle, const Settings& settings);

// For C that stays in a module. Where it matters to a handler's placement, this finds out what each piece
// does not do.
void narrow_effects(abi::Bundle& bundle, const Settings& settings);

}  // namespace spile::lifting
