"""Compares the evaluator and the executors on scripts, and narrows a difference down."""

import difflib
import itertools
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

from evaluator import Evaluator
from harness import BACK_END, STAP, STAPRUN, Result, bundle, guest, new_folder, on_host
from programs import Program, huge_program, variance_program
from unprivileged import local_staprun

# Programs share a script, because starting the compiler and staprun costs more than running one.
BATCH = 10
# By batch, in turn.
LIMITS: list[list[str]] = [[], ["-DMAXSTRINGLEN=45", "-DMAXNESTING=12"], [], ["-DMAXSTRINGLEN=128"]]
OPTIONS = ["-w", "-DMAXERRORS=1000"]
ERROR = re.compile(r"(?ms)^ERROR: (.*?)(?: near [^\n]*)?\n {7}(?:raised at|in probe)")
ENDING = 'probe begin(1000000000) { println("done"); exit() }\n'
sys.setrecursionlimit(20000)  # the evaluator recurses several times for each call in a program


@dataclass
class Failure:
    kind: str
    detail: str


Check = Callable[[list[str], list[str]], Optional[Failure]]  # `interpret` or `compare`


def transcript(result: Result) -> list[str]:
    messages = [line for line in result.stderr_bytes.split(b"\n") if not line.startswith(b"staprun: ")]
    return [*map(repr, result.stdout_bytes.split(b"\n") + messages), f"exit status {result.status}"]


def difference(kind: str, expected: list[str], actual: list[str], first: str, second: str) -> Optional[Failure]:
    lines = difflib.unified_diff(expected, actual, first, second, lineterm="")
    detail = "\n".join(line[:300] for line in itertools.islice(lines, 30))
    return Failure(kind, detail) if detail else None


def write_script(programs: list[str]) -> Path:
    script = new_folder() / "random.stp"
    script.write_text("".join(programs) + ENDING)
    return script


def run_interpreted(script: Path, limits: list[str]) -> Result | Failure:
    """Gives the interpreter's result, if that is what the evaluator expects."""
    try:
        built = on_host([STAP, "-p4", "-m", "test", *OPTIONS, *limits, script], cwd=script.parent)
    except AssertionError as error:
        return Failure("does not compile", str(error))
    result = on_host(local_staprun(script.parent / built.stdout.strip()), status=None)
    if not result.stdout.endswith("done\n"):
        return Failure("stops in the interpreter", result.stderr[-2000:])
    settings = {name: int(value) for name, value in (limit[2:].split("=") for limit in limits)}
    evaluated = Evaluator(script.read_text(), settings).run()
    expected = evaluated.output.split("\n") + [error.removesuffix("\n") for error in evaluated.errors]
    errors = ERROR.findall(result.stderr_bytes.decode("latin-1"))
    actual = result.stdout_bytes.decode("latin-1").split("\n") + errors
    return difference("is wrong", [*map(repr, expected)], [*map(repr, actual)], "evaluator", "interpreter") or result


def interpret(programs: list[str], limits: list[str]) -> Optional[Failure]:
    outcome = run_interpreted(write_script(programs), limits)
    return outcome if isinstance(outcome, Failure) else None


def compare(programs: list[str], limits: list[str]) -> Optional[Failure]:
    script = write_script(programs)
    expected = run_interpreted(script, limits)
    if isinstance(expected, Failure):
        return expected
    try:
        actual = guest.run([STAPRUN, "-v", bundle(script, "--force-kernel", *OPTIONS, *limits)], status=None)
    except AssertionError as error:
        return Failure("does not build or end as BPF", str(error))

    runs = re.findall(rf"(?m)^staprun: probe begin.*: {BACK_END}, triggered, runs: 1$", actual.stderr)
    if len(runs) != script.read_text().count("probe begin"):
        return Failure("does not run as BPF", actual.stderr[-3000:])
    return difference("differs", transcript(expected), transcript(actual), "interpreter", "BPF")


def statement_end(lines: list[str], start: int) -> int:
    def indent(line: str) -> int:
        return len(line) - len(line.lstrip())

    end = start + 1
    while lines[end - 1].endswith("{") or indent(lines[end - 1]) > indent(lines[start]):
        end += 1
    return end


def shrink(check: Check, program: str, limits: list[str], failure: Failure) -> tuple[str, Failure]:
    """Drops each statement in turn, if the program fails in the same way without it."""
    lines = program.splitlines()
    for start in reversed(range(len(lines))):
        if lines[start].lstrip().startswith("}"):
            continue
        shorter = lines[:start] + lines[statement_end(lines, start):]
        outcome = check(["\n".join(shorter) + "\n"], limits)
        if outcome and outcome.kind == failure.kind:
            lines, failure = shorter, outcome
    return "\n".join(lines) + "\n", failure


def check_together(check: Check, seeds: list[int], limits: list[str], shrinking: bool) -> int:
    """Reports the programs that fail, found by bisection, and gives their number."""
    programs = [Program(seed).text() for seed in seeds]
    failure = check(programs, limits)
    if not failure:
        return 0
    if len(seeds) > 1:
        halves = seeds[:len(seeds) // 2], seeds[len(seeds) // 2:]
        if found := sum(check_together(check, half, limits, shrinking) for half in halves):
            return found
    text = "".join(programs)
    if shrinking and failure.kind != "does not compile":
        text, failure = shrink(check, text, limits, failure)
    print(f"=== seeds {seeds} with options {limits}: {failure.kind}\n{text}{failure.detail}\n", flush=True)
    return 1


def check_seeds(seeds: range, check: Check, shrinking: bool) -> int:
    batches = itertools.groupby(seeds, lambda seed: (seed - 1) // BATCH)
    return sum(check_together(check, list(batch), LIMITS[n % len(LIMITS)], shrinking) for n, batch in batches)


def check_extremes(check: Check) -> int:
    failures = 0
    for name, program in (("handler of 2,000 lines", huge_program(2000)), ("program of variances", variance_program())):
        if failure := check([program], []):
            print(f"=== the {name} {failure.kind}\n{failure.detail}\n", flush=True)
            failures += 1
    return failures
