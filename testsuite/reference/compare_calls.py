#!/usr/bin/python3 -B
"""Compares `name` and `argstr` of every system call with SystemTap's, while both watch one run of every_call.c."""

import argparse
import os
import re
import sys
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
os.environ["SPILE_KERNEL"] = "6.1"  # the newest that Debian's SystemTap can build for
sys.path.append(str(HERE.parent / "guest"))

import systemtap  # noqa: E402
from harness import Guest, bundle, new_folder, workload  # noqa: E402

FREESTANDING = ("-nostdlib", "-static", "-fno-pie", "-fno-stack-protector", "-estart",
                "-I/usr/include/x86_64-linux-gnu")
guest = Guest("--icount")


def record(bits: int, results: Path) -> None:
    module = systemtap.module(["-e", (HERE / "calls.stp").read_text()])
    assert module, "SystemTap cannot build calls.stp"
    program = workload(HERE / "every_call.c", f"-m{bits}", *FREESTANDING)
    systemtap.watch(guest, {"systemtap": module, "spile": bundle(HERE / "calls.stp")}, [program], results, before=30)
