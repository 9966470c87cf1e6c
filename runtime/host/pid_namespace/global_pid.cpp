// No system call tells a process how an outer namespace numbers another, so this reads the task list.
#include "runtime/host/pid_namespace/global_pid.hpp"

#include <bpf/btf.h>
#include <fmt/core.h>
#include <unistd.h>

#include <stdexcept>
#include <string_view>

#include "platform/base/descriptor.hpp"

namespace spile::host {
namespace {

class KernelTypes {
 public:
  KernelTypes() : btf_(btf__load_vmlinux_btf(), btf__free) {
    if (!btf_) throw_errno("cannot read the kernel's BTF");
  }

  [[nodiscard]] std::uint64_t size_of(const char* name) const { return structure(name)->size; }

  [[nodiscard]] std::uint64_t offset_of(const char* name, std::string_view member) const {
    if (const auto offset = find(structure(name), member)) return *offset;
    throw std::runtime_error(fmt::format("this kernel's struct {} has no member {}", name, member));
  }

 private:
  const btf_type* structure(const char* name) const {
    const int id = btf__find_by_name_kind(btf_.get(), name, BTF_KIND_STRUCT);
    if (id < 0) throw std::runtime_error(fmt::format("this kernel has no struct {}", name));
    return btf__type_by_id(btf_.get(), id);
  }

  std::optional<std::uint64_t> find(const btf_type* type, std::string_view wanted) const {
    for (unsigned i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
      const btf_member& member = btf_members(type)[i];
      const std::string_view name = btf__name_by_offset(btf_.get(), member.name_off);
      const std::uint64_t offset = btf_member_bit_offset(type, i) / 8;
      if (name == wanted) return offset;
      if (!name.empty()) continue;
      if (const auto inner = find(btf__type_by_id(btf_.get(), member.type), wanted)) return offset + *inner;
    }
    return std::nullopt;
  }

  std::unique_ptr<btf, void (*)(btf*)> btf_;
};

// Gives 0 on a fault, which a task that ends meanwhile can cause.
template <typename Word>
Word read(KernelSide& kernel, std::uint64_t address) {
  Word word = 0;
  return kernel.read_memory(address, std::as_writable_bytes(std::span(&word, 1))) ? word : 0;
}

}  // namespace

std::int64_t global_pid(KernelSide& kernel, int pid) {
  if (kernel.context(ir::Context::pid_tgid) >> 32 == getpid()) return pid;

  const KernelTypes types;
  const std::uint64_t link = types.offset_of("task_struct", "tasks");
  const std::uint64_t thread_pid = types.offset_of("task_struct", "thread_pid");
  const std::uint64_t level = types.offset_of("pid", "level");
  const std::uint64_t number = types.offset_of("upid", "nr");
  const std::uint64_t space = types.offset_of("upid", "ns");
  const auto pointer = [&kernel](std::uint64_t address) { return read<std::uint64_t>(kernel, address); };

  // A struct pid ends with one upid for each namespace that can see it, outermost first.
  const std::uint64_t self = kernel.context(ir::Context::task);
  const std::uint64_t own_ids = pointer(self + thread_pid);
  const auto own_level = read<std::uint32_t>(kernel, own_ids + level);
  const std::uint64_t outermost = types.offset_of("pid", "numbers");
  const std::uint64_t local = outermost + own_level * types.size_of("upid");
  const std::uint64_t own_space = pointer(own_ids + local + space);

  constexpr int most_tasks = 1 << 22;  // PID_MAX_LIMIT
  std::uint64_t task = self;
  for (int seen = 0; seen < most_tasks; seen++) {
    const std::uint64_t ids = pointer(task + thread_pid);
    if (read<std::int32_t>(kernel, ids + local + number) == pid &&
        read<std::uint32_t>(kernel, ids + level) >= own_level && pointer(ids + local + space) == own_space)
      return read<std::int32_t>(kernel, ids + outermost + number);
    const std::uint64_t next = pointer(task + link);
    if (next == self + link) break;
    task = next == 0 ? self : next - link;
  }
  throw std::runtime_error(fmt::format("there is no process {} in this pid namespace", pid));
}

}  // namespace spile::host
