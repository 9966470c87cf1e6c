// contexts CALLS PACKETS EXPIRIES: makes, on each CPU and all at once, so many events in each of three
// contexts. A call is lseek(-7, turn, 0), in a task. A packet has 77 bytes of data, and is received in a
// softirq. An expiry is that of a timerfd, in an interrupt.
#include <arpa/inet.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "pacing.h"

enum { kinds = 3, most_cpus = 8, packet_size = 77, timer_ns = 300000 };

static long counts[kinds];

static void* make_calls(void* unused) {
  for (long turn = 0; turn < counts[0]; turn++) syscall(SYS_lseek, -7, turn, 0);
  return unused;
}

static void* send_packets(void* unused) {
  const int loop = MUST(socket(AF_INET, SOCK_DGRAM, 0));
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  MUST(bind(loop, (struct sockaddr*)&address, size));
  MUST(getsockname(loop, (struct sockaddr*)&address, &size));
  MUST(connect(loop, (struct sockaddr*)&address, size));
  char packet[packet_size] = "";
  for (long turn = 0; turn < counts[1]; turn++) {
    MUST(write(loop, packet, sizeof packet));
    MUST(read(loop, packet, sizeof packet));
  }
  return unused;
}

static void* await_timers(void* unused) {
  const int timer = MUST(timerfd_create(CLOCK_MONOTONIC, 0));
  for (long turn = 0; turn < counts[2]; turn++) {
    uint64_t expiries = 0;
    MUST(timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = timer_ns}, NULL));
    MUST(read(timer, &expiries, sizeof expiries));
  }
  return unused;
}

int main(int argc, char** argv) {
  void* (*const makers[kinds])(void*) = {make_calls, send_packets, await_timers};
  const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
  if (argc != 1 + kinds || cpus > most_cpus) return 2;
  for (int kind = 0; kind < kinds; kind++) counts[kind] = strtol(argv[1 + kind], NULL, 10);

  pthread_t threads[most_cpus * kinds];
  for (long index = 0; index < cpus * kinds; index++) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(index / kinds, &one);
    MUST(sched_setaffinity(0, sizeof one, &one));
    if (pthread_create(&threads[index], NULL, makers[index % kinds], NULL) != 0) return 1;
  }
  for (long index = 0; index < cpus * kinds; index++) pthread_join(threads[index], NULL);
  return 0;
}
