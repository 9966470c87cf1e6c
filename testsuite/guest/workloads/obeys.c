// Prints what a script may have changed: an argument, a result, a structure, a text and a system call.
#include <stdio.h>
#include <unistd.h>

struct settings {
  unsigned low : 3, middle : 9, high : 4;
  short level;
  char name[8];
};

__attribute__((noipa)) int scaled(int number) { return number * 10; }
__attribute__((noipa)) long answer(void) { return 1; }
__attribute__((noipa)) void apply(struct settings* settings) {
  __asm__ volatile("" : : "r"(settings) : "memory");
}

int main(void) {
  struct settings settings = {5, 300, 9, 1, "old"};
  apply(&settings);
  printf("%d %ld %u %u %u %d %s %d\n", scaled(1), answer(), settings.low, settings.middle, settings.high,
         settings.level, settings.name, getpgid(0) == 4242);
  return 0;
}
