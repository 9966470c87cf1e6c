// busy_readers THREADS READS: each thread, spread over the CPUs, reads one byte so many times.
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

enum { most_threads = 16 };

static long reads;
static pthread_barrier_t start;

static void* read_bytes(void* number) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET((long)number % sysconf(_SC_NPROCESSORS_ONLN), &cpus);
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) exit(1);
  const int zero = open("/dev/zero", O_RDONLY);
  pthread_barrier_wait(&start);
  char byte = 0;
  for (long i = 0; i < reads; i++)
    if (read(zero, &byte, 1) != 1) exit(1);
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const long count = strtol(argv[1], NULL, 10);
  reads = strtol(argv[2], NULL, 10);
  if (count < 1 || count > most_threads) return 2;

  pthread_t threads[most_threads];
  pthread_barrier_init(&start, NULL, count);
  for (long i = 0; i < count; i++)
    if (pthread_create(&threads[i], NULL, read_bytes, (void*)i) != 0) return 1;
  for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
  return 0;
}
