#include "runtime/host/module/module_channel.hpp"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace spile::host {

ModuleChannel::~ModuleChannel() {
  if (ring_ != nullptr) munmap(ring_, SPILE_RING_HEADER_SIZE + ring_bytes_);
}

int ModuleChannel::attempt(unsigned command, const void* argument) const {
  return ioctl(file_.get(), command, argument) == 0 ? 0 : errno;
}

void ModuleChannel::ask(unsigned command, const void* argument, const std::string& action) const {
  if (const int error = attempt(command, argument)) throw_errno(action, error);
}

void ModuleChannel::open_ring(std::size_t bytes) {
  void* memory = mmap(nullptr, SPILE_RING_HEADER_SIZE + bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                      file_.get(), SPILE_RING_PAGE * sysconf(_SC_PAGESIZE));
  if (memory == MAP_FAILED) throw_errno("cannot allocate the output buffer");
  madvise(memory, SPILE_RING_HEADER_SIZE + bytes, MADV_DONTFORK);
  ring_ = static_cast<spile_ring*>(memory);
  ring_bytes_ = bytes;
}

std::size_t ModuleChannel::drain_ring(const std::function<void(std::string_view)>& receive) {
  char* bytes = reinterpret_cast<char*>(ring_) + SPILE_RING_HEADER_SIZE;
  const std::atomic_ref consumed(ring_->consumed);
  std::string record;
  std::size_t count = 0;
  for (const spile_word stop = consumed + ring_bytes_; consumed < stop; ++count) {
    const std::size_t start = consumed % ring_bytes_;
    const spile_word size = std::atomic_ref(*reinterpret_cast<spile_word*>(bytes + start));
    if (size == 0) break;
    const std::size_t taken = std::min(sizeof size + size, ring_bytes_);
    const std::size_t before_end = std::min(taken, ring_bytes_ - start);
    record.assign(bytes + start, before_end).append(bytes, taken - before_end);
    std::memset(bytes + start, 0, before_end);
    std::memset(bytes, 0, taken - before_end);
    consumed.store(consumed + taken, std::memory_order_release);
    receive(std::string_view(record).substr(sizeof size));
  }
  return count;
}

std::vector<spile_misses> ModuleChannel::misses(std::size_t handlers) const {
  std::vector<spile_misses> counts(handlers);
  ask(SPILE_COUNT_MISSES, counts.data(), "cannot count the module's missed events");
  return counts;
}

}  // namespace spile::host
