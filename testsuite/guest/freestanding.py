"""Builds a workload that has no C library, as a 64-bit and as a 32-bit program."""

import functools
from pathlib import Path

from harness import IS_FOREIGN, WORKLOADS, Word, new_folder, on_host, workload
from packages import debian_root

FLAGS = ("-nostdlib", "-static", "-fno-pie", "-fno-stack-protector", "-estart")


@functools.cache
def headers_of_32_bits() -> Path:
    if not IS_FOREIGN:
        return Path("/usr/include/x86_64-linux-gnu")
    return debian_root("armhf", "linux-libc-dev") / "usr/include/arm-linux-gnueabihf"


@functools.cache
def programs(source: Word = "many_calls.c") -> list[Path]:
    headers = f"-I{headers_of_32_bits()}"
    if not IS_FOREIGN:
        return [workload(source, width, *FLAGS, headers) for width in ("-m64", "-m32")]
    narrow = new_folder() / Path(str(source)).stem
    on_host(["clang-19", "--target=armv7-linux-gnueabihf", "-fuse-ld=lld-19", "-ffreestanding", "-O2", "-w",
             *FLAGS[:-1], "-Wl,--entry=start,--image-base=0x400000", headers, "-o", narrow,
             WORKLOADS / str(source)])
    return [workload(source, *FLAGS), narrow]
