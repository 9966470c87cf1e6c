#!/usr/bin/python3
"""Writes examples/README.md from the comment that opens each example."""

import itertools
import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
TITLES = {"io": "I/O", "process": "Processes"}

INTRODUCTION = """\
# Examples

    sudo stap --example execs                      # until Ctrl-C
    sudo stap --example syscall_counts -c 'ls /'   # for as long as a command runs
    stap --vm --example opens -c 'ls /'            # in a throw-away guest

Each script opens with what it shows and how to run it. Names of files and processes are printed with C escapes,
so that none can break a line or steer a terminal. [The five longer ones](../docs/jobs.md) have a page of their own.

`tools/example_index.py` writes this list.
"""


def question(script: Path) -> str:
    """The first paragraph of the opening comment, which a way to run the script must follow."""
    lines = script.read_text().splitlines()[1:]
    comment = [line[1:].strip() for line in itertools.takewhile(lambda line: line.startswith("#"), lines)]
    if not comment or not any("stap " in line and script.stem in line for line in comment):
        sys.exit(f"{script}: after its #! line, a comment must say what it shows and how to run it")
    return " ".join(itertools.takewhile(bool, comment))


def index() -> str:
    text = INTRODUCTION
    for folder, scripts in itertools.groupby(sorted(EXAMPLES.glob("*/*.stp")), lambda path: path.parent.name):
        text += f"\n## {TITLES.get(folder, folder.title())}\n\n| Example | Shows |\n|---|---|\n"
        for script in scripts:
            cell = question(script).replace("|", "\\|")
            text += f"| [{script.stem}]({folder}/{script.name}) | {cell} |\n"
    return text


if __name__ == "__main__":
    (EXAMPLES / "README.md").write_text(index())
