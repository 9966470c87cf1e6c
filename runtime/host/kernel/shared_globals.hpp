// Moves globals between staprun's interpreter and the arena.
#pragma once

#include "runtime/host/kernel/arena.hpp"
#include "runtime/host/kernel/kernel_side.hpp"

namespace spile::host {

class SharedGlobals {
 public:
  SharedGlobals(const abi::Bundle& bundle, Arena& arena);

  // While no handler runs.
  void upload(GlobalExchange& globals);
  void download(GlobalExchange& globals);

  // While handlers run: turns them to the other banks, and empties the ones that they were filling.
  void collect(std::uint64_t banks, GlobalExchange& globals);

 private:
  [[nodiscard]] spile_word bank_of(ir::GlobalId global, std::uint64_t bank_word) const;
  void empty_bank(ir::GlobalId global, spile_word bank, GlobalExchange* into);

  const abi::Bundle& bundle_;
  Arena& arena_;
};

}  // namespace spile::host
