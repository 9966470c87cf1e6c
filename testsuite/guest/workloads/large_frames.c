// Calls leaf() from under a frame of 1 MB, and then of 40 MB.
#include <sys/resource.h>

__attribute__((noipa)) void leaf(char* bytes) { bytes[0] = 1; }

#define WITH_FRAME(name, size)            \
  __attribute__((noipa)) int name(void) { \
    char bytes[size];                     \
    leaf(bytes + sizeof bytes - 1);       \
    return bytes[sizeof bytes - 1];       \
  }

WITH_FRAME(large, 1 << 20)
WITH_FRAME(huge, 40 << 20)

int main(void) {
  const struct rlimit room = {100 << 20, 100 << 20};
  return setrlimit(RLIMIT_STACK, &room) + large() + huge() - 2;
}
