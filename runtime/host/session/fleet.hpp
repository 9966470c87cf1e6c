// The hosts of `stap --merge`, as the session that reports their totals sees them.
#pragma once

#include <chrono>

#include "runtime/host/interpreter/globals.hpp"
#include "runtime/host/session/console.hpp"

namespace spile::host {

// Each method passes on the output and adds the totals that have arrived.
class Fleet {
 public:
  virtual ~Fleet() = default;

  // Readable when there is something to serve.
  [[nodiscard]] virtual int descriptor() const = 0;
  // Does not wait. Gives whether any host still runs.
  virtual bool serve(Console& console, Globals& globals) = 0;
  // Asks each host for what it has counted by now, and names those that take longer than `patience`.
  virtual void gather(Console& console, Globals& globals, std::chrono::nanoseconds patience) = 0;
  // Ends the script on every host. Gives whether all went well there.
  virtual bool finish(Console& console, Globals& globals) = 0;
};

}  // namespace spile::host
