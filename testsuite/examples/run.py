#!/usr/bin/python3 -B
"""Builds Debian's SystemTap examples where they are installed, runs each in a guest, and prints a table."""

import argparse
import os
import re
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from subprocess import TimeoutExpired
from typing import Optional

from listing import INSTALLED, listed_examples

HERE = Path(__file__).resolve().parent
TIMEOUT = 600.0
NO_SUCH_POINT = re.compile(r"semantic error: no match for")


@dataclass
class Example:
    name: str
    words: list[str]
    bundle: Optional[Path] = None
    back_end: str = "-"
    outcome: str = "passed"
    cause: str = ""

    def fail(self, outcome: str, messages: str) -> None:
        lines = messages.splitlines() or ["no message"]
        self.outcome = outcome
        self.cause = next((line for line in lines if re.search("error|ERROR", line)), lines[-1])[:200]


def build(example: Example, command: str) -> Example:
    folder = harness.new_folder()
    options = ["-v", "-r", harness.release(), "-p4", "-m", "example", "-c", command]
    try:
        result = harness.on_host(
            [harness.STAP, *options, INSTALLED / example.name, *example.words], None, folder, timeout=TIMEOUT
        )
    except TimeoutExpired:
        example.fail("not built", "the compiler timed out")
        return example
    if result.status != 0:
        example.fail("point gone" if NO_SUCH_POINT.search(result.stderr) else "not built", result.stderr)
    else:
        example.bundle = folder / result.stdout.splitlines()[-1]
        example.back_end = "module" if "kernel module" in result.stderr else "BPF"
    return example


def run(example: Example, command: str) -> None:
    assert example.bundle
    try:
        result = harness.guest.run([harness.STAPRUN, "-o", "/dev/null", "-c", command, example.bundle], None, TIMEOUT)
    except AssertionError as trouble:
        example.fail("failed", "\n".join(str(trouble).splitlines()[1:2]))
        return
    if result.status != 0 or re.search("^ERROR", result.stderr, re.M):
        example.fail("failed", result.stderr)


def expected_outcomes(series: str) -> dict[str, str]:
    """By name, for the examples that do not pass. A kernel that is not listed is held to the newest that is."""
    rows = [line.split("|") for line in (HERE / "expected.txt").read_text().splitlines() if not line.startswith("#")]
    known = sorted({each for row in rows for each in row[1].split()}, key=lambda text: list(map(int, text.split("."))))
    series = series if series in known else known[-1]
    return {name.strip(): outcome.strip() for name, kernels, outcome, _ in rows if series in kernels.split()}


def summarize(examples: list[Example], build_only: bool) -> bool:
    passed = [example for example in examples if example.outcome == "passed"]
    modules = sum(example.back_end == "module" for example in passed)
    verb = "build" if build_only else "pass"
    print(f"\nLinux {harness.release()}: {len(passed)} of {len(examples)} {verb}, {modules} as modules.")
    expected = expected_outcomes(harness.SERIES)
    if build_only:
        expected = {name: outcome for name, outcome in expected.items() if outcome != "failed"}
    surprises = [example for example in examples if example.outcome != expected.get(example.name, "passed")]
    for example in surprises:
        print(f"FAILED: {example.name}: expected '{expected.get(example.name, 'passed')}', got '{example.outcome}'")
    return bool(examples) and not surprises


def main(arguments: argparse.Namespace) -> int:
    examples = [Example(name, words) for name, words in listed_examples()
                if any(part in name for part in arguments.names or [""])]
    program = harness.workload("subsystems.c")
    command = shlex.join(["sh", str(HERE / "workload"), str(program), str(arguments.seconds)])
    harness.release()
    with ThreadPoolExecutor(arguments.jobs) as builders:
        for example in builders.map(lambda example: build(example, command), examples):
            if example.bundle and not arguments.build_only:
                run(example, command)
            print(f"{example.name:42} {example.back_end:7} {example.outcome:10} {example.cause}".rstrip(), flush=True)
    return 0 if summarize(examples, arguments.build_only) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", "--kernel", default="6.1", metavar="SERIES", help="the guest's kernel (6.1)")
    parser.add_argument("-j", "--jobs", type=int, default=1, help="how many to build at once (1)")
    parser.add_argument("--seconds", type=int, default=6, help="how long each runs after its workload (6)")
    parser.add_argument("--build-only", action="store_true", help="do not boot a guest")
    parser.add_argument("names", nargs="*", help="parts of the names of the examples to take")
    parsed = parser.parse_args()
    if not INSTALLED.is_dir():
        parser.error(f"{INSTALLED} is missing: install systemtap-doc, as `tools/setup long` does")
    os.environ["SPILE_KERNEL"] = parsed.kernel
    sys.path.insert(0, str(HERE.parent / "guest"))
    import harness

    sys.exit(main(parsed))
