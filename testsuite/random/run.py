#!/usr/bin/python3
"""Runs random programs in the interpreter and as BPF in a guest, and fails on any difference."""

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
    parser.add_argument("--huge", action="store_true", help="also run a handler of 2,000 lines")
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

    failures = comparison.check_seeds(range(options.seed, options.seed + options.count), options.shrink)
    if options.huge:
        failures += comparison.check_huge_handler()
    print(f"{options.count + options.huge} programs on Linux {options.kernel}: {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
