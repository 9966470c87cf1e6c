// Knows which locals hold an address that a chain of `->` has reached from the current task or an argument.
//
// Before Linux 6.2, the verifier allows a plain load from the kernel's memory only through such a chain, and
// only if it has seen each link. The script's own values are plain numbers, so the typed pointers are kept
// beside them.
#pragma once

#include <map>
#include <optional>

#include "compiler/bpf/code.hpp"
#include "compiler/bpf/plan.hpp"
#include "platform/bundle/member_path.hpp"

namespace spile::bpf {

struct Trail {
  abi::MemberPath path;     // to the pointer
  std::int64_t offset = 0;  // from there to the address
  Value pointer;            // a root has none if it must be fetched again

  // For a read at the address.
  [[nodiscard]] abi::MemberPath path_for(std::uint32_t size) const;
};

class Trails {
 public:
  // A typed pointer does not outlast its block, which spares the registers.
  void start_block(const FunctionPlan& function);
  // Learns of roots, copies and additions. A chunk has no form.
  void follow(const ir::Instruction& instruction, std::optional<abi::Form> form);
  void add(ir::LocalId local, Trail trail);
  [[nodiscard]] const Trail* to(ir::Operand address) const;

 private:
  const FunctionPlan* function_ = nullptr;
  std::map<ir::LocalId, Trail> trails_;
};

}  // namespace spile::bpf
