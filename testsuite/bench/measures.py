"""The benchmark's tables. In the guest, a nanosecond is an instruction."""

import re
import resource
import statistics
import time
from dataclasses import replace
from pathlib import Path
from typing import Callable, Sequence

from cases import CASES, Case, answer_in
from harness import BIN, Guest, Result, Word, new_folder, parallel_guest, release, shell_code, workload
from tracers import Tracer

guest = Guest("--icount")
PATIENCE = 1800.0
# The guest's clock jumps while it waits for this machine, which only ever adds time. So the best run counts.
RUNS = 3
Figures = dict[str, float]  # by the table's row


def case_named(name: str) -> Case:
    return next(case for case in CASES if case.name == name)


def events_program() -> Path:
    return workload(Path(__file__).with_name("events.c"), "-static")  # so that no loader reads in its name


def read_run(result: Result, rows: str = "") -> tuple[float, int]:
    """The nanoseconds per event, and the script's answer."""
    report = re.search(r"process (\d+), file (\d+): ([\d.]+) ns per event", result.stderr)
    assert report, f"the workload did not finish: {result.stderr}"
    return float(report[3]), answer_in(result.stdout, rows, int(report[1]), int(report[2]))


def cost_per_event(tracer: Tracer, case: Case) -> Figures:
    if not tracer.rows(case):
        return {}
    in_python: list[Word] = ["/usr/bin/python3", "-IS", Path(__file__).with_name("python_events.py"), case.events]
    command = shell_code(in_python if case.event == "python" else [events_program(), case.event, case.events])
    if tracer.name == "systemtap":
        guest.stop()  # even an idle one takes a core, and this build can take minutes
    launch = tracer.build(case, [events_program()] if case.event in ("call", "deep") else [])
    # The first run waits for files, and the kernel goes on removing the last tracer's probes for a while.
    guest.run(f"{command}; sleep 3")
    unprobed, _ = min(read_run(guest.run(command)) for _ in range(RUNS))
    result = min((guest.run(launch(command), timeout=PATIENCE) for _ in range(RUNS)), key=read_run)
    probed, answer = read_run(result, tracer.rows(case))
    if case.sees_everyone:
        assert answer >= case.answer, f"only {answer} events"
        result = guest.run(tracer.build(case, filtered=True)(command), timeout=PATIENCE)
        _, answer = read_run(result, tracer.rows(case))
    # SystemTap loses lines that are printed before its reader may run, whatever the size of its buffer.
    if tracer.name == "systemtap" and "transport failures" in result.stderr:
        print(f"{tracer.name} lost {case.events - answer:,} of {case.events:,} lines of {case.name}")
    else:
        assert answer == case.answer, f"wrong answer {answer}:\n{result.stdout[:500]}{result.stderr[:2000]}"
    return {case.name: probed - unprobed}


def processor_time(work: Callable[[], object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def novelty() -> list[str]:
    """Options that keep a script from being found in a cache."""
    return ["-E", f"probe end {{ println({time.time_ns()}) }}"]


def compile_time(tracer: Tracer) -> Figures:
    if not tracer.compiler:
        return {}
    case = case_named("string_key")
    release()
    tracer.build(case)  # fills the caches that do not depend on the script
    return {"compile on this machine, ms of CPU": processor_time(lambda: tracer.build(case, novelty()))}


def start_and_exit(tracer: Tracer) -> Figures:
    """Spile's BPF back end and bpftrace compile in the guest, and the others start from a built module."""
    case = case_named("string_key")
    folder = new_folder()
    mark = folder / "mark"
    # MemAvailable leaves out the free pages that each CPU keeps to itself.
    available = "awk '/MemAvailable/ { kb += $2 } / count:/ { kb += 4 * $2 } END { print kb }' /proc/{mem,zone}info"
    mark.write_text(f"now=$EPOCHREALTIME; echo mark $now $({available}) >&2\n")
    command = f"/bin/bash {mark}"
    # The clock jumps while the guest waits for this machine's files, so it gets copies.
    guest.run(f"mkdir -p /tmp/spile; cp -nrL {BIN} {BIN.parent}/share {case.stap_script} /tmp/spile")
    whole_run: list[Word] = ["/tmp/spile/bin/stap", "-c", command, f"/tmp/spile/{case.stap_script.name}"]
    launch = whole_run if tracer.name == "spile" else tracer.build(case)(command)
    run = f"SYSTEMTAP_DIR=/dev/shm/bench {shell_code(launch)}"
    timed = f"sleep 1; . {mark}; {run}; . {mark}"
    # The first run only brings the files into the page cache.
    guest.run(run, timeout=PATIENCE)

    def run_twice() -> Figures:
        result = guest.run(f"rm -f /dev/shm/bench/spile/bundle-*; {timed}; {timed}", timeout=PATIENCE)
        (before, free), (started, left), (ended, _), (before_again, _), (started_again, _), _ = (
            (float(at), int(memory)) for at, memory in re.findall(r"mark ([\d.]+) (\d+)", result.stderr))
        return {
            "start, ms": (started - before) * 1000,
            "start the same script again, ms": (started_again - before_again) * 1000,
            "exit, ms": (ended - started) * 1000,
            "memory, MB": (free - left) / 1024,
        }

    runs = [run_twice() for _ in range(RUNS)]
    best = {row: min(each[row] for each in runs) for row in runs[0]}
    return best | {"memory, MB": statistics.median(each["memory, MB"] for each in runs)}


def bash_command(code: str) -> str:
    """bpftrace splits its command at spaces, with no regard for quotes."""
    script = new_folder() / "command"
    script.write_text(code + "\n")
    return f"/bin/bash {script}"


def lossless_rate(tracer: Tracer) -> Figures:
    """Slows the workload until every line arrives. It shares one CPU with the tracer."""
    case = replace(case_named("printf"), events=200_000)
    launch = tracer.build(case)
    reader_time = "awk '{ ns += $1 } END { printf \"reader %.0f\\n\", ns }' /proc/$PPID/task/*/schedstat >&2"
    for pause in (0, *(500 << step for step in range(8))):
        events = shell_code([events_program(), "read", case.events, pause])
        command = bash_command(f"{reader_time}; {events}; sleep 1; {reader_time}")
        result = guest.run(f"{shell_code(launch(command))} >/tmp/lines; cat /tmp/lines", timeout=PATIENCE)
        each, lines = read_run(result, tracer.rows(case))
        if lines == case.events:
            before, after = map(int, re.findall(r"reader (\d+)", result.stderr))
            return {"thousand lines a second, none lost": 1e6 / each,
                    "the reader's instructions a line": (after - before) / case.events}
    raise AssertionError("it loses lines at every rate")


def one_key_for_all(tracer: Tracer) -> Figures:
    """Two CPUs that really run at once add to one element. This is by the clock of this machine."""
    case = replace(case_named("string_key"), events=300_000)
    events = shell_code([events_program(), "read", case.events, 0])
    command = bash_command(f"taskset -c 0 {events} & taskset -c 1 {events}; wait")
    guest.stop()
    launch = tracer.build(case)
    probed = [read_run(parallel_guest.run(launch(command), timeout=PATIENCE), tracer.rows(case)) for _ in range(RUNS)]
    unprobed = [read_run(parallel_guest.run(command)) for _ in range(RUNS)]
    parallel_guest.stop()
    lost = max(abs(2 * case.events - answer) for _, answer in probed)
    # SystemTap skips a hit when it has waited too long for a lock.
    assert lost == 0 or tracer.name == "systemtap", f"wrong answers: {probed}"
    if lost:
        print(f"{tracer.name} lost up to {lost:,} of {2 * case.events:,} events on two CPUs")
    return {"two CPUs on one key, emulated ns": min(probed)[0] - min(unprobed)[0]}


def print_rows(tracers: Sequence[Tracer], measure: Callable[[Tracer], Figures]) -> bool:
    """Prints each tracer's figures, and their ratios to the first one's."""
    columns: list[Figures] = []
    failures = []
    for tracer in tracers:
        try:
            columns.append(measure(tracer))
        except AssertionError as error:
            columns.append({})
            failures.append(f"{tracer.name} FAILED: {error}")

    def cell(figures: Figures, row: str) -> str:
        if row not in figures:
            return "-"
        base = columns[0].get(row) if figures is not columns[0] else None
        return f"{figures[row]:,.0f}" + (f" ({figures[row] / base:.2f}x)" if base else "")

    for row in {row: None for figures in columns for row in figures}:
        print(f"{row:<36}" + "".join(f"{cell(figures, row):>18}" for figures in columns))
    print("".join(f"{failure}\n" for failure in failures), end="", flush=True)
    return not failures
