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
from freestanding import programs  # noqa: E402
from harness import Guest, bundle, new_folder  # noqa: E402

guest = Guest("--icount")


def record(bits: int, results: Path) -> None:
    module = systemtap.module(["-e", (HERE / "calls.stp").read_text()])
    assert module, "SystemTap cannot build calls.stp"
    program = programs(HERE / "every_call.c")[bits == 32]
    systemtap.watch(guest, {"systemtap": module, "spile": bundle(HERE / "calls.stp")}, [program], results, before=30)


def calls_in(output: Path) -> dict[int, str]:
    return {int(mark): call for mark, call in re.findall(r"(?m)^(\d+) (.*)$", output.read_text(errors="replace"))}


def differences(results: Path) -> tuple[int, dict[str, list[tuple[str, str]]]]:
    """How many system calls SystemTap saw, and for each that differs, the two tools' lines."""
    theirs, ours = calls_in(results / "systemtap.out"), calls_in(results / "spile.out")
    # A call that SystemTap does not know leaves its mark to gettid.
    known = {mark: call for mark, call in theirs.items() if not call.startswith("gettid(")}
    found = defaultdict(list)
    for mark, call in known.items():
        if call != ours.get(mark):
            found[call.partition("(")[0]].append((call, ours.get(mark, "nothing")))
    return len({mark // 1000 for mark in known}), found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the outputs there, and reuse those it has")
    folder = parser.parse_args().keep or new_folder()
    status = 0
    for bits in 64, 32:
        if not (folder / str(bits)).exists():
            record(bits, folder / str(bits))
        seen, found = differences(folder / str(bits))
        for name, pairs in sorted(found.items()):
            print(f"{name}: {len(pairs)} differ\n    SystemTap {pairs[0][0]}\n    Spile     {pairs[0][1]}")
        print(f"{bits}-bit: {seen - len(found)} of {seen} system calls read the same under every pattern")
        status |= bool(found) or not seen
    return status


if __name__ == "__main__":
    sys.exit(main())
