"""What the tests must know of the processor of the kernel under test."""

import os
from dataclasses import dataclass


@dataclass
class Processor:
    name: str
    machine: str
    call_prefix: str  # of the kernel's function for a system call
    call_entry: str  # a function that all system calls pass
    interrupt_entry: str  # the kernel's first function for a timer's interrupt
    argument_registers: tuple[str, ...]  # the first members of struct pt_regs that hold those of a system call
    qemu_options: tuple[str, ...]
    console: str
    lseek: int  # that system call's number

    @property
    def debian_name(self) -> str:
        return self.name.replace("x86_64", "amd64")

    @property
    def libraries(self) -> str:
        return f"/lib/{self.machine}-linux-gnu"


X86_64 = Processor("x86_64", "x86_64", "__x64_sys_", "do_syscall_64", "asm_sysvec_apic_timer_interrupt", ("di", "si"),
                   ("-machine", "q35,smm=off,sata=off,smbus=off,i8042=off", "-cpu", "max,la57=off"), "ttyS0", 8)
ARM64 = Processor("arm64", "aarch64", "__arm64_sys_", "invoke_syscall", "el1h_64_irq", ("orig_x0", "regs[1]"),
                  ("-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off"), "ttyAMA0", 62)
PROCESSOR = ARM64 if os.environ.get("SPILE_KERNEL", "").endswith("-arm64") else X86_64
