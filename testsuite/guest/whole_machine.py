"""A guest that boots as a real machine does: from an initramfs, into a root file system on a disk."""

import subprocess
from pathlib import Path
from typing import Sequence

from harness import kernel_file, new_folder, on_host
from processors import PROCESSOR

BOOT_TIMEOUT = 900.0


def make_disk(tree: Path, size: str) -> Path:
    disk = new_folder() / "disk"
    on_host(["/sbin/mke2fs", "-q", "-t", "ext4", "-d", tree, disk, size], timeout=BOOT_TIMEOUT)
    return disk


def copy_from_disk(disk: Path, folder: str) -> Path:
    """Gives a copy of a folder on a disk that was shut down."""
    copy = new_folder()
    on_host(["/sbin/debugfs", "-R", f"rdump {folder} .", disk], cwd=copy)
    return copy / Path(folder).name


class Machine:
    """Both kernels have NVMe and ext4 built in, so the disk needs no module."""

    def __init__(self, image: Path, disk: Path, arguments: str = "", options: Sequence[str] = (),
                 other_release: str = "") -> None:
        """`arguments` are for the kernel, and `options` for QEMU."""
        self._console = new_folder() / "console"
        emulated = "tsc=reliable no_timer_check nosoftlockup mitigations=off cryptomgr.notests lpj=10000000"
        kernel_line = f"console={PROCESSOR.console} quiet oops=panic panic=-1 root=/dev/nvme0n1 ro {emulated}"
        kernel_line += f" {arguments}"
        self._process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", f"qemu-system-{PROCESSOR.machine}", "-nodefaults", "-no-user-config"]
            + ["-no-reboot", "-display", "none", *PROCESSOR.qemu_options]
            + ["-accel", "tcg", "-m", "1024", "-serial", f"file:{self._console}"]
            + ["-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe"]
            + ["-device", "nvme,drive=disk,serial=root", "-kernel", str(kernel_file("/boot/vmlinuz-{}", other_release))]
            + ["-initrd", str(image), "-append", kernel_line, *options],
            stdin=subprocess.DEVNULL,
        )

    def console(self) -> str:
        return self._console.read_text(errors="replace") if self._console.exists() else ""

    def is_running(self) -> bool:
        return self._process.poll() is None

    def await_power_off(self) -> None:
        try:
            self._process.wait(BOOT_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.stop()
        if "reboot: Power down" not in self.console():
            raise AssertionError(f"the machine did not power off\n{self.console()[-6000:]}")

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
