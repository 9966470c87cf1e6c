// Makes every system call with arguments of many patterns, sensible or not, as a user who owns nothing.
// Before each, close(-(1000 * CALL + PATTERN + 1)) marks it. A call that ends or blocks its process costs
// only that call.
#include "../guest/workloads/raw_calls.h"

enum { LAST_CALL = 450, NOBODY = 65534, SIGKILL = 9, SIGSTOP = 19, WNOHANG = 1 };
enum { SMALL_NUMBERS = 48, BITS = 32, ADDRESSES = 7, PATTERNS = 2 + SMALL_NUMBERS + BITS + ADDRESSES };
enum { DATA = 0x13570000, PROGRESS = 0x24689000, READ_WRITE = 3, SHARED = 0x31, PRIVATE = 0x32 };

#ifdef __x86_64__
#define MAP(address, flags) CALL(mmap, address, 4096, READ_WRITE, flags, -1, 0)
#else
#define MAP(address, flags) CALL(mmap2, address, 4096, READ_WRITE, flags, -1, 0)
#endif

// NOLINTBEGIN(performance-no-int-to-ptr): both lie where no pattern's number can reach them by chance.
static volatile long* const data = (long*)DATA;
static volatile int* const progress = (int*)PROGRESS;
// NOLINTEND(performance-no-int-to-ptr)

static long argument(int pattern, int position) {
  if (pattern == 0) return -1;
  if (--pattern == 0) return position + 1;
  if (--pattern < SMALL_NUMBERS) return pattern;
  pattern -= SMALL_NUMBERS;
  if (pattern < BITS) return (long)(1UL << pattern);
  // Last come readable addresses: in all positions, and then with a likely length or choice in one.
  return position == pattern - BITS - 1 ? 16 : DATA;
}

// It reads as the string "A", and as a structure of small numbers that all differ.
static void fill_data(void) {
  for (int word = 0; word < 32; word++) data[word] = 'A' + word;
}

static void make_calls(void) {
  CALL(setsid), CALL(setresgid, NOBODY, NOBODY, NOBODY), CALL(setresuid, NOBODY, NOBODY, NOBODY);
  CALL(close_range, 0, 1000, 0), CALL(chdir, TEXT("/proc"));
  const long self = CALL(gettid);
  const int number = *progress / PATTERNS;
  while (*progress / PATTERNS == number) {
    const int pattern = (*progress)++ % PATTERNS;
    long arguments[6];
    for (int position = 0; position < 6; position++) arguments[position] = argument(pattern, position);
    fill_data();
    CALL(close, -(1000 * number + pattern + 1));
    call(number, arguments);
    if (CALL(gettid) != self) break;
  }
  CALL(exit, 0);
}

static void await_or_end(long child) {
  for (int seen = -1; CALL(wait4, child, 0, WNOHANG, 0) == 0;) {
    if (seen == *progress) CALL(kill, child, SIGKILL);
    seen = *progress;
    CALL(poll, 0, 0, 20);
  }
  CALL(kill, -child, SIGKILL);
}

__attribute__((force_align_arg_pointer)) void start(void) {
  MAP(DATA, PRIVATE), MAP(PROGRESS, SHARED);
  CALL(kill, CALL(getpid), SIGSTOP);
  while (*progress / PATTERNS <= LAST_CALL) {
    const long child = CALL(fork);
    if (child == 0) make_calls();
    await_or_end(child);
  }
  CALL(kill, CALL(getpid), SIGSTOP);
}
