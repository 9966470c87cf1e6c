// Starts one process for each way of waiting, named after it. Each prints its name, and how often it really
// slept: a timer that expires before its owner has gone to sleep wakes nobody.
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "pacing.h"

enum { ms = 20, nobody = 65534 };

static const struct timespec period = {0, ms * 1000000L};
static int quiet[2], epoll, timer_file, signal_file;
static timer_t posix_timer;
static sigset_t alarm_only;

static void in_poll(void) { poll(NULL, 0, ms); }
static void in_poll_32(void) { poll_as_32_bit(ms); }
static void in_select(void) { select(0, NULL, NULL, NULL, &(struct timeval){0, ms * 1000L}); }
static void in_epoll(void) { epoll_wait(epoll, &(struct epoll_event){0}, 1, ms); }
static void in_sleep(void) { nanosleep(&period, NULL); }
static void in_futex(void) { syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &period); }
static void in_sigtimedwait(void) { sigtimedwait(&alarm_only, NULL, &period); }
static void in_recv(void) { recv(quiet[0], &(char){0}, 1, 0); }
static void at_once(void) { poll(NULL, 0, 0); }

// The signal stays blocked. With one pending, the kernel would count a switch as a sleep, though nothing
// woke.
static void await_alarm(void) {
  struct signalfd_siginfo alarm;
  MUST(read(signal_file, &alarm, sizeof alarm));
}

static void for_itimer(void) {
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, ms * 1000L}}, NULL);
  await_alarm();
}

static void for_timerfd(void) {
  timerfd_settime(timer_file, 0, &(struct itimerspec){.it_value = period}, NULL);
  poll(&(struct pollfd){timer_file, POLLIN}, 1, -1);
}

static void for_posix_timer(void) {
  timer_settime(posix_timer, 0, &(struct itimerspec){.it_value = period}, NULL);
  await_alarm();
}

static void for_data(void) {
  if (fork_as("writer") == 0) {
    until_asleep(getppid());
    _exit(write(quiet[1], "", 1) != 1);
  }
  poll(&(struct pollfd){quiet[0], POLLIN}, 1, 1000000);
  MUST(read(quiet[0], &(char){0}, 1));
}

struct way {
  const char* name;
  void (*wait)(void);
  long times;
};

static long sleeps(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

static void* repeat(void* argument) {
  const struct way* way = argument;
  long slept = 0;
  for (long tries = 0; slept < way->times && tries < 10 * way->times; ++tries) {
    const long before = sleeps();
    way->wait();
    slept += sleeps() > before;
  }
  printf("slept %s %ld\n", way->name, slept);
  return NULL;
}

static int run(struct way* way) {
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, quiet));
  MUST(setsockopt(quiet[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, ms * 1000L},
                  sizeof(struct timeval)));
  epoll = MUST(epoll_create1(0));
  timer_file = MUST(timerfd_create(CLOCK_MONOTONIC, 0));
  signal_file = MUST(signalfd(-1, &alarm_only, 0));
  MUST(timer_create(CLOCK_MONOTONIC, NULL, &posix_timer));
  if (strcmp(way->name, "stranger") == 0) MUST(setuid(nobody));
  if (strcmp(way->name, "thread") != 0) return repeat(way) != NULL;
  pthread_t thread;
  return pthread_create(&thread, NULL, repeat, way) || pthread_join(thread, NULL);
}

int main(void) {
  static struct way ways[] = {
      {"poll", in_poll, 20},     {"select", in_select, 15},   {"epoll", in_epoll, 12},
      {"sleep", in_sleep, 10},   {"futex", in_futex, 8},      {"sigtimedwait", in_sigtimedwait, 6},
      {"thread", in_poll, 9},    {"poll32", in_poll_32, 11},  {"recv", in_recv, 5},
      {"itimer", for_itimer, 4}, {"timerfd", for_timerfd, 3}, {"posix", for_posix_timer, 2},
      {"at_once", at_once, 7},   {"data", for_data, 5},       {"stranger", in_poll, 13}};
  sigaddset(&alarm_only, SIGALRM);
  sigprocmask(SIG_BLOCK, &alarm_only, NULL);
  // Every page is made resident first, as a fault could sleep too.
  for (size_t i = 0; i < sizeof ways / sizeof *ways; ++i) {
    if (fork_as(ways[i].name) == 0) return MUST(mlockall(MCL_CURRENT)) || run(&ways[i]);
  }
  int status = 0;
  while (wait(&status) > 0 && status == 0) {
  }
  return status != 0;
}
