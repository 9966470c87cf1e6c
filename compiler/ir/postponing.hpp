// Lets a handler leave its work to the lock's holder, which it has interrupted and so cannot wait for.
//
// By the time that the holder gets to it, the event is over. So the handler first reads all that the rest of
// its code might ask of the event, down every branch, and the holder runs a copy of that code which takes the
// answers from what was kept.
#pragma once

#include <vector>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/passes.hpp"
#include "platform/bundle/bundle.hpp"

namespace spile::ir {

// Which of the handlers that share a lock may find it held on their own CPU, the likeliest first.
std::vector<FunctionId> bodies_that_cut_in(const abi::Bundle& bundle, const std::vector<FunctionId>& bodies,
                                           const PassOptions& options);

// Serves the handlers of one lock.
class Postponer {
 public:
  explicit Postponer(abi::Bundle& bundle) : bundle_(bundle) {}

  // Rewrites each Op::lock of `body` whose sequel can be postponed, and says whether there was one.
  bool rewrite(Function& body);
  // Adds the holder's functions to the program.
  void finish();

 private:
  abi::Bundle& bundle_;
  std::vector<Function> sequels_;
  std::size_t instructions_ = 0;
};

}  // namespace spile::ir
