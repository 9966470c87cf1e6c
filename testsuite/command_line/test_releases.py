#!/usr/bin/python3 -B
"""The bundles and logs of earlier releases, as far as they need no kernel."""

import re
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "guest"))

from harness import BIN, STAPRUN, Test, on_host  # noqa: E402
from stored_releases import stored  # noqa: E402


class Releases(Test):
    def test_interpreted_bundles(self):
        for path in stored("interpreted/*.ko"):
            with self.subTest(path=path):
                self.assertEqual(on_host([STAPRUN, path]).stdout_bytes, path.with_suffix(".out").read_bytes())

    def test_the_log_of_waits_gives_the_sleep_that_its_workload_measured(self):
        for log in stored("logs/waits.log"):
            result = on_host([BIN / "stap-critical-path", "--to", "leaf", "--steps", log])
            [slept_ms] = re.findall(r"([\d.]+) +leaf\(\d+\) waited for a timer in clock_nanosleep", result.stdout)
            # It asked for 200 ms, and measured from before the call until after it.
            self.assertTrue(199 < float(slept_ms) <= int((log.parent / "slept_us").read_text()) / 1000, slept_ms)
            self.assertEqual(result.stderr, "")

    def test_both_forms_of_stacks_make_a_flame_graph(self):
        for log in stored("logs/folded.txt") + stored("logs/report.txt"):
            result = on_host([BIN / "stap-flame", log])
            frames = re.findall(r"<title>(main|descend|leaf)\b[^<]*1,000", result.stdout)
            self.assertEqual((sorted(frames), result.stderr), (["descend"] * 3 + ["leaf", "main"], ""))


if __name__ == "__main__":
    unittest.main()
