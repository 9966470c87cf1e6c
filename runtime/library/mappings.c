// Finds what the current process has mapped at an address, and tells staprun of it.
#include "runtime/library/stack_library.h"

word spile_kernel_word(word address) {
  word value = 0;
  bpf_probe_read_kernel(&value, sizeof value, (const void*)address);
  return value;
}

word spile_value_at_node(ref node, word key) { return spile_value_in_node(at(node), key); }

word spile_look_up_range(word table, word key) {
  if (key >> 32 != 0) return 0;
  word value = table >> 8;
  BOUNDED for (word level = 0; level < SPILE_MOST_LEVELS && level < opaque(table & 0xff); ++level) {
    value = spile_value_at_node(value * 8, key);
  }
  return value;
}

word spile_enter_process(ref work_ref) {
  struct spile_stack_work* work = near(work_ref);
  const struct spile_kernel_layout* layout = &shared_state()->layout;
  struct spile_mapping* cached = near(work_ref + SPILE_WORK_MAPPINGS);
  for (int index = 0; index < SPILE_CACHED_MAPPINGS; ++index) cached[index].end = 0;
  work->process = work->root = 0;
  work->mm = member(bpf_get_current_task(), layout->task_mm);
  if (work->mm == 0) return 0;
  work->process = member(work->mm, layout->mm_id);
  work->root = member(work->mm, layout->mm_root);
  return 1;
}

word spile_maple_child(ref work_ref, word entry, word address) {
  struct spile_stack_work* work = near(work_ref);
  word* node = near(work_ref + SPILE_WORK_BUFFER);
  if (bpf_probe_read_kernel(node, SPILE_WINDOW, (const void*)spile_maple_node(entry)) != 0) return 0;
  return spile_maple_slot(node, spile_maple_type(entry), address, &work->range_end);
}

// Copies the vm_area_struct to the buffer. The tree is read without its lock, so the result is checked.
word spile_find_area(ref work_ref, word address) {
  struct spile_stack_work* work = near(work_ref);
  const struct spile_kernel_layout* layout = &shared_state()->layout;
  word entry = work->root;
  work->range_end = -1;
  BOUNDED for (int level = 0; level < SPILE_MAPLE_LEVELS && entry != 0; ++level) {
    const word type = spile_maple_type(entry);
    entry = spile_maple_child(work_ref, entry, address);
    if (type == SPILE_MAPLE_LEAF) break;
  }
  void* buffer = near(work_ref + SPILE_WORK_BUFFER);
  if (entry == 0 || bpf_probe_read_kernel(buffer, bounded(layout->area_bytes, SPILE_WINDOW), (void*)entry))
    return 0;
  return area_member(work_ref, layout->area_start) <= address &&
         address < area_member(work_ref, layout->area_end);
}

word spile_find_file(word identity) {
  const struct spile_range* slots = at(shared_state()->files + spile_file_slot(identity) * sizeof *slots);
  for (int index = 0; index < SPILE_FILE_PROBES; ++index) {
    if (slots[index].start == identity) return ref_of(slots[index].value);
  }
  return 0;
}

// Gives the ref of the entry, or 0 if the queue is full.
word spile_reserve_notice(word size) {
  struct spile_stacks* state = shared_state();
  BOUNDED for (int attempt = 0; attempt < 16; ++attempt) {
    const word head = *(volatile word*)&state->head;
    if (head + size - state->tail > SPILE_QUEUE_SIZE) return 0;
    if (__sync_bool_compare_and_swap(&state->head, head, head + size))
      return state->queue + head % SPILE_QUEUE_SIZE;
  }
  return 0;
}

INLINE void describe_owner(struct spile_mapping_notice* notice, word file) {
  const struct spile_kernel_layout* layout = &shared_state()->layout;
  bpf_probe_read_kernel(notice->paths[0], 16, (const void*)(file + layout->file_path));
  bpf_probe_read_kernel(notice->paths[1], 16, (const void*)(file + layout->file_user_path));
  const word pid = member(member(bpf_get_current_task(), layout->task_leader), layout->task_pid);
  const word level = (unsigned)member(pid, layout->pid_level);
  notice->pid = (unsigned)member(pid, layout->pid_numbers);
  notice->own_pid = (unsigned)member(pid + level * layout->upid_size, layout->pid_numbers);
}

word spile_notice_mapping(ref mapping_ref, word process, word file) {
  const struct spile_mapping* mapping = near(mapping_ref);
  const word hash = spile_hash_word(spile_hash_word(spile_hash_word(process, mapping->start), mapping->end),
                                    mapping->identity);
  if (spile_read_word(seen_slot(hash)) == hash) return 0;
  const ref entry = spile_reserve_notice(sizeof(struct spile_mapping_notice));
  if (entry == 0) return __sync_fetch_and_add(&shared_state()->lost_notices, 1);
  struct spile_mapping_notice* notice = at(entry);
  notice->process = process;
  notice->mapping = *mapping;
  describe_owner(notice, file);
  commit_notice(entry, sizeof *notice | SPILE_NOTICE_MAPPING);
  spile_write_word(seen_slot(hash), hash);
  if (mapping->file == 0) bpf_ringbuf_output(&spile_ring, spile_arena.nothing, 8, BPF_RB_FORCE_WAKEUP);
  return 0;
}

// Fills in the mapping from the area in the buffer, and gives its `struct file`.
word spile_read_area(ref work_ref, ref mapping_ref) {
  const struct spile_kernel_layout* layout = &shared_state()->layout;
  struct spile_mapping* mapping = near(mapping_ref);
  const word file = area_member(work_ref, layout->area_file);
  mapping->base = area_member(work_ref, layout->area_start);
  mapping->identity = 0;
  if (file == 0) return 0;
  mapping->base -= area_member(work_ref, layout->area_page) << wider_state()->page_shift;
  const word inode = member(file, layout->file_inode);
  const word size = member(inode, layout->inode_size);
  mapping->identity = spile_file_identity(inode, size, member(inode, layout->inode_time));
  return file;
}

word spile_load_mapping(ref work_ref, ref mapping_ref, word address) {
  const struct spile_stack_work* work = near(work_ref);
  const struct spile_kernel_layout* layout = &shared_state()->layout;
  struct spile_mapping* mapping = near(mapping_ref);
  if (!spile_find_area(work_ref, address)) return 0;
  mapping->start = area_member(work_ref, layout->area_start);
  mapping->end = area_member(work_ref, layout->area_end);
  mapping->executable = area_member(work_ref, layout->area_flags) & AREA_EXECUTABLE;
  word file = spile_read_area(work_ref, mapping_ref);
  if (file == 0 && mapping->executable) {
    if (mapping->start == member(work->mm, layout->mm_vdso)) mapping->identity = SPILE_VDSO_IDENTITY;
  } else if (file == 0 && spile_find_area(work_ref, mapping->start - 1) &&
             area_member(work_ref, layout->area_flags) & AREA_WRITABLE) {
    file = spile_read_area(work_ref, mapping_ref);  // a file's zeroed data goes on past its last page
  }
  mapping->file = mapping->identity == 0 ? 0 : spile_find_file(mapping->identity);
  if (mapping->identity != 0 || mapping->executable) spile_notice_mapping(mapping_ref, work->process, file);
  return mapping_ref;
}

word spile_locate(ref work, word address) {
  const ref mapping = spile_enter_process(work) ? find_mapping(work, address) : 0;
  return mapping != 0 && ((const struct spile_mapping*)near(mapping))->identity != 0;
}
