// The kernel's own records of mappings and files, as staprun reads them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "platform/bundle/stacks.h"
#include "runtime/host/kernel/kernel_side.hpp"

namespace spile::host {

class KernelView {
 public:
  // Throws if the kernel has no BTF, or is older than Linux 6.1.
  explicit KernelView(KernelSide& kernel);

  [[nodiscard]] const spile_kernel_layout& layout() const { return layout_; }
  [[nodiscard]] std::uint32_t thread_pointer_offset() const { return thread_pointer_; }  // in task_struct
  // What a handler finds for a mapping of this file; 0 if it cannot be mapped.
  std::uint64_t identity_of(int descriptor);
  // The path of a `struct path`, within its mount namespace. Both may have been freed, so check the result.
  std::string path_of(std::uint64_t mount, std::uint64_t entry);

 private:
  std::uint64_t word_at(std::uint64_t address);
  std::uint64_t own_area(std::uint64_t address);

  KernelSide& kernel_;
  spile_kernel_layout layout_{};
  std::uint32_t mount_inner_, mount_parent_, mount_point_, mount_root_, entry_parent_, entry_name_;
  std::uint32_t thread_pointer_;
};

}  // namespace spile::host
