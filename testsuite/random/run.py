#!/usr/bin/python3
"""Runs random programs in an evaluator, in the interpreter and as BPF in a guest, and fails on any difference."""

import argparse
import os
import sys
from pathlib import Path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", "--kernel", default="6.1", help="the guest's kernel series")
    parser.add_argument("--build", help="the build folder")
    parser.add_argument("-n", "--count", type=int, default=20, help="how many programs")
    parser.add_argument("-s", "--seed", type=int, default=1, help="that of the first program")
    parser.add_argument("--huge", action="store_true", help="also run a handler of 2,000 lines, and extreme variances")
    parser.add_argument("--no-guest", action="store_true", help="only compare the interpreter with the evaluator")
    parser.add_argument("--shrink", action="store_true", help="cut each failing program down")
    parser.add_argument("--runtime", choices=["bpf", "kernel"], default="bpf", help="kernel: use modules")
    options = parser.parse_args()

    # The harness reads these when it is imported.
    os.environ["SPILE_KERNEL"] = options.kernel
    os.environ["SPILE_RUNTIME"] = options.runtime
    if options.build:
        os.environ["SPILE_BUILD"] = options.build
    sys.path.append(str(Path(__file__).resolve().parents[1] / "guest"))
    import comparison

    check = comparison.interpret if options.no_guest else comparison.compare
    failures = comparison.check_seeds(range(options.seed, options.seed + options.count), check, options.shrink)
    if options.huge:
        failures += comparison.check_extremes(check)
    place = "in the interpreter" if options.no_guest else f"on Linux {options.kernel}"
    print(f"{options.count + 2 * options.huge} programs {place}: {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
