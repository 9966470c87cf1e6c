// Links a bundle's routines into BPF programs and loads them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/host/kernel/arena.hpp"
#include "runtime/host/kernel/kernel_side.hpp"

struct btf;

namespace spile::host {

class Programs {
 public:
  Programs(const abi::Bundle& bundle, const Arena& arena, int ring_fd,
           std::function<std::uint32_t()> task_name_offset);

  // These give a descriptor that stays this object's own.
  int load(const LoadRequest& request);
  int service();

  // How often the kernel skipped the handler's programs because they were running on that CPU already.
  [[nodiscard]] std::uint64_t recursion_misses(std::uint32_t handler) const;

 private:
  struct Linked;
  void describe_routines();
  [[nodiscard]] Linked link(const std::string& entry, const LoadRequest& request) const;
  Descriptor load(const std::string& entry, const LoadRequest& request);

  const abi::Bundle& bundle_;
  const Arena& arena_;
  int ring_fd_;
  std::function<std::uint32_t()> task_name_offset_;
  std::map<std::string, std::size_t> routine_numbers_;
  std::unique_ptr<btf, void (*)(btf*)> types_;
  std::vector<int> routine_types_;
  std::multimap<std::uint32_t, Descriptor> loaded_;  // by handler
  Descriptor service_;
};

}  // namespace spile::host
