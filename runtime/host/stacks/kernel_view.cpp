#include "runtime/host/stacks/kernel_view.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <climits>
#include <stdexcept>
#include <utility>

#include "platform/arch/arch.hpp"
#include "runtime/host/attach/running_kernel.hpp"

namespace spile::host {
namespace {

// The member has had three names, and always starts with the seconds.
std::uint32_t time_of_change(KernelTypes& types) {
  for (const char* name : {"i_mtime_sec", "__i_mtime"}) {
    if (const auto offset = types.find_member("inode", name)) return *offset;
  }
  return types.offset_of("inode", "i_mtime");
}

spile_kernel_layout read_layout(KernelTypes& types) {
  const auto task = [&](const char* name) { return types.offset_of("task_struct", name); };
  const auto mm = [&](const char* name) { return types.offset_of("mm_struct", name); };
  const auto area = [&](const char* name) { return types.offset_of("vm_area_struct", name); };
  const auto if_any = [&](const char* type, const char* name) {
    return types.find_member(type, name).value_or(0);
  };
  spile_kernel_layout layout{.task_mm = task("mm"),
                             .task_leader = task("group_leader"),
                             .task_pid = task("thread_pid"),
                             .task_utask = if_any("task_struct", "utask"),
                             .pid_level = types.offset_of("pid", "level"),
                             .pid_numbers = types.offset_of("pid", "numbers"),
                             .upid_size = types.size_of("upid"),
                             .mm_root = mm("mm_mt") + types.offset_of("maple_tree", "ma_root"),
                             .mm_id = mm(Arch::of_this_machine().kernel.address_space_id),
                             .mm_vdso = mm("context.vdso"),
                             .mm_start_stack = mm("start_stack"),
                             .mm_code_pages = mm("exec_vm"),
                             .area_start = area("vm_start"),
                             .area_end = area("vm_end"),
                             .area_flags = area("vm_flags"),
                             .area_page = area("vm_pgoff"),
                             .area_file = area("vm_file"),
                             .file_inode = types.offset_of("file", "f_inode"),
                             .file_path = types.offset_of("file", "f_path"),
                             .file_user_path = if_any("backing_file", "user_path"),
                             .inode_size = types.offset_of("inode", "i_size"),
                             .inode_time = time_of_change(types),
                             .utask_returns = if_any("uprobe_task", "return_instances"),
                             .return_slot = if_any("return_instance", "stack"),
                             .return_address = if_any("return_instance", "orig_ret_vaddr"),
                             .return_next = if_any("return_instance", "next")};
  layout.area_bytes = std::max({layout.area_end, layout.area_flags, layout.area_page, layout.area_file}) + 8;
  if (layout.area_bytes > SPILE_WINDOW) throw std::runtime_error("this kernel's vm_area_struct is too large");
  return layout;
}

}  // namespace

KernelView::KernelView(KernelSide& kernel) : kernel_(kernel) {
  KernelTypes types;
  layout_ = read_layout(types);
  mount_inner_ = types.offset_of("mount", "mnt");
  mount_parent_ = types.offset_of("mount", "mnt_parent");
  mount_point_ = types.offset_of("mount", "mnt_mountpoint");
  mount_root_ = types.offset_of("mount", "mnt.mnt_root");
  entry_parent_ = types.offset_of("dentry", "d_parent");
  entry_name_ = types.offset_of("dentry", "d_name.name");
  thread_pointer_ = types.offset_of("task_struct", "thread") +
                    types.offset_of("thread_struct", Arch::of_this_machine().programs.thread_pointer);
}

std::uint64_t KernelView::word_at(std::uint64_t address) {
  std::uint64_t word = 0;
  return kernel_.read_memory(address, std::as_writable_bytes(std::span(&word, 1))) ? word : 0;
}

std::uint64_t KernelView::own_area(std::uint64_t address) {
  const std::uint64_t mm = word_at(kernel_.context(ir::Context::task) + layout_.task_mm);
  std::array<spile_word, SPILE_WINDOW / sizeof(spile_word)> node{};
  spile_word entry = word_at(mm + layout_.mm_root);
  for (int level = 0; level < SPILE_MAPLE_LEVELS; ++level) {
    if (!kernel_.read_memory(spile_maple_node(entry), std::as_writable_bytes(std::span(node)))) break;
    const spile_word type = spile_maple_type(entry);
    spile_word last = 0;
    entry = spile_maple_slot(node.data(), type, address, &last);
    if (type == SPILE_MAPLE_LEAF) return entry;
  }
  return 0;
}

// Through a mapping, since on an overlay that has another inode than the descriptor does.
std::uint64_t KernelView::identity_of(int descriptor) {
  void* page = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (page == MAP_FAILED) return 0;
  const std::uint64_t file = word_at(own_area(reinterpret_cast<std::uintptr_t>(page)) + layout_.area_file);
  const std::uint64_t inode = word_at(file + layout_.file_inode);
  munmap(page, 1);
  if (inode == 0) return 0;
  return spile_file_identity(inode, word_at(inode + layout_.inode_size), word_at(inode + layout_.inode_time));
}

std::string KernelView::path_of(std::uint64_t mount, std::uint64_t entry) {
  constexpr int most_steps = 256;
  std::string path;
  mount -= mount_inner_;
  for (int step = 0; step < most_steps && entry != 0; ++step) {
    if (entry == word_at(mount + mount_root_)) {
      entry = word_at(mount + mount_point_);
      const std::uint64_t parent = word_at(mount + mount_parent_);
      if (std::exchange(mount, parent) == parent) return path;
      continue;
    }
    const std::uint64_t parent = word_at(entry + entry_parent_);
    if (parent == entry) return path;
    path.insert(0, '/' + kernel_.read_string(word_at(entry + entry_name_), NAME_MAX).value_or(""));
    entry = parent;
  }
  return "";
}

}  // namespace spile::host
