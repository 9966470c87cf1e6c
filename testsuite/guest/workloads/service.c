// Leaks known amounts, and serves requests of which one waits for a slow helper.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#define OPAQUE __attribute__((noinline, noipa))

static void* volatile block;

OPAQUE void leaky(void) {
  block = malloc(1000);
  block = calloc(10, 20);
  block = realloc(malloc(7), 34);
}

OPAQUE void tidy(void) {
  block = realloc(calloc(5, 5), 500000);
  free(block);
}

static void* helper(void* unused) {
  pthread_setname_np(pthread_self(), "helper");
  usleep(900000);
  return unused;
}

OPAQUE int handle(int request) {
  pthread_t thread;
  if (request == 7 && pthread_create(&thread, NULL, helper, NULL) == 0) pthread_join(thread, NULL);
  return request;
}

int main(void) {
  for (int request = 0; request < 10; ++request) {
    leaky();
    tidy();
    handle(request);
  }
  return 0;
}
