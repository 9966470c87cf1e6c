#include "compiler/layout/arena_layout.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <stdexcept>

#include "compiler/ir/effects.hpp"
#include "compiler/ir/flow.hpp"
#include "compiler/layout/library_arguments.hpp"
#include "platform/bundle/languages.h"
#include "platform/bundle/storage.hpp"

namespace spile::layout {
namespace {

using abi::word_size;

constexpr std::size_t cache_line = SPILE_CACHE_LINE;
constexpr std::size_t least_stage = 4096;
constexpr std::size_t fault_item_words = 3;
constexpr std::size_t elements_per_bucket = 2;  // when an array is full
// A per-thread array is seldom near its limit, but its erased elements stay in their chains and count too.
constexpr std::size_t threads_per_bucket = 8;
constexpr std::size_t room_for_vacant_elements = 4;  // times the limit
// staprun adds memory as arrays fill, but a burst may come before it can. This much holds 50,000 keys.
constexpr std::size_t first_heap_per_array = 6 << 20;
constexpr std::size_t first_heap_limit = 24 << 20;
constexpr std::size_t first_heap_for_kernel_stacks = 64 << 10;
constexpr std::size_t first_heap_for_user_stacks = 6 << 20;  // twice the queue and the tables of libc
// An interrupt is soon over, but a uprobe's handler may be preempted for a whole turn of the scheduler.
constexpr std::size_t pool_for_interrupts = 256 << 10, pool_for_preemption = 4 << 20;

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

std::size_t block_size(std::size_t bytes) { return spile_class_bytes(spile_size_class(bytes / word_size)); }

abi::Storage storage_for(const ir::Global& global, const ir::Limits& limits) {
  abi::Storage storage{.cell_size = word_size};
  if (global.type == ir::Type::stats) {
    const spile_stats_plan plan = stats_plan(global);
    storage = {.cell_size = (plan.words + plan.buckets) * word_size,
               .stats_words = plan.words,
               .histogram_buckets = plan.buckets};
  }
  if (!global.is_array()) {
    if (global.type == ir::Type::string) storage.cell_size = abi::buffer_size(global.max_length);
    storage.bank_size = storage.cell_size;
    return storage;
  }
  storage.capacity = global.capacity != 0 ? global.capacity : limits.max_map_entries;
  const std::uint64_t buckets =
      storage.capacity / (global.per_thread ? threads_per_bucket : elements_per_bucket);
  storage.bucket_mask = std::bit_ceil(std::max<std::uint64_t>(buckets, 2)) - 1;
  storage.bank_size = sizeof(spile_table) + (storage.bucket_mask + 1) * sizeof(spile_link);
  if (global.per_thread) {
    storage.capacity *= room_for_vacant_elements;
    storage.string_words = abi::padded_size(global.max_length) / word_size;
  }
  return storage;
}

std::size_t first_heap_for(const ir::Global& global, const abi::Storage& storage) {
  std::size_t element = abi::key_offset(storage);
  for (const std::uint32_t length : global.max_key_lengths) element += abi::padded_size(length);
  element = block_size(element);
  if (global.type == ir::Type::string) element += block_size(abi::padded_size(global.max_length));
  // Twice, for the second bank and for free blocks of sizes that are no longer asked for.
  return std::min(2 * (storage.capacity + 1) * element, first_heap_per_array);
}

// An element that is taken over keeps its place in the array's order, so nothing may depend on that.
std::set<ir::GlobalId> arrays_to_erase_lazily(const abi::Bundle& bundle,
                                              const std::set<ir::FunctionId>& in_kernel) {
  const ir::Program& program = bundle.program;
  std::set<ir::GlobalId> erased, ordered;
  for (ir::FunctionId id = 0; id < program.functions.size(); ++id) {
    ir::for_each_instruction(program.functions[id], [&](const ir::Instruction& each) {
      if (each.op == ir::Op::erase && in_kernel.contains(id)) erased.insert(each.subject);
      if (each.op == ir::Op::first || each.op == ir::Op::sort ||
          (each.op == ir::Op::clear && in_kernel.contains(id)))
        ordered.insert(each.subject);
    });
  }
  std::erase_if(erased, [&](ir::GlobalId id) {
    const ir::Global& global = program.globals[id];
    return ordered.contains(id) || global.wraps || global.per_thread || global.type != ir::Type::integer ||
           std::ranges::count(global.keys, ir::Type::string) != 0 ||
           bundle.sharing[id].kind != abi::Sharing::Kind::kernel;
  });
  return erased;
}

}  // namespace

std::size_t max_length(const ir::Program& program, const ir::Function& function, ir::Operand string) {
  if (string.kind == ir::Operand::Kind::string) return program.strings[string.value].size();
  return string.is_local() ? function.locals[string.value].max_length : 0;
}

std::size_t item_size(const ir::Program& program, const ir::Function& function,
                      const ir::Instruction& print) {
  std::size_t size = word_size;
  for (const ir::Operand argument : print.arguments)
    size += abi::padded_size(max_length(program, function, argument));
  return size;
}

std::vector<ir::Operand> keys_that_may_be_cut(const ir::Program& program, const ir::Function& function,
                                              const ir::Instruction& lookup) {
  std::vector<ir::Operand> keys = lookup.arguments;
  // A key with a greater bound may hold a stack, which MAXSTRINGLEN does not cut.
  std::erase_if(keys, [&](ir::Operand key) {
    return lookup.op != ir::Op::insert || ir::type_of(function, key) != ir::Type::string ||
           max_length(program, function, key) != program.limits.max_string_length - 1;
  });
  return keys;
}

std::size_t stack_work_size(const ir::Limits& limits) {
  return spile_frames_offset(SPILE_LISTS, limits.max_backtrace) + SPILE_LANGUAGE_BYTES;
}

ArenaLayout::ArenaLayout(const abi::Bundle& bundle) : bundle_(bundle) {
  const ir::Program& program = bundle.program;
  plan_.stage_size = std::max(
      least_stage, fault_item_words * word_size + abi::padded_size(program.limits.max_string_length));
  strings_[""] = 0;
  for (const ir::Global& global : program.globals)
    plan_.storage.push_back(storage_for(global, program.limits));
  for (const ir::Fault fault : ir::all_faults()) {
    const ir::FaultText text = ir::fault_text(fault);
    add_string(text.before);
    add_string(text.after);
  }
  std::array<std::uint8_t, 256> widths{};
  for (unsigned byte = 0; byte < widths.size(); ++byte) widths.at(byte) = std::bit_width(byte) * word_size;
  bit_widths_ = add_constant(widths.data(), widths.size());
  const ir::CallGraph calls(program);
  std::set<ir::FunctionId> functions;
  for (const abi::Handler& handler : bundle.handlers) {
    if (handler.placement == abi::Placement::host) continue;
    for (const ir::FunctionId id : calls.reachable_from(handler.body)) functions.insert(id);
    note_postponing(program.functions[handler.body]);
  }
  for (const ir::FunctionId id : functions) add_constants_of(program.functions[id]);
  erased_lazily_ = arrays_to_erase_lazily(bundle, functions);
  if (!program.c_data.empty()) {
    plan_.constants.resize(round_up(sizeof(spile_header) + plan_.constants.size(), cache_line) -
                           sizeof(spile_header));
    c_data_ = add_constant(program.c_data.data(), program.c_data.size());
  }
  place_variables();
}

std::uint32_t ArenaLayout::add_constant(const void* bytes, std::size_t size) {
  const std::uint32_t place = sizeof(spile_header) + plan_.constants.size();
  const auto* first = static_cast<const std::uint8_t*>(bytes);
  plan_.constants.insert(plan_.constants.end(), first, first + size);
  return place;
}

std::uint32_t ArenaLayout::add_string(std::string_view text) {
  const auto [entry, added] = strings_.try_emplace(std::string(text));
  if (added) {
    const std::string bytes = abi::padded(text);
    entry->second = add_constant(bytes.data(), bytes.size());
  }
  return entry->second;
}

void ArenaLayout::add_constants_of(const ir::Function& function) {
  const ir::Program& program = bundle_.program;
  for (const ir::Block& block : function.blocks) {
    ir::for_each_operand(block, [&](ir::Operand operand) {
      if (operand.kind == ir::Operand::Kind::string) add_string(program.strings[operand.value]);
    });
  }
  ir::for_each_instruction(function, [&](const ir::Instruction& instruction) {
    if (instruction.op == ir::Op::format) {
      for (const ir::FormatPiece& piece : program.formats[instruction.subject]) add_string(piece.text);
    } else if (instruction.op == ir::Op::print) {
      plan_.stage_size = std::max<std::size_t>(plan_.stage_size, item_size(program, function, instruction));
    } else if (instruction.op == ir::Op::raise) {
      const std::size_t size = fault_item_words * word_size + item_size(program, function, instruction);
      plan_.stage_size = std::max<std::size_t>(plan_.stage_size, size);
    } else if (instruction.op == ir::Op::stack) {
      const bool is_user = (instruction.detail & SPILE_STACK_USER) != 0;
      stack_heap_ =
          std::max(stack_heap_, is_user ? first_heap_for_user_stacks : first_heap_for_kernel_stacks);
    } else if (instruction.op == ir::Op::sample && !stats_plans_.contains(instruction.subject)) {
      const spile_stats_plan plan = layout::stats_plan(program.globals[instruction.subject]);
      stats_plans_[instruction.subject] = add_constant(&plan, sizeof plan);
    } else if (instruction.op == ir::Op::site_string || instruction.op == ir::Op::site_number) {
      add_site_column(instruction);
    }
  });
}

void ArenaLayout::add_site_column(const ir::Instruction& instruction) {
  const auto [entry, added] = site_columns_.try_emplace({instruction.op, instruction.detail});
  if (!added) return;
  std::vector<spile_word> column;
  for (const abi::Site& site : bundle_.sites) {
    spile_word& value = column.emplace_back();
    if (instruction.op == ir::Op::site_number) {
      if (instruction.detail < std::ssize(site.numbers)) value = site.numbers[instruction.detail];
    } else if (bundle_.handlers[site.handler].reads_site) {
      const std::string_view text = abi::site_string(site, static_cast<ir::SiteString>(instruction.detail));
      value = add_string(text.substr(0, bundle_.program.limits.max_string_length - 1));
    }
  }
  entry->second = add_constant(column.data(), column.size() * word_size);
}

void ArenaLayout::note_postponing(const ir::Function& body) {
  std::uint32_t lock = ir::none, size = sizeof(spile_postponed);
  ir::for_each_instruction(body, [&](const ir::Instruction& each) {
    if (each.op == ir::Op::try_lock) lock = each.subject;
    if (each.op == ir::Op::keep)
      size += abi::padded_size(max_length(bundle_.program, body, each.arguments[0]));
    if (each.op != ir::Op::postpone) return;
    finishers_[lock] = each.subject;
    postponed_.size = std::max(postponed_.size, size);
  });
}

void ArenaLayout::place_variables() {
  const ir::Program& program = bundle_.program;
  std::size_t end = sizeof(spile_header) + plan_.constants.size();
  // Each on cache lines of its own, so that CPUs which write one do not slow those that read another.
  const auto reserve = [&](std::size_t size) -> std::uint32_t {
    const std::size_t place = round_up(end, cache_line);
    end = place + size;
    if (end >= SPILE_SEGMENT_BASE / 2) {
      throw std::runtime_error("the script's arrays are too many or too large for BPF; lower their sizes");
    }
    return place;
  };
  plan_.counters = reserve(bundle_.handlers.size() * sizeof(spile_counters));
  plan_.addresses = reserve(program.addresses.size() * word_size);
  std::size_t heap = 0;
  for (ir::GlobalId id = 0; id < program.globals.size(); ++id) {
    const ir::Global& global = program.globals[id];
    const abi::Sharing& sharing = bundle_.sharing[id];
    const bool shared = sharing.kind != abi::Sharing::Kind::host || abi::is_file_value(global);
    const std::size_t size = storage(id).bank_size * (sharing.banked() ? 2 : 1);
    plan_.globals.push_back(shared ? reserve(size) : 0);
    if (shared && global.is_array()) heap += first_heap_for(global, storage(id));
    if (sharing.lock != ir::none && !locks_.contains(sharing.lock))
      locks_[sharing.lock] = reserve(global.per_thread ? SPILE_THREAD_LOCKS * cache_line : word_size);
  }
  if (!finishers_.empty()) {
    const bool has_uprobes = std::ranges::any_of(bundle_.sites, [](const abi::Site& site) {
      return std::holds_alternative<abi::UserCodeEvent>(site.event);
    });
    postponed_.count =
        std::bit_ceil((has_uprobes ? pool_for_preemption : pool_for_interrupts) / postponed_.size);
    postponed_.place = reserve(cache_line + std::size_t{postponed_.count} * postponed_.size);
  }
  plan_.full_keys = reserve(program.globals.size() * word_size);
  plan_.fixed_size = reserve(0);
  plan_.heap_size = std::min(heap, first_heap_limit) + stack_heap_;
}

std::uint32_t ArenaLayout::string(std::string_view text) const { return strings_.at(std::string(text)); }

std::uint32_t ArenaLayout::counters(std::uint32_t handler) const {
  return plan_.counters + handler * sizeof(spile_counters);
}

std::uint32_t ArenaLayout::address(std::uint32_t index) const { return plan_.addresses + index * word_size; }

abi::ArenaPlan ArenaLayout::finish(std::uint32_t slot_size) const {
  abi::ArenaPlan plan = plan_;
  plan.slot_size = round_up(std::max<std::size_t>(slot_size, sizeof(spile_slot)), cache_line);
  return plan;
}

}  // namespace spile::layout
