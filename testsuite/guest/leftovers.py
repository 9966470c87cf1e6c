"""Finds what a script has left behind in a guest's kernel."""

import functools
from pathlib import Path

from harness import bundle, workload

# Defines `attached`, which lists it all, and `expect_nothing_new FILE`, which waits until that list holds
# nothing that is not in the file. The kernel frees programs a moment after their last descriptor closes.
SHELL_FUNCTIONS = r"""
[[ -e /sys/kernel/tracing/events ]] || mount -t tracefs none /sys/kernel/tracing
attached() {
  LOADED
  sed -n 's/^\(test\) .*/module \1/p' /proc/modules
  printf '%s\n' "$(</sys/kernel/tracing/dynamic_events)"
}
expect_nothing_new() {
  local deadline=$((SECONDS + 120)) left
  while left=$(attached | grep -vxFf "$1") && [[ -n $left ]]; do
    ((SECONDS < deadline)) || { echo "left behind: $left" >&2; exit 77; }
    sleep 0.1
  done
}
"""


def shell_functions() -> str:
    return SHELL_FUNCTIONS.replace("LOADED", str(workload("list_bpf.c")))


@functools.cache
def script_with_every_attachment() -> Path:
    """Prints "ready", then numbered lines of `width` bytes. Its end probe warns of how many there were."""
    return bundle("""
        global width = 0, lines, hits
        probe begin { println("ready") }
        probe kernel.function("begin_new_exec").call, kernel.function("kernel_clone").return,
              kernel.trace("sched_process_exit"), syscall.read, timer.profile,
              process("/bin/sh").library("libc.so.6").function("execve").{call,return} { hits++ }
        probe timer.ms(5) { if (width) printf("%*d\\n", width, ++lines) }
        probe end { warn(sprint("ended after ", lines, hits < 0 ? "?" : "")) }""", "-DSTP_NO_OVERLOAD")
