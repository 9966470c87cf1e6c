"""Programs that Debian 12 lacks, from conda-forge."""

import functools
import shutil
from pathlib import Path

from harness import KERNELS, on_host


@functools.cache
def conda_prefix(package: str, *others: str) -> Path:
    """Installs a package, such as "python=3.14", beside the cached kernels."""
    prefix = KERNELS.parent / "conda" / package.replace("=", "-")
    if not (prefix / "bin").exists():
        assert shutil.which("micromamba"), "this test needs micromamba"
        on_host(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package, *others], timeout=1800)
    return prefix
