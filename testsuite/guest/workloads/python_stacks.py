"""Stands in many kinds of Python stack, and prints what Python itself says each one is.

    python_stacks.py calls   makes getppid(2) in each
    python_stacks.py ticks   spins for a second in each of several, on one line
"""

import asyncio
import ctypes
import json
import os
import sys
import threading
import time
import traceback


def report():
    frame = sys._getframe(1)
    names = [each.f_code.co_qualname for each, _ in traceback.walk_stack(frame)]
    places = reversed(traceback.extract_stack(frame))
    print(json.dumps([f"{name} at {each.filename}:{each.lineno}" for name, each in zip(names, places)]), flush=True)


def call(*_):
    return report() or os.getppid() * 0


def call_through_library(*_):
    return report() or ctypes.CDLL(None).getppid() * 0


def spin(*_):
    return report() or work(time.thread_time() + 1) or 0


def work(end):
    while time.thread_time() < end:
        nothing(nothing(nothing(0)))


def nothing(value):
    return value


def inner_generator(act):
    yield 0
    yield act()


def outer_generator(act):
    yield from inner_generator(act)


def catching_generator(act):
    try:
        yield
    except KeyError:
        yield act()


def delegating_generator(act):
    yield from catching_generator(act)


def throw_into_generator(act):
    generator = delegating_generator(act)
    next(generator)
    generator.throw(KeyError())


async def coroutine(act):
    await asyncio.sleep(0)
    act()


class Shape:
    def __init__(self, act):
        self.size = [act() for _ in range(1)]


def größe_名前(act):
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(act)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)


def descend(depth, act):
    return (descend(depth - 1,
                    act)
            if depth else act())


def in_thread(act):
    thread = threading.Thread(target=descend, args=(2, act))
    thread.start()
    thread.join()


def everywhere(act):
    sum(outer_generator(act))
    in_thread(act)
    größe_名前(act)
    descend(20, act)


if sys.argv[1] == "ticks":
    everywhere(spin)
else:
    call_through_library()
    everywhere(call)
    in_thread(call)
    descend(150, call)
    throw_into_generator(call)
    asyncio.run(coroutine(call))
    sorted([1], key=call)
    Shape(call)
    # Each of these is freed before the next takes its address.
    for number in range(20):
        source = "\n" * number + f"def f{number}(): call()\nf{number}()"
        exec(compile(source, f"<text 𝄞{number % 3}>", "exec"), {"call": call})
