// The handler that is being compiled, and the two ways in which its code reaches memory.
#pragma once

#include <cstddef>

#include "compiler/bpf/code.hpp"
#include "compiler/bpf/plan.hpp"
#include "compiler/layout/arena_layout.hpp"
#include "platform/arch/arch.hpp"
#include "platform/bundle/storage.hpp"

#define SLOT_FIELD(name) offsetof(spile_slot, name)
#define POSTPONING_FIELD(name) (SLOT_FIELD(postponing) + offsetof(spile_postponing, name))
#define HEADER_FIELD(name) offsetof(spile_header, name)

namespace spile::bpf {

using abi::word_size;
inline constexpr unsigned word_shift = 3;             // between a count of words and one of bytes
inline constexpr std::uint32_t most_turns = 1 << 23;  // bpf_loop's limit
inline constexpr int machine_rounds = 4;              // of that many turns

// What has been decided about a handler, and where its code goes.
struct Handler {
  Code& code;
  const abi::Bundle& bundle;
  const ir::Program& program;
  const ir::CallGraph& calls;
  const layout::ArenaLayout& arena;
  const HandlerPlan& plan;
  std::uint32_t handler_index;

  [[nodiscard]] Value header_field(std::uint32_t offset) const { return code.load(code.arena(offset)); }
  // The flags of a loop that is seldom long. If the kernel knew them to be 0, it would copy the whole program
  // to write the loop out in place.
  [[nodiscard]] Value hidden_zero() const { return header_field(HEADER_FIELD(nothing)); }
  [[nodiscard]] const Arch& arch() const { return Arch::named(bundle.machine); }
  // A store after which another CPU may use what this run has written. testsuite/memory_order has the model.
  void hand_over(Word value, Value pointer, std::uint32_t offset = 0) const {
    if (arch().reorders_memory) {
      code.exchange(value, code.offset(pointer, offset));
    } else {
      code.store(value, pointer, offset);
    }
  }
};

// The scratch slot that a run has claimed.
class Slot {
 public:
  explicit Slot(Code& code) : code_(code) {}

  Value pointer;
  Value mark, lock_word;  // with HandlerPlan::ends_locked, these stand in for the fields `mark` and `locked`

  [[nodiscard]] Value get(std::uint32_t offset) const { return code_.load(pointer, offset); }
  void set(std::uint32_t offset, Word value) const { code_.store(value, pointer, offset); }
  // The slot's own ref is loaded each time, because LLVM would keep every distinct sum on the stack.
  [[nodiscard]] Value ref(std::uint32_t offset = 0) const { return get(SLOT_FIELD(self)) + offset; }

 private:
  Code& code_;
};

// Turns a ref into a pointer, or jumps away if it lies past the load-time constant `last`. The comparison
// proves to the verifier that there is room after the result.
inline Value pointer_to(Value ref, const char* last, Label otherwise) {
  Code& code = *ref.code;
  code.rarely_jump(ref > code.load_time(last), otherwise);
  return code.offset(code.arena(0), ref);
}
// An atomic operation needs the verifier to see that its ref is a multiple of a word.
inline Value aligned(Value ref) { return ref & -word_size; }
inline Value slot_at(Value ref, Label otherwise) { return pointer_to(aligned(ref), "last_slot", otherwise); }
// SPILE_WINDOW bytes may be touched at the result.
inline Value window_at(Value ref, Label otherwise) { return pointer_to(ref, "last_window", otherwise); }

}  // namespace spile::bpf
