#!/usr/bin/env python3
"""Writes docs/tapset.md from the comments in tapset/. With --check, fails if that page is out of date.

A file's first comment is the text of its section. The `///` lines above a function, alias, macro or global are its
entry, and a file without any has no section.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/tapset.md"

INTRODUCTION = """\
# The tapset

The functions, probe aliases and macros that every script can use. `tools/tapset-docs.py` writes this page from the
comments in `tapset/`. [compatibility.md](compatibility.md) lists the differences from SystemTap's.

Your own libraries go in a folder named by `-I DIR` or in `SYSTEMTAP_TAPSET` (several, with colons between them).
A library's definitions win over these, and a `.stp` or `.stpm` file is parsed only if the script uses a name in it.
`SPILE_TAPSET` names a folder to use in place of this tapset.

The tapsets that packages such as QEMU and libvirt install in `/usr/share/systemtap/tapset`, or in `systemtap/tapset`
under a folder of `XDG_DATA_DIRS`, need no option. They are read once a script names a probe, function or macro that
nothing else defines, and their globals are known from that probe on. SystemTap's own files in such a folder are told
by their names, and are never read, under `-I` either.
"""

ENTRY = re.compile(r"((?:^///.*\n)+)(?:#.*\n|%[(?:].*\n)*[ \t]*(.*(?:,\n.*)*)", re.MULTILINE)
DEFINITIONS = [
    (re.compile(r"function\s+(\w+)(:\w+)?\s*(\([^)]*\))"), r"\1\3\2"),
    (re.compile(r"probe\s+([^=]+?)\s*(?:\+?=|$)"), r"probe \1"),
    (re.compile(r"@define\s+(\w+(?:\([^)]*\))?)"), r"@\1"),
    (re.compile(r"global\s+(\w+)"), r"global \1"),
]


def signature(path: Path, code: str) -> str:
    for pattern, form in DEFINITIONS:
        if found := pattern.match(" ".join(code.split())):
            return found.expand(form)
    sys.exit(f"{path}: a /// comment stands above {code!r}, which defines nothing")


def joined(comment: str) -> str:
    return " ".join(line.lstrip("#/").strip() for line in comment.splitlines())


def section(path: Path) -> str:
    text = path.read_text()
    rows = [
        f"| `{signature(path, code)}` | {joined(comment).replace('|', '&#124;')} |\n"
        for comment, code in ENTRY.findall(text)
    ]
    if not rows:
        return ""
    opening = re.match(r"(?:#.*\n)+", text)
    about = joined(opening[0]) + "\n\n" if opening else ""
    return f"\n## {path.relative_to(ROOT / 'tapset')}\n\n{about}| Name | Meaning |\n|---|---|\n{''.join(rows)}"


def main() -> None:
    files = [path for path in (ROOT / "tapset").rglob("*") if path.suffix in (".stp", ".stpm")]
    files.sort(key=lambda path: (path.parent.parts, path.name))
    page = INTRODUCTION + "".join(map(section, files))
    if "--check" not in sys.argv[1:]:
        PAGE.write_text(page)
    elif PAGE.read_text() != page:
        sys.exit("docs/tapset.md is out of date; run tools/tapset-docs.py")


if __name__ == "__main__":
    main()
