#include "runtime/host/bpf/features.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/format.h>

#include <vector>

#include "platform/base/descriptor.hpp"

namespace spile::host {
namespace {

// Gives 0 or a negative errno.
int try_array(std::size_t value_size) {
  const int result = bpf_map_create(BPF_MAP_TYPE_ARRAY, nullptr, sizeof(__u32), value_size, 1, nullptr);
  const Descriptor closed_at_once(result);
  return std::min(result, 0);
}

}  // namespace

std::string missing_bpf_features() {
  constexpr std::size_t usual_arena = 8 << 20;
  constexpr std::pair<bpf_func_id, const char*> helpers[] = {
      {BPF_FUNC_loop, "bpf_loop"},
      {BPF_FUNC_get_attach_cookie, "bpf_get_attach_cookie"},
      {BPF_FUNC_task_pt_regs, "bpf_task_pt_regs"},
      {BPF_FUNC_get_current_task_btf, "bpf_get_current_task_btf"},
      {BPF_FUNC_ringbuf_output, "ring buffers"}};
  if (try_array(sizeof(long)) == -ENOSYS) return "this kernel was built without BPF (CONFIG_BPF_SYSCALL)";
  // A kernel that refuses everything, as under a seccomp filter, would seem to lack everything.
  if (try_array(sizeof(long)) != 0) return {};
  std::vector<const char*> lacks;
  for (const auto& [helper, name] : helpers)
    if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, helper, nullptr) == 0) lacks.push_back(name);
  if (try_array(usual_arena) == -E2BIG) lacks.push_back("array elements above 4 MB");
  if (lacks.empty()) return {};
  return fmt::format("this kernel is too old: its BPF lacks {}, which Linux 6.1 has", fmt::join(lacks, ", "));
}

}  // namespace spile::host
