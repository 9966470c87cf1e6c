"""The real tapsets of libvirt and QEMU."""

import re
import shutil

from harness import BIN, STAP, Guest, Test, guest, new_folder, on_host, workload
from packages import HOUR, debian_root
from unpacked import unpacked

LIBRARIES = "usr/lib/x86_64-linux-gnu"


def qemu_source():
    """Debian builds QEMU without markers, and so leaves out its tapsets and qemu-trace-stap."""
    folder = new_folder()
    package = on_host(["apt-get", "download", "--print-uris", "qemu-system-common"], cwd=folder).stdout.split("'")[1]
    version = on_host(["dpkg-query", "-W", "-f", "${source:Upstream-Version}", "qemu-system-common"]).stdout
    address = f"{package.rpartition('/')[0]}/qemu_{version}.orig.tar.xz"
    on_host(["curl", "-sSfL", "-o", "source.tar.xz", address], cwd=folder, timeout=HOUR)
    on_host(["tar", "-xf", "source.tar.xz", "--strip-components=1", "--wildcards", "*/scripts", "*/util/trace-events"],
            cwd=folder)
    return folder


class PackageTapsets(Test):
    def test_libvirt(self):
        root, tapsets = debian_root("amd64", "libvirt-clients"), unpacked("libvirt-daemon-system")
        installed = Guest()
        self.addCleanup(installed.stop)
        output = installed.run(f"""set -e; export LD_LIBRARY_PATH={root}/{LIBRARIES}
            ln -s $LD_LIBRARY_PATH/libvirt.so.0 /{LIBRARIES}/libvirt.so
            mkdir -p /usr/share/systemtap; cp -r {tapsets}/usr/share/systemtap/tapset /usr/share/systemtap
            {STAP} -e 'probe libvirt.object.new {{ println("new ", klassname) }}' \\
              -c '{root}/usr/bin/virsh -q -c test:///default domid test'""", timeout=HOUR).stdout
        self.assertEqual(output.splitlines().count("new virConnect"), 1, output)
        self.assertIn("new virDomain\n", output)

    def test_qemu_trace_stap(self):
        source, prefix = qemu_source(), new_folder()
        program, tapsets = prefix / "bin/qemu-system-x86_64", prefix / "share/systemtap/tapset"
        program.parent.mkdir()
        tapsets.mkdir(parents=True)
        shutil.copy(workload("qemu_markers.c"), program)
        for form in ("stap", "log-stap"):
            on_host(["python3", "scripts/tracetool.py", "--backend=dtrace", "--group=all", f"--format={form}",
                     f"--binary={program}", "--target-name=x86_64", "--target-type=system",
                     "--probe-prefix=qemu.system.x86_64", "util/trace-events", tapsets / f"qemu-{form}.stp"],
                    cwd=source)
        tool = f"PATH={BIN}:$PATH; python3 {source}/scripts/qemu-trace-stap"
        self.assertEqual(guest.run(f"{tool} list {program}").stdout.split(), ["qemu_mutex_lock", "qemu_vfree"])
        logged = guest.stap("probe qemu.system.x86_64.log.qemu_v* {}", "-I", tapsets, command=[program]).stdout
        self.assertTrue(re.fullmatch(r"\d+@\d+ qemu_vfree ptr 0xabc0\n", logged), logged)
