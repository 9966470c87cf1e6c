// The memory that staprun shares with a script's BPF programs. platform/bundle/arena.h draws it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "platform/base/descriptor.hpp"
#include "platform/bundle/arena.h"
#include "platform/bundle/bundle.hpp"
#include "runtime/host/kernel/module_channel.hpp"

namespace spile::host {

// For a word that handlers use at the same time.
inline std::atomic_ref<spile_word> shared(spile_word& word) { return std::atomic_ref(word); }

// Throws for a failed bpf(2) call, and says what to do when the cause is a lack of privilege.
int check_bpf(int result, const std::string& action);

// An array map of one value, or a region of a module's file, mapped into this process.
class MappedValue {
 public:
  MappedValue(const char* name, std::size_t size);
  MappedValue(const ModuleChannel& module, std::size_t page, std::size_t size);
  MappedValue(MappedValue&& other) noexcept;
  MappedValue& operator=(MappedValue&&) = delete;
  ~MappedValue();

  [[nodiscard]] int fd() const { return map_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::byte* at(std::size_t offset, std::size_t bytes) const;

 private:
  MappedValue(Descriptor file, std::size_t page, std::size_t size);

  Descriptor map_;
  std::size_t size_;
  std::byte* bytes_;
};

class Arena {
 public:
  // `module` is null for BPF.
  Arena(const abi::Bundle& bundle, const ModuleChannel* module);

  // These throw for a ref that lies outside the memory.
  [[nodiscard]] std::byte* bytes_at(spile_word ref, std::size_t size) const;
  template <typename Object>
  [[nodiscard]] Object& at(spile_word ref) const {
    return *reinterpret_cast<Object*>(bytes_at(ref, sizeof(Object)));
  }
  [[nodiscard]] std::string string_at(spile_word ref) const;
  void write(spile_word ref, std::string_view bytes) const;

  [[nodiscard]] spile_header& header() const { return at<spile_header>(0); }
  [[nodiscard]] int fd() const { return main_.fd(); }
  [[nodiscard]] std::size_t size() const { return main_.size(); }
  // -1 when the script has no heap.
  [[nodiscard]] int segments_fd() const { return segment_list_.get(); }

  // A block of fresh heap.
  spile_word allocate(std::size_t bytes);
  // Adds segments ahead of need.
  void keep_reserve();
  // Returns once every handler that is running now has ended.
  void wait_for_handlers() const;

 private:
  void add_segment();

  const ModuleChannel* module_;
  std::size_t slot_count_;
  MappedValue main_;
  Descriptor segment_list_;
  std::vector<MappedValue> segments_;
};

}  // namespace spile::host
