"""Debian's servers, unpacked rather than installed, which would start them on this machine."""

import functools
from pathlib import Path

from harness import new_folder, on_host


@functools.cache
def unpacked(*packages: str) -> Path:
    """A folder that holds the packages' files, from `usr` down."""
    downloads, root = new_folder(), new_folder()
    on_host(["apt-get", "download", *packages], cwd=downloads, timeout=1800)
    for package in downloads.glob("*.deb"):
        on_host(["dpkg-deb", "-x", package, root])
    return root
