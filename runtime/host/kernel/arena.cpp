#include "runtime/host/kernel/arena.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "platform/bundle/storage.hpp"

namespace spile::host {
namespace {

constexpr std::size_t segment_bytes = SPILE_SEGMENT_SIZE + SPILE_WINDOW;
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

Descriptor make_value_map(const char* name, std::size_t size) {
  const bpf_map_create_opts options{.sz = sizeof options, .map_flags = BPF_F_MMAPABLE};
  return Descriptor(check_bpf(bpf_map_create(BPF_MAP_TYPE_ARRAY, name, sizeof(__u32), size, 1, &options),
                              "cannot allocate the script's memory in the kernel"));
}

}  // namespace

int check_bpf(int result, const std::string& action) {
  if (result >= 0) return result;
  throw_errno(result == -EPERM ? action + " (this takes root, or CAP_BPF and CAP_PERFMON)" : action, -result);
}

MappedValue::MappedValue(const char* name, std::size_t size)
    : MappedValue(make_value_map(name, size), 0, size) {}

MappedValue::MappedValue(const ModuleChannel& module, std::size_t page, std::size_t size)
    : MappedValue(Descriptor(fcntl(module.fd(), F_DUPFD_CLOEXEC, 0)), page, size) {
  map_.reset();  // the mapping holds the file
}

MappedValue::MappedValue(Descriptor file, std::size_t page, std::size_t size)
    : map_(std::move(file)),
      size_(size),
      bytes_(static_cast<std::byte*>(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, map_.get(),
                                          static_cast<off_t>(page) * sysconf(_SC_PAGESIZE)))) {
  if (bytes_ == MAP_FAILED) throw_errno("cannot map the script's memory");
  madvise(bytes_, size_, MADV_DONTFORK);
}

MappedValue::MappedValue(MappedValue&& other) noexcept
    : map_(std::move(other.map_)), size_(other.size_), bytes_(std::exchange(other.bytes_, nullptr)) {}

MappedValue::~MappedValue() {
  if (bytes_ != nullptr) munmap(bytes_, size_);
}

std::byte* MappedValue::at(std::size_t offset, std::size_t bytes) const {
  if (offset > size_ || bytes > size_ - offset) throw std::runtime_error("the script's memory is damaged");
  return bytes_ + offset;
}

Arena::Arena(const abi::Bundle& bundle, const ModuleChannel* module)
    : module_(module),
      slot_count_(check_bpf(libbpf_num_possible_cpus(), "cannot count the CPUs") * SPILE_SLOTS_PER_CPU),
      main_(module ? MappedValue(*module, SPILE_ARENA_PAGE, arena_size(bundle, slot_count_))
                   : MappedValue("spile_arena", arena_size(bundle, slot_count_))) {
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

  if (plan.heap_size == 0 || module) return;
  const Descriptor pattern = make_value_map("spile_segment", segment_bytes);
  const bpf_map_create_opts options{.sz = sizeof options, .inner_map_fd = static_cast<__u32>(pattern.get())};
  segment_list_.reset(check_bpf(bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "spile_segments", sizeof(__u32),
                                               sizeof(__u32), SPILE_MAX_SEGMENTS, &options),
                                "cannot make the list of the script's memory"));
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
  const __u32 number = segments_.size();
  MappedValue segment = module_ ? MappedValue(*module_, SPILE_FIRST_SEGMENT_PAGE + number, segment_bytes)
                                : MappedValue("spile_segment", segment_bytes);
  const int fd = segment.fd();
  if (!module_)
    check_bpf(bpf_map_update_elem(segment_list_.get(), &number, &fd, BPF_ANY),
              "cannot add memory for the arrays");
  segments_.push_back(std::move(segment));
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
