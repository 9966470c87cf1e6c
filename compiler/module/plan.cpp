#include "compiler/module/plan.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "compiler/module/c_text.hpp"
#include "compiler/module/frame.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::module {
namespace {

using abi::word_size;

constexpr std::uint32_t most_nested_c_calls = 8;
constexpr std::size_t context_words = 7;  // of runtime/module/embedded.h's struct context, before its buffer
constexpr std::size_t shown_characters = 40;

template <typename Visit>
void for_each_callee(const ir::Function& function, Visit visit) {
  ir::for_each_instruction(function, [&](const ir::Instruction& instruction) {
    if (instruction.op == ir::Op::call) visit(instruction.subject);
  });
}

bool loops(const ir::Function& function) {
  for (ir::BlockId id = 0; id < function.blocks.size(); ++id) {
    if (closes_loop(function.blocks[id], id)) return true;
  }
  return false;
}

}  // namespace

Plan::Plan(const abi::Bundle& bundle) : bundle(bundle), calls(bundle.program), arena(bundle) {
  for (const abi::Site& site : bundle.sites) {
    if (std::holds_alternative<abi::LifecycleEvent>(site.event))
      run_alone.insert(bundle.handlers[site.handler].body);
  }
  plan_frames();
  note_instructions();
  lay_out_slot();
}

void Plan::plan_frames() {
  std::set<ir::FunctionId> bodies;
  for (const abi::Handler& handler : bundle.handlers) {
    if (handler.placement == abi::Placement::host) continue;
    bodies.insert(handler.body);
    for (const ir::FunctionId id : calls.reachable_from(handler.body)) frames[id];
  }
  std::map<ir::FunctionId, std::uint32_t> heights;
  for (const ir::FunctionId id : calls.callees_first()) {
    if (!frames.contains(id)) continue;
    const ir::Function& function = bundle.program.functions[id];
    const bool recurses = function.counts_nesting && calls.is_recursive(id);
    std::uint32_t height = recurses ? most_nested_c_calls : 0;
    bool repeats = recurses || loops(function);
    for_each_callee(function, [&](ir::FunctionId callee) {
      height = std::max(height, heights[callee] + 1);
      repeats |= frames[callee].repeats;
    });
    heights[id] = height;
    frames[id] = plan_frame(function, height >= most_nested_c_calls && !bodies.contains(id));
    frames[id].repeats = repeats;
  }
}

void Plan::note_instructions() {
  for (const auto& [id, frame] : frames) {
    ir::for_each_instruction(bundle.program.functions[id], [&](const ir::Instruction& instruction) {
      prints_to_files |=
          instruction.op == ir::Op::print && static_cast<ir::Stream>(instruction.detail) == ir::Stream::file;
      if (instruction.op == ir::Op::stack) stack_users.insert(id);
      if (instruction.op == ir::Op::expose) exposed.insert(instruction.subject);
      if (instruction.op != ir::Op::embedded) return;
      embedded.insert(instruction.subject);
      text_format = instruction.detail;
    });
  }
}

// A chain of calls has MAXNESTING recursive ones at most, and no other function twice.
std::uint64_t Plan::room_for_frames() const {
  std::map<ir::FunctionId, std::uint64_t> room;  // of one that makes only C calls, with those
  std::uint64_t deepest = 0, in_steps = 0, recursive = 0, body = 0;
  for (const ir::FunctionId id : calls.callees_first()) {
    if (!frames.contains(id)) continue;
    const Frame& frame = frames.at(id);
    const ir::Function& function = bundle.program.functions[id];
    if (frame.runs_in_steps) {
      in_steps += frame.size;
      if (function.counts_nesting) recursive = std::max<std::uint64_t>(recursive, frame.size);
      continue;
    }
    for_each_callee(function, [&](ir::FunctionId callee) {
      room[id] = std::max(room[id], room[callee]);
      if (frames.at(callee).runs_in_steps) body = std::max<std::uint64_t>(body, frame.size);
    });
    deepest = std::max(deepest, room[id] += frame.size);
  }
  return body + in_steps + recursive * bundle.program.limits.max_nesting + deepest;
}

void Plan::lay_out_slot() {
  const ir::Program& program = bundle.program;
  std::uint32_t longest = program.limits.max_string_length;  // but for the text of a stack
  for (const auto& [id, frame] : frames) {
    for (const ir::Local& local : program.functions[id].locals) longest = std::max(longest, local.max_length);
  }
  const std::size_t string_size = abi::buffer_size(longest);
  std::uint64_t end = sizeof(spile_slot) + arena.stage_size();
  const auto reserve = [&](std::uint64_t size) -> std::uint32_t {
    end += size;
    if (end >= SPILE_SEGMENT_BASE / SPILE_SLOTS_PER_CPU)
      throw std::runtime_error("the handlers need too much memory; lower MAXSTRINGLEN or MAXNESTING");
    return end - size;
  };
  const auto size_of = [&](ir::Type type) { return type == ir::Type::string ? string_size : word_size; };

  std::size_t key_size = 0;
  for (ir::GlobalId id = 0; id < program.globals.size(); ++id) {
    const ir::Global& global = program.globals[id];
    if (global.per_hit) per_hit[id] = reserve(arena.storage(id).cell_size);
    std::size_t size = 0;
    for (const ir::Type type : global.keys) size += size_of(type);
    key_size = std::max(key_size, size);
  }
  key = reserve(word_size + key_size) + word_size;  // hashing uses the word before a key
  if (!stack_users.empty()) stack_work = reserve(layout::stack_work_size(program.limits));
  spare_string = reserve(string_size);
  result_string = reserve(string_size);
  fault_message = reserve(string_size);

  std::size_t locals_size = 0;
  for (const std::uint32_t index : embedded) {
    std::size_t size = size_of(program.embedded[index].result);
    for (const ir::Local& parameter : program.embedded[index].parameters) size += size_of(parameter.type);
    locals_size = std::max(locals_size, size);
  }
  if (!embedded.empty()) {
    embedded_context = reserve(context_words * word_size + string_size);
    embedded_locals = reserve(locals_size);
  }
  frames_start = reserve(room_for_frames());
  slot_size = end;
}

std::string Plan::function_name(ir::FunctionId id) const {
  return fmt::format("script_{}_{}",
                     identifier(bundle.program.functions[id].name.substr(0, shown_characters)), id);
}

std::string Plan::string_ref(std::string_view text) const {
  return fmt::format("{} /* {} */", arena.string(text), comment_text(text.substr(0, shown_characters)));
}

std::string Plan::global_ref(ir::GlobalId id) const {
  const ir::Global& global = bundle.program.globals[id];
  const std::string name = identifier(global.name);
  if (global.per_hit) return fmt::format("run->slot + {} /* {} */", per_hit.at(id), name);
  const abi::Sharing& sharing = bundle.sharing[id];
  std::string ref = fmt::format("{} /* {} */", arena.global(id), name);
  if (!sharing.banked()) return ref;
  return fmt::format("{} + (run->banks >> {} & 1) * {}", ref, sharing.bank, arena.storage(id).bank_size);
}

std::set<ir::GlobalId> Plan::per_hit_globals_of(ir::FunctionId body) const {
  std::set<ir::GlobalId> used;
  for (const ir::FunctionId id : calls.reachable_from(body)) {
    ir::for_each_instruction(bundle.program.functions[id], [&](const ir::Instruction& instruction) {
      if (ir::access_of(bundle.program, instruction) != 0 && per_hit.contains(instruction.subject))
        used.insert(instruction.subject);
    });
  }
  return used;
}

}  // namespace spile::module
