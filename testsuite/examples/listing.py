"""The examples of Debian's systemtap-doc that examples.txt lists, and the words that each is run with."""

import re
import shlex
from pathlib import Path
from typing import Iterator

INSTALLED = Path("/usr/share/systemtap/examples")

# The workload takes the place of an example's own command, some of which would use the network.
REPLACED_OPTIONS = {"-c", "-x", "-T", "-o"}


def words_from_metadata(script: Path) -> Iterator[str]:
    """The options and arguments with which the example's authors run it."""
    command = re.search(r"^test_installcheck: *stap (.*)", script.with_suffix(".meta").read_text(), re.M)
    words = iter(shlex.split(command[1]) if command else [])
    for word in words:
        if word in REPLACED_OPTIONS:
            next(words)
        elif word not in (script.name, "-p4"):
            yield word


def listed_examples() -> Iterator[tuple[str, list[str]]]:
    for line in Path(__file__).with_name("examples.txt").read_text().splitlines():
        name, *words = shlex.split(line.replace("FOLDER", str(INSTALLED)), comments=True) or [""]
        if name:
            yield name, [word for word in words or words_from_metadata(INSTALLED / name) if word != "--"]
