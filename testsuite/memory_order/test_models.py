"""Checks hand_over.pml with Spin, and that generated code has the exchanges that the model counts on."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

MODEL = Path(__file__).with_name("hand_over.pml")
STAP = Path(os.environ["SPILE_BUILD"]) / "bin/stap"


def mistakes(*macros):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["spin", *(f"-D{name}" for name in macros), "-a", MODEL], cwd=folder, check=True)
        subprocess.run(["gcc", "-w", "-DSAFETY", "-o", "pan", "pan.c"], cwd=folder, check=True)
        report = subprocess.check_output(["./pan", "-w16"], cwd=folder, text=True)
    return int(re.search(r"errors: (\d+)", report)[1]), "assertion violated" in report


def exchanges(arch):
    script = "global a, b probe timer.profile { a = b + 1; b = a }"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([STAP, "-a", arch, "-p4", "-m", "test", "-e", script], cwd=folder, check=True,
                       capture_output=True)
        return len(re.findall(rb"(?s)\xdb...\xe1\0\0\0", Path(folder, "test.ko").read_bytes()))


class Models(unittest.TestCase):
    def test_no_mistake_can_happen_and_each_could_with_plain_stores(self):
        for protocol in ("LOCK", "BANK", "LINK", "VACANCY"):
            with self.subTest(protocol):
                self.assertEqual((mistakes(protocol), mistakes(protocol, "PLAIN")), ((0, False), (1, True)))

    def test_only_code_for_arm64_pays_for_the_order(self):
        claims_of_a_slot = 1
        self.assertEqual(exchanges("x86_64"), claims_of_a_slot)
        self.assertGreaterEqual(exchanges("arm64"), claims_of_a_slot + 2)


if __name__ == "__main__":
    unittest.main()
