// The maps and constants that a routine's symbols stand for in one program.
#pragma once

#include <map>
#include <string>

#include "platform/bundle/member_path.hpp"
#include "runtime/host/bpf/programs.hpp"

namespace spile::host {

// What a 64-bit load of a symbol becomes, or a call of one.
struct Binding {
  std::uint8_t source = 0;  // a BPF_PSEUDO_ kind, or 0 for a number
  std::uint64_t value = 0;
};

// An unguarded load from a user address would be handled as the task's own page fault, and could sleep.
bool has_guarded_loads(const abi::Bundle& bundle, KernelTypes& types);

class Bindings {
 public:
  Bindings(const abi::Bundle& bundle, const Arena& arena, SharedMaps maps, const LoadRequest& request,
           KernelTypes& types);

  [[nodiscard]] Binding of(const abi::BpfReference& reference) const;

 private:
  [[nodiscard]] std::uint64_t word_of_site(std::uint32_t column) const;
  [[nodiscard]] bool may_load_plainly() const;
  [[nodiscard]] bool may_follow(const abi::MemberPath& path) const;
  [[nodiscard]] std::uint32_t cast_function() const;

  const abi::Bundle& bundle_;
  const Arena& arena_;
  const LoadRequest& request_;
  KernelTypes& types_;
  std::map<std::string_view, Binding> values_;
};

}  // namespace spile::host
