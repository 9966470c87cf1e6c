"""How Spile's own costs grow with a script, and with its data."""

import os
import re
import subprocess
from typing import Sequence

from cases import EXAMPLES
from harness import STAP, STAPRUN, Word, bundle, new_folder, on_host, release, shell_code, workload
from measures import PATIENCE, Figures, case_named, events_program, guest, novelty
from tracers import Tracer

EVERY_CALL = 'probe syscall.* { if (pid() == -1) printf("%s(%s)\\n", name, argstr) }'
ROWS = """
    global seen, count
    probe kernel.function("vfs_read") { if (execname() == "timed") seen[count++] = randint(1000000) }
    probe end { foreach (value = key in seen-) printf("%d %d\\n", key, value) }"""
FLEET = """
    global seen
    probe timer.ms(10) { for (key = 0; key < 1000; key++) seen[key] <<< key; exit() }
    probe end {
      foreach (key in seen) total += @count(seen[key])
      system(sprintf("echo %d; cat /proc/$PPID/schedstat; grep VmHWM /proc/$PPID/status", total))
    }"""


def long_script(lines: int) -> str:
    """Handlers of 20 lines, all different."""
    def handler(number: int) -> str:
        body = (f'  if ($count == {number * 18 + line}) seen[execname(), {line}] += $pos\n' for line in range(18))
        return 'probe kernel.function("vfs_read") {\n' + "".join(body) + "}\n"

    return "global seen\n" + "".join(map(handler, range(lines // 20)))


def many_markers(count: int) -> str:
    """Each prints a line of its own, as in QEMU's tapset for its log."""
    source = new_folder() / "marked.c"
    marks = "".join(f"  STAP_PROBE2(bench, mark{number}, count, words);\n" for number in range(count))
    source.write_text(f"#include <sys/sdt.h>\nint main(int count, char** words) {{\n{marks}}}\n")
    return "".join(f'probe process("{workload(source)}").mark("mark{number}") '
                   f'{{ printf("%d@%d mark{number} %d %p\\n", pid(), gettimeofday_ns(), $arg1, $arg2) }}\n'
                   for number in range(count))


def live_strings(count: int) -> str:
    stores = "".join(f"  text{number} = sprint(pid(), {number})\n" for number in range(count))
    prints = "".join(f"  print(text{number})\n" for number in range(count))
    return f'probe kernel.function("vfs_read") {{\n{stores}{prints}}}\n'


def compile_cost(what: str, script: str) -> Figures:
    folder = new_folder()
    (folder / "script.stp").write_text(script)
    command = [str(STAP), "-r", release(), "-m", "scaling", "script.stp"]
    on_host([*command, "-p2"], cwd=folder)  # indexes the debug information
    compiler = subprocess.Popen([*command, "-p4", *novelty()], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(compiler.pid, 0)
    compiler.returncode = status
    assert status == 0, f"{what} does not compile"
    return {f"compile {what}, ms of CPU": (usage.ru_utime + usage.ru_stime) * 1000,
            f"compile {what}, MB": usage.ru_maxrss / 1024}


def staprun_times(built: Word, command: Sequence[Word]) -> tuple[float, float, str]:
    """The milliseconds before and after the command, in a second run, and what staprun printed."""
    mark = "echo mark $EPOCHREALTIME >&2"
    around = shell_code(["bash", "-c", f'"$@" & {mark}; wait; {mark}', "bash", *command])
    run = shell_code([STAPRUN, "-o", "/tmp/report", "-c", around, built])
    result = guest.run(f"{shell_code([STAPRUN, '-c', 'true', built])} >/dev/null; {mark}; {run}; {mark}; "
                       "wc -l </tmp/report", timeout=PATIENCE)
    before, started, finished, ended = map(float, re.findall(r"mark ([\d.]+)", result.stderr))
    return (started - before) * 1000, (ended - finished) * 1000, result.stdout


def guest_processor_time(run: str, between: str = ":") -> float:
    """Of the second of two runs, in ms."""
    timed = guest.run(f"{run}; {between}; sleep 3; TIMEFORMAT='took %U %S'; time {run}", timeout=PATIENCE)
    return sum(map(float, timed.stderr.split()[-2:])) * 1000


def starts(tracer: Tracer) -> Figures:
    """The user and system time of a whole run that has nothing to watch."""
    if tracer.name != "spile":
        return {}
    from_text = shell_code([STAP, "-o", "/dev/null", "-c", "true", case_named("string_key").stap_script])
    figures = {"compile and start, ms of CPU": guest_processor_time(
        f"SYSTEMTAP_DIR=/dev/shm/bench {from_text}", between="rm /dev/shm/bench/spile/bundle-*")}
    for name in ("acceptdelay", "waits", "on_cpu", "process_files", "skb_owners"):
        run = shell_code([STAPRUN, "-o", "/dev/null", "-c", "true", bundle(next(EXAMPLES.glob(f"*/{name}.stp")))])
        figures[f"start {name}, ms of CPU"] = guest_processor_time(run)
    return figures


def merging(tracer: Tracer) -> Figures:
    """The far sides run on this machine, where their timers need no kernel. Each adds to 1,000 rows."""
    figures: Figures = {}
    for hosts in (25, 50, 100) if tracer.name == "spile" else ():
        output = on_host([STAP, "--merge", *["--remote=direct://"] * hosts, "-DMAXACTION=9999", "-e", FLEET]).stdout
        found = re.fullmatch(rf"{hosts * 1000}\n(\d+) .*\nVmHWM:\s+(\d+) kB\n", output)
        assert found, output
        figures[f"merge {hosts} hosts, ms of CPU"] = int(found[1]) / 1e6
        figures[f"merge {hosts} hosts, MB"] = int(found[2]) / 1024
    return figures


def growth(tracer: Tracer) -> Figures:
    if tracer.name != "spile":
        return {}
    figures = compile_cost("2,000 lines", long_script(2_000)) | compile_cost("20,000 lines", long_script(20_000))
    figures |= compile_cost("syscall.*", EVERY_CALL)
    figures |= compile_cost("fs/*.c", 'probe kernel.function("*@fs/*.c").call { println($$parms) }')
    figures |= compile_cost("4,600 markers", many_markers(4_600))
    for count in (100, 1_000):
        figures |= compile_cost(f"{count:,} strings", live_strings(count))
    figures["attach syscall.*, ms"] = staprun_times(bundle(EVERY_CALL), ["true"])[0]

    report = bundle(ROWS, "-DMAXMAPENTRIES=600000")
    for rows in (50_000, 500_000):
        _, after, lines = staprun_times(report, [events_program(), "read", rows, 0])
        assert int(lines) == rows, f"{lines} rows, not {rows}"
        figures[f"report {rows:,} rows, ms"] = after

    status = guest.run([STAPRUN, "-c", "sh -c 'sleep 1; cat /proc/$PPID/status'", bundle(ROWS)]).stdout
    figures["staprun when idle, MB"] = int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) / 1024
    return figures
