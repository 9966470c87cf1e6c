#!/usr/bin/python3 -B
"""Writes systemtap_names.txt from the listings and manual pages of the installed SystemTap.

Give it the release of a Linux 6.1 that is installed with its headers and debug package. It takes some minutes.
"""

import gzip
import re
import subprocess
import sys
from pathlib import Path

MANUAL = Path("/usr/share/man/man3")
HEADING = """\
# What Debian's SystemTap 4.8 offers on Linux 6.1, as record_systemtap_names.py found it. A type is missing where
# only a manual page tells of the name, or SystemTap's listing leaves it open.
"""


def listing(*options: str) -> list[str]:
    command = ["/usr/bin/stap", "-r", sys.argv[1], *options]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()


def pages(kind: str) -> dict[str, str]:
    return {path.name.removeprefix(f"{kind}::").removesuffix(".3stap.gz"): gzip.decompress(path.read_bytes()).decode()
            for path in MANUAL.glob(f"{kind}::*.3stap.gz")}


def functions() -> set[str]:
    found = set()
    for name, result, parameters in re.findall(r"^(\w+):(\w+) \((.*?)\)", "\n".join(listing("--dump-functions")), re.M):
        found.add(f"function {name}:{result} {' '.join(re.findall(r':(long|string|unknown)', parameters))}".rstrip())
    listed = {re.split("[ :]", line)[1] for line in found}
    return found | {f"function {name}" for name in pages("function") if name.isidentifier() and name not in listed}


def is_quick_to_list(name: str, definitions: dict[str, str]) -> bool:
    """For a tracepoint, SystemTap first compiles every header that has one. A union of many aliases is slow too."""
    points = definitions[name]
    if re.fullmatch(r"(nfs|nfsd|sunrpc)(\.\w+)?\.(entry|entries|return)", name):
        return False
    inner = set(re.findall(r"[\w.]+", re.sub(r"\(.*?\)", "", points))) & set(definitions) - {name}
    return not re.search(r"trace\(|syscall|\*|process|python", points) and all(
        is_quick_to_list(other, definitions) for other in inner)


def aliases() -> set[str]:
    definitions = {line.split()[0]: line.partition(" ")[2] for line in listing("--dump-probe-aliases")}
    # The other families of system calls have the same names and variables as `syscall`.
    public = [name for name in definitions if not re.match(r"\w+_syscall\.|_", name) and "._" not in name]
    quick = [f"{name} ?" for name in public if is_quick_to_list(name, definitions)]
    variables = {name: re.findall(r"^\\fI(\w+)\\fR$", text.partition("VALUES")[2].partition(".SH")[0], re.M)
                 for name, text in pages("probe").items()}
    for line in listing("-L", ", ".join([*quick, "nd2_syscall.*", "nd2_syscall.*.return"])):
        name, *words = line.partition(" $")[0].removeprefix("nd2_").split()
        variables[name] = [word.removesuffix(":unknown") for word in words if word[0] != "_"]
    return {" ".join(["probe", name, *variables.get(name, [])]) for name in public}


if __name__ == "__main__":
    lines = sorted(functions() | aliases() | {f"macro {name}" for name in pages("macro")})
    Path(__file__).with_name("systemtap_names.txt").write_text(HEADING + "\n".join(lines) + "\n")
