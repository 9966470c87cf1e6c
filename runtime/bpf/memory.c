// Reading the kernel's and programs' memory.
#include "runtime/library/library.h"

enum { PAGE_BYTES = 4096 };

static long touch_page(word index, const struct loop_constants* start) {
  char byte = 0;
  if (!LOAD_TIME(sleepable)) return 1;
  return stop_if(bpf_copy_from_user(&byte, 1, (const void*)(start->first + index * PAGE_BYTES)) != 0);
}

// Brings in user pages that are not resident, if this program may sleep.
word spile_fault_in(word address, word bytes) {
  return REPEAT((address % PAGE_BYTES + bytes + PAGE_BYTES - 1) / PAGE_BYTES, touch_page, address, 0);
}

word spile_load_string(ref to, word address, word most, word user) {
  char* buffer = (char*)&spile_arena + bounded(to, LOAD_TIME(last_string));
  const void* from = (const void*)address;
  const word limit = LOAD_TIME(string_limit);
  most = bounded(opaque((long)most < 0 ? 0 : at_most(most, limit)), limit);
  long size = user ? bpf_probe_read_user_str(buffer, most + 1, from)
                   : bpf_probe_read_kernel_str(buffer, most + 1, from);
  if (size < 0) {
    // That took one byte too many, which fails when unterminated text ends with its page.
    if (user ? bpf_probe_read_user(buffer, most, from) : bpf_probe_read_kernel(buffer, most, from)) return 1;
    // The page may also have arrived just now, and then the text can end anywhere.
    size = bpf_probe_read_kernel_str(buffer, most + 1, buffer);
  }
  // The size counts the NUL, except that of an empty user string.
  *near_word(to + (size > 0 ? size - 1 : 0)) = 0;
  return 0;
}

INLINE word up_to_nul(word bytes) {
  const word nuls = (bytes - 0x0101010101010101UL) & ~bytes & 0x8080808080808080UL;
  return bytes & (nuls ^ (nuls - 1));
}

// Two loads cost a third of the helper. A renaming may be under way, so the padding is made here.
word spile_task_name(ref to) {
  word* name = near(to);
  const word offset = LOAD_TIME(task_name_offset);
  if (offset == 0) {
    name[0] = name[1] = 0;
    return bpf_get_current_comm(name, 16);
  }
  const word* comm = (const word*)((const char*)bpf_get_current_task_btf() + offset);
  const word first = name[0] = up_to_nul(comm[0]);
  if (!ends_string(first)) name[1] = up_to_nul(comm[1] << 8 >> 8);
  return 0;
}

word spile_user_registers(void) {
  const word registers = (word)bpf_task_pt_regs(bpf_get_current_task_btf());
  // Through memory, since a routine may give only a plain number.
  word number = 0;
  bpf_probe_read_kernel(&number, sizeof number, &registers);
  return number;
}

// The program through which staprun's interpreter sees the kernel. Gives 0 on success.
long spile_serve(const word* request) {
  const void* address = (const void*)request[1];
  const word size = bounded(request[2], sizeof spile_arena.exchange);
  if (request[0] == SPILE_READ_MEMORY) return bpf_probe_read_kernel(spile_arena.exchange, size, address) != 0;
  spile_arena.exchange[0] =
      request[0] == SPILE_READ_TASK ? bpf_get_current_task() : bpf_get_current_pid_tgid();
  return 0;
}
