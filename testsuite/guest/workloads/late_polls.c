// late_polls SENDER RECEIVER: sends five bursts of 200 frames over a veth pair, and keeps the receiver's
// polling thread off the CPU for 20 ms after each. Then sends 20 datagrams over loopback. All of it runs on
// CPU 0. Prints the longest time from the start of a burst to its arrival.
#include <glob.h>
#include <linux/ethtool.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "pacing.h"

enum { bursts = 5, frames = 200, datagrams = 20, experimental_type = 0x88b5 };

static void set_offload(int socket, const char* device, unsigned command, unsigned on) {
  struct ifreq request = {.ifr_data = (void*)&(struct ethtool_value){command, on}};
  snprintf(request.ifr_name, sizeof request.ifr_name, "%s", device);
  MUST(ioctl(socket, SIOCETHTOOL, &request));
}

static void pin(pid_t thread, int priority) {
  cpu_set_t first;
  CPU_ZERO(&first);
  CPU_SET(0, &first);
  MUST(sched_setaffinity(thread, sizeof first, &first));
  MUST(sched_setscheduler(thread, SCHED_FIFO, &(struct sched_param){priority}));
}

static void poll_in_a_thread(const char* device) {
  char path[100];
  snprintf(path, sizeof path, "/sys/class/net/%s/threaded", device);
  MUST(write(MUST(open(path, O_WRONLY)), "1", 1));
  glob_t names;
  glob("/proc/[0-9]*/comm", 0, NULL, &names);
  for (size_t i = 0; i < names.gl_pathc; ++i) {
    char name[6] = "";
    const int file = open(names.gl_pathv[i], O_RDONLY);
    if (read(file, name, 5) == 5 && strcmp(name, "napi/") == 0)
      pin(atoi(names.gl_pathv[i] + strlen("/proc/")), 1);
    close(file);
  }
}

static int bound_to(const char* device) {
  const int made = MUST(socket(AF_PACKET, SOCK_DGRAM, 0));
  const struct sockaddr_ll address = {AF_PACKET, htons(experimental_type), (int)if_nametoindex(device)};
  MUST(bind(made, (const struct sockaddr*)&address, sizeof address));
  MUST(setsockopt(made, SOL_SOCKET, SO_RCVBUFFORCE, &(int){1 << 22}, sizeof(int)));
  MUST(setsockopt(made, SOL_SOCKET, SO_SNDBUFFORCE, &(int){1 << 22}, sizeof(int)));
  return made;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int sender = bound_to(argv[1]), receiver = bound_to(argv[2]);
  // veth polls only for what it could merge.
  set_offload(sender, argv[1], ETHTOOL_STSO, 0);
  set_offload(sender, argv[2], ETHTOOL_SGRO, 1);
  poll_in_a_thread(argv[2]);
  pin(0, 2);

  const struct sockaddr_ll everyone = {AF_PACKET, htons(experimental_type), (int)if_nametoindex(argv[1]),
                                       .sll_halen = 6, .sll_addr = {255, 255, 255, 255, 255, 255}};
  char data[64] = "";
  long longest = 0;
  for (int burst = 0; burst < bursts; ++burst) {
    const long began = now_us();
    for (int i = 0; i < frames; ++i)
      MUST(sendto(sender, data, sizeof data, 0, (const struct sockaddr*)&everyone, sizeof everyone));
    spin_us(20000);
    for (int i = 0; i < frames; ++i) MUST(read(receiver, data, sizeof data));
    if (now_us() - began > longest) longest = now_us() - began;
    usleep(10000);
  }

  struct sockaddr_in self = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int udp = MUST(socket(AF_INET, SOCK_DGRAM, 0));
  MUST(bind(udp, (struct sockaddr*)&self, sizeof self));
  MUST(getsockname(udp, (struct sockaddr*)&self, &(socklen_t){sizeof self}));
  for (int i = 0; i < datagrams; ++i) {
    MUST(sendto(udp, data, sizeof data, 0, (struct sockaddr*)&self, sizeof self));
    MUST(read(udp, data, sizeof data));
  }
  printf("%ld\n", longest);
  return 0;
}
