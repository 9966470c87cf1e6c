// Makes system calls that nothing else on the machine makes: reads of 4242 bytes from descriptor 42.
//   kernel_calls reads N M    N of them as a 64-bit program and M as a 32-bit one, after a dup2 that fails
//   kernel_calls blocked N    N threads are all inside one at the same time
//   kernel_calls busy T N     T threads make N each
//   kernel_calls faults N     touches N fresh pages at a known address instead
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { descriptor = 42, size = 4242, most_threads = 1000, page = 4096, read_32 = 3 };

static char* buffer;
static long reads_each;
static int started;

static long read_as_32_bit(void) {
  long result;
  // The upper halves of the registers are no part of a 32-bit call's arguments.
  const long noise = 1L << 40;
  __asm__ volatile("int $0x80"
                   : "=a"(result)
                   : "a"(read_32), "b"(descriptor | noise), "c"(buffer), "d"(size | noise)
                   : "memory", "r8", "r9", "r10", "r11");
  return result;
}

static void* reader(void* unused) {
  __atomic_add_fetch(&started, 1, __ATOMIC_SEQ_CST);
  for (long i = 0; i < reads_each; i++)
    if (read(descriptor, buffer, size) < 0) exit(1);
  return unused;
}

// Once all have started, closes `gate` unless it is -1.
static void run_readers(long count, int gate) {
  pthread_t threads[most_threads];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  for (long i = 0; i < count; i++)
    if (pthread_create(&threads[i], &small, reader, NULL) != 0) exit(1);
  while (__atomic_load_n(&started, __ATOMIC_SEQ_CST) < count) usleep(1000);
  if (gate >= 0) usleep(200000), close(gate);
  for (long i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const long first = strtol(argv[2], NULL, 10), second = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
  const int private = MAP_PRIVATE | MAP_ANONYMOUS;
  buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, private | MAP_32BIT, -1, 0);
  dup2(open("/dev/zero", O_RDONLY), descriptor);
  if (strcmp(argv[1], "reads") == 0) {
    if (dup2(size, descriptor + 1) >= 0) return 1;
    reads_each = first;
    reader(NULL);
    for (long i = 0; i < second; i++)
      if (read_as_32_bit() != size) return 1;
  } else if (strcmp(argv[1], "blocked") == 0) {
    int ends[2];
    if (pipe(ends) != 0) return 1;
    dup2(ends[0], descriptor);
    reads_each = 1;
    run_readers(first, ends[1]);
  } else if (strcmp(argv[1], "busy") == 0) {
    reads_each = second;
    run_readers(first, -1);
  } else {
    volatile char* pages = mmap((void*)0x42420000, first * page, PROT_WRITE, private | MAP_FIXED, -1, 0);
    for (long i = 0; i < first; i++) pages[i * page] = 1;
  }
  return 0;
}
