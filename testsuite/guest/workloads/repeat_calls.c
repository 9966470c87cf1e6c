// repeat_calls [NUMBER TIMES]...: makes each system call so many times, with arguments of 0.
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
  for (int next = 1; next + 1 < argc; next += 2) {
    const long number = strtol(argv[next], NULL, 10);
    for (long left = strtol(argv[next + 1], NULL, 10); left > 0; left--) syscall(number, 0, 0, 0);
  }
  return 0;
}
