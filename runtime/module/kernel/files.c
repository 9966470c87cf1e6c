// The files of `procfs` probes. Their handlers run in the task that reads or writes.
#include <linux/delay.h>
#include <linux/mutex.h>
#include <linux/proc_fs.h>
#include <linux/slab.h>

#include "runtime/module/kernel/parts.h"

enum { FILE_ATTEMPTS = 1000, MOST_PRINTED_BYTES = 8 << 20 };

struct file_probe {
  struct spile_probe probe;
  struct proc_dir_entry* entry;
  struct file_probe* next_file;
  struct file_probe* next_site;  // of the same file
  bool on_write;
  char path[];
};

// An open file.
struct reader {
  struct mutex lock;
  struct spile_file_text text;
};

static struct file_probe* script_files;

static size_t text_size(void) { return spile_script.longest_string + 2 * sizeof(spile_word); }

// The files are there before the `begin` handlers have run.
static int run_file_handler(const struct file_probe* site, struct spile_file_text* text) {
  for (int attempt = 0; attempt < FILE_ATTEMPTS;) {
    if (READ_ONCE(spile_is_closing)) return -ENODEV;
    if (READ_ONCE(spile_arena.enabled)) {
      const int result = spile_run_now(site->probe.handler, site->probe.site, text, true);
      if (result != -EAGAIN) return result;
      ++attempt;
    }
    if (msleep_interruptible(1) != 0) return -ERESTARTSYS;
  }
  spile_count_skipped(site->probe.handler);
  return -EBUSY;
}

static int open_file(struct inode* inode, struct file* file) {
  struct reader* reader = kzalloc(sizeof *reader + text_size(), GFP_KERNEL);
  if (!reader) return -ENOMEM;
  mutex_init(&reader->lock);
  reader->text.value = (char*)(reader + 1);
  file->private_data = reader;
  return 0;
}

static int close_file(struct inode* inode, struct file* file) {
  struct reader* reader = file->private_data;
  kvfree(reader->text.bytes);
  kfree(reader);
  return 0;
}

// There is always room for each handler's $value beyond the text's capacity.
static int fill_text(const struct file_probe* first, struct spile_file_text* text) {
  size_t values_size = 0;
  for (const struct file_probe* site = first; site; site = site->next_site) values_size += text_size();
  text->size = 0;
  text->capacity = spile_script.prints_to_files ? MOST_PRINTED_BYTES : 0;
  if (!text->bytes) text->bytes = kvmalloc(text->capacity + values_size, GFP_KERNEL);
  if (!text->bytes) return -ENOMEM;
  for (const struct file_probe* site = first; site; site = site->next_site) {
    if (site->on_write) continue;
    text->value[0] = '\0';
    const int result = run_file_handler(site, text);
    if (result != 0) return result;
    const size_t length = strlen(text->value);
    memcpy(text->bytes + text->size, text->value, length);
    text->size += length;
    text->capacity += length;
  }
  return 0;
}

// Reading from the start runs the handlers.
static ssize_t read_file(struct file* file, char __user* bytes, size_t count, loff_t* position) {
  struct reader* reader = file->private_data;
  if (mutex_lock_interruptible(&reader->lock)) return -ERESTARTSYS;
  ssize_t result =
      *position == 0 || !reader->text.bytes ? fill_text(pde_data(file_inode(file)), &reader->text) : 0;
  if (result == 0)
    result = simple_read_from_buffer(bytes, count, position, reader->text.bytes, reader->text.size);
  mutex_unlock(&reader->lock);
  return result;
}

// What does not fit in a string is left for the next write.
static ssize_t write_file(struct file* file, const char __user* bytes, size_t count, loff_t* position) {
  count = min_t(size_t, count, max_t(size_t, spile_script.longest_string, 1));
  char* text = kvmalloc(text_size(), GFP_KERNEL);
  int result = text ? -EIO : -ENOMEM;
  for (const struct file_probe* site = pde_data(file_inode(file)); site && text; site = site->next_site) {
    if (!site->on_write) continue;
    text[count] = '\0';
    result = copy_from_user(text, bytes, count) ? -EFAULT
                                                : run_file_handler(site, &(struct spile_file_text){text});
    if (result != 0) break;
  }
  kvfree(text);
  return result != 0 ? result : (ssize_t)count;
}

static const struct proc_ops file_operations = {
    .proc_open = open_file,
    .proc_read = read_file,
    .proc_write = write_file,
    .proc_lseek = default_llseek,
    .proc_release = close_file,
};

// This waits for those who read or write, and closes the file for those who have it open.
static void remove_entry(struct spile_probe* probe) {
  proc_remove(container_of(probe, struct file_probe, probe)->entry);
}

int spile_attach_folder(const struct spile_attachment* request) {
  struct file_probe* folder = spile_new_probe(sizeof *folder, request);
  if (folder) folder->entry = proc_mkdir(request->name, NULL);
  if (!folder || !folder->entry) return -ENOMEM;
  if (!request->file.is_shared) folder->probe.detach = remove_entry;
  return 0;
}

int spile_attach_file(const struct spile_attachment* request) {
  const size_t path_size = strlen(request->name) + 1;
  struct file_probe* site = spile_new_probe(sizeof *site + path_size, request);
  if (!site) return -ENOMEM;
  memcpy(site->path, request->name, path_size);
  site->on_write = request->file.on_write;
  for (struct file_probe* known = script_files; known; known = known->next_file) {
    if (strcmp(known->path, site->path) != 0) continue;
    while (known->next_site) known = known->next_site;
    smp_store_release(&known->next_site, site);
    return 0;
  }
  site->entry = proc_create_data(site->path, S_IFREG | request->file.mode, NULL, &file_operations, site);
  if (!site->entry) return -ENOMEM;
  site->next_file = script_files;
  script_files = site;
  site->probe.detach = remove_entry;
  return 0;
}
