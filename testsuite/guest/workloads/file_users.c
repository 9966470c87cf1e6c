// file_users NAME: reads a file of 10,000 bytes in each of many ways, and writes one called NAME.
// Prints its id, that of the child which inherits a file, and how long its read of a FIFO took.
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "pacing.h"

enum { size = 10000, crowd = 100 };

static int crowded_fifo;
static _Atomic pid_t newest_reader;

static int make(const char* name, long length) {
  const int file = MUST(open(name, O_RDWR | O_CREAT, 0600));
  MUST(ftruncate(file, length));
  return file;
}

static int make_fifo(const char* name) {
  MUST(mkfifo(name, 0600));
  return MUST(open(name, O_RDWR));
}

static void* read_a_byte(void* unused) {
  char byte;
  newest_reader = gettid();
  MUST(read(crowded_fifo, &byte, 1));
  return unused;
}

static void read_in_a_crowd(const char* bytes) {
  crowded_fifo = make_fifo("crowd");
  pthread_t readers[crowd];
  for (int i = 0; i < crowd; ++i) {
    newest_reader = 0;
    pthread_create(&readers[i], NULL, read_a_byte, NULL);
    while (!newest_reader) sched_yield();
  }
  until_asleep(newest_reader);
  MUST(write(crowded_fifo, bytes, crowd));
  for (int i = 0; i < crowd; ++i) pthread_join(readers[i], NULL);
}

static long read_slowly(char* buffer) {
  const int fifo = make_fifo("slow");
  if (fork_as("feeder") == 0) {
    until_asleep(getppid());
    usleep(200000);
    _exit(write(fifo, "hello", 5) != 5);
  }
  const long began = now_us();
  MUST(read(fifo, buffer, size));
  const long took = now_us() - began;
  wait(NULL);
  return took;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  char* buffer =
      mmap(NULL, 2L * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | LOW_ADDRESSES, -1, 0);
  int file = make("read", size);
  while (MUST(read(file, buffer, 3000)) > 0) {
  }
  close(file);
  MUST(pread(make("pread", size), buffer, 2L * size, 0));
  MUST(readv(make("readv", size), (struct iovec[]){{buffer, 1}, {buffer, size}}, 2));
  MUST(read_as_32_bit(make("32-bit", size), buffer, size));

  file = make("dup", size);
  const int copy = dup(file);
  MUST(read(file, buffer, 4000));
  close(file);
  MUST(read(copy, buffer, size));

  MUST(copy_file_range(make("copied", size), NULL, make("copy", 0), NULL, size, 0));
  MUST(sendfile(make("received", 0), make("sent", size), NULL, size));
  int ends[2];
  MUST(pipe(ends));
  MUST(splice(make("spliced", size), NULL, ends[1], NULL, size, 0));
  MUST(writev(make(argv[1], 0), &(struct iovec){buffer, size}, 1));
  make("untouched", size);
  if (open("missing", O_RDONLY) >= 0) return 1;

  file = make("inherited", size);
  const pid_t heir = fork_as("heir");
  if (heir == 0) _exit(read(file, buffer, size) != size);
  wait(NULL);
  const long took = read_slowly(buffer);
  read_in_a_crowd(buffer);
  printf("%d %d %ld\n", getpid(), heir, took);
  return 0;
}
