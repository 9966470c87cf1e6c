"""How each tracer is built and started."""

import os
from dataclasses import dataclass
from typing import Callable, Sequence

from cases import Case
from harness import STAP, STAPRUN, Word, new_folder, on_host, release

# Takes the workload's command line, and gives the tracer's.
Launcher = Callable[[str], list[Word]]

SYSTEMTAP_CACHE = new_folder()


@dataclass
class Tracer:
    name: str
    compiler: Sequence[Word] = ()  # none for bpftrace, which compiles as it starts
    runner: Word = STAPRUN

    def rows(self, case: Case) -> str:
        if case.event == "python" and self.runner != STAPRUN:
            return ""
        return case.stap_rows if self.compiler else case.bpftrace_rows

    def build(self, case: Case, arguments: Sequence[Word] = ()) -> Launcher:
        if not self.compiler:
            return lambda command: [self.runner, "-q", "-c", command, case.bpftrace_script, *arguments]
        folder = new_folder()
        # A name of its own keeps SystemTap from taking the module from its cache.
        options: list[Word] = ["-r", release(), "-p4", "-m", f"bench{os.getpid()}_{folder.name}"]
        built = on_host([*self.compiler, *options, *case.options, case.stap_script, *arguments], cwd=folder,
                        timeout=1800)
        return lambda command: [self.runner, "-c", command, folder / built.stdout.splitlines()[-1]]


TRACERS = [
    Tracer("spile", [STAP]),
    Tracer("spile-module", [STAP, "--runtime=kernel"]),
    Tracer(
        "systemtap",
        ["env", f"SYSTEMTAP_DIR={SYSTEMTAP_CACHE}", "DEBUGINFOD_URLS=", "/usr/bin/stap", "-DSTP_NO_OVERLOAD"],
        "/usr/bin/staprun",
    ),
    Tracer("bpftrace", runner="/usr/bin/bpftrace"),
]
