"""What the tests must know of the processor of the kernel under test."""

import os
from dataclasses import dataclass


@dataclass
class Processor:
    name: str
    machine: str
    call_prefix: str  # of the kernel's function for a system call
    call_entry: str  # a function that all system calls pass
    argument_registers: tuple[str, ...]  # the first members of struct pt_regs that hold those of a system call

    @property
    def libraries(self) -> str:
        return f"/lib/{self.machine}-linux-gnu"


X86_64 = Processor("x86_64", "x86_64", "__x64_sys_", "do_syscall_64", ("di", "si"))
ARM64 = Processor("arm64", "aarch64", "__arm64_sys_", "invoke_syscall", ("orig_x0", "regs[1]"))
PROCESSOR = ARM64 if os.environ.get("SPILE_KERNEL", "").endswith("-arm64") else X86_64
