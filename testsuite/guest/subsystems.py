"""What the tests of the kernel subsystems' aliases share."""

import functools
import shutil
import re
from collections.abc import Set
from pathlib import Path
from typing import NamedTuple

from harness import STAP, Result, Test, kernel_file, new_folder, on_host, release, without_dwarf

FAMILIES = (
    "generic ioblock ioblock_trace ioscheduler ioscheduler_trace ipmib irq_handler kprocess linuxmib netdev netfilter "
    "nfs nfsd scheduler scsi signal socket softirq sunrpc tcp tcpmib tty udp vfs vm workqueue"
).split()


@functools.cache
def btf_and_symbols() -> str:
    """Like without_dwarf(), but with the modules, and the symbols that /proc/kallsyms gives a running kernel."""
    root = new_folder()
    shutil.copytree(Path(without_dwarf().partition("=")[2]) / "boot", root / "boot")
    (root / "lib/modules").mkdir(parents=True)
    (root / "lib/modules" / release()).symlink_to(kernel_file("/lib/modules/{}"))
    # Newer debug packages keep the map beside the modules. Without a debug package, there is only BTF.
    for place in ("/usr/lib/debug/boot/System.map-{}", "/usr/lib/debug/lib/modules/{}/System.map"):
        if kernel_file(place).exists():
            (root / "boot" / f"System.map-{release()}").symlink_to(kernel_file(place))
            break
    return f"--sysroot={root}"


class Event(NamedTuple):
    """At `alias`, when `condition` holds, `values` must at some time be `expected`, which may name {facts}."""

    alias: str
    condition: str
    values: str
    expected: str


def script_of(events: list[Event]) -> str:
    """Notes each distinct line, and prints them at the end so that they cannot mix with the workload's.

    Most events happen once. The handlers only add, which takes no lock, so that none is skipped for want of it.
    """
    probes = [
        f'probe {event.alias} {{ if ({event.condition}) seen[{n}, sprintd(" ", {event.values}, "")]++ }}'
        for n, event in enumerate(events)
    ]
    return "\n".join(["global seen", *probes, 'probe end { foreach ([n, text] in seen) printf("%d %s\\n", n, text) }'])


class EventTest(Test):
    def check(self, events: list[Event], result: Result) -> None:
        facts = dict(re.findall(r"^= (\w+) (.*)$", result.stdout, re.M))
        for n, event in enumerate(events):
            with self.subTest(event.alias, values=event.values):
                seen = re.findall(rf"^{n} (.*) $", result.stdout, re.M)
                self.assertIn(event.expected.format(**facts), seen, result.stderr)


def variables_of_aliases(*options: str) -> dict[str, list[str]]:
    """Each alias of the families that resolves, with the variables that it sets."""
    listed = on_host([STAP, "-r", release(), *options, "-L", ", ".join(f"{name} ?" for name in alias_names())])
    lines = (line.split(" $")[0].split() for line in listed.stdout.splitlines())
    return {name: [variable.split(":")[0] for variable in variables] for name, *variables in lines}


def alias_names() -> list[str]:
    defined = on_host([STAP, "--dump-probe-aliases"]).stdout.splitlines()
    return sorted({line.split()[0] for line in defined if line.split(".")[0] in FAMILIES})


def translate(script: str, *options: str) -> None:
    on_host([STAP, "-r", release(), *options, "-p2", "-"], stdin=script.encode(), timeout=900)


class ResolvingTest(Test):
    def check_aliases(self, *options: str, may_lack: Set[str] = frozenset()) -> None:
        aliases = variables_of_aliases(*options)
        # Newer kernels have no bounce buffers, nor a tracepoint for them.
        bounces = on_host([STAP, "-r", release(), *options, "-l", 'kernel.trace("block_bio_bounce")'], status=None)
        gone = set() if bounces.stdout else {"ioblock_trace.bounce"}
        self.assertEqual(set(alias_names()) - set(aliases) - may_lack, gone)
        # An alias that has lost its variables would otherwise pass. This one tells all by its current task.
        self.assertEqual([name for name, variables in aliases.items() if not variables], ["kprocess.start"])
        probes = [f"probe {name} {{ {' '.join(f'print({word})' for word in ['1', *variables])} }}"
                  for name, variables in aliases.items() if name not in may_lack]
        translate("\n".join(probes), *options)
