"""Like events.c, from 20 frames of Python: python_events.py COUNT. An event is a system call that fails."""

import os
import sys
import time


def descend(frames: int, count: int) -> None:
    if frames > 1:
        return descend(frames - 1, count)
    for _ in range(count):
        os.access("", os.F_OK)


def main() -> None:
    count = int(sys.argv[1])
    # staprun reads the interpreter's file meanwhile.
    time.sleep(5)
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    start = time.monotonic_ns()
    descend(18, count)
    print(f"process {os.getpid()}, file 0: {(time.monotonic_ns() - start) / count:.1f} ns per event", file=sys.stderr)


main()
