"""Runs the scripts in examples/."""

from pathlib import Path
from typing import Optional

from harness import ROOT, STAPRUN, Command, Result, Word, bundle, guest, new_folder, shell_code, without_dwarf

# A file or process name with every kind of trouble, and the way that examples write it.
AWKWARD = "a b\n\"<&\\\x1b\udcff"
AWKWARD_AS_TEXT = r"a b\n\"<&\\\033\377"


def example(name: str) -> Path:
    [path] = (ROOT / "examples").glob(f"*/{name}.stp")
    return path


def trace(
    name: str, command: Command, *options: Word, before: str = "", after: str = "",
    variables: Optional[dict[str, Word]] = None,
) -> tuple[str, Result]:
    """Runs an example, with BTF alone, for as long as `command`. Gives its output, and the command's.

    `before` and `after` are shell code. A warning, as of a lost event, is a failure.
    """
    built = bundle(example(name), without_dwarf(), *options)
    log = new_folder() / "log"
    words: list[Word] = [STAPRUN, "-o", log, "-c", shell_code(command), built]
    words += [f"{variable}={value}" for variable, value in (variables or {}).items()]
    result = guest.run(f"set -e\ntrap {shell_code([after or ':'])} EXIT\n{before}\n{shell_code(words)}")
    assert "WARNING" not in result.stderr, result.stderr
    return log.read_text(encoding="ascii"), result
