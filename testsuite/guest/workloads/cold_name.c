// Opens a name that lies across two pages of this file, neither of them mapped yet.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FAR = 1 << 18 };  // beyond the pages that the kernel maps around a fault

static const struct {
  char before[FAR - 8];
  char name[FAR];
} constants __attribute__((aligned(4096))) = {.name = "/no/such/name/across/two/pages"};

int main(void) {
  char piece[4096];
  const int self = open("/proc/self/exe", O_RDONLY);
  while (read(self, piece, sizeof piece) > 0) continue;  // into the page cache
  syscall(SYS_open, constants.name, 0);
  return 0;
}
