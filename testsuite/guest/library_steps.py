"""What the workloads of long_library.py are made of. This runs in the guest, and imports little, to start fast."""

import os
import time
from collections.abc import Callable


def become(name: bytes) -> None:
    with open("/proc/self/comm", "wb") as comm:
        comm.write(name)


def spawn(action: Callable[[], object]) -> int:
    """Runs `action` in a child, which then exits with 0."""
    child = os.fork()
    if child == 0:
        action()
        os._exit(0)
    return child


def until_asleep(pid: int) -> None:
    with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
        while os.pread(stat.fileno(), 200, 0).rpartition(b") ")[2][:1] not in (b"S", b"D"):
            os.sched_yield()


def spin(seconds: float) -> None:
    """Uses that much CPU time."""
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def put(path: str, text: object) -> None:
    with open(path, "w") as file:
        file.write(str(text))
