#!/usr/bin/python3 -B
"""Runs the guest tests. See testsuite/README.md."""

import argparse
import os
import sys
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent


class TimedResult(unittest.TextTestResult):
    """Notes each slow test, as CI's time is short, and shows a failure at once, in case the run is cut off."""

    _shown = 0, 0

    def printErrors(self) -> None:
        self.printErrorList("ERROR", self.errors[self._shown[1]:])
        for test, _ in self.failures + self.errors:
            print(f"\nFailed: {test.id()}", end="", file=sys.stderr)
        print(file=sys.stderr)

    def startTest(self, test: unittest.TestCase) -> None:
        self._began = time.monotonic()
        super().startTest(test)

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        super().printErrorList("FAIL", self.failures[self._shown[0]:])
        super().printErrorList("ERROR", self.errors[self._shown[1]:])
        self._shown = len(self.failures), len(self.errors)
        seconds = time.monotonic() - self._began
        if self.showAll and seconds >= 5:
            print(f"    took {seconds:.0f} s", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", "--kernel", default="6.1", metavar="SERIES", help="the guest's kernel (6.1)")
    parser.add_argument("--build", default=HERE.parents[1] / "build", help="the build folder")
    parser.add_argument("--long", action="store_true", help="run long_*.py, which CI has no time for")
    parser.add_argument("--runtime", choices=["bpf", "kernel"], default="bpf", help="kernel: use modules")
    parser.add_argument("--append", default="", metavar="WORDS", help="for the shared guest's kernel")
    parser.add_argument("-q", "--quiet", action="store_true", help="name only the tests that fail")
    parser.add_argument("names", nargs="*", help="a test's file, or part of its FILE.CLASS.METHOD name")
    arguments = parser.parse_args()
    os.environ.update(SPILE_KERNEL=arguments.kernel, SPILE_BUILD=str(arguments.build))
    os.environ.update(SPILE_RUNTIME=arguments.runtime, SPILE_APPEND=arguments.append)

    loader = unittest.TestLoader()
    patterns = [f"{Path(name).stem}.*" if name.endswith(".py") else f"*{name}*" for name in arguments.names]
    loader.testNamePatterns = patterns or None
    tests = loader.discover(str(HERE), "long_*.py" if arguments.long else "test_*.py")
    result = unittest.TextTestRunner(verbosity=1 if arguments.quiet else 2, resultclass=TimedResult).run(tests)
    if result.skipped or not result.testsRun:
        print("FAILED: a test was skipped, or none ran", file=sys.stderr)
        return 1
    return 0 if result.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main())
