// A second copy of a tracepoint's handler, which takes the hits that interrupt the first. The kernel skips
// those.
//
// Three programs run in turn, each of which the kernel may skip on its own. The first leaves the task's
// address in a cell of this CPU. The handler empties the cell, so the copy knows to act if it finds that
// address there.
#pragma once

#include <cstdint>

#include "runtime/host/attach/attachments.hpp"
#include "runtime/host/bpf/assembler.hpp"

namespace spile::host {

class Connector;

class Understudy {
 public:
  // Attaches all three to the site's tracepoint.
  Understudy(Connector& connector, SiteId site);

  // The hits that neither copy took.
  [[nodiscard]] MissedEvents missed() const;

 private:
  std::uint32_t handler_;
  Descriptor cell_;
  int principal_ = -1;
};

// What a handler's program must do first if the request gives it a cue.
void follow_cue(Assembler& code, const Cue& cue);

}  // namespace spile::host
