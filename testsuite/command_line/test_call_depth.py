#!/usr/bin/python3 -B
"""BPF allows eight nested calls. A handler with a loop takes three, which leaves five for the library."""

import re
import subprocess
import unittest

from running import BIN


def calls_in(path):
    """Maps each function to those that it calls, or gives to bpf_loop."""
    text = subprocess.run(["llvm-objdump-19", "-dr", path], capture_output=True, text=True, check=True).stdout
    _, *parts = re.split(r"(?m)^Disassembly of section \.text\.(\w+):$", text)
    return {name: re.findall(r"R_BPF_\w+\s+(?:\.text\.)?(\w+)", code) for name, code in zip(parts[::2], parts[1::2])}


class CallDepth(unittest.TestCase):
    def test_the_longest_chain_of_routines(self):
        for arch in "x86_64", "arm64":
            with self.subTest(arch):
                self.check_longest_chain(BIN.parent / "runtime/bpf" / arch)

    def check_longest_chain(self, objects):
        calls = {name: called for path in objects.glob("*.bpf.o") for name, called in calls_in(path).items()}

        def chain(name):
            return [name, *max((chain(each) for each in calls[name] if each in calls), key=len, default=[])]

        longest = max(map(chain, calls), key=len)
        self.assertEqual(len(longest), 5, longest)


if __name__ == "__main__":
    unittest.main()
