"""Spile's packages, for the processor of the kernel under test."""

import functools
from pathlib import Path

from harness import BIN, IS_FOREIGN, ROOT, new_folder, on_host
from kernels import STAP_KERNEL

HOUR = 3600


@functools.cache
def packages() -> Path:
    """The folder that holds them."""
    folder, build = new_folder(), BIN.parent / "arm64" if IS_FOREIGN else BIN.parent
    on_host(["ninja", "-C", build, "all", "static"], timeout=HOUR, cwd=ROOT)
    on_host(["cpack", "--config", build / "CPackConfig.cmake", "-B", folder], timeout=HOUR)
    return folder


def debian_root(architecture: str, *names: str) -> Path:
    """A new folder with these packages of Debian's, and what they depend on."""
    root = new_folder()
    on_host([STAP_KERNEL, "--unpack", architecture, root, *names], timeout=HOUR)
    return root
