#!/usr/bin/python3 -B
"""Checks that includes follow the layers' order with no cycle, and that x86 stays in the folders named x86_64.

    tools/check_layers.py [ROOT]

docs/architecture.md explains the layers.
"""

import graphlib
import re
import sys
from pathlib import Path, PurePath
from typing import Iterator, Optional

# A layer uses only itself and the layers on earlier lines.
LAYERS = [
    ["platform/base"],
    ["platform/ir"],
    ["platform/arch"],
    ["platform/system"],
    ["platform/bundle"],
    ["runtime/library"],
    ["runtime/embedded"],
    ["runtime/bpf", "runtime/module", "runtime/host", "runtime/vm", "compiler"],
    ["tools"],
]
RANKS = {layer: rank for rank, layers in enumerate(LAYERS) for layer in layers}
C_SUFFIXES = {".c", ".h", ".cpp", ".hpp", ".def"}

ARCH = "x86_64"
ARCHES = (ARCH, "arm64")
SHORT_REGISTERS = r"(?:[abcd]x|[sd]i|bp|r[89]|r1[0-5])"
X86 = re.compile("|".join([
    r"(?i:x86|amd64|i386|ia32|__x64)[\w-]*",
    r"\b(?:[re][abcd]x|[re][sd]i|[re][sbi]p|[re]flags|orig_[re]?ax|[fg]sbase)\b",
    rf"(?:->|\.|::|%|\"){SHORT_REGISTERS}\b",
    rf"__register_(?:{SHORT_REGISTERS}|ip|cs|ss|flags|orig_ax)\b",
    # Instructions, by name and by their first bytes.
    r"\b(?:endbr(?:32|64)?|int3|sysenter|iretq?)\b",
    r"\\x(?:0f|4[89cd]|c3|cc|e[89b]|f3|ff\\x[12]5)",
    # The kernel's addresses.
    r"0xffffffff[89a][0-9a-f]{7}",
]))
# These words are no knowledge of the processor.
EXCEPTIONS = {
    "tools/stap-critical-path/trace.cpp": '"bp',  # an arrow's binding point, in the trace event format
    "platform/bundle/migration.cpp": ARCH,  # the machine of all bundles that name none
    "compiler/syscalls/constants.txt": "X86_XSTATE",  # a number that means nothing else on any processor
    "compiler/driver/files.cpp": "i386",  # one of the folders that libraries keep for other machines
}


def layer_of(path: PurePath) -> Optional[str]:
    return next((layer for layer in RANKS if path.is_relative_to(layer)), None)


def folder_of(path: PurePath) -> PurePath:
    """A processor's folder counts as a part of the folder whose interface it implements."""
    return path.parent.parent if path.parent.name in ARCHES else path.parent


def product_files(root: Path) -> Iterator[PurePath]:
    for top in ("platform", "compiler", "runtime", "tools", "tapset"):
        for path in sorted((root / top).rglob("*")):
            is_script_or_table = top != "tools" and path.suffix in (".stp", ".stpm", ".txt")
            if path.suffix in C_SUFFIXES or is_script_or_table:
                yield path.relative_to(root)


def misplaced_x86(path: PurePath, line: str) -> Iterator[str]:
    # The files that choose between processors name each one's folder, and nothing more of it.
    chooses = re.fullmatch(r"arch(_\w+)?\.\w+|CMakeLists\.txt", path.name) is not None
    allowed = ARCH if chooses else EXCEPTIONS.get(str(path))
    for found in X86.findall(line):
        if found != allowed and not set(ARCHES) & set(path.parts):
            yield f"'{found}' belongs under a folder named {ARCH}"


def problems(root: Path) -> Iterator[str]:
    uses: dict[PurePath, set[PurePath]] = {}
    for path in product_files(root):
        layer = layer_of(path)
        if path.suffix in C_SUFFIXES and layer is None:
            yield f"{path}: its folder is in no layer"
        for number, line in enumerate((root / path).read_text(errors="replace").splitlines(), 1):
            yield from (f"{path}:{number}: {problem}" for problem in misplaced_x86(path, line))
            included = re.match(r'\s*#\s*include "(.*/.*)(?<!\.inc)"', line)  # The build makes .inc files.
            if not included or layer is None:
                continue
            header = PurePath(included[1])
            other = layer_of(header)
            if other is None or ".." in header.parts or (other != layer and RANKS[other] >= RANKS[layer]):
                yield f"{path}:{number}: {layer} may not include {header}"
            elif folder_of(header) != folder_of(path):
                uses.setdefault(folder_of(path), set()).add(folder_of(header))
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as cycle:
        yield "these folders include each other: " + ", ".join(sorted(set(map(str, cycle.args[1]))))


if __name__ == "__main__":
    found = list(problems(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]))
    sys.exit("\n".join(found) if found else 0)
