// The flight recorder: scripts that go on in the background, and coming back to them.
#pragma once

#include <cstdint>
#include <string>

#include "platform/bundle/bundle.hpp"
#include "runtime/host/session/session.hpp"

namespace spile::recorder {

enum class Mode : std::uint8_t {
  memory,  // -L: the newest output is held for attach()
  file,    // -D: the output goes to its file
  boot,    // --boot: the oldest output is held until its file can be written
};

// Each gives an exit status, and throws std::runtime_error when it cannot do its job.

// Starts the session in a new process, and returns once its probes are live or it has failed.
int start(const std::string& name, Mode mode, const abi::Bundle& bundle, host::SessionOptions options);

// Shows the script's output until it ends. An interruption ends it, and SIGQUIT leaves it running.
int attach(const std::string& name, const host::SessionOptions& options);

// Ends the script. "*" is every script whose output nobody reads.
int remove(const std::string& name);

}  // namespace spile::recorder
