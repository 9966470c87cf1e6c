// Stands for a service. At each SIGUSR1, it calls serve() as often as its argument says, and each call seeks
// once.
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) long serve(long request) { return lseek(-7, request, SEEK_SET); }

int main(int count, char** words) {
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGUSR1);
  sigaddset(&awaited, SIGTERM);
  sigprocmask(SIG_BLOCK, &awaited, NULL);
  const long requests = count > 1 ? strtol(words[1], NULL, 10) : 0;
  while (sigwaitinfo(&awaited, NULL) != SIGTERM)
    for (long request = 0; request < requests; request++) serve(request);
}
