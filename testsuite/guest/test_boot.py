"""stap-onboot, on images in a test's own folder, and a boot from one into a tiny system."""

import re
import shutil

from harness import (BIN, IS_FOREIGN, SERIES, STAP, Test, as_if_installed, bundle, guest, kernel_file, new_folder,
                     on_host, release, shell_code, workload)
from kernels import fetch_kernel
from packages import HOUR, debian_root, packages
from processors import PROCESSOR
from whole_machine import Machine, copy_from_disk, make_disk

MARKS = f"""global marks, label = ""
probe begin {{ println(label) }}
probe kernel.function("{PROCESSOR.call_prefix}close") {{
  if ($regs->{PROCESSOR.argument_registers[0]} == 4242) println(++marks) }}
probe end {{ println("ended") }}"""


def onboot_in_guest(folder, words):
    """An image is made of the programs around its generator, so one for another processor is made on that."""
    root = debian_root(PROCESSOR.debian_name, "initramfs-tools-core", "bash", "dash", "coreutils", "findutils",
                       "grep", "sed", "gzip", "util-linux", "libc-bin", "debianutils", "diffutils", "dpkg", "mawk")
    (root / "usr/bin/awk").symlink_to("mawk")
    on_host(["tar", "-xf", *packages().glob("*.tar.gz"), "-C", root / "usr", "--strip-components=1"])
    shared = {"/proc": "proc", "/dev": "dev", "/sys": "sys", folder: "work", kernel_file("/boot"): "boot",
              kernel_file("/lib/modules"): "usr/lib/modules"}
    mounts = "".join(f"mkdir -p {inside}; mount --rbind {outside} {inside}; " for outside, inside in shared.items())
    command = shell_code(["chroot", ".", "env", "-C", "/work", "TMPDIR=/tmp", "stap-onboot", *words])
    return guest.run(["unshare", "--mount", "sh", "-ec",
                      f"cd {root}; {mounts} mkdir -p tmp; mount -t tmpfs none tmp; {command}"], timeout=HOUR)


def onboot(folder, *words, status=0):
    (folder / "config/scripts").mkdir(parents=True, exist_ok=True)
    (folder / "config/hooks").mkdir(exist_ok=True)
    settings = "MODULES=list\nBUSYBOX=n\nCOMPRESS=gzip\nCOMPRESSLEVEL=1\nRESUME=none\nFSTYPE=none\n"
    (folder / "config/initramfs.conf").write_text(settings)
    options = ["-r", release(), "--generator=initramfs-tools", "--config=config", "-o", "image"]
    if IS_FOREIGN:
        return onboot_in_guest(folder, [*options, *words])
    return on_host([*as_if_installed(), BIN / "stap-onboot", *options, *words], status, cwd=folder)


def tiny_system():
    tree = new_folder()
    for folder in ("dev", "proc", "run", "sbin", "sys", "var/log/spile"):
        (tree / folder).mkdir(parents=True)
    shutil.copy(workload("tiny_init.c", "-static"), tree / "sbin/init")
    (tree / "var/log/spile/my_marks.log").write_text("the last boot\n")
    return make_disk(tree, "64M")


class Boot(Test):
    def test_scripts_trace_a_boot_that_a_failing_one_cannot_stop(self):
        folder = new_folder()
        (folder / "image").write_text("the old image")
        (folder / "my marks.stp").write_text(MARKS)
        shutil.copy(bundle('probe begin { error("fell") }'), folder / "a_failure.ko")
        shutil.copy(bundle(BIN.parent / "share/spile/examples/scheduler/waits.stp"), folder / "waits.ko")
        label = "two words; $(and) 'more'"
        onboot(folder, "-G", f"label={label}", "a_failure.ko", "my marks.stp", "waits.ko")
        self.assertEqual((folder / "image.before-spile").read_text(), "the old image")

        disk = tiny_system()
        machine = Machine(folder / "image", disk)
        machine.await_power_off()
        self.assertRegex(machine.console(), r"(?s)a_failure did not start: .*ERROR: fell")

        logs = copy_from_disk(disk, "/var/log/spile")
        expected = [label, *map(str, range(1, 43)), "ended"]
        self.assertEqual((logs / "my_marks.log").read_text().splitlines(), expected)
        self.assertFalse((logs / "my_marks.log.messages").exists())
        self.assertEqual((logs / "previous/my_marks.log").read_text(), "the last boot\n")
        self.assertIn("ERROR: fell", (logs / "a_failure.log.messages").read_text())

        self.assertIn("udevd", (logs / "waits.log").read_text())
        report = on_host([BIN / "stap-critical-path", "--to=start-up", "--top=99", logs / "waits.log"]).stdout
        delay = re.search(r"([\d.]+) +[\d.]+% +slow-unit.* in \w*nanosleep.*\n +holding up start-up", report)
        self.assertTrue(delay, report)
        self.assertGreater(float(delay[1]), 1900)

    def test_a_mistake_leaves_the_image_alone(self):
        folder = new_folder()
        (folder / "image").write_text("the old image")
        (folder / "bad.stp").write_text("probe nonsense {")
        (folder / "cut.ko").write_bytes(bundle("probe begin { exit() }").read_bytes()[:-9])
        other = fetch_kernel("7.3" if SERIES == "6.1" else "6.1")
        script = 'probe kernel.trace("sched_switch") { exit() }'
        on_host([STAP, "-p4", "-m", "other", "-r", other, "-e", script], cwd=folder)
        for words, reason in (
            (["bad.stp"], "cannot compile bad.stp"),
            (["cut.ko"], "cannot use cut.ko"),
            (["other.ko"], f"built for kernel {other}"),
            (["-S", "big", "bad.stp"], "-S takes MB"),
            ([], "no script was named"),
        ):
            self.assertIn(reason, onboot(folder, *words, status=1).stderr)
        self.assertEqual([path.read_text() for path in folder.glob("image*")], ["the old image"])
