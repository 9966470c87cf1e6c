"""Builds scripts and workloads on this machine, and runs them in a guest that many tests share."""

import atexit
import functools
import itertools
import os
import select
import shlex
import shutil
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Sequence, Union

from kernels import fetch_kernel, kernel_cache
from processors import ARM64, PROCESSOR

Word = Union[str, int, Path]
Command = Union[str, Sequence[Word]]  # shell code, or a program and its arguments

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SPILE_BUILD", ROOT / "build")).resolve() / "bin"
STAP, STAPRUN, STAP_VM = BIN / "stap", BIN / "staprun", BIN / "stap-vm"
IS_FOREIGN = PROCESSOR is ARM64  # the tests themselves run on x86-64
if IS_FOREIGN:
    STAPRUN = BIN.parent / "lib/spile/arm64/staprun"
WORKLOADS = ROOT / "testsuite/guest/workloads"
KERNELS = kernel_cache()
SERIES = os.environ.get("SPILE_KERNEL", "6.1")
ON_MODULES = os.environ.get("SPILE_RUNTIME") == "kernel"
RUNTIME_OPTIONS = ["--runtime=kernel"] if ON_MODULES else []
BACK_END = "module" if ON_MODULES else "BPF"  # as `staprun -v` names it
SCRIPT_FILES = "/proc/systemtap/test" if ON_MODULES else "/var/tmp/systemtap-root/test"  # those of procfs probes

os.environ.setdefault("SPILE_CHECK_IR", "1")  # stap then validates the IR, with its types, after each pass

# Generous, as it only bounds a hang: emulation on a busy machine is very slow.
TIMEOUT = 240.0

# The one folder in which the guest's writes reach this machine.
WORK = Path(tempfile.mkdtemp(prefix="spile-test."))
atexit.register(shutil.rmtree, WORK, ignore_errors=True)
_serial_numbers = itertools.count()


@dataclass
class Result:
    status: int
    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="surrogateescape")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="surrogateescape")

    def expect(self, status: Optional[int], command: Command) -> "Result":
        if status is not None and self.status != status:
            raise AssertionError(
                f"{shell_code(command)}\nexited with {self.status}, not {status}\n"
                f"--- stdout\n{self.stdout[-4000:]}--- stderr\n{self.stderr[-4000:]}"
            )
        return self


def shell_code(command: Command) -> str:
    return command if isinstance(command, str) else shlex.join(map(str, command))


def new_folder() -> Path:
    """An empty folder that both sides can write. The guest caches files, so never rewrite one."""
    folder = WORK / str(next(_serial_numbers))
    folder.mkdir()
    return folder


def on_host(
    command: Sequence[Word],
    status: Optional[int] = 0,
    cwd: Optional[Path] = None,
    stdin: bytes = b"",
    timeout: float = TIMEOUT,
) -> Result:
    """Runs a program on this machine. It must not load probes."""
    done = subprocess.run(list(map(str, command)), cwd=cwd, input=stdin, capture_output=True, timeout=timeout)
    return Result(done.returncode, done.stdout, done.stderr).expect(status, command)


def release() -> str:
    return fetch_kernel(SERIES)


def kernel_file(path: str, other_release: str = "") -> Path:
    """A file of the kernel under test, by the path that it would have if installed. {} stands for its release."""
    kernel = other_release or release()
    return KERNELS / kernel / path.format(kernel).lstrip("/")


def as_if_installed(debug_files: bool = False) -> list[Word]:
    """Goes before a command that looks for the kernel under test only where its packages would put it."""
    layer = new_folder()
    (layer / "modules").mkdir()
    (layer / "modules" / release()).symlink_to(kernel_file("/lib/modules/{}"))
    mounts = 'mount --bind "$0" /boot; mount -t overlay -o "lowerdir=$1:/usr/lib" none /usr/lib; shift; exec "$@"'
    # The System.map in /boot is only a note that points to the debug package.
    boot = kernel_file("/usr/lib/debug/boot" if debug_files else "/boot")
    layers = f"{layer}:{kernel_file('/usr/lib')}" if debug_files else str(layer)
    return ["unshare", "--map-root-user", "--mount", "sh", "-ec", mounts, boot, layers]


@functools.cache
def without_dwarf() -> str:
    """The option under which stap finds the kernel's image and configuration, but no debug package."""
    root = new_folder()
    (root / "boot").mkdir()
    for name in ("vmlinuz", "config"):
        shutil.copy(kernel_file(f"/boot/{name}-{{}}"), root / "boot")
    if ON_MODULES:
        (root / "lib/modules" / release()).mkdir(parents=True)
        (root / "lib/modules" / release() / "build").symlink_to(kernel_file("/lib/modules/{}/build"))
    return f"--sysroot={root}"


def binary_tool(name: str) -> Word:
    """A program of binutils, for the guest's processor."""
    return kernel_file(f"/usr/bin/{PROCESSOR.machine}-linux-gnu-{name}") if IS_FOREIGN else name


def compiler_command(compiler: str) -> list[Word]:
    """For another processor, GCC comes with the kernel's headers and has no C++, so clang stands in for g++."""
    if not IS_FOREIGN:
        return [compiler]
    common = [f"--sysroot={BIN.parent / 'arm64-sysroot'}", "-mbranch-protection=standard", "-idirafter", "/usr/include"]
    if compiler == "gcc":
        return [next(kernel_file("/usr/bin").glob("aarch64-linux-gnu-gcc-[0-9]*")), *common]
    return ["clang++-19" if compiler == "g++" else compiler, "--target=aarch64-linux-gnu",
            "-fuse-ld=lld-19", *common]


@functools.cache
def workload(source: Union[str, Path], *flags: str, compiler: str = "gcc") -> Path:
    """Builds a file (a name in workloads/, or a path) once, into a program named after it."""
    path = WORKLOADS / source
    program = new_folder() / path.stem
    on_host([*compiler_command(compiler), "-g", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", program, path, *flags])
    return program


def bundle(script: Union[str, Path], *options: Word) -> Path:
    """Compiles a script's text or file for the guest's kernel. `options` may hold its arguments."""
    folder = new_folder()
    source: list[Word] = [script] if isinstance(script, Path) else ["-e", script]
    built = on_host([STAP, "-r", release(), "-p4", "-m", "test", *RUNTIME_OPTIONS, *source, *options], cwd=folder)
    return folder / built.stdout.splitlines()[-1]


class Guest:
    """Boots when it is first needed, and again after a command has hung it or faulted its kernel."""

    _FAULT_TAINTS = 1 << 5 | 1 << 7 | 1 << 9  # a bad page, an oops, a warning

    def __init__(self, *options: Word) -> None:
        """`options` are those of stap-vm."""
        self._options = options
        self._process: Optional[subprocess.Popen[bytes]] = None
        atexit.register(self.stop)

    def run(self, command: Command, status: Optional[int] = 0, timeout: float = TIMEOUT) -> Result:
        """Runs `command` as root in a new folder. Fails unless it exits with `status` (None for any)."""
        folder = new_folder()
        job = folder.with_suffix(".job")
        code = command if isinstance(command, str) else "exec " + shell_code(command)
        job.write_text(f"cd {shlex.quote(str(folder))}\n{code}\n", errors="surrogateescape")
        answer = self._ask(job, timeout)
        outputs = [Path(f"{job}.{stream}") for stream in ("out", "err")]
        out, err = (path.read_bytes() if path.exists() else b"" for path in outputs)
        if not answer or answer[1] & self._FAULT_TAINTS:
            trouble = "faulted the kernel" if answer else f"lost the guest, or ran for over {timeout:.0f} s"
            said = (out[-2000:] + err[-2000:]).decode(errors="replace")
            raise AssertionError(f"{shell_code(command)}\n{trouble}\n{said}{self.stop(bool(answer))}")
        return Result(answer[0], out, err).expect(status, command)

    def stap(
        self,
        script: Union[str, Path],
        *options: Word,
        command: Optional[Command] = None,
        staprun: Sequence[Word] = (),
        status: Optional[int] = 0,
        timeout: float = TIMEOUT,
    ) -> Result:
        """Compiles `script` here with `options`, and runs it in the guest with `command` as its -c."""
        target = ["-c", shell_code(command)] if command else []
        return self.run([STAPRUN, *staprun, *target, bundle(script, *options)], status, timeout)

    def stop(self, responsive: bool = False) -> str:
        """Ends the guest, and returns what stap-vm and the console said."""
        process, self._process = self._process, None
        if process is None:
            return ""
        if not responsive:
            process.terminate()
        try:
            process.communicate(timeout=20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()
        return self._log.read_text(errors="replace")

    def _ask(self, job: Path, timeout: float) -> list[int]:
        self._process = self._process or self._boot()
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            requests.write(bytes(job) + b"\n")
        except BrokenPipeError:
            return []
        if not select.select([answers], [], [], timeout)[0]:
            return []
        return [int(word) for word in answers.readline().split()]

    def _boot(self) -> "subprocess.Popen[bytes]":
        self._log = new_folder() / "log"
        command = [STAP_VM, "-k", release(), "-w", WORK, *self._options, "--", ROOT / "testsuite/guest/serve"]
        with self._log.open("wb") as log:
            return subprocess.Popen(
                list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0
            )


guest = Guest("--append", os.environ.get("SPILE_APPEND", ""))
parallel_guest = Guest("--parallel")


class Test(unittest.TestCase):
    maxDiff = None
