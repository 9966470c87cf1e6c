"""Runs stap on this machine, in a folder of its own. A script that runs here must have only host handlers."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Union

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "guest"))

from kernels import fetch_kernel, kernel_cache  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SPILE_BUILD", ROOT / "build"))
STAP, STAPRUN = BUILD / "bin/stap", BUILD / "bin/staprun"

Word = Union[str, Path]


def once(body: str) -> str:
    return f"probe begin {{ {body}; exit() }}"


HELLO = once('println("hi")')


def release() -> str:
    """A kernel that is in the cache with its DWARF."""
    return fetch_kernel("6.1")


def boot_image() -> Path:
    return kernel_cache() / release() / "boot" / f"vmlinuz-{release()}"


class StapTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "TMPDIR": str(self.folder)}
        self.environment["SPILE_KERNELS"] = str(kernel_cache())

    def stap(
        self, *words: Word, status: int = 0, stdin: str = "", program: Word = STAP, **variables: str
    ) -> "subprocess.CompletedProcess[str]":
        result = subprocess.run([program, *words], input=stdin, capture_output=True, errors="surrogateescape",
                                timeout=240, cwd=self.folder, env=self.environment | variables, check=False)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def write(self, name: str, contents: Union[str, bytes]) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path
