// Reading and writing memory that may not be there.
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/uaccess.h>

#include "runtime/module/guru.h"
#include "runtime/module/kernel/parts.h"

enum { KERNEL_READ = 5, USER_READ = 6 };  // of ir::Fault
enum { TEXT_PIECE = 64 };                 // divides a page, so a piece is there whole or not at all

// Waiting for a page with the lock held would stall other handlers.
static bool may_wait_for_pages(const struct spile_run* run) { return run && run->may_sleep && !run->lock; }

// A mapping without an anon_vma has no page of its own, so what it shows is the file's.
static bool read_file_page(char* to, unsigned long address, unsigned long size) {
  const struct vm_area_struct* area = find_vma(current->mm, address);
  if (!area || address < area->vm_start || !area->vm_file || area->anon_vma || !(area->vm_flags & VM_READ) ||
      (area->vm_flags & (VM_SPECIAL | VM_HUGETLB)))
    return false;
  struct page* page =
      find_get_page(area->vm_file->f_mapping, area->vm_pgoff + ((address - area->vm_start) >> PAGE_SHIFT));
  if (!page) return false;
  const bool is_read =
      PageUptodate(page) && !copy_from_kernel_nofault(to, page_address(page) + offset_in_page(address), size);
  put_page(page);
  return is_read;
}

// A program's first use of a constant, such as a file name, is often a system call. Its page is not mapped
// then, but it is in the page cache. With interrupts off, the probed code may hold a lock that this takes.
static bool read_through_page_cache(const struct spile_run* run, char* to, unsigned long address,
                                    unsigned long size) {
  const bool probed_with_interrupts_off =
      run->lock ? irqs_disabled_flags(run->interrupt_flags) : irqs_disabled();
  if (!in_task() || probed_with_interrupts_off || !current->mm || !down_read_trylock(&current->mm->mmap_lock))
    return false;
  while (size != 0) {
    const unsigned long part = min(size, PAGE_SIZE - offset_in_page(address));
    if (copy_from_user_nofault(to, (const void __user*)address, part) && !read_file_page(to, address, part))
      break;
    to += part;
    address += part;
    size -= part;
  }
  up_read(&current->mm->mmap_lock);
  return size == 0;
}

int spile_read_bytes(const struct spile_run* run, int user, void* to, long address, unsigned long size) {
  if (!user) return copy_from_kernel_nofault(to, (const void*)address, size) != 0;
  const void __user* from = (const void __user*)address;
  if (copy_from_user_nofault(to, from, size) == 0) return 0;
  if (may_wait_for_pages(run)) return copy_from_user(to, from, size) != 0;
  return !run || !read_through_page_cache(run, to, address, size);
}

int spile_read_or_clear(int user, void* to, spile_word size, const void* from) {
  if (likely(spile_read_bytes(NULL, user, to, (long)from, size) == 0)) return 0;
  memset(to, 0, size);
  return 1;
}

// The kernel exports no way to write its own memory safely.
static int write_kernel(void* to, const void* from, unsigned long size) {
  char probe = 0;
  if (copy_from_kernel_nofault(&probe, to, 1)) return 1;  // refuses addresses that are not the kernel's
  pagefault_disable();
  if (size == sizeof(u64)) {
    __put_kernel_nofault(to, from, u64, failed);
  } else if (size == sizeof(u32)) {
    __put_kernel_nofault(to, from, u32, failed);
  } else if (size == sizeof(u16)) {
    __put_kernel_nofault(to, from, u16, failed);
  } else {
    for (unsigned long done = 0; done < size; ++done)
      __put_kernel_nofault(to + done, from + done, u8, failed);
  }
  pagefault_enable();
  return 0;
failed:
  pagefault_enable();
  return 1;
}

int spile_write_bytes(const struct spile_run* run, int user, long address, const void* from,
                      unsigned long size) {
  if (!user) return write_kernel((void*)address, from, size);
  void __user* to = (void __user*)address;
  if (copy_to_user_nofault(to, from, size) == 0) return 0;
  return !may_wait_for_pages(run) || copy_to_user(to, from, size) != 0;
}

long spile_read_text(const struct spile_run* run, int user, char* to, long address, long most) {
  long length = 0;
  while (length < most) {
    char piece[TEXT_PIECE];
    const long size = min_t(long, most - length, TEXT_PIECE - ((address + length) & (TEXT_PIECE - 1)));
    if (spile_read_bytes(run, user, piece, address + length, size)) return -EFAULT;
    for (long index = 0; index < size; ++index, ++length) {
      if (piece[index] == '\0') return length;
      if (to) to[length] = piece[index];
    }
  }
  return length;
}

int spile_load(struct spile_run* run, spile_word position, int user, long address, int size) {
  run->result = 0;
  if (likely(spile_read_bytes(run, user, &run->result, address, size) == 0)) return 0;
  return spile_fault(run, user ? USER_READ : KERNEL_READ, position, address);
}

int spile_load_text(struct spile_run* run, spile_word position, int user, long address, long most,
                    spile_word to) {
  const long length = spile_read_text(run, user, spile_near(to), address,
                                      clamp_t(long, most, 0, spile_script.longest_string));
  if (length < 0) return spile_fault(run, user ? USER_READ : KERNEL_READ, position, address);
  *spile_near_integer(to + length) = 0;
  return 0;
}

int spile_store(struct spile_run* run, spile_word position, int user, long address, int size, long value) {
  if (spile_write_bytes(run, user, address, &value, size) == 0) return 0;
  char message[64];
  snprintf(message, sizeof message, SPILE_FAULT_TEXT, "write", address);
  return spile_raise_text(run, position, message);
}
