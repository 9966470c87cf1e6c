// What a script's kernel handlers need of staprun for their stacks and names.
#pragma once

#include "platform/bundle/bundle.hpp"

namespace spile::host {

struct StackNeeds {
  struct OfSpace {
    bool is_used = false, unwinds = false, names = false;
    bool name_tables = false, line_tables = false;
    bool languages = false;
  };
  OfSpace kernel, user;
  bool defers = false;      // a stack's text may be a token
  bool drops_glue = false;  // a kernel stack may start inside a BPF program

  explicit StackNeeds(const abi::Bundle& bundle);
};

}  // namespace spile::host
