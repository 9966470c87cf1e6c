// Decides where a module's handlers keep their values.
//
// Integers are C variables. Strings would overflow the kernel's stack, so each call has a frame in the
// handler's slot, just above its caller's.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/effects.hpp"
#include "compiler/layout/arena_layout.hpp"
#include "platform/bundle/bundle.hpp"

namespace spile::module {

struct Frame {
  static constexpr std::uint32_t in_variable = UINT32_MAX;  // an integer, or the ref of a caller's string

  std::vector<std::uint32_t> places;  // by local: its offset in the frame, or in_variable
  std::vector<ir::LocalId> cleared;   // those that may be read before they are written
  std::uint32_t size = 0;
  // It may start a chain of calls too long for the kernel's stack, so it returns for each one.
  bool runs_in_steps = false;
  bool repeats = false;  // it, or something that it calls, loops or recurses
};

struct Plan {
  // Throws std::runtime_error if the handlers would need too much memory.
  explicit Plan(const abi::Bundle& bundle);

  // These give C.
  [[nodiscard]] std::string function_name(ir::FunctionId id) const;
  [[nodiscard]] std::string string_ref(std::string_view text) const;
  [[nodiscard]] std::string global_ref(ir::GlobalId id) const;

  [[nodiscard]] std::set<ir::GlobalId> per_hit_globals_of(ir::FunctionId body) const;

  const abi::Bundle& bundle;
  const ir::CallGraph calls;
  const layout::ArenaLayout arena;
  std::map<ir::FunctionId, Frame> frames;  // of all that runs in the kernel
  std::set<ir::FunctionId> run_alone;      // the bodies of `begin`, `end` and `error`, which need no lock

  std::set<std::uint32_t> embedded;  // the pieces of Program::embedded that are called
  std::set<ir::GlobalId> exposed;    // to them
  std::uint32_t text_format = 0;     // the index of "%s"
  bool prints_to_files = false;
  std::set<ir::FunctionId> stack_users;

  // Offsets in a slot. Without embedded C, its two are 0.
  std::uint32_t key = 0, spare_string = 0, result_string = 0, fault_message = 0;
  std::uint32_t embedded_context = 0, embedded_locals = 0, stack_work = 0;
  std::map<ir::GlobalId, std::uint32_t> per_hit;
  std::uint32_t frames_start = 0, slot_size = 0;

 private:
  void plan_frames();
  void note_instructions();
  [[nodiscard]] std::uint64_t room_for_frames() const;
  void lay_out_slot();
};

}  // namespace spile::module
