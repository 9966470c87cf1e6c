"""Lets tests run staprun on this machine, where it must not be able to load BPF."""

import os
from typing import Sequence

from harness import STAPRUN, Word


def local_staprun(*arguments: Word) -> Sequence[Word]:
    """The command line of a staprun that has no capabilities, even for root."""
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    return [*drop, STAPRUN, *arguments]
