"""Compares the two executors on scripts, and narrows a difference down."""

import difflib
import itertools
import re
from dataclasses import dataclass
from typing import Optional

from harness import BACK_END, STAPRUN, Result, bundle, guest, new_folder, on_host
from programs import Program, huge_program
from unprivileged import local_staprun

# Programs share a script, because starting the compiler and staprun costs more than running one.
BATCH = 10
# By batch, in turn.
LIMITS: list[list[str]] = [[], ["-DMAXSTRINGLEN=45", "-DMAXNESTING=12"], [], ["-DMAXSTRINGLEN=128"]]
ENDING = 'probe begin(1000000000) { println("done"); exit() }\n'


@dataclass
class Failure:
    kind: str
    detail: str


def transcript(result: Result) -> list[str]:
    messages = [line for line in result.stderr_bytes.split(b"\n") if not line.startswith(b"staprun: ")]
    return [*map(repr, result.stdout_bytes.split(b"\n") + messages), f"exit status {result.status}"]


def compare(programs: list[str], limits: list[str]) -> Optional[Failure]:
    script = new_folder() / "random.stp"
    script.write_text("".join(programs) + ENDING)
    options = ["-w", "-DMAXERRORS=1000", *limits]
    try:
        expected = on_host(local_staprun(bundle(script, *options)), status=None)
    except AssertionError as error:
        return Failure("does not compile", str(error))
    if not expected.stdout.endswith("done\n"):
        return Failure("stops in the interpreter", expected.stderr[-2000:])
    try:
        actual = guest.run([STAPRUN, "-v", bundle(script, "--force-kernel", *options)], status=None)
    except AssertionError as error:
        return Failure("does not build or end as BPF", str(error))

    runs = re.findall(rf"(?m)^staprun: probe begin.*: {BACK_END}, triggered, runs: 1$", actual.stderr)
    if len(runs) != script.read_text().count("probe begin"):
        return Failure("does not run as BPF", actual.stderr[-3000:])
    lines = difflib.unified_diff(transcript(expected), transcript(actual), "interpreter", "BPF", lineterm="")
    difference = "\n".join(line[:300] for line in itertools.islice(lines, 30))
    return Failure("differs", difference) if difference else None


def statement_end(lines: list[str], start: int) -> int:
    def indent(line: str) -> int:
        return len(line) - len(line.lstrip())

    end = start + 1
    while lines[end - 1].endswith("{") or indent(lines[end - 1]) > indent(lines[start]):
        end += 1
    return end


def shrink(program: str, limits: list[str], failure: Failure) -> tuple[str, Failure]:
    """Drops each statement in turn, if the program fails in the same way without it."""
    lines = program.splitlines()
    for start in reversed(range(len(lines))):
        if lines[start].lstrip().startswith("}"):
            continue
        shorter = lines[:start] + lines[statement_end(lines, start):]
        outcome = compare(["\n".join(shorter) + "\n"], limits)
        if outcome and outcome.kind == failure.kind:
            lines, failure = shorter, outcome
    return "\n".join(lines) + "\n", failure


def check_together(seeds: list[int], limits: list[str], shrinking: bool) -> int:
    """Reports the programs that fail, found by bisection, and gives their number."""
    programs = [Program(seed).text() for seed in seeds]
    failure = compare(programs, limits)
    if not failure:
        return 0
    if len(seeds) > 1:
        halves = seeds[:len(seeds) // 2], seeds[len(seeds) // 2:]
        if found := sum(check_together(half, limits, shrinking) for half in halves):
            return found
    text = "".join(programs)
    if shrinking and failure.kind != "does not compile":
        text, failure = shrink(text, limits, failure)
    print(f"=== seeds {seeds} with options {limits}: {failure.kind}\n{text}{failure.detail}\n", flush=True)
    return 1


def check_seeds(seeds: range, shrinking: bool) -> int:
    batches = itertools.groupby(seeds, lambda seed: (seed - 1) // BATCH)
    return sum(check_together(list(batch), LIMITS[n % len(LIMITS)], shrinking) for n, batch in batches)


def check_huge_handler() -> int:
    failure = compare([huge_program(2000)], [])
    if failure:
        print(f"=== the handler of 2,000 lines {failure.kind}\n{failure.detail}\n", flush=True)
    return 1 if failure else 0
