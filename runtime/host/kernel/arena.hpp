// The memory that staprun shares with a script's handlers. platform/bundle/arena.h draws it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "platform/bundle/arena.h"
#include "platform/bundle/bundle.hpp"

namespace spile::host {

// For a word that handlers use at the same time.
inline std::atomic_ref<spile_word> shared(spile_word& word) { return std::atomic_ref(word); }

// Memory of the kernel's, mapped into this process from a page of a file. The mapping keeps the file open.
class Mapping {
 public:
  Mapping(int file, std::size_t page, std::size_t size);
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&&) = delete;
  ~Mapping();

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::byte* at(std::size_t offset, std::size_t bytes) const;

 private:
  std::size_t size_;
  std::byte* bytes_;
};

// Allocates zeroed memory that handlers can reach.
class MemorySource {
 public:
  virtual ~MemorySource() = default;
  virtual Mapping map_arena(std::size_t size) = 0;
  virtual Mapping map_segment(std::uint32_t number, std::size_t size) = 0;
};

class Arena {
 public:
  static constexpr std::size_t segment_bytes = SPILE_SEGMENT_SIZE + SPILE_WINDOW;

  Arena(const abi::Bundle& bundle, MemorySource& source);

  // These throw for a ref that lies outside the memory.
  [[nodiscard]] std::byte* bytes_at(spile_word ref, std::size_t size) const;
  template <typename Object>
  [[nodiscard]] Object& at(spile_word ref) const {
    return *reinterpret_cast<Object*>(bytes_at(ref, sizeof(Object)));
  }
  [[nodiscard]] std::string string_at(spile_word ref) const;
  void write(spile_word ref, std::string_view bytes) const;

  [[nodiscard]] spile_header& header() const { return at<spile_header>(0); }
  [[nodiscard]] std::size_t size() const { return main_.size(); }

  // A block of fresh heap.
  spile_word allocate(std::size_t bytes);
  // Adds segments ahead of need.
  void keep_reserve();
  // Returns once every handler that is running now has ended.
  void wait_for_handlers() const;

 private:
  void add_segment();

  MemorySource& source_;
  std::size_t slot_count_;
  Mapping main_;
  std::vector<Mapping> segments_;
};

}  // namespace spile::host
