// A server on loopback that sleeps before each accept, and a client for it. The server prints how long
// its connections waited, by its own clock, in the form that acceptdelay.stp uses.
//
//   slow_server [-6] [-n CONNECTIONS] [-d DELAY_MS] [-a ABANDONED]
//
// With -a, that many connections are first made to a listener that closes without accepting them.
#include <err.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct listener {
  int socket;
  struct sockaddr_storage address;
  socklen_t address_size;
};

static long must(long result, const char* what) {
  if (result < 0) err(1, "%s", what);
  return result;
}

static long now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static struct listener listen_on_loopback(int family) {
  struct addrinfo* loopback = NULL;
  int error = getaddrinfo(NULL, "0", &(struct addrinfo){.ai_family = family}, &loopback);
  if (error) errx(1, "loopback: %s", gai_strerror(error));
  struct listener made = {must(socket(family, SOCK_STREAM, 0), "socket"), {0}, sizeof made.address};
  must(bind(made.socket, loopback->ai_addr, loopback->ai_addrlen), "bind");
  must(listen(made.socket, SOMAXCONN), "listen");
  must(getsockname(made.socket, (struct sockaddr*)&made.address, &made.address_size), "getsockname");
  freeaddrinfo(loopback);
  return made;
}

// On loopback, the connection is in the accept queue when this returns.
static int connect_to(const struct listener* listener) {
  int client = must(socket(listener->address.ss_family, SOCK_STREAM, 0), "socket");
  must(connect(client, (const struct sockaddr*)&listener->address, listener->address_size), "connect");
  return client;
}

static void abandon(int family, long count) {
  struct listener doomed = listen_on_loopback(family);
  for (long i = 0; i < count; i++) connect_to(&doomed);
  close(doomed.socket);
}

// Makes one connection at a time, and tells the server when it was made.
static void run_client(const struct listener* listener, long count, int times) {
  for (long i = 0; i < count; i++) {
    int client = connect_to(listener);
    long connected_at = now_us();
    must(write(times, &connected_at, sizeof connected_at), "write");
    char none;
    must(read(client, &none, 1), "read");  // until the server closes it
    close(client);
  }
}

static long total_wait_us(const struct listener* listener, long count, long delay_ms, int times) {
  long total = 0;
  for (long i = 0; i < count; i++) {
    long connected_at;
    if (read(times, &connected_at, sizeof connected_at) <= 0) errx(1, "the client has gone");
    usleep(delay_ms * 1000);
    int connection = must(accept(listener->socket, NULL, NULL), "accept");
    total += now_us() - connected_at;
    close(connection);
  }
  return total;
}

static long positive(const char* text) {
  char* end = NULL;
  long number = strtol(text, &end, 10);
  if (*end || number <= 0) errx(2, "'%s' is not a positive number", text);
  return number;
}

int main(int argc, char** argv) {
  int family = AF_INET;
  long count = 10, delay_ms = 50, abandoned = 0;
  for (int letter; (letter = getopt(argc, argv, "6n:d:a:")) != -1;) {
    switch (letter) {
      case '6': family = AF_INET6; break;
      case 'n': count = positive(optarg); break;
      case 'd': delay_ms = positive(optarg); break;
      case 'a': abandoned = positive(optarg); break;
      default: return 2;
    }
  }
  abandon(family, abandoned);

  struct listener listener = listen_on_loopback(family);
  int times[2];
  must(pipe(times), "pipe");
  if (must(fork(), "fork") == 0) {
    close(listener.socket);
    run_client(&listener, count, times[1]);
    return 0;
  }
  close(times[1]);
  long total = total_wait_us(&listener, count, delay_ms, times[0]);
  wait(NULL);
  printf("own clock:   slow_server(%d) count=%ld avg=%ldus\n", getpid(), count, total / count);
  return 0;
}
