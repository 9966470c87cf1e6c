#!/usr/bin/python3 -B
"""Stores what a release writes, as VERSION.tar.xz and VERSION.schema.

SPILE_BUILD names that release's build folder.

    record.py VERSION
"""

import shlex
import shutil
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "guest"))

from conformance import scripts  # noqa: E402
from harness import BIN, STAP, as_if_installed, bundle, guest, new_folder, on_host, release  # noqa: E402
from harness import without_dwarf, workload  # noqa: E402
from schema import listing  # noqa: E402
from stored_releases import PROGRAM_FOLDER  # noqa: E402

# The other topics would add minutes in a guest, and no part of the format.
KERNEL_TOPICS = ("aggregates", "arrays", "globals", "statements")

# This runs in the mount namespace of as_if_installed(), so that the machine's boot files stay as they are.
INSTALL_ON_BOOT = """
    config=$(cat "/boot/config-$2")
    for folder in /boot /var/log /etc/initramfs-tools; do mount -t tmpfs none $folder; done
    echo "$config" >"/boot/config-$2"
    mkdir -p /etc/initramfs-tools/{hooks,scripts} /var/lib/spile; mount --bind "$1" /var/lib/spile
    printf 'MODULES=list\\nBUSYBOX=n\\nCOMPRESS=gzip\\nRESUME=none\\n' >/etc/initramfs-tools/initramfs.conf
    touch "/boot/initrd.img-$2"
    "$3" -r "$2" --generator initramfs-tools -T 60 -G 'label=two words' "$4"
"""


def record_language(folder: Path) -> None:
    for script in scripts():
        text = script.path.read_text()
        if script.needs_kernel or "# command:" in text or "# status:" in text or "-G" in text:
            continue
        placements: dict[str, list[str]] = {"interpreted": []} if script.path.parent.name != "probes" else {}
        if script.path.parent.name in KERNEL_TOPICS:
            placements["in_kernel"] = ["--force-kernel"]
        for placement, options in placements.items():
            built = script.build(["-r", release(), *options])
            (folder / placement).mkdir(exist_ok=True)
            shutil.copy(built, folder / placement / f"{script.name}.ko")
            shutil.copy(script.path.with_suffix(".out"), folder / placement / f"{script.name}.out")


def record_events(folder: Path) -> None:
    (folder / "events").mkdir()
    PROGRAM_FOLDER.mkdir()
    try:
        program = shutil.copy(workload(HERE / "events/known_calls.c"), PROGRAM_FOLDER)
        shutil.copy(program, folder / "events")
        for script in HERE.glob("events/*.stp"):
            # Without DWARF, a kernel function goes by its name and not by its place in one build.
            shutil.copy(bundle(script, without_dwarf(), program), folder / "events" / f"{script.stem}.ko")
            shutil.copy(script.with_suffix(".out"), folder / "events")
    finally:
        shutil.rmtree(PROGRAM_FOLDER)


def record_logs(folder: Path) -> None:
    examples = BIN.parent / "share/spile/examples"
    (folder / "logs").mkdir()
    chain = [str(workload("wait_chain.c")), "leaf"]
    slept = guest.stap(examples / "scheduler/waits.stp", command=chain, staprun=["-o", folder / "logs/waits.log"])
    (folder / "logs/slept_us").write_text(slept.stdout)
    program = workload(HERE / "events/known_calls.c")
    forms = {"folded": ("fold_ustack(ubacktrace())", "%s %d"), "report": ("sprint_ubacktrace()", "%s%d")}
    for form, (key, layout) in forms.items():
        script = f"""global seen probe process("{program}").function("leaf") {{ seen[{key}]++ }}
            probe end {{ foreach (count = stack in seen) printf("{layout}\\n", stack, count) }}"""
        (folder / f"logs/{form}.txt").write_text(guest.stap(script, command=[program]).stdout)


def record_boot_installation(folder: Path) -> None:
    work = new_folder()
    on_host([STAP, "-p4", "-m", "greeting", "-e", 'global label = "" probe oneshot { println(label) }'], cwd=work)
    words = [str(word) for word in (folder, release(), BIN / "stap-onboot", work / "greeting.ko")]
    on_host([*as_if_installed(), "bash", "-ec", f"set -- {shlex.join(words)}\n{INSTALL_ON_BOOT}"])
    # This link names the place where Spile is installed, so a test makes its own.
    (folder / "onboot" / release() / "staprun").unlink()


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry


def main(version: str) -> None:
    folder = new_folder()
    for record in (record_language, record_events, record_logs, record_boot_installation):
        record(folder)
    with tarfile.open(HERE / f"{version}.tar.xz", "w:xz") as archive:
        archive.add(folder, ".", filter=without_owner)
    # The listing is of this checkout, so recording an earlier release again must leave that release's alone.
    if not (schema := HERE / f"{version}.schema").exists():
        schema.write_text("\n".join(listing()) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
