#include "runtime/host/kernel/arena.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "platform/base/descriptor.hpp"
#include "platform/base/files.hpp"
#include "platform/bundle/storage.hpp"

namespace spile::host {
namespace {

constexpr spile_word largest_reserve = 64 << 20;

std::size_t arena_size(const abi::Bundle& bundle, std::size_t slot_count) {
  const abi::ArenaPlan& plan = bundle.bpf.arena;
  const std::size_t slack = SPILE_WINDOW + abi::buffer_size(bundle.program.limits.max_string_length);
  const std::size_t size = plan.fixed_size + slot_count * plan.slot_size + plan.heap_size + slack;
  if (size >= SPILE_SEGMENT_BASE) {
    throw std::runtime_error(
        "the handlers need too much memory for this many CPUs; lower MAXSTRINGLEN or MAXNESTING");
  }
  return size;
}

// The list of possible CPUs is of ranges, such as "0-7", and ends with the highest.
std::size_t cpu_numbers() {
  const std::string list = read_file("/sys/devices/system/cpu/possible");
  return std::stoul(list.substr(list.find_last_of("-,") + 1)) + 1;
}

// A uprobe's handler keeps its slot while it is preempted or waits for a page, and so may many on one CPU.
std::size_t spare_slots(const abi::Bundle& bundle) {
  constexpr std::size_t most_slots = 256, most_bytes = 2 << 20;
  const auto is_uprobe = [](const abi::Site& site) {
    return std::holds_alternative<abi::UserCodeEvent>(site.event);
  };
  if (std::ranges::none_of(bundle.sites, is_uprobe)) return 0;
  return std::min(most_slots, most_bytes / std::max<std::size_t>(bundle.bpf.arena.slot_size, 1));
}

}  // namespace

Mapping::Mapping(int file, std::size_t page, std::size_t size)
    : size_(size),
      bytes_(static_cast<std::byte*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                                          static_cast<off_t>(page) * sysconf(_SC_PAGESIZE)))) {
  if (bytes_ == MAP_FAILED) throw_errno("cannot map the script's memory");
  madvise(bytes_, size_, MADV_DONTFORK);
}

Mapping::Mapping(Mapping&& other) noexcept
    : size_(other.size_), bytes_(std::exchange(other.bytes_, nullptr)) {}

Mapping::~Mapping() {
  if (bytes_ != nullptr) munmap(bytes_, size_);
}

std::byte* Mapping::at(std::size_t offset, std::size_t bytes) const {
  if (offset > size_ || bytes > size_ - offset) throw std::runtime_error("the script's memory is damaged");
  return bytes_ + offset;
}

Arena::Arena(const abi::Bundle& bundle, MemorySource& source)
    : source_(source),
      slot_count_(cpu_numbers() * SPILE_SLOTS_PER_CPU + spare_slots(bundle)),
      main_(source.map_arena(arena_size(bundle, slot_count_))) {
  const abi::ArenaPlan& plan = bundle.bpf.arena;
  std::copy(plan.constants.begin(), plan.constants.end(),
            reinterpret_cast<std::uint8_t*>(bytes_at(sizeof(spile_header), plan.constants.size())));
  spile_header& top = header();
  top.slots = plan.fixed_size;
  top.slot_size = plan.slot_size;
  top.slot_count = slot_count_;
  top.heap = top.slots + slot_count_ * plan.slot_size;
  top.heap_size = top.heap_limit = plan.heap_size;
  top.heap_alarm = plan.heap_size / 2;
  for (spile_word slot = top.slots; slot < top.heap; slot += top.slot_size) at<spile_slot>(slot).self = slot;
}

std::byte* Arena::bytes_at(spile_word ref, std::size_t size) const {
  const spile_word segment = (ref - SPILE_SEGMENT_BASE) / SPILE_SEGMENT_SIZE;
  return segment < segments_.size() ? segments_[segment].at(ref % SPILE_SEGMENT_SIZE, size)
                                    : main_.at(ref, size);
}

std::string Arena::string_at(spile_word ref) const {
  std::size_t size = abi::word_size;
  while (at<char>(ref + size - 1) != '\0') size += abi::word_size;
  return reinterpret_cast<const char*>(bytes_at(ref, size));
}

void Arena::write(spile_word ref, std::string_view bytes) const {
  std::memcpy(bytes_at(ref, bytes.size()), bytes.data(), bytes.size());
}

spile_word Arena::allocate(std::size_t bytes) {
  if (bytes > SPILE_SEGMENT_SIZE) throw std::runtime_error("an array's element is too large");
  for (;;) {
    const spile_word position = shared(header().heap_used).fetch_add(bytes);
    while (position + bytes > header().heap_limit) add_segment();
    if (const spile_word ref = spile_heap_ref(&header(), position, bytes)) return ref;
  }
}

void Arena::add_segment() {
  segments_.push_back(source_.map_segment(segments_.size(), segment_bytes));
  shared(header().heap_limit) += SPILE_SEGMENT_SIZE;
}

void Arena::keep_reserve() {
  spile_header& top = header();
  while (shared(top.heap_used) > top.heap_alarm && segments_.size() < SPILE_MAX_SEGMENTS) {
    add_segment();
    shared(top.heap_alarm) = top.heap_limit - std::min(top.heap_limit / 2, largest_reserve);
  }
}

// A slot is free between two runs, however busy its CPU. Most waits are over within microseconds.
void Arena::wait_for_handlers() const {
  constexpr int spins = 2000;
  constexpr int naps = 100'000;  // then the holder is stuck in a page fault, and has no lock
  constexpr int nap_us = 100;
  const spile_header& top = header();
  for (spile_word slot = top.slots; slot < top.heap; slot += top.slot_size) {
    for (int turn = 0; turn < spins + naps && shared(at<spile_slot>(slot).busy) != 0; ++turn) {
      if (turn >= spins) usleep(nap_us);
    }
  }
}

}  // namespace spile::host
