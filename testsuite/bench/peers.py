"""The newest bpftrace and SystemTap that Debian has, in a root of their own under the build folder."""

import functools
from pathlib import Path

from harness import BIN, ROOT, Word, on_host, release

PEERS = BIN.parent / "peers"
LIBRARIES = PEERS / "usr/lib/x86_64-linux-gnu"
LOADER = LIBRARIES / "ld-linux-x86-64.so.2"
STAPRUN, STAPIO = PEERS / "usr/bin/staprun", PEERS / "usr/lib/systemtap/stapio"


@functools.cache
def unpack() -> None:
    """Remove the folder to get newer ones."""
    complete = PEERS / "complete"
    if complete.exists():
        return
    on_host([ROOT / "tools/stap-kernel/stap-kernel", "--unpack", "amd64/sid", PEERS, "bpftrace", "systemtap"],
            timeout=3600)
    # These two start each other, so they must find their own libraries. Neither needs to be set-id.
    for program in (STAPRUN, STAPIO):
        program.chmod(0o755)
        on_host(["patchelf", "--set-interpreter", LOADER, program])
        on_host(["patchelf", "--force-rpath", "--set-rpath", LIBRARIES, program])
    complete.touch()


def program(name: str) -> list[Word]:
    return [LOADER, "--library-path", LIBRARIES, PEERS / "usr/bin" / name]


def systemtap_compiler(cache: Path) -> list[Word]:
    shared = PEERS / "usr/share/systemtap"
    # SystemTap 5.6 calls a function that Linux 7.3 has dropped. The scripts here never ask for a user.
    mending = ["-Dtask_euid=task_uid"] if release().startswith("7.") else []
    return ["env", f"SYSTEMTAP_DIR={cache}", f"SYSTEMTAP_TAPSET={shared}/tapset", f"SYSTEMTAP_RUNTIME={shared}/runtime",
            "XDG_DATA_DIRS=/nonexistent", "DEBUGINFOD_URLS=", *program("stap"), "-DSTP_NO_OVERLOAD",
            "-DMAXSKIPPED=1000000", "-I", Path(__file__).with_name("for_systemtap"), *mending]


def systemtap_runner() -> list[Word]:
    return ["env", f"SYSTEMTAP_STAPIO={STAPIO}", f"SYSTEMTAP_STAPRUN={STAPRUN}", STAPRUN]


def version(name: str) -> str:
    said = on_host([*program(name), "-V"])
    return (said.stdout + said.stderr).splitlines()[0]
