// Uses files, signals, memory, sockets and a terminal in known amounts, and prints the numbers that the
// kernel chose as "= NAME VALUE". The argument is a file to create.
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(call) must((long)(call), #call)

static char buffer[4096] = "spile";

static long must(long result, const char* call) {
  if (result != -1) return result;
  perror(call);
  exit(1);
}

static void tell(const char* name, long value) { printf("= %s %ld\n", name, value); }

static void use_file(const char* path) {
  const int file = (int)MUST(open(path, O_RDWR | O_CREAT | O_TRUNC, 0600));
  const struct iovec parts[] = {{buffer, 100}, {buffer + 100, 23}};
  MUST(write(file, buffer, 777));
  MUST(writev(file, parts, 2));
  MUST(pread(file, buffer, 1001, 400));
  MUST(preadv(file, parts, 2, 0));
  struct stat status;
  MUST(fstat(file, &status));
  tell("ino", (long)status.st_ino);
  tell("dev", (long)(major(status.st_dev) << 20 | minor(status.st_dev)));
  if (read((int)MUST(open("/", O_RDONLY)), buffer, 1002) != -1) exit(1);
}

static void handle(int number) { (void)number; }

static void use_signals(void) {
  struct sigaction action = {.sa_handler = handle};
  sigaddset(&action.sa_mask, SIGUSR2);
  MUST(sigaction(SIGUSR1, &action, NULL));
  tell("handler", (long)handle);
  MUST(sigprocmask(SIG_BLOCK, &action.sa_mask, NULL));
  MUST(sigpending(&action.sa_mask));
  MUST(kill(getpid(), SIGUSR1));
  MUST(syscall(SYS_tgkill, getpid(), getpid(), SIGUSR1));
  MUST(syscall(SYS_tkill, getpid(), SIGUSR1));
}

// On one CPU, the parent cannot end before the child has been switched out for the last time.
static void use_child(void) {
  cpu_set_t here;
  CPU_ZERO(&here);
  CPU_SET(MUST(sched_getcpu()), &here);
  MUST(sched_setaffinity(0, sizeof here, &here));
  const pid_t child = (pid_t)MUST(fork());
  if (child == 0) {
    char path[] = "/no/such/program";  // on the stack, which is resident
    execl(path, "program", "word", NULL);
    _exit(7);
  }
  MUST(waitpid(child, NULL, 0));
  tell("child", child);
}

static void use_memory(void) {
  volatile char* page = mmap((void*)0x70000000, 0x5000, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  MUST(page);
  const char zero = page[0x1000];
  page[0x1000] = (char)(zero + 1);
  MUST(munmap((void*)page, 0x5000));
  MUST(sbrk(0x77000));
}

static int bound_socket(int type, const char* host, int port, struct sockaddr_in* address) {
  const int one = 1;
  const int end = (int)MUST(socket(AF_INET, type, 0));
  *address = (struct sockaddr_in){AF_INET, htons(port), {inet_addr(host)}, {0}};
  MUST(setsockopt(end, SOL_SOCKET, SO_REUSEADDR, &one, sizeof one));
  MUST(bind(end, (struct sockaddr*)address, sizeof *address));
  return end;
}

static void use_tcp(void) {
  const int one = 1;
  struct sockaddr_in server, own;
  const int listener = bound_socket(SOCK_STREAM, "127.0.0.2", 7001, &server);
  const int client = bound_socket(SOCK_STREAM, "127.0.0.3", 7002, &own);
  MUST(listen(listener, 1));
  MUST(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &one, sizeof one));
  MUST(connect(client, (struct sockaddr*)&server, sizeof server));
  const int accepted = (int)MUST(accept(listener, NULL, NULL));
  struct tcp_info info;
  socklen_t length = sizeof info;
  MUST(getsockopt(client, IPPROTO_TCP, TCP_INFO, &info, &length));
  tell("rto", info.tcpi_rto);
  tell("cwnd", info.tcpi_snd_cwnd);
  tell("ssthresh", info.tcpi_snd_ssthresh);
  tell("mss", info.tcpi_rcv_mss);
  MUST(write(client, buffer, 333));
  MUST(recv(accepted, buffer, 2000, 0));
  const struct sockaddr nobody = {AF_UNSPEC, {0}};
  MUST(connect(client, &nobody, sizeof nobody));
}

static void use_udp(void) {
  struct sockaddr_in server, own;
  const int receiver = bound_socket(SOCK_DGRAM, "127.0.0.2", 7003, &server);
  const int sender = bound_socket(SOCK_DGRAM, "127.0.0.3", 7004, &own);
  MUST(sendto(sender, buffer, 444, 0, (struct sockaddr*)&server, sizeof server));
  MUST(read(receiver, buffer, 3000));
  MUST(close(sender));
}

static void use_terminal(void) {
  const int master = (int)MUST(posix_openpt(O_RDWR | O_NOCTTY));
  MUST(unlockpt(master));
  const int terminal = (int)MUST(open(ptsname(master), O_RDWR | O_NOCTTY));
  const struct winsize size = {.ws_row = 33, .ws_col = 99};
  MUST(ioctl(master, TIOCSWINSZ, &size));
  MUST(write(master, "typed\n", 6));
  MUST(poll(&(struct pollfd){terminal, POLLIN, 0}, 1, -1));
  MUST(read(terminal, buffer, 55));
  MUST(close(terminal));
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  tell("pid", getpid());
  use_file(argv[1]);
  use_signals();
  use_child();
  use_memory();
  use_tcp();
  use_udp();
  use_terminal();
  return 0;
}
