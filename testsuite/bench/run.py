#!/usr/bin/python3 -B
"""Prints the guest instructions that each kind of script adds to an event, and checks what it printed."""

import argparse
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

HERE = Path(__file__).resolve().parent

# Some scripts also see staprun and the workload's start, which make far fewer events than this.
BYSTANDERS = 1000


@dataclass
class Run:
    events: int
    process: int
    file: int
    instructions: float
    lines: list[str]

    def is_about(self, count: int) -> bool:
        return self.events <= count <= self.events + BYSTANDERS

    def histogram_total(self) -> int:
        return sum(int(row[1]) for line in self.lines if (row := re.fullmatch(r" *\d+ \|[@ ]*(\d+)", line)))


@dataclass
class Case:
    name: str
    is_right: Callable[[Run], bool]
    event: str = "read"
    events: int = 20_000


CASES = [
    Case("count", lambda run: run.is_about(int(run.lines[0]))),
    Case("string_key", lambda run: f"events {run.events}" in run.lines),
    Case("latency", lambda run: run.is_about(run.histogram_total())),
    Case("syscall_stats", lambda run: f"{run.process} {run.file} {run.events} 1" in run.lines),
    Case("printf", lambda run: run.lines.count(f"events {run.process} 1") == run.events, events=2_000),
    Case("user_function", lambda run: run.lines == [str(sum(range(run.events)))], event="call"),
]


def parse(case: Case, stdout: str, stderr: str) -> Run:
    report = re.search(r"process (\d+), file (\d+): ([\d.]+) ns per event", stderr)
    assert report, f"the workload did not finish: {stderr}"
    return Run(case.events, int(report[1]), int(report[2]), float(report[3]), stdout.splitlines())


def measure(cases: list[Case]) -> bool:
    from harness import Guest, release, workload

    guest = Guest("--icount")
    program = workload(HERE / "events.c", "-static")  # so that no loader makes reads under its name
    print(f"Guest instructions per event on {release()}\n{'script':<16}{'unprobed':>10}{'added':>10}")
    all_right = True
    for case in cases:
        command = [str(program), case.event, str(case.events)]
        arguments = [program] if case.event == "call" else []
        try:
            bare = parse(case, "", guest.run(command).stderr).instructions
            result = guest.stap(HERE / f"{case.name}.stp", *arguments, command=command)
            run = parse(case, result.stdout, result.stderr)
            assert case.is_right(run), f"wrong output:\n{result.stdout[:2000]}"
            print(f"{case.name:<16}{bare:>10.0f}{run.instructions - bare:>10.0f}", flush=True)
        except AssertionError as error:
            print(f"{case.name:<16}FAILED: {error}", flush=True)
            all_right = False
    return all_right


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("-k", "--kernel", default="6.1", metavar="SERIES", help="the guest's kernel (6.1)")
    parser.add_argument("--runtime", choices=["bpf", "kernel"], default="bpf", help="kernel: use modules")
    parser.add_argument("names", nargs="*", help="the scripts to run (all)")
    arguments = parser.parse_args()
    known = {case.name: case for case in CASES}
    for name in set(arguments.names) - set(known):
        parser.error(f"no script is called {name}; choose from {', '.join(known)}")
    os.environ.update(SPILE_KERNEL=arguments.kernel, SPILE_RUNTIME=arguments.runtime)
    sys.path.append(str(HERE.parent / "guest"))
    return 0 if measure([known[name] for name in arguments.names or known]) else 1


if __name__ == "__main__":
    sys.exit(main())
