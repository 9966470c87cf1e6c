// Has the markers and the variable that postgres_queries.stp needs, so that it can be loaded without a
// server.
#include <sys/sdt.h>

const char* debug_query_string = "select 1";

int main(void) {
  DTRACE_PROBE1(postgresql, query__start, debug_query_string);
  DTRACE_PROBE(postgresql, query__execute__start);
  DTRACE_PROBE(postgresql, query__execute__done);
  DTRACE_PROBE1(postgresql, query__done, debug_query_string);
  return 0;
}
