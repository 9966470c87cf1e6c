#!/usr/bin/python3 -B
"""Runs Spile, SystemTap and bpftrace side by side, checks their answers, and prints what each costs."""

import argparse
import functools
import os
import sys
from pathlib import Path

from cases import CASES

OVERALL = ["compile", "start", "examples", "rate", "sharing", "growth", "merge", "editor"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("-k", "--kernel", default="6.1", metavar="SERIES", help="the guest's kernel (6.1)")
    parser.add_argument("-t", "--tracer", action="append", help="spile, spile-module, systemtap or bpftrace")
    parser.add_argument("names", nargs="*", help=f"scripts, or any of {', '.join(OVERALL)} (all)")
    arguments = parser.parse_args()

    # The harness reads this when it is imported.
    os.environ["SPILE_KERNEL"] = arguments.kernel
    sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("guest", "command_line")]
    os.environ["SPILE_CHECK_IR"] = ""  # users do not pay for that
    import editing
    import measures
    import peers
    import scaling
    from tracers import TRACERS

    tables = {case.name: functools.partial(measures.cost_per_event, case=case) for case in CASES}
    overall = (measures.compile_time, measures.start_and_exit, scaling.starts, measures.lossless_rate,
               measures.one_key_for_all, scaling.growth, scaling.merging, editing.answers)
    tables |= {name: functools.partial(measure) for name, measure in zip(OVERALL, overall)}
    tracers = {tracer.name: tracer for tracer in TRACERS}
    for asked, known in ((arguments.names, list(tables)), (arguments.tracer or [], list(tracers))):
        for name in set(asked) - set(known):
            parser.error(f"nothing is called {name}; choose from {', '.join(known)}")

    chosen = [tracers[name] for name in arguments.tracer or tracers]
    for peer in filter(None, (tracer.peer for tracer in chosen)):
        peers.unpack()
        print(peers.version(peer))
    print(f"Linux {arguments.kernel}; for a script, the instructions that it adds to each event")
    print(" " * 36 + "".join(f"{tracer.name:>18}" for tracer in chosen), flush=True)
    outcomes = [measures.print_rows(chosen, tables[name]) for name in arguments.names or tables]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
