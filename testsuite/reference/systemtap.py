"""Debian's SystemTap as a black box: builds its modules, and runs one beside Spile in a guest."""

import functools
import hashlib
import shlex
import shutil
from pathlib import Path
from typing import Optional, Sequence

from harness import KERNELS, STAPRUN, Guest, Word, as_if_installed, new_folder, on_host, release

MODULES = KERNELS.with_name("systemtap")
RUNNERS = {"spile": STAPRUN, "systemtap": Path("/usr/bin/staprun")}
BUILD_TIMEOUT = 3600.0


@functools.cache
def runtime() -> Path:
    """As packaged, SystemTap 4.8 builds nothing for later 6.1 kernels, which renamed a function that it calls."""
    folder = MODULES / "runtime"
    if not folder.exists():
        mended = new_folder() / "runtime"
        shutil.copytree("/usr/share/systemtap/runtime", mended)
        renaming = r's/(&|"|define |= )task_work_cancel\b/\1task_work_cancel_func/'
        on_host(["sed", "-i", "-E", renaming, mended / "stp_task_work.c"])
        MODULES.mkdir(parents=True, exist_ok=True)
        shutil.move(mended, folder)
    return folder


def module(words: Sequence[Word]) -> Optional[Path]:
    """SystemTap's module for this command line, or None if it refuses. Either takes seconds, so both are kept."""
    folder = MODULES / release() / hashlib.sha256(shlex.join(map(str, words)).encode()).hexdigest()[:16]
    messages = folder / "messages"
    if not messages.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # Under emulation the handlers take more of the time than SystemTap would allow.
        command: list[Word] = [
            *as_if_installed(debug_files=True), "env", f"SYSTEMTAP_DIR={MODULES / 'cache'}", "DEBUGINFOD_URLS=",
            "/usr/bin/stap", "-R", runtime(), "-r", release(), "-DSTP_NO_OVERLOAD", "-v", "-p4", "-m", "theirs", *words]
        messages.write_text(on_host(command, None, folder, timeout=BUILD_TIMEOUT).stderr)
    return next(folder.glob("*.ko"), None)


def watch(guest: Guest, scripts: dict[str, Path], command: Sequence[Word], results: Path, *, before: float = 2,
          after: float = 0, file: str = "", assignments: Sequence[str] = ()) -> None:
    """Has each tool's script watch one run of `command`. What a tool printed is then in `results`, under its name."""
    tools = [str(word) for tool, script in scripts.items() for word in (tool, RUNNERS[tool], script)]
    folder = new_folder()
    settings = {"BEFORE": before, "AFTER": after, "FILE": file, "RESULTS": folder, "SETTINGS": " ".join(assignments)}
    guest.run(["env", *(f"{name}={value}" for name, value in settings.items()), Path(__file__).with_name("watch"),
               *tools, "--", *command], timeout=1200)
    shutil.copytree(folder, results, dirs_exist_ok=True)
