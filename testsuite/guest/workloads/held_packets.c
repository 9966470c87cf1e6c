// held_packets DATAGRAMS WRITES: over loopback, leaves so many datagrams unread for 100 ms after the last has
// arrived, and then sends 3,000 bytes over TCP so many times. Prints the time from first send to last read.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "pacing.h"

static char data[3000];

// Returns a socket that is connected to `server`.
static int client_of(int server, int type) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  MUST(bind(server, (struct sockaddr*)&address, sizeof address));
  MUST(getsockname(server, (struct sockaddr*)&address, &(socklen_t){sizeof address}));
  if (type == SOCK_STREAM) MUST(listen(server, 1));
  const int client = MUST(socket(AF_INET, type, 0));
  MUST(connect(client, (struct sockaddr*)&address, sizeof address));
  return client;
}

static long hold_datagrams(int count) {
  const int server = MUST(socket(AF_INET, SOCK_DGRAM, 0)), client = client_of(server, SOCK_DGRAM);
  const long began = now_us();
  for (int i = 0; i < count; ++i) MUST(write(client, data, 100));
  // Peeks past all but the last.
  MUST(setsockopt(server, SOL_SOCKET, SO_PEEK_OFF, &(int){100 * (count - 1)}, sizeof(int)));
  MUST(recv(server, data, 100, MSG_PEEK));
  usleep(100000);
  for (int i = 0; i < count; ++i) MUST(read(server, data, 100));
  return now_us() - began;
}

static void stream(int writes) {
  const int listener = MUST(socket(AF_INET, SOCK_STREAM, 0)), client = client_of(listener, SOCK_STREAM);
  const int server = MUST(accept(listener, NULL, NULL));
  MUST(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
  for (int i = 0; i < writes; ++i) {
    MUST(write(client, data, sizeof data));
    MUST(recv(server, data, sizeof data, MSG_WAITALL));
  }
  // Lingering makes each close wait for its acknowledgement, so that no packet is on its way at the end.
  const int ends[] = {client, server};
  for (int i = 0; i < 2; ++i) {
    MUST(setsockopt(ends[i], SOL_SOCKET, SO_LINGER, &(struct linger){1, 60}, sizeof(struct linger)));
    MUST(close(ends[i]));
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  printf("%ld\n", hold_datagrams(atoi(argv[1])));
  if (atoi(argv[2]) > 0) stream(atoi(argv[2]));
  return 0;
}
