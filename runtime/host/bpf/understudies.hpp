// Second copies of handlers, which take hits that the kernel withholds from the first because they interrupt
// a program. Each is attached in a way that the kernel does not skip just then, and starts with a cue: a few
// instructions that leave unless the first copy has missed this hit.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "runtime/host/attach/attachments.hpp"
#include "runtime/host/bpf/assembler.hpp"

namespace spile::host {

class Connector;

// Each function but the first does without its understudy if the kernel will not have that.
class Understudies {
 public:
  Understudies(Connector& connector, Programs& programs) : connector_(connector), programs_(programs) {}

  // Attaches both copies, for a tracepoint that interrupts itself.
  void attach_at_tracepoint(SiteId site);
  // For a site that has a kprobe, though not by a multi-kprobe link. This takes what interrupts any kprobe.
  void attach_at_function(SiteId site, std::uint32_t btf_id);
  // For a timer that has `principal` to itself. This takes the ticks that interrupt a kprobe or a trace
  // event.
  void attach_at_tick(SiteId site, int principal);

  // By handler, the hits that they took. The kernel has counted those as missed.
  [[nodiscard]] std::map<std::uint32_t, std::uint64_t> hits_taken() const;

 private:
  struct Role {
    std::uint32_t handler;
    Descriptor cell;  // with Notes for each CPU
  };

  int new_cell(SiteId site);
  int load(SiteId site, LoadRequest hook, const Assembler& cue, int cell, bool is_understudy = true);
  void try_to_attach(SiteId site, const std::function<int()>& link);

  Connector& connector_;
  Programs& programs_;
  std::vector<Role> roles_;
};

}  // namespace spile::host
