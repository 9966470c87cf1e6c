// Makes a pipe, which it describes on standard error, and then follows a child to its end with ptrace and
// wait.
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  int ends[2];
  if (pipe(ends) != 0) return 1;
  fprintf(stderr, "%d %d %p\n", ends[0], ends[1], (void*)ends);
  if (mmap(NULL, 1234, PROT_READ, MAP_PRIVATE, ends[0], 3L * 4096) != MAP_FAILED) return 1;

  const pid_t child = fork();
  if (child == 0) {
    ptrace(PTRACE_TRACEME, 0, NULL, NULL);
    raise(SIGSTOP);
    _exit(7);
  }
  int status = 0;
  unsigned long message = 0;
  waitpid(child, &status, 0);
  ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACEEXIT);
  ptrace(PTRACE_CONT, child, NULL, NULL);
  waitpid(child, &status, 0);
  ptrace(PTRACE_GETEVENTMSG, child, NULL, &message);
  ptrace(PTRACE_CONT, child, NULL, NULL);
  waitpid(child, &status, 0);
  return waitpid(child, &status, 0) == -1 ? 0 : 1;
}
