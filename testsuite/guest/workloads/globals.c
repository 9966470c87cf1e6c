// Globals and thread-local variables of a program and, with -DLIBRARY, of its library.
#include <errno.h>
#include <pthread.h>
#include <sys/time.h>
#include <unistd.h>

#ifdef LIBRARY

long library_global = 300;
__thread long library_local = 400;

void library_step(int n) { library_local += n; }

#else

void library_step(int n);

enum mood { calm, cross = 4 };

struct note {
  const char* text;
  enum mood mood;
  struct timeval when;
};

long program_global = 100;
__thread int program_local = 200;

void report(struct note* note) { (void)note; }

static void* work(void* argument) {
  const int n = *(int*)argument;
  program_local += n;
  library_step(n);
  close(-1);
  if (n == 2) errno = ENOENT;
  report(&(struct note){"say \"hi\"", cross, {n, 9}});
  return NULL;
}

int main(void) {
  work(&(int){1});
  pthread_t thread;
  pthread_create(&thread, NULL, work, &(int){2});
  return pthread_join(thread, NULL);
}

#endif
