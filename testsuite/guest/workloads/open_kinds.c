// Opens a file of each kind as descriptors 3 to 11, and calls syncfs(2).
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

int main(void) {
  int pipe_ends[2];
  close_range(3, ~0U, 0);
  open("/dev/null", O_RDONLY);
  open("/proc/sys/kernel/ostype", O_RDONLY);
  open("/dev/shm/soon-gone", O_CREAT | O_RDWR, 0600);
  unlink("/dev/shm/soon-gone");
  if (pipe(pipe_ends) != 0) return 1;
  socket(AF_UNIX, SOCK_STREAM, 0);
  eventfd(0, 0);
  memfd_create("scratch", 0);
  if (open("/proc/self/ns/uts", O_RDONLY) != 11) return 1;
  return syncfs(3);
}
