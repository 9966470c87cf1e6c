"""How each tracer is built and started."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Sequence

import peers
from cases import Case
from harness import STAP, STAPRUN, Word, as_if_installed, new_folder, on_host, release

# Takes the workload's command line, and gives the tracer's.
Launcher = Callable[[str], list[Word]]


def for_timed_threads(script: Path) -> Path:
    """A copy whose handlers leave out the events of everyone else."""
    if script.suffix == ".bt":
        text = re.sub(r"(?m)^(\w+:\S+ \{)", r'\1 if (comm != "timed") { return; }', script.read_text())
    else:
        text = re.sub(r"(?m)^(probe kernel\S+ \{)", r'\1 if (execname() != "timed") next;', script.read_text())
    copy = new_folder() / script.name
    copy.write_text(text)
    return copy


@dataclass
class Tracer:
    name: str
    compiler: Sequence[Word] = ()  # none for bpftrace, which compiles as it starts
    runner: Sequence[Word] = field(default_factory=lambda: [STAPRUN])
    peer: str = ""  # the program that tells its version

    def rows(self, case: Case) -> str:
        if case.event == "python" and self.peer:
            return ""
        return case.stap_rows if self.compiler else case.bpftrace_rows

    def build(self, case: Case, arguments: Sequence[Word] = (), filtered: bool = False) -> Launcher:
        script = case.stap_script if self.compiler else case.bpftrace_script
        if filtered:
            script = for_timed_threads(script)
        if not self.compiler:
            return lambda command: [*self.runner, "-q", "-c", command, script, *arguments]
        folder = new_folder()
        # A name of its own keeps SystemTap from taking the module from its cache.
        options: list[Word] = ["-r", release(), "-p4", "-m", f"bench{os.getpid()}_{folder.name}"]
        built = on_host([*self.compiler, *options, *case.options, script, *arguments], cwd=folder, timeout=1800)
        return lambda command: [*self.runner, "-c", command, folder / built.stdout.splitlines()[-1]]


TRACERS = [
    Tracer("spile", [STAP]),
    Tracer("spile-module", [STAP, "--runtime=kernel"]),
    Tracer("systemtap", [*as_if_installed(debug_files=True), *peers.systemtap_compiler(new_folder())],
           peers.systemtap_runner(), peer="stap"),
    Tracer("bpftrace", runner=peers.program("bpftrace"), peer="bpftrace"),
]
