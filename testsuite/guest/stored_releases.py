"""What earlier releases wrote, from the archives in testsuite/releases."""

import functools
import struct
import tarfile
import zlib
from pathlib import Path

from harness import ROOT, new_folder

# The stored bundles probe a program in this folder, which only a guest has.
PROGRAM_FOLDER = Path("/dev/shm/spile-release")

_HEADER = struct.Struct("<8sIIQ")  # as docs/bundle.md gives it
_COUNT = struct.Struct("<Q")


@functools.cache
def releases() -> list[Path]:
    """A folder for each release."""
    folders = []
    for path in sorted(ROOT.glob("testsuite/releases/*.tar.xz")):
        folders.append(new_folder() / path.name.removesuffix(".tar.xz"))
        with tarfile.open(path) as archive:
            archive.extractall(folders[-1])
    assert folders, "no release is stored"
    return folders


def stored(pattern: str) -> list[Path]:
    found = [path for folder in releases() for path in sorted(folder.glob(pattern))]
    assert found, f"no release has {pattern}"
    return found


def for_any_kernel(bundle: Path) -> Path:
    """A copy without the kernel's release and build id, which are the second and third strings of a bundle.

    Debian replaces its kernels every few weeks. The stored scripts use none of the kernel's structures, so their
    code is right for any of them.
    """
    data = bundle.read_bytes()
    magic, version, _, _ = _HEADER.unpack_from(data)
    ends = [_HEADER.size]
    for _ in range(3):
        ends.append(ends[-1] + _COUNT.size + _COUNT.unpack_from(data, ends[-1])[0])
    body = data[ends[0]:ends[1]] + 2 * _COUNT.pack(0) + data[ends[3]:]
    copy = new_folder() / bundle.name
    copy.write_bytes(_HEADER.pack(magic, version, zlib.crc32(body), len(body)) + body)
    return copy
