// wait_chain NAME: waits for "mid", which spins for 50 ms once NAME has slept for 200 ms and then written to
// it over TCP. "decoy" sleeps meanwhile, and nobody waits for it. Prints how long the sleep really took.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "pacing.h"

static int run_mid(const char* leaf) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  const int listener = MUST(socket(AF_INET, SOCK_STREAM, 0)), writer = MUST(socket(AF_INET, SOCK_STREAM, 0));
  MUST(bind(listener, (struct sockaddr*)&address, length));
  MUST(listen(listener, 1));
  MUST(getsockname(listener, (struct sockaddr*)&address, &length));
  MUST(connect(writer, (struct sockaddr*)&address, length));
  const int reader = MUST(accept(listener, NULL, NULL));
  long slept = 0;
  if (fork_as(leaf) == 0) {
    until_asleep(getppid());
    const long began = now_us();
    usleep(200000);
    slept = now_us() - began;
    return write(writer, &slept, sizeof slept) < 0;
  }
  MUST(read(reader, &slept, sizeof slept));
  spin_us(50000);
  printf("%ld\n", slept);
  until_asleep(getppid());
  return 0;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (fork_as("decoy") == 0) return usleep(150000);
  const pid_t mid = fork_as("mid");
  if (mid == 0) return run_mid(argv[1]);
  int status = 0;
  MUST(waitpid(mid, &status, 0));
  return status != 0;
}
