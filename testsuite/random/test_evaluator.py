#!/usr/bin/python3 -B
"""The evaluator against what SystemTap printed, and the interpreter against the evaluator. They need no kernel."""

import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "guest"))

import comparison  # noqa: E402
from evaluator import Evaluator  # noqa: E402
from harness import ROOT  # noqa: E402

# Those that keep to the part of the language that the evaluator knows.
RECORDED = ["aggregates/extractors", "aggregates/histogram-widths", "aggregates/linear-histogram",
            "aggregates/log-histogram", "arrays/basics", "arrays/sizes", "expressions/operand-side-effects",
            "expressions/string-truncation", "printing/integers", "printing/nul-bytes", "printing/text"]


class Agreement(unittest.TestCase):
    def test_the_evaluator_prints_what_systemtap_did(self):
        for name in RECORDED:
            with self.subTest(name):
                script, output = (ROOT / f"testsuite/scripts/{name}.{suffix}" for suffix in ("stp", "out"))
                self.assertEqual(Evaluator(script.read_text("latin-1"), {}).run().output,
                                 output.read_bytes().decode("latin-1"))

    def test_the_interpreter_prints_what_the_evaluator_does(self):
        self.assertEqual(comparison.check_seeds(range(101, 221), comparison.interpret, shrinking=False), 0)


if __name__ == "__main__":
    unittest.main()
