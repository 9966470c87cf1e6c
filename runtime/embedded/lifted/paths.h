// d_path() and its kin. Like the kernel's, they fill the buffer from its end, and give where the path starts.
#pragma once

#include <linux/fs_struct.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <linux/proc_ns.h>

// A member of the struct mount around a struct vfsmount, which is private to the kernel.
#define SPILE_MOUNT_MEMBER(mount, member)                                              \
  (*(void* const*)((const char*)(mount) - spile_member_offset("struct mount", "mnt") + \
                   spile_member_offset("struct mount", member)))

// `start` is negative once the path has outgrown the buffer.
struct spile_path_text {
  char* buffer;
  long start;
};

static __always_inline void spile_prepend(struct spile_path_text* path, const void* text, long length) {
  path->start -= length;
  if (path->start >= 0) memcpy(path->buffer + path->start, text, length);
}

static __always_inline void spile_prepend_name(struct spile_path_text* path, const struct dentry* entry) {
  spile_prepend(path, entry->d_name.name, entry->d_name.len);
  if (--path->start >= 0) path->buffer[path->start] = '/';
}

static __always_inline char* spile_finished_path(const struct spile_path_text* path) {
  return path->start < 0 ? ERR_PTR(-ENAMETOOLONG) : path->buffer + path->start;
}

// Pipes, sockets and the like have no place in a tree. Their file system makes up a name.
static __always_inline void spile_prepend_made_up_name(struct spile_path_text* path,
                                                       const struct dentry* entry) {
  enum { PID_FILES = 0x50494446 };  // PID_FS_MAGIC, which came with Linux 6.9
  const unsigned long magic = entry->d_sb->s_magic;
  char text[64];
  long length = 0;
  if (magic == PIPEFS_MAGIC || magic == SOCKFS_MAGIC || magic == NSFS_MAGIC) {
    const char* kind = magic == PIPEFS_MAGIC ? "pipe" : "socket";
    if (magic == NSFS_MAGIC) kind = ((const struct ns_common*)entry->d_inode->i_private)->ops->name;
    length = scnprintf(text, sizeof text, "%s:[%llu]", kind, (u64)entry->d_inode->i_ino);
  } else if (magic == ANON_INODE_FS_MAGIC || magic == PID_FILES) {
    length = scnprintf(text, sizeof text, "anon_inode:%s",
                       magic == PID_FILES ? "[pidfd]" : (const char*)entry->d_name.name);
  } else if ((unsigned long)entry->d_op->d_dname == spile_find_symbol("simple_dname")) {
    spile_prepend(path, " (deleted)", 10);
    spile_prepend_name(path, entry);
  } else {
    spile_raise("d_path() cannot name a file of this kind on BPF; use --runtime=kernel", spile_here());
  }
  spile_prepend(path, text, length);
}

SPILE_REPLACEMENT char* d_path(const struct path* place, char* buffer, int size) {
  struct spile_path_text path = {buffer, size};
  spile_prepend(&path, "", 1);
  const struct dentry* entry = place->dentry;
  const struct vfsmount* mount = place->mnt;
  if (entry->d_op && entry->d_op->d_dname && (!IS_ROOT(entry) || entry != mount->mnt_root)) {
    spile_prepend_made_up_name(&path, entry);
    return spile_finished_path(&path);
  }
  if (d_unlinked(entry)) spile_prepend(&path, " (deleted)", 10);
  const long end = path.start;
  const struct path root = current->fs->root;
  while (entry != root.dentry || mount != root.mnt) {
    if (entry == mount->mnt_root) {
      const struct vfsmount* parent =
          SPILE_MOUNT_MEMBER(mount, "mnt_parent") + spile_member_offset("struct mount", "mnt");
      if (parent == mount) break;
      entry = SPILE_MOUNT_MEMBER(mount, "mnt_mountpoint");
      mount = parent;
    } else if (IS_ROOT(entry)) {
      // The file has been moved out of what its mount shows, and so has no path.
      path.start = end;
      break;
    } else {
      spile_prepend_name(&path, entry);
      entry = entry->d_parent;
    }
  }
  if (path.start == end) spile_prepend(&path, "/", 1);
  return spile_finished_path(&path);
}

SPILE_REPLACEMENT char* file_path(struct file* file, char* buffer, int size) {
  return d_path(&file->f_path, buffer, size);
}

SPILE_REPLACEMENT char* dentry_path_raw(const struct dentry* entry, char* buffer, int size) {
  struct spile_path_text path = {buffer, size};
  spile_prepend(&path, "", 1);
  if (IS_ROOT(entry)) spile_prepend(&path, "/", 1);
  for (; !IS_ROOT(entry); entry = entry->d_parent) spile_prepend_name(&path, entry);
  return spile_finished_path(&path);
}
