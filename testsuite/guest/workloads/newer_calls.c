// Makes the calls that came after Linux 6.12, with arguments that make each fail. They go by number, since
// this machine's headers may lack them. Both conventions number them alike.
#include "raw_calls.h"

#define BY_NUMBER(number, ...) call(number, (const long[6]){__VA_ARGS__})

ENTRY void start(void) {
  const long name = TEXT("user.a");
  BY_NUMBER(463, HERE, OTHER, 0x100, name, INTS(PAGE, 0, 5, 1), 16);
  BY_NUMBER(464, BAD, OTHER, 0, name, INTS(PAGE, 0, 9, 0), 16);
  BY_NUMBER(465, HERE, OTHER, 0x1000, PAGE, 64);
  BY_NUMBER(466, HERE, OTHER, 0x100, name);
  BY_NUMBER(467, HERE, OTHER, 0x88001, WIDE(3, 0x10, 0x40000, 7), 32);
  BY_NUMBER(468, HERE, OTHER, PAGE, 24, 0x100);
  BY_NUMBER(469, HERE, OTHER, INTS(8, 0, 4096, 0, 12, 8192), 24, 0);
  BY_NUMBER(470, INTS(32, 0, 5, 0, 0x40000000, 0, 6, 0), PAGE, 3, 1);
  BY_NUMBER(471);
  BY_NUMBER(472, BAD, 0);
  CALL(exit_group, 0);
}
