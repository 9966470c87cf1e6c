// Lists the BPF programs, maps and links that the kernel holds.
#include <errno.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static void list(const char* kind, int command) {
  static union bpf_attr request;
  for (request.start_id = 0, request.next_id = 0; syscall(SYS_bpf, command, &request, sizeof request) == 0;) {
    printf("%s %u\n", kind, request.next_id);
    request.start_id = request.next_id;
  }
  if (errno != ENOENT) perror(kind);
}

int main(void) {
  list("program", BPF_PROG_GET_NEXT_ID);
  list("map", BPF_MAP_GET_NEXT_ID);
  list("link", BPF_LINK_GET_NEXT_ID);
  return 0;
}
