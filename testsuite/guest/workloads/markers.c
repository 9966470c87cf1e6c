// Fires static markers: in a constructor, with each kind of operand, in a thread and in a child.
#define _SDT_HAS_SEMAPHORES 1
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEMAPHORE(name) __attribute__((section(".probes"))) volatile unsigned short demo_##name##_semaphore
SEMAPHORE(stage);
SEMAPHORE(operands);
SEMAPHORE(text);

static int counter = 77;
int table[4] = {10, 20, 30, -40};

static void stage(const char* name) {
  if (demo_stage_semaphore) STAP_PROBE1(demo, stage, name);
}

__attribute__((constructor)) static void early(void) { stage("constructor"); }

static void* in_thread(void* unused) {
  stage("thread");
  return unused;
}

// The text is on a page that this process has not touched, and ends where the mapping does.
static int offer_cold_text(void) {
  const size_t page = 4096;
  const char text[] = "not resident";
  const int file = memfd_create("text", 0);
  if (pwrite(file, text, sizeof text, (off_t)(page - sizeof text)) < 0) return 1;
  char* pages = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE, file, 0);
  munmap(pages + page, page);
  STAP_PROBE1(demo, text, pages + page - sizeof text);
  return 0;
}

int main(int argc, char** argv) {
  stage("main");
  counter += argc;
  const int index = argc + 2;
  const signed char tiny = (signed char)(-4 - argc);
  const unsigned short wide = 65000 + argc;
  STAP_PROBE6(demo, operands, table[index], counter, tiny, wide, -9L, argv);
  pthread_t thread;
  pthread_create(&thread, NULL, in_thread, NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) {
    stage("child");
    _exit(0);
  }
  wait(NULL);
  return offer_cold_text();
}
