#include "runtime/vm/share.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <stdexcept>
#include "platform/base/files.hpp"
#include "platform/base/text.hpp"

namespace spile::vm {
namespace {

// Where the server's namespace holds the guest's view: any folder that the server has no use for.
const char* const view = "/sys";

// QEMU 8 dropped its own virtiofsd for a program of that name with other options.
std::vector<std::string> server_command() {
  const char* const separate = "/usr/libexec/virtiofsd";
  if (access(separate, X_OK) == 0) {
    std::vector<std::string> command = {separate,
                                        "--shared-dir",
                                        view,
                                        "--sandbox=chroot",
                                        "--cache=always",
                                        "--no-readdirplus",
                                        "--log-level=error",
                                        "--modcaps=-mknod"};
    // The guest's overlay cannot enter a mount that is announced. Only the versions that announce have the
    // option.
    const char* const as_one_mount = "--no-announce-submounts";
    if (contains(run_command({separate, "--help"}).output, as_one_mount)) command.emplace_back(as_one_mount);
    return command;
  }
  const char* const qemus = "/usr/lib/qemu/virtiofsd";
  check(access(qemus, X_OK), "cannot run virtiofsd (package virtiofsd, or on Debian 12 qemu-system-common)");
  return {qemus, "-o", std::string("source=") + view, "-o",
          "sandbox=chroot,cache=always,no_readdirplus,log_level=err,modcaps=-mknod"};
}

// virtiofsd gives up unless it can drop its supplementary groups, which a user namespace forbids.
// They are the user's own and should keep giving access, so the call is made to do nothing.
void keep_supplementary_groups() {
  sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_setgroups, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  sock_fprog program = {std::size(filter), filter};
  check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "seccomp");
}

void enter_mount_namespace() {
  if (geteuid() != 0 || unshare(CLONE_NEWNS) != 0) {
    std::string user = std::to_string(geteuid());
    std::string group = std::to_string(getegid());
    check(unshare(CLONE_NEWUSER | CLONE_NEWNS), "sharing files with a guest needs root or user namespaces");
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", "0 " + user + " 1");
    write_file("/proc/self/gid_map", "0 " + group + " 1");
    keep_supplementary_groups();
  }
  check(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "cannot make the mounts private");
}

void add_to_view(const std::string& folder, uint64_t attributes) {
  std::string what = "cannot share " + folder;
  Descriptor tree(
      check(open_tree(AT_FDCWD, folder.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE), what));
  mount_attr change = {.attr_set = attributes | MOUNT_ATTR_NODEV};
  check(mount_setattr(tree.get(), "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change), what);
  check(move_mount(tree.get(), "", AT_FDCWD, (view + folder).c_str(), MOVE_MOUNT_F_EMPTY_PATH), what);
}

void build_view(const std::vector<std::string>& writable) {
  add_to_view("/", MOUNT_ATTR_RDONLY);
  // The guest has its own of these, and no business with ours.
  for (std::string folder : {"/proc", "/sys", "/dev"})
    check(mount("none", (view + folder).c_str(), "tmpfs", MS_RDONLY, nullptr), "cannot hide " + folder);
  for (const std::string& folder : writable) add_to_view(folder, 0);
}

// virtiofsd wants a listening socket. This one has an abstract name and room for one connection, so
// if ours succeeds it is the one that the server will accept.
Descriptor connect_first(const Descriptor& listener) {
  sockaddr_un name = {.sun_family = AF_UNIX};
  auto* address = reinterpret_cast<sockaddr*>(&name);
  socklen_t size = sizeof name;
  check(bind(listener.get(), address, sizeof name.sun_family), "bind");
  check(getsockname(listener.get(), address, &size), "getsockname");
  check(listen(listener.get(), 0), "listen");
  Descriptor connection(check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
  check(connect(connection.get(), address, size), "cannot reach the file server");
  return connection;
}

}  // namespace

Share::Share(const std::vector<std::string>& writable, int log) {
  Descriptor listener(check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  connection_ = connect_first(listener);
  // The server holds a descriptor for every file that the guest has seen.
  rlimit files{};
  check(getrlimit(RLIMIT_NOFILE, &files), "getrlimit");
  std::vector<std::string> command = server_command();
  command.insert(command.end(), {"--fd=" + std::to_string(listener.get()),
                                 "--rlimit-nofile=" + std::to_string(files.rlim_max)});
  server_.emplace(Launch{
      .command = command,
      .output = log,
      .inherited = {listener.get()},
      .prepare =
          [&] {
            enter_mount_namespace();
            build_view(writable);
          },
  });
}

}  // namespace spile::vm
