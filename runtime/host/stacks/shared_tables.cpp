#include "runtime/host/stacks/shared_tables.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <random>
#include <utility>

#include "platform/bundle/storage.hpp"

namespace spile::host {
namespace {

using abi::word_size;

constexpr std::size_t chunk_size = 16 << 10;
constexpr std::size_t longest_label = 4096;

spile_link link_to(spile_word ref) { return ref / word_size; }

// A control character, then bytes that are not UTF-8.
spile_word random_marker() {
  std::random_device random;
  return (spile_word{random()} << 32 | random() | 0xc0c0c0c0c0c0c0c0) << 8 | 0x1f;
}

}  // namespace

SharedTables::SharedTables(Arena& arena, std::uint32_t most_frames)
    : arena_(arena),
      state_(arena.at<spile_stacks>(arena.header().stacks = arena.allocate(2UL * SPILE_WINDOW))) {
  static_assert(sizeof(spile_runtime) <= SPILE_WINDOW && sizeof(spile_language_work) <= SPILE_WINDOW);
  static_assert(sizeof(spile_wider_stacks) <= SPILE_WINDOW && sizeof(spile_wider_work) <= SPILE_WINDOW);
  state_.marker = random_marker();
  state_.most_frames = most_frames;
}

void SharedTables::open_for_users(const spile_kernel_layout& layout) {
  state_.layout = layout;
  wider_state().page_shift = std::countr_zero(static_cast<unsigned>(getpagesize()));
  state_.files = arena_.allocate((SPILE_FILE_SLOTS + SPILE_FILE_PROBES) * sizeof(spile_range));
  state_.seen = arena_.allocate(SPILE_SEEN_SLOTS * word_size);
  state_.queue = arena_.allocate(SPILE_QUEUE_SIZE + sizeof(spile_stack_notice) +
                                 state_.most_frames * word_size + SPILE_MOST_STACK_BYTES);
}

spile_languages& SharedTables::languages() const {
  return arena_.at<spile_languages>(arena_.header().stacks + SPILE_WINDOW);
}

void SharedTables::open_for_languages(std::uint32_t task_thread_pointer) {
  languages() = {.names = arena_.allocate(SPILE_NAME_SLOTS * word_size),
                 .remembered = arena_.allocate(SPILE_REMEMBERED_SLOTS * word_size * 2),
                 .unsure = arena_.allocate(SPILE_UNSURE_SLOTS * word_size),
                 .task_thread_pointer = task_thread_pointer};
}

std::optional<Label> SharedTables::function_of(spile_word frame) const {
  if (languages().names == 0 || spile_tag_of(frame) > SPILE_JAVA_FRAME) return std::nullopt;
  const auto link = arena_.at<spile_link>(languages().names + spile_name_slot(frame) * word_size);
  if (link == 0) return std::nullopt;
  const auto text_of = [&](spile_link label) {
    return arena_.string_at(label * word_size + sizeof(spile_label));
  };
  return Label{.text = text_of(link), .owner = text_of(arena_.at<spile_label>(link * word_size).owner)};
}

std::uint64_t SharedTables::unsure_stacks(std::uint64_t process) const {
  const auto count = arena_.at<spile_word>(languages().unsure + process % SPILE_UNSURE_SLOTS * word_size);
  return count >> SPILE_UNSURE_SHIFT == process ? count - (process << SPILE_UNSURE_SHIFT) : 0;
}

spile_word SharedTables::allocate(std::size_t bytes) {
  if (free_ + bytes > free_end_) {
    free_ = arena_.allocate(chunk_size);
    free_end_ = free_ + chunk_size;
    arena_.keep_reserve();  // handlers take their elements from the same heap
  }
  bytes_used_ += bytes;
  return std::exchange(free_, free_ + bytes);
}

spile_word SharedTables::add_ranges(std::vector<spile_range> ranges) {
  if (ranges.empty()) return 0;
  if (ranges[0].start != 0) ranges.insert(ranges.begin(), spile_range{});
  for (spile_word depth = 1;; ++depth) {
    ranges.resize((ranges.size() + SPILE_NODE_RANGES - 1) / SPILE_NODE_RANGES * SPILE_NODE_RANGES,
                  ranges.back());
    std::vector<spile_range> parents;
    for (std::size_t first = 0; first < ranges.size(); first += SPILE_NODE_RANGES) {
      const spile_word node = allocate(SPILE_WINDOW);
      std::memcpy(arena_.bytes_at(node, SPILE_WINDOW), &ranges[first], SPILE_WINDOW);
      parents.push_back({ranges[first].start, link_to(node)});
    }
    if (parents.size() == 1) return spile_word{parents[0].value} << 8 | depth;
    ranges = std::move(parents);
  }
}

spile_word SharedTables::look_up(spile_word table, spile_word key) const {
  spile_word value = key > UINT32_MAX ? 0 : table >> 8;
  for (spile_word level = 0; value != 0 && level < (table & 0xff); ++level)
    value = spile_value_in_node(&arena_.at<spile_range>(value * word_size), key);
  return value;
}

spile_word SharedTables::add_label(spile_label label, std::string_view text) {
  text = text.substr(0, longest_label);
  label.length = text.size();
  const spile_word ref = allocate(sizeof label + abi::padded_size(text.size()));
  arena_.at<spile_label>(ref) = label;
  arena_.write(ref + sizeof label, text);
  return ref;
}

spile_word SharedTables::add_owner(std::string_view path) {
  return add_label({.start = static_cast<unsigned>(path.substr(0, longest_label).rfind('/') + 1)}, path);
}

spile_word SharedTables::add_labels(const Symbols& symbols, std::uint64_t window) {
  std::vector<spile_link> owners;
  for (const std::string& owner : symbols.owners()) owners.push_back(link_to(add_owner(owner)));
  std::vector<spile_range> ranges;
  for (const Symbols::Entry& entry : symbols.entries()) {
    if (entry.start - window > UINT32_MAX) continue;
    const auto start = static_cast<unsigned>(entry.start - window);
    if (!ranges.empty() && ranges.back().start == start) ranges.pop_back();
    const spile_word label = add_label({start, entry.size, 0, owners[entry.owner]}, symbols.text(entry));
    ranges.push_back({start, link_to(label)});
    if (start + entry.size > start) ranges.push_back({start + entry.size, 0});
  }
  return add_ranges(std::move(ranges));
}

spile_word SharedTables::add_file(spile_file_tables file, std::string_view path,
                                  const std::optional<spile_runtime>& runtime) {
  file.label = add_owner(path);
  const spile_word ref = allocate(sizeof file + word_size);
  arena_.at<spile_file_tables>(ref) = file;
  if (runtime) {
    const spile_word described = arena_.at<spile_word>(ref + sizeof file) = allocate(sizeof *runtime);
    arena_.at<spile_runtime>(described) = *runtime;
  }
  return ref;
}

void SharedTables::publish(spile_word identity, spile_word file) {
  for (spile_word probe = 0; probe < SPILE_FILE_PROBES; ++probe) {
    auto& slot = arena_.at<spile_word>(state_.files + (spile_file_slot(identity) + probe) * word_size);
    if (slot != 0 && std::bit_cast<spile_range>(slot).start != identity) continue;
    shared(slot) = std::bit_cast<spile_word>(spile_range{static_cast<unsigned>(identity), link_to(file)});
    return;
  }
}

std::vector<std::string> SharedTables::take_notices() {
  constexpr int nap_us = 100;
  int naps_left = 10'000;  // for a handler that was preempted as it wrote
  std::vector<std::string> notices;
  for (const spile_word head = shared(state_.head); state_.tail != head && naps_left != 0;) {
    const spile_word entry = state_.queue + state_.tail % SPILE_QUEUE_SIZE;
    const spile_word size = shared(arena_.at<spile_word>(entry)) & ~spile_word{SPILE_NOTICE_KINDS};
    if (size == 0) {
      --naps_left;
      usleep(nap_us);
      continue;
    }
    std::byte* bytes = arena_.bytes_at(entry, size);
    notices.emplace_back(reinterpret_cast<const char*>(bytes), size);
    std::memset(bytes, 0, size);
    shared(state_.tail) += size;
  }
  return notices;
}

}  // namespace spile::host
