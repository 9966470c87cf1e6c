// Runs the command, and stands in for the host at the other end of its pipes.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/vm/init/init.h"
#include "runtime/vm/protocol.h"

// The first three are our ends of the command's standard streams.
enum { INPUT, OUTPUT, ERRORS, PORT, CHILDREN, WATCHED_COUNT };
static struct pollfd watched[WATCHED_COUNT];

static void send_frame(const struct vm_frame* frame) {
  size_t size = sizeof frame->header + frame->header.payload_size;
  for (size_t sent = 0; sent < size;)
    sent += must(write(watched[PORT].fd, (const char*)frame + sent, size - sent), "writing to the host");
}

static void tell(enum vm_message message, int value) { send_frame(&(struct vm_frame){{message, value, 0}}); }

static void receive(void* buffer, size_t size) {
  for (size_t got = 0; got < size;)
    got += must(read(watched[PORT].fd, (char*)buffer + got, size - got), "reading from the host");
}

static void close_stream(int stream) {
  close(watched[stream].fd);
  watched[stream].fd = -1;
}

static bool forward_output(int stream) {
  struct vm_frame frame;
  ssize_t size = read(watched[stream].fd, frame.payload, sizeof frame.payload);
  if (size == 0) close_stream(stream);
  if (size <= 0) return false;
  frame.header = (struct vm_header){VM_STREAM, stream, size};
  send_frame(&frame);
  return true;
}

static void obey_host(pid_t command) {
  struct vm_frame frame;
  receive(&frame.header, sizeof frame.header);
  receive(frame.payload, frame.header.payload_size);
  if (frame.header.message == VM_SIGNAL) {
    // A command that has only just been forked has no group yet.
    if (kill(-command, frame.header.value) != 0) kill(command, frame.header.value);
  } else if (frame.header.payload_size == 0) {
    close_stream(frame.header.value);
  } else if (write(watched[INPUT].fd, frame.payload, frame.header.payload_size) < 0) {
    close_stream(INPUT);
  } else {
    watched[INPUT].events = POLLOUT;
  }
}

static void become_command(const char* directory, char** command, char** environment) {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
  setsid();
  environ = environment;
  const char* culprit = directory;
  if (chdir(directory) == 0) execvp(culprit = command[0], command);
  int status = errno == ENOENT ? 127 : 126;
  fprintf(stderr, "ERROR: in the guest: %s: %s\n", culprit, strerror(errno));
  _exit(status);
}

static pid_t start(const char* directory, char** command, char** environment) {
  int theirs[ERRORS + 1];
  for (int stream = INPUT; stream <= ERRORS; stream++) {
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "pipe");
    theirs[stream] = ends[stream != INPUT];
    watched[stream] = (struct pollfd){ends[stream == INPUT], stream == INPUT ? POLLOUT : POLLIN};
    must(fcntl(watched[stream].fd, F_SETFL, O_NONBLOCK), "pipe");
  }
  pid_t child = must(fork(), "fork");
  if (child == 0) {
    for (int stream = INPUT; stream <= ERRORS; stream++) dup2(theirs[stream], stream);
    become_command(directory, command, environment);
  }
  for (int stream = INPUT; stream <= ERRORS; stream++) close(theirs[stream]);
  return child;
}

// Reaps every child that has ended. Returns the command's exit status, or -1 while it runs.
static int reap(pid_t command) {
  struct signalfd_siginfo notice;
  must(read(watched[CHILDREN].fd, &notice, sizeof notice), "signalfd");
  int status = 0;
  for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;)
    if (child == command) return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return -1;
}

static int relay(pid_t command) {
  int status = -1;
  while (status < 0) {
    must(poll(watched, WATCHED_COUNT, -1), "poll");
    if (watched[INPUT].revents & POLLERR) {
      close_stream(INPUT);
    } else if (watched[INPUT].revents) {
      watched[INPUT].events = 0;
      tell(VM_INPUT_WANTED, 0);
    }
    if (watched[OUTPUT].revents) forward_output(OUTPUT);
    if (watched[ERRORS].revents) forward_output(ERRORS);
    if (watched[PORT].revents) obey_host(command);
    if (watched[CHILDREN].revents) status = reap(command);
  }
  return status;
}

// The bits are those of Documentation/admin-guide/tainted-kernels.rst.
static bool kernel_faulted(int taint_file) {
  enum { BAD_PAGE = 1 << 5, OOPS = 1 << 7, WARNING = 1 << 9 };
  char text[32] = "";
  must(read(taint_file, text, sizeof text - 1), "reading the kernel's taint");
  return strtoul(text, NULL, 10) & (BAD_PAGE | OOPS | WARNING);
}

void supervise(int port, const char* directory, char** command, char** environment) {
  int taint_file = must(open("/proc/sys/kernel/tainted", O_RDONLY | O_CLOEXEC), "the kernel's taint");
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  sigprocmask(SIG_BLOCK, &children, NULL);
  watched[CHILDREN] = (struct pollfd){must(signalfd(-1, &children, SFD_CLOEXEC), "signalfd"), POLLIN};
  watched[PORT] = (struct pollfd){port, POLLIN};

  pid_t child = start(directory, command, environment);
  tell(VM_STARTED, 0);
  int status = relay(child);

  kill(-1, SIGKILL);
  while (forward_output(OUTPUT)) continue;
  while (forward_output(ERRORS)) continue;
  sync();
  if (kernel_faulted(taint_file)) tell(VM_KERNEL_FAULT, 0);
  tell(VM_FINISHED, status);
}
