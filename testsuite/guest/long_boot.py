"""Real Debian systems that boot with scripts in their initramfs, and run scripts as services."""

import re
import shutil

from debian import Debian
from harness import BIN, Test, bundle, on_host, release
from whole_machine import copy_from_disk

DELAY_SECONDS = 25
WAITS = BIN.parent / "share/spile/examples/scheduler/waits.stp"
EXECS = """probe kernel.trace("sched_process_exec") { println(pid(), " ", execname()) }
probe end { println("ended") }"""
MODULE = "function answer:long() %{ STAP_RETURN(42); %} probe begin { println(answer()) } " + EXECS


def add_unit(system, name, command, after):
    system.write(
        f"etc/systemd/system/{name}.service",
        f"[Unit]\nAfter={after}\n[Service]\nType=oneshot\nExecStart={command}\n"
        "[Install]\nWantedBy=multi-user.target\n",
    )
    system.inside(["systemctl", "enable", name])


def onboot(system, *words, status=0):
    return system.inside(["stap-onboot", "-r", release(), *words], status)


def holds_scripts(system):
    return "spile-onboot" in system.inside(["lsinitramfs", f"/boot/{system.image.name}"]).stdout


class WholeBoot(Test):
    def boot_with_scripts(self, make_image, sign):
        system = Debian(release())
        system.inside(make_image)
        plain = system.image.read_bytes()
        for name, script, options in (("waits", WAITS, []), ("execs", EXECS, []),
                                      ("module", MODULE, ["-g", "--runtime=kernel"])):
            shutil.copy(bundle(script, *options), system.root / f"{name}.ko")
        shutil.copy(bundle('probe begin { error("fell") }'), system.root / "failure.ko")
        for name, program in (("planted", "sleep"), ("goal", "true")):
            shutil.copy(system.root / "usr/bin" / program, system.root / "usr/bin" / name)
        add_unit(system, "planted", f"planted {DELAY_SECONDS}", after="basic.target")
        add_unit(system, "goal", "goal", after="planted.service")
        onboot(system, "/waits.ko", "/execs.ko", "/failure.ko", "/module.ko")
        self.assertEqual(system.image.with_name(system.image.name + ".before-spile").read_bytes(), plain)
        self.assertIn(sign, system.inside(["lsinitramfs", f"/boot/{system.image.name}"]).stdout)

        self.addCleanup(system.boot().stop)
        self.assertEqual(system.await_boot(), "running")
        system.ssh("staprun -d waits")
        system.power_off()
        logs = copy_from_disk(system.disk, "/var/log/spile")
        self.assertEqual([path.name for path in logs.glob("*.messages")], ["failure.log.messages"])

        for name in ("execs.log", "module.log"):
            lines = (logs / name).read_text().splitlines()
            programs = [line.split()[-1] for line in lines]
            first_process = max(i for i, line in enumerate(lines) if line in ("1 init", "1 systemd"))
            self.assertIn("systemd-udevd", programs[:first_process])
            self.assertIn("systemd-journal", programs[first_process:])
            self.assertEqual((programs.count("planted"), lines[-1]), (1, "ended"))
        self.assertEqual(lines[0], "42")

        report = on_host([BIN / "stap-critical-path", "--to", "goal", "--top=999", logs / "waits.log"]).stdout
        print("\n".join(report.splitlines()[:12]))
        longest_wait = re.search(r"([\d.]+) +[\d.]+% +(.*) waited for (?!a CPU)", report)
        self.assertIn("planted", longest_wait[2], report)
        self.assertAlmostEqual(float(longest_wait[1]) / 1000, DELAY_SECONDS, delta=1)

        onboot(system, "--undo")
        self.assertEqual(system.image.read_bytes(), plain)
        self.assertEqual(system.inside("find /boot /etc /usr/lib/dracut -name '*spile*'").stdout, "")

    def test_initramfs_tools(self):
        self.boot_with_scripts(f"update-initramfs -c -k {release()}", sign="init-top/00-spile")

    def test_dracut(self):
        self.boot_with_scripts(f"dracut /boot/initrd.img-{release()} {release()}", sign="cmdline/00-spile")


class Images(Test):
    def test_scripts_survive_an_update_and_no_image_is_lost(self):
        system = Debian(release())
        shutil.copy(bundle(EXECS), system.root / "execs.ko")
        self.assertIn("there is no /boot/initrd.img", onboot(system, "/execs.ko", status=1).stderr)
        system.inside(f"update-initramfs -c -k {release()}")
        system.image.chmod(0o600)
        plain = system.image.read_bytes()

        system.write("etc/initramfs-tools/hooks/broken", '#!/bin/sh\n[ "$1" = prereqs ]\n')
        (system.root / "etc/initramfs-tools/hooks/broken").chmod(0o755)
        self.assertIn("nothing was changed", onboot(system, "/execs.ko", status=1).stderr)
        self.assertEqual(system.inside("find /boot /etc /var/lib -name '*spile*'").stdout, "")
        (system.root / "etc/initramfs-tools/hooks/broken").unlink()

        onboot(system, "/execs.ko")
        onboot(system, "-T", "5", "/execs.ko")
        self.assertEqual(system.image.stat().st_mode & 0o777, 0o600)
        self.assertRegex(onboot(system, "--list").stdout, r"\A\S+: --time-limit 5 .* execs.ko\n\Z")
        system.write("etc/initramfs-tools/conf.d/newer", "NEWER=y\n")
        system.inside(f"update-initramfs -u -k {release()}")
        self.assertTrue(holds_scripts(system))
        updated = system.image.read_bytes()

        onboot(system, "--undo")
        self.assertFalse(holds_scripts(system))
        self.assertIn("conf.d/newer", system.inside(["lsinitramfs", f"/boot/{system.image.name}"]).stdout)
        backups = {path.read_bytes() for path in system.root.glob("boot/*.before-spile*")}
        self.assertTrue(backups == {plain, updated})
        self.assertIn("no script is installed", onboot(system, "--undo", status=1).stderr)


class Services(Test):
    def test_a_unit_is_traced_by_the_service_before_it_and_boot_scripts_can_be_turned_off(self):
        system = Debian(release())
        system.inside(f"update-initramfs -c -k {release()}")
        system.write("etc/spile/execs.conf", 'OPTIONS="-o /var/log/execs"\n')
        shutil.copy(bundle(EXECS), system.root / "etc/spile/execs.ko")
        shutil.copy(system.root / "usr/bin/true", system.root / "usr/bin/goal")
        add_unit(system, "goal", "goal", after="staprun@execs.service")
        system.inside("systemctl enable staprun@execs")
        onboot(system, "/etc/spile/execs.ko")

        self.addCleanup(system.boot("spile.onboot=0").stop)
        self.assertEqual(system.await_boot(), "running")
        self.assertEqual(system.ssh("ls /var/log/spile").stdout, "")
        log = system.ssh("systemctl stop staprun@execs && cat /var/log/execs").stdout
        self.assertRegex(log, r"(?ms)^\d+ goal$.*^ended\n\Z")
