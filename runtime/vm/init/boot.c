// Makes the host's files the guest's root.
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/vm/init/init.h"
#include "runtime/vm/protocol.h"

long must(long result, const char* what) {
  if (result >= 0) return result;
  fprintf(stderr, "guest: %s: %s\n", what, strerror(errno));
  reboot(RB_AUTOBOOT);
  _exit(1);
}

static char** read_list(const char* path) {
  int file = must(open(path, O_RDONLY), path);
  size_t size = must(lseek(file, 0, SEEK_END), path);
  char* text = malloc(size + 1);
  char** list = (char**)calloc(size + 1, sizeof *list);
  must(text && list ? pread(file, text, size, 0) : -1, path);
  close(file);
  for (size_t at = 0, count = 0; at < size; at += strlen(text + at) + 1) list[count++] = text + at;
  return list;
}

static void load_modules(void) {
  for (char** path = read_list(VM_MODULES_FILE); *path; path++) {
    int file = must(open(*path, O_RDONLY), *path);
    must(syscall(SYS_finit_module, file, "", 0), *path);
    close(file);
  }
}

static void mount_new(const char* type, const char* source, const char* target, const char* options) {
  mkdir(target, 0755);
  // In an ordinary user's share, root's set-user-ID programs belong to nobody, and would run as nobody.
  must(mount(source, target, type, MS_NOSUID, options), target);
}

static void bind_writable(const char* folder) {
  char* source = NULL;
  char* target = NULL;
  must(asprintf(&source, "/host%s", folder), folder);
  must(asprintf(&target, "/root%s", folder), folder);
  must(mount(source, target, NULL, MS_BIND, NULL), folder);
  free(source);
  free(target);
}

static void hold_owner_capability(bool held) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
  must(syscall(SYS_capget, &header, sets), "capget");
  sets[0].effective = sets[0].permitted & ~(held ? 0 : CAP_TO_MASK(CAP_FOWNER));
  must(syscall(SYS_capset, &header, sets), "capset");
}

// If its mounter may, the overlay opens every file with O_NOATIME. The host refuses that to an ordinary
// user for other people's files. Such a user's share shows by its root, which then belongs to nobody.
static void mount_overlay(void) {
  char** programs = read_list(VM_PROGRAMS_FILE);
  const char* options = "lowerdir=/host,upperdir=/scratch/upper,workdir=/scratch/work";
  if (*programs) {
    // No layer may lie within another, so this one gets a file system of its own.
    options = "lowerdir=/foreign:/host,upperdir=/scratch/upper,workdir=/scratch/work";
    char* inner = NULL;
    must(asprintf(&inner, "lowerdir=/host%s:/scratch/empty", *programs), *programs);
    must(mkdir("/scratch/empty", 0755), "/scratch/empty");
    mount_new("overlay", "overlay", "/foreign", inner);
    free(inner);
  }
  struct stat share;
  must(stat("/host", &share), "/host");
  hold_owner_capability(share.st_uid == 0);
  mount_new("overlay", "overlay", "/root", options);
  hold_owner_capability(true);
}

static void enter_shared_root(void) {
  mount_new("virtiofs", VM_SHARE_TAG, "/host", NULL);
  mount_new("tmpfs", "tmpfs", "/scratch", NULL);
  must(mkdir("/scratch/upper", 0755), "/scratch/upper");
  must(mkdir("/scratch/work", 0755), "/scratch/work");
  mount_overlay();
  for (char** folder = read_list(VM_WRITABLE_FILE); *folder; folder++) bind_writable(*folder);
  must(chdir("/root"), "/root");
  must(mount(".", "/", NULL, MS_MOVE, NULL), "moving the root");
  must(chroot("."), "changing the root");
}

// A command that needs none of these runs all the same if one cannot be made.
static void make_links(char** targets_and_paths) {
  for (char** pair = targets_and_paths; *pair; pair += 2) {
    for (char* slash = strchr(pair[1] + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
      *slash = '\0';
      mkdir(pair[1], 0755);
      *slash = '/';
    }
    if (symlink(pair[0], pair[1]) != 0) fprintf(stderr, "guest: %s: %s\n", pair[1], strerror(errno));
  }
}

static void mount_kernel_file_systems(void) {
  mount_new("proc", "proc", "/proc", NULL);
  mount_new("sysfs", "sysfs", "/sys", NULL);
  mount_new("devtmpfs", "devtmpfs", "/dev", NULL);
  mount_new("devpts", "devpts", "/dev/pts", NULL);
  mount_new("tmpfs", "tmpfs", "/dev/shm", NULL);
  must(symlink("/proc/self/fd", "/dev/fd"), "/dev/fd");
  must(symlink("fd/0", "/dev/stdin"), "/dev/stdin");
  must(symlink("fd/1", "/dev/stdout"), "/dev/stdout");
  must(symlink("fd/2", "/dev/stderr"), "/dev/stderr");
  // A kernel may be built without any of these, and not every command needs them.
  mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL);
  mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, NULL);
  mount("bpf", "/sys/fs/bpf", "bpf", 0, NULL);
  mount("cgroup2", "/sys/fs/cgroup", "cgroup2", 0, NULL);
}

static void raise_loopback(void) {
  struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
  int control = must(socket(AF_INET, SOCK_DGRAM, 0), "loopback");
  must(ioctl(control, SIOCSIFFLAGS, &request), "loopback");
  close(control);
}

static void start_other_cpus(void) {
  glob_t found;
  glob("/sys/devices/system/cpu/cpu[1-9]*/online", 0, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc; i++) {
    int online = must(open(found.gl_pathv[i], O_WRONLY), found.gl_pathv[i]);
    must(write(online, "1", 1), found.gl_pathv[i]);
    close(online);
  }
  globfree(&found);
}

// The driver learns of the port some time after it has loaded.
static int open_port(void) {
  for (;;) {
    glob_t found;
    int port = glob("/dev/vport*", 0, NULL, &found) == 0 ? open(found.gl_pathv[0], O_RDWR | O_CLOEXEC) : -1;
    globfree(&found);
    if (port >= 0) return port;
    usleep(5000);
  }
}

int main(void) {
  char** directory = read_list(VM_DIRECTORY_FILE);
  char** command = read_list(VM_COMMAND_FILE);
  char** environment = read_list(VM_ENVIRONMENT_FILE);
  char** links = read_list(VM_LINKS_FILE);
  umask(022);
  load_modules();
  enter_shared_root();
  make_links(links);
  mount_kernel_file_systems();
  raise_loopback();
  start_other_cpus();
  supervise(open_port(), directory[0], command, environment);
  for (;;) pause();  // until the host, which now has the status, ends the guest
}
