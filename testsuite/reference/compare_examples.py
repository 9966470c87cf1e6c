#!/usr/bin/python3 -B
"""Runs SystemTap's examples under SystemTap and Spile at once, and compares what the workload determines."""

import argparse
import difflib
import functools
import hashlib
import os
import shlex
import shutil
import sys
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
os.environ["SPILE_KERNEL"] = "6.1"  # the newest that Debian's SystemTap can build for
sys.path += [str(HERE.parent / "guest"), str(HERE.parent / "examples")]

import systemtap  # noqa: E402
from example_rules import RULES, Rule  # noqa: E402
from harness import Guest, Word, bundle, new_folder, workload  # noqa: E402
from listing import INSTALLED, listed_examples  # noqa: E402
from nfs_server import start_nfs_server  # noqa: E402

# What subject.c uses: two disks, the first with a file system, an NFS mount, and some network devices.
PREPARATION = """set -e
modprobe -a sd_mod st dummy veth bridge; modprobe scsi_debug dev_size_mb=16 max_luns=2 per_host_store=1 delay=1
until [ -b /dev/sdb ]; do sleep 1; done
mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 /dev/sda; mount -o noatime /dev/sda /mnt; touch /mnt/data
mount.nfs 127.0.0.1:/export /mounted -o vers=3,nolock
echo 4 >/proc/sys/vm/nr_hugepages; echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
echo 1 >/proc/sys/net/ipv4/tcp_no_metrics_save
ip link show dummy0 || ip link add dummy0 type dummy
ip link add bridge type bridge mcast_snooping 0; ip link add outside type veth peer inside
ip link set inside master bridge up; ip link set outside up; ip link set bridge up
ldconfig; cat /usr/lib/systemtap/stapio /usr/bin/logger >/dev/null"""


@functools.cache
def guest(two_cpus: bool) -> Guest:
    """Counting instructions makes the load on this machine irrelevant and waiting free, but allows only one CPU."""
    booted = Guest("--append", "audit=1", *([] if two_cpus else ["--icount"]))
    start_nfs_server(booted)
    booted.run(PREPARATION)
    return booted


@functools.cache
def subject() -> Path:
    """Its path is part of some of SystemTap's modules, so it stays the same for as long as the source does."""
    source = HERE / "subject.c"
    program = systemtap.MODULES / hashlib.sha256(source.read_bytes()).hexdigest()[:8] / "subject"
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(workload(source, "-static", "-w"), program)
    return program


def command_line(name: str, rule: Rule) -> list[str]:
    words = dict(listed_examples())[f"{name}.stp"]
    if rule.words is not None:
        words = shlex.split(rule.words.replace("FOLDER", str(INSTALLED)).replace("PROGRAM", str(subject())))
    return [str(INSTALLED / f"{name}.stp"), *words]


def record(name: str, rule: Rule, results: Path) -> None:
    script, *words = command_line(name, rule)
    module = systemtap.module([script, *words])
    if module is None:
        return
    scripts = {"systemtap": module, "spile": bundle(Path(script), *words)}
    command: list[Word] = [subject(), *(["computing"] if rule.computes else [])]
    for together in [{tool: path} for tool, path in scripts.items()] if rule.apart else [scripts]:
        systemtap.watch(guest(rule.two_cpus), together, command, results,
                        after=rule.after, file=rule.file, assignments=rule.assignments.split())


def verdict(rule: Rule, results: Path) -> tuple[str, list[str]]:
    if not results.exists():
        return "SystemTap cannot build it", []
    pid = (results / "pid").read_text().strip()
    theirs, ours = (
        [" | ".join(row) for row in rule.rows(path.read_text(errors="backslashreplace"), pid)]
        for path in (results / f"{tool}.{'file' if rule.file else 'out'}" for tool in ("systemtap", "spile")))
    if (results / "spile.status").read_text() != "0\n":
        return "FAILED", (results / "spile.err").read_text().splitlines()
    if rule.explained:
        return ("differs as explained", []) if theirs != ours and ours else ("DOES NOT DIFFER AS EXPLAINED", [])
    if rule.floods and theirs and "transport failures" in (results / "systemtap.err").read_text():
        remaining = iter(ours)
        if all(row in remaining for row in theirs):
            return "same values, where SystemTap kept them", []
    if theirs != ours:
        return "DIFFERS", list(difflib.unified_diff(theirs, ours, "SystemTap", "Spile", n=0, lineterm=""))
    if not theirs:
        return "NOTHING TO COMPARE", []
    return "same headings" if rule.headings_only else "same values", []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the outputs there, and reuse those it has")
    parser.add_argument("names", nargs="*", help="parts of the names of the examples to take")
    arguments = parser.parse_args()
    folder = arguments.keep or new_folder()
    verdicts: Counter[str] = Counter()
    chosen = {name: rule for name, rule in RULES.items() if any(part in name for part in arguments.names or [""])}
    # A guest that counts instructions takes a whole core while it waits, so the modules are built before it boots.
    for name, rule in chosen.items():
        systemtap.module(command_line(name, rule))
    for name, rule in sorted(chosen.items(), key=lambda item: item[1].two_cpus):
        if rule.two_cpus and guest.cache_info().currsize != 0:
            guest(False).stop()
        if not (folder / name).exists():
            record(name, rule, folder / name)
        outcome, details = verdict(rule, folder / name)
        verdicts[outcome] += 1
        print(f"{name:38} {outcome}", *(line[:200] for line in details[:12]), sep="\n    ", flush=True)
    print("", *(f"{count:4} {outcome}" for outcome, count in verdicts.most_common()), sep="\n")
    return int(not verdicts or any(outcome.isupper() for outcome in verdicts))


if __name__ == "__main__":
    sys.exit(main())
