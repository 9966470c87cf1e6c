"""The scripts that the benchmark runs, and how to read from each one's output the events that it saw."""

import re
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent / "scripts"
EXAMPLES = SCRIPTS.parents[2] / "examples"


@dataclass
class Case:
    name: str
    # Lines of SystemTap's and of bpftrace's output. The numbers that they capture add up to the answer, and
    # without a group each line counts as one. PID and FILE stand for the workload's.
    stap_rows: str
    bpftrace_rows: str
    event: str = "read"
    events: int = 20_000
    sees_everyone: bool = False  # so that its answer is exact only in a second run, with a filter
    further_events: int = 0  # the call with which the workload gives up its name
    example_topic: str = ""
    options: tuple[str, ...] = ()

    @property
    def stap_script(self) -> Path:
        return (EXAMPLES / self.example_topic if self.example_topic else SCRIPTS) / f"{self.name}.stp"

    @property
    def bpftrace_script(self) -> Path:
        return SCRIPTS / f"{self.name}.bt"

    @property
    def answer(self) -> int:
        return sum(range(self.events)) if self.event == "call" else self.events + self.further_events


def answer_in(output: str, rows: str, process: int, file: int) -> int:
    pattern = re.compile(rows.replace("PID", str(process)).replace("FILE", str(file)))
    matches = filter(None, map(pattern.fullmatch, map(str.strip, output.splitlines())))
    return sum(int(match[1]) if pattern.groups else 1 for match in matches)


CASES = [
    Case("count", r"(\d+)", r"@calls: (\d+)", sees_everyone=True, further_events=1),
    Case("string_key", r"timed (\d+)", r"@by_program\[timed\]: (\d+)"),
    Case("latency", r"\d+ \|[@ ]*(\d+)", r"\[.*\) +(\d+) \|.*", sees_everyone=True),
    Case("syscall_stats", r"PID FILE (\d+) 1", r"@requested\[PID, FILE\]: .*?count\D+(\d+), .?average\D+1,.*"),
    Case("printf", r"timed PID 1", r"timed PID 1", events=2_000),
    Case("user_function", r"(\d+)", r"@sum: (\d+)", event="call"),
    Case("function", r"(\d+)", r"@calls: (\d+)", sees_everyone=True),
    Case("pointers", r"(\d+)", r"@parents: (\d+)", sees_everyone=True),
    # bpftrace needs frame pointers.
    Case("user_stack", r"(\d+) stacks of 20 frames", "", event="deep", events=2_000),
    Case("python_stack", r"(\d+) deep stacks", "", event="python", events=2_000),
    Case("mixed_stack", r"(\d+) deep stacks", "", event="python", events=2_000),
    Case("embedded_c", r"(\d+)", "", options=("-g",)),
    Case("function_counts", r"(\d+) vfs_read", r"@calls\[.*\]: (\d+)", example_topic="profiling"),
    Case("syscall_counts", r"(\d+) read +timed", r"@calls\[timed, 0\]: (\d+)", example_topic="process"),
    Case("syscall_times", r"(\d+) .* read +timed", r"@times\[timed, 0\]: .*?count\D+(\d+),.*", example_topic="process"),
    Case("context_switches", r"\d+ timed +\d+ +(\d+)", r"@forced\[\d+, timed\]: (\d+)", event="switch",
         example_topic="scheduler"),
    Case("run_queue_latency", r"timed +(\d+) .*", r"@by_program\[timed\]: .*?count\D+(\d+),.*", event="switch",
         example_topic="scheduler"),
    Case("packet_sizes", r"lo sent (\d+) packets.*", r"@totals\[lo, 1\]: .*?count\D+(\d+),.*", event="send",
         events=5_000, example_topic="network"),
]
