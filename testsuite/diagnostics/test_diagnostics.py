#!/usr/bin/python3 -B
"""Checks the compiler's messages, as users see them.

A case is `cases/ID.stp` or `cases/ID.VARIANT.stp`, where ID is the diagnostic's id in the compiler's source.
It holds a script, then a line `#$ COMMAND` that gets the script on its standard input, then each line that
the command must print after `#>`. A C file in the command stands for the program built from that fixture,
and RELEASE for the guest's kernel.
With --update, those lines are rewritten: review the difference.
"""

import re
import shlex
import subprocess
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "guest"))

from harness import ROOT, STAP, release, workload  # noqa: E402

CASES = sorted((HERE / "cases").glob("*.stp"))
# An id, and the rest of the statement that reports it.
REPORT = re.compile(
    r'(?:\b(?:error|parse_error|warning|warn|fail|invalid_token)\(\s*|\.id = )"([a-z]+(?:-[a-z]+)+)"(.*?);\n', re.S
)


def split(case):
    script, rest = case.read_text().split("#$ ", 1)
    command, _, expected = rest.partition("\n")
    return script, command, expected


def program(word):
    if word.endswith(".c"):
        return workload(HERE / "fixtures" / word)
    if word == "RELEASE":
        return release()
    return STAP if word == "stap" else word


def run(script, command):
    argv = [program(word) for word in shlex.split(command)]
    result = subprocess.run(
        ["env", *argv], input=script, cwd=HERE, capture_output=True, text=True, timeout=60, check=False
    )
    lines = [*result.stderr.replace(f"{ROOT}/", "").splitlines(), f"exit status {result.returncode}"]
    return "".join(f"#> {line}".rstrip() + "\n" for line in lines)


def reported_phrases():
    """Maps each id in the compiler's source to the fixed parts of its messages."""
    phrases = {}
    for source in (ROOT / "compiler").rglob("*.cpp"):
        for name, rest in REPORT.findall(source.read_text()):
            literals = re.findall(r'"((?:[^"\\]|\\.)*)"', rest)
            parts = [part for literal in literals for part in re.split(r"\{.*?\}|\\.", literal)]
            phrases.setdefault(name, []).extend(part for part in parts if len(part) > 8)
    return phrases


class Diagnostics(unittest.TestCase):
    maxDiff = None

    def test_messages(self):
        for case in CASES:
            with self.subTest(case.name):
                script, command, expected = split(case)
                self.assertRegex(expected, "(?m)^#> (parse error|semantic error|WARNING): ")
                self.assertEqual(expected, run(script, command))

    def test_every_diagnostic_has_a_case(self):
        self.assertEqual(set(reported_phrases()), {case.name.split(".")[0] for case in CASES})

    def test_every_case_shows_the_diagnostic_that_it_is_named_after(self):
        phrases = reported_phrases()
        for case in CASES:
            wanted = phrases[case.name.split(".")[0]]
            if wanted:  # otherwise the message is composed elsewhere
                with self.subTest(case.name):
                    self.assertRegex(split(case)[2], "|".join(map(re.escape, wanted)))


def update():
    for case in CASES:
        script, command, _ = split(case)
        case.write_text(f"{script}#$ {command}\n{run(script, command)}")


if __name__ == "__main__":
    update() if sys.argv[1:] == ["--update"] else unittest.main()
