// Recursion over a linked list, on two threads at once, and functions whose parameters differ.
#include <pthread.h>
#include <sched.h>
#include <stddef.h>

enum colour { red, green = 5 };

struct node {
  long value;
  enum colour colour;
  struct node* next;
};

static struct node third = {300, red, NULL}, second = {20, green, &third}, first = {1, red, &second};

__attribute__((noinline)) long sum(struct node* list, long depth) {
  sched_yield();
  if (!list) return 0;
  const long rest = sum(list->next, depth + 1);
  depth = -1;  // so that its value at the return is not that at the entry
  return list->value + rest + depth + 1;
}

__attribute__((noinline)) int take_size(int size) { return size; }
__attribute__((noinline)) int take_length(int length) { return length; }
__attribute__((noinline)) int take_nothing(void) { return 0; }

static void* run(void* unused) {
  sum(&first, 0);
  return unused;
}

int main(void) {
  pthread_t other;
  if (pthread_create(&other, NULL, run, NULL) != 0) return 1;
  run(NULL);
  pthread_join(other, NULL);
  return take_size(7) + take_length(9) + take_nothing() != 16;
}
