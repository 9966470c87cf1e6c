"""The kernels that the tests use, which stap-kernel keeps in its cache."""

import functools
import os
import subprocess
from pathlib import Path

STAP_KERNEL = Path(__file__).resolve().parents[2] / "tools/stap-kernel/stap-kernel"

# Debian keeps the debug information and headers of its backports only for the last few series.
IMAGE_ONLY = {"5.10", "6.18"}


def kernel_cache() -> Path:
    """Also names the folder in the environment, so that a test which changes HOME still finds its kernel."""
    home_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.setdefault("SPILE_KERNELS", str(home_cache / "spile/kernels")))


@functools.cache
def fetch_kernel(series: str) -> str:
    """Gives the release. Only the first call on a machine downloads it."""
    parts = [] if series in IMAGE_ONLY or series.endswith("-rt") else ["dwarf", "headers"]
    return subprocess.check_output([str(STAP_KERNEL), series, *parts], text=True).strip()
