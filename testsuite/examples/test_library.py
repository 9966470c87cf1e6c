#!/usr/bin/python3 -B
"""The index of examples, and stap --example."""

import os
import re
import runpy
import subprocess
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STAP = Path(os.environ.get("SPILE_BUILD", ROOT / "build")) / "bin/stap"
SCRIPTS = sorted((ROOT / "examples").glob("*/*.stp"))


def parse(*words):
    return subprocess.run([STAP, "-p1", *words], capture_output=True, text=True)


class Library(unittest.TestCase):
    maxDiff = None

    def test_the_index_is_current(self):
        expected = runpy.run_path(str(ROOT / "tools/example_index.py"))["index"]()
        self.assertEqual((ROOT / "examples/README.md").read_text(), expected, "run tools/example_index.py")

    def test_no_two_examples_share_a_name(self):
        self.assertEqual(len({script.stem for script in SCRIPTS}), len(SCRIPTS))

    def test_a_guest_test_names_each_example(self):
        tests = "".join(path.read_text() for path in (ROOT / "testsuite/guest").glob("*.py"))
        for name in (script.stem for script in SCRIPTS):
            self.assertTrue(re.search(rf'def test_{name}\(|"{name}"|\b{name}\.stp', tests), name)

    def test_an_example_is_found_with_or_without_its_folder_and_suffix(self):
        expected = parse(ROOT / "examples/scheduler/waits.stp").stdout
        self.assertIn("spile-waits", expected)
        for name in ("waits", "waits.stp", "scheduler/waits", "scheduler/waits.stp"):
            self.assertEqual(parse("--example", name).stdout, expected, name)

    def test_a_wrong_name_gets_a_suggestion(self):
        result = parse("--example", "tcp_conects")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"no example 'tcp_conects'.*--example lists; did you mean 'tcp_connects'")
        self.assertIn("no example 'slow_server.c'", parse("--example", "slow_server.c").stderr)


if __name__ == "__main__":
    unittest.main()
