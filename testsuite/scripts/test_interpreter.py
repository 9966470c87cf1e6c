#!/usr/bin/python3 -B
"""Runs the scripts that need no kernel on this machine, in staprun's interpreter."""

import os
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "guest"))

import conformance  # noqa: E402
import harness  # noqa: E402

# Shows that these scripts need no privilege, and keeps a wrong placement from loading BPF here.
WITHOUT_PRIVILEGE = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def launch(command):
    return harness.on_host([*WITHOUT_PRIVILEGE, *command], status=None, timeout=60)


class Interpreted(harness.Test):
    def check(self, script):
        self.assertNotIn("BPF", script.check(self, [], launch))


conformance.add_tests(
    Interpreted, [script for script in conformance.scripts() if not script.needs_kernel], Interpreted.check
)

if __name__ == "__main__":
    unittest.main()
