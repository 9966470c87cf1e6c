"""Reads the sessions that the manual shows, in blocks marked `console`."""

import re
from dataclasses import dataclass

from harness import ROOT

# A command goes on for as long as its lines are indented.
STEP = re.compile(r"^\$ (.*\n(?:  .*\n)*)((?:(?!\$ ).*\n)*)", re.MULTILINE)


@dataclass
class Session:
    page: str
    commands: str
    output: str  # a regular expression, in which the page's `...` stands for any text

    @property
    def needs_kernel(self) -> bool:
        return "sudo " in self.commands or re.search(r"stap -[lL] ", self.commands) is not None


def sessions() -> list[Session]:
    found = []
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        for block in re.findall(r"^```console\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            steps = STEP.findall(block)
            shown = "".join(output for _, output in steps).replace("...\n", "...")
            pattern = "(?s:.*)".join(map(re.escape, shown.split("...")))
            found.append(Session(page.name, "".join(command for command, _ in steps), rf"\A{pattern}\Z"))
    return found
