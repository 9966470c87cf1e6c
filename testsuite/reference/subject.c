// Gives SystemTap's examples something to see: files, a disk, NFS, memory, processes, signals and packets, in
// amounts that a fixed seed chooses. Some examples make calls fail on purpose, so it checks no result.
// NOLINTBEGIN(bugprone-unused-return-value)
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/if_packet.h>
#include <linux/keyctl.h>
#include <linux/netlink.h>
#include <linux/perf_event.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, HUGE_PAGE = 2 << 20, COLLAPSE = 25 };

static _Alignas(PAGE) char buffer[16 * PAGE];
static const struct timespec moment = {0, 1000000};

static int between(int least, int most) {
  static unsigned seed = 20240229;
  return least + rand_r(&seed) % (most - least + 1);
}

// The C library would use openat, and several examples know only this call. A tracer may be unable to read
// a page that the program has not touched.
static int open_file(const char* path, int flags) {
  (void)*(const volatile char*)path;
  return (int)syscall(SYS_open, path, flags, 0600);
}

static void read_file(const char* path) {
  const int file = open_file(path, O_RDONLY);
  read(file, buffer, PAGE);
  close(file);
}

static void write_and_read(const char* path) {
  const int file = open_file(path, O_RDWR | O_CREAT | O_TRUNC);
  for (int left = between(10, 20); left > 0; left--) write(file, buffer, between(1, sizeof buffer));
  fsync(file);
  posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
  lseek(file, 0, SEEK_SET);
  while (read(file, buffer, between(1, sizeof buffer)) > 0) continue;
  fchmod(file, 0640);
  close(file);
}

static void use_files(void) {
  write_and_read("/mnt/data");
  write_and_read("/mounted/remote");
  unlink("/mounted/remote");
  for (int left = between(300, 400); left > 0; left--) open_file("/dev/shm/absent.zip", O_RDONLY);
  read_file("/proc/uptime");
  read_file("/proc/sys/vm/dirty_ratio");

  const int too_large = open_file("/mnt/large", O_RDWR | O_CREAT);
  fallocate(too_large, 0, 0, 1 << 30);
  close(too_large);
  unlink("/mnt/large");

  const int memory = open_file("/proc/self/mem", O_RDWR);
  pwrite(memory, "x", 1, (off_t)buffer);
  close(memory);
}

static void use_disk(void) {
  const int disk = open_file("/dev/sdb", O_RDWR | O_DIRECT);
  pread(disk, buffer, PAGE, 0);
  for (int left = between(20, 30); left > 0; left--)
    pread(disk, buffer, (size_t)PAGE * between(1, 16), (off_t)PAGE * between(1, 1000));
  pwrite(disk, buffer, PAGE, 0);

  aio_context_t context = 0;
  struct iovec parts[] = {{buffer, PAGE}, {buffer + PAGE, 2UL * PAGE}};
  struct iocb request = {.aio_lio_opcode = IOCB_CMD_PREADV, .aio_fildes = disk, .aio_offset = 8L * PAGE};
  request.aio_buf = (size_t)parts;
  request.aio_nbytes = 2;
  struct iocb* requests[] = {&request};
  syscall(SYS_io_setup, 4, &context);
  syscall(SYS_io_submit, context, 1, requests);
  request.aio_fildes = open_file("/mnt/data", O_RDONLY);
  posix_fadvise((int)request.aio_fildes, 0, 0, POSIX_FADV_DONTNEED);
  syscall(SYS_io_submit, context, 1, requests);  // waits, as the file is read through the page cache
  syscall(SYS_io_destroy, context);
  close((int)request.aio_fildes);
  close(disk);
}

static char* map(size_t address, size_t size, int flags) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the examples print addresses, which must be known.
  return mmap((void*)address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static void use_memory(void) {
  volatile char* pages = map(0x70000000, 2UL * HUGE_PAGE, 0);
  madvise((char*)pages, HUGE_PAGE, MADV_NOHUGEPAGE);
  for (long left = between(20, 40); left > 0; left--) pages[left * PAGE] = pages[(left + 64) * PAGE];
  pages[HUGE_PAGE] = 1;
  madvise((char*)pages, HUGE_PAGE, MADV_HUGEPAGE);
  madvise((char*)pages, HUGE_PAGE, COLLAPSE);
  madvise((char*)pages, PAGE, MADV_COLD);  // splits the huge page
  map(0, 1L << 44, 0);                     // more than the kernel will promise

  volatile char* reserved = map(0x80000000, HUGE_PAGE, MAP_HUGETLB);
  *reserved = 1;
  if (fork() == 0) _exit(++*reserved);
  wait(NULL);
  munmap((char*)reserved, HUGE_PAGE);
}

static void ignore(int signal) { (void)signal; }

static void use_processes(char* program) {
  for (int left = between(2, 4); left > 0; left--) {
    if (fork() == 0) {
      setrlimit(RLIMIT_STACK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
      execve(program, (char*[]){program, "a child", NULL}, NULL);
    }
    wait(NULL);
  }
  const pid_t victim = fork();
  if (victim == 0) pause();
  kill(victim, SIGKILL);
  waitpid(victim, NULL, 0);
  for (int left = between(3, 9); left > 0; left--) kill(getpid(), SIGUSR1);
  if (fork() == 0) _exit((int)ptrace(PTRACE_TRACEME, 0, 0, 0));
  wait(NULL);

  if (fork() == 0) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){8, 8});
    while (open_file("/dev/null", O_RDONLY) >= 0) continue;
    nanosleep(&moment, NULL);
    _exit(0);
  }
  wait(NULL);
}

static void use_privileges(void) {
  syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, "ring");
  syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, "ring");
  struct perf_event_attr counter = {.type = PERF_TYPE_SOFTWARE, .size = sizeof counter};
  counter.config = PERF_COUNT_SW_PAGE_FAULTS;
  close((int)syscall(SYS_perf_event_open, &counter, 0, -1, -1, 0));

  const int audit = socket(AF_NETLINK, SOCK_RAW, NETLINK_AUDIT);
  const struct {
    struct nlmsghdr header;
    char text[16];
  } message = {{sizeof message, AUDIT_USER_AVC, NLM_F_REQUEST, 0, 0}, "for the log"};
  write(audit, &message, sizeof message);
  close(audit);
}

static void wait_in_vain(void) {
  static int word;
  struct epoll_event event;
  const int events = epoll_create1(0);
  sigset_t none;
  sigemptyset(&none);
  for (int left = between(2, 5); left > 0; left--) syscall(SYS_nanosleep, &moment, NULL);
  for (int left = between(2, 5); left > 0; left--) syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &moment);
  for (int left = between(2, 5); left > 0; left--) poll(NULL, 0, 1);
  for (int left = between(2, 5); left > 0; left--) epoll_wait(events, &event, 1, 1);
  syscall(SYS_select, 0, NULL, NULL, NULL, &(struct timeval){0, 1000});
  sigtimedwait(&none, NULL, &moment);
  close(events);

  const int semaphores = semget(IPC_PRIVATE, 3, 0600);
  semop(semaphores, (struct sembuf[]){{2, 1, 0}, {1, 1, 0}}, 2);
  semctl(semaphores, 0, IPC_RMID);
}

static void use_terminal(void) {
  const int master = posix_openpt(O_RDWR | O_NOCTTY);
  unlockpt(master);
  const int terminal = open_file(ptsname(master), O_RDWR | O_NOCTTY);
  write(master, "typed\n", 6);
  read(terminal, buffer, 100);
  close(terminal);
  close(master);
}

static struct sockaddr_in address_of(const char* host, int port) {
  return (struct sockaddr_in){AF_INET, htons(port), {inet_addr(host)}, {0}};
}

static int bound_socket(int type, struct sockaddr_in address) {
  const int end = socket(AF_INET, type, 0);
  const int small = PAGE;
  setsockopt(end, SOL_SOCKET, SO_REUSEADDR, &small, sizeof small);
  setsockopt(end, SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
  setsockopt(end, SOL_SOCKET, SO_RCVBUF, &small, sizeof small);
  setsockopt(end, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0, 10000}, sizeof(struct timeval));
  setsockopt(end, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){2, 0}, sizeof(struct timeval));
  setsockopt(end, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
  bind(end, (struct sockaddr*)&address, sizeof address);
  return end;
}

static void use_udp(void) {
  const struct sockaddr_in server = address_of("127.0.0.2", 7003);
  const int receiver = bound_socket(SOCK_DGRAM, server);
  const int sender = bound_socket(SOCK_DGRAM, address_of("127.0.0.3", 7004));
  connect(sender, (const struct sockaddr*)&server, sizeof server);
  for (int left = between(5, 15); left > 0; left--) {
    send(sender, "a datagram of some length", between(1, 25), 0);
    recv(receiver, buffer, PAGE, 0);
  }
  close(receiver);
  send(sender, "lost", 4, 0);
  close(sender);
}

static void use_tcp(void) {
  const struct sockaddr_in server = address_of("127.0.0.2", 7001);
  const int listener = bound_socket(SOCK_STREAM, server);
  const int client = bound_socket(SOCK_STREAM, address_of("127.0.0.3", 7002));
  const int unheard = bound_socket(SOCK_STREAM, address_of("127.0.0.3", 7005));
  listen(listener, 0);
  connect(client, (const struct sockaddr*)&server, sizeof server);
  connect(unheard, (const struct sockaddr*)&server,
          sizeof server);  // the queue is full, so it asks again
  nanosleep(&(struct timespec){1, 200000000}, NULL);
  const int accepted = accept(listener, NULL, NULL);
  for (int left = between(2, 4); left > 0; left--) {
    send(client, buffer, between(1, 999), MSG_NOSIGNAL);
    recv(accepted, buffer, PAGE, 0);
    send(accepted, buffer, between(1, 999), MSG_NOSIGNAL);
    recv(client, buffer, PAGE, 0);
  }
  send(client, buffer, sizeof buffer, MSG_NOSIGNAL);  // more than there is room for
  close(unheard), close(client), close(accepted), close(listener);
}

static void use_devices(void) {
  const int link = socket(AF_PACKET, SOCK_RAW, 0);
  ioctl(link, SIOCSIFMTU, &(struct ifreq){.ifr_name = "dummy0", .ifr_mtu = 1400});
  ioctl(link, SIOCSIFMTU, &(struct ifreq){.ifr_name = "dummy0", .ifr_mtu = 1500});
  ioctl(link, SIOCSIFHWADDR, &(struct ifreq){.ifr_name = "dummy0", .ifr_hwaddr = {ARPHRD_ETHER, "\2abcde"}});
  ioctl(link, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "dummy0", .ifr_flags = IFF_PROMISC});
  ioctl(link, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "dummy0", .ifr_flags = 0});

  static const char spanning_tree_packet[60] =
      "\x01\x80\xc2\0\0\0"                                      // to all bridges
      "\2\0\0\0\0\7\0\x26\x42\x42\3"                            // the sender, the length and the LLC header
      "\0\0\0\0\1"                                              // a configuration, with one flag
      "\xf0\0\2\0\0\0\0\x08\0\0\0\x04\xf0\0\2\0\0\0\0\7\x80\1"  // the root, its cost, this bridge and port
      "\1\0\x14\0\2\0\x0f\0";                                   // four times
  const struct sockaddr_ll port = {.sll_family = AF_PACKET, .sll_ifindex = (int)if_nametoindex("outside")};
  sendto(link, spanning_tree_packet, sizeof spanning_tree_packet, 0, (const struct sockaddr*)&port,
         sizeof port);
  close(link);
}

static void move_between_cpus(void) {
  for (int step = 0; step < 4; step++) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(step % 2, &one);
    sched_setaffinity(0, sizeof one, &one);
  }
}

__attribute__((noinline)) static void compute(void) {
  for (volatile int left = 40000000; left > 0; left--) continue;
}

int main(int argc, char** argv) {
  if (argc > 1 && argv[1][0] == 'a') return 3;
  struct sigaction action = {.sa_handler = ignore, .sa_flags = SA_RESTART};
  sigaddset(&action.sa_mask, SIGUSR2);
  sigaction(SIGUSR1, &action, NULL);
  kill(getpid(), SIGSTOP);

  use_files(), use_disk(), use_memory(), use_processes(argv[0]), use_privileges(), wait_in_vain();
  use_terminal(), use_udp(), use_devices(), move_between_cpus();
  if (argc > 1) compute();
  use_tcp();
  kill(getpid(), SIGSTOP);
}
// NOLINTEND(bugprone-unused-return-value)
