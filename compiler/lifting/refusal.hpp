#pragma once

#include <stdexcept>
#include <string>

#include "platform/ir/ir.hpp"

namespace spile::lifting {

// The C cannot run on BPF with its meaning kept. what() follows "which", as in "takes a lock".
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
  ir::PositionId position = ir::none;
};

[[noreturn]] inline void refuse(const std::string& deed) { throw Refusal(deed); }

}  // namespace spile::lifting
