"""Spile runs an example when it is installed from its packages, or from a clone. Each compiles in the guest."""

import os
import re
import shutil

from debian import bootstrap
from harness import BIN, ROOT, Test, Guest, new_folder, on_host, release, shell_code, workload
from packages import HOUR, debian_root, packages
from processors import PROCESSOR


def connections_in(output):
    return sum(map(int, re.findall(r"(?m)^\[\d+\] slow_server.* count=(\d+)", output)))


class Installation(Test):
    def setUp(self):
        self.guest = Guest()
        self.addCleanup(self.guest.stop)

    def check_example(self, stap, preparation):
        """Hides the checkout and its build, so that nothing can be found there."""
        server = workload(ROOT / "examples/network/slow_server.c")
        hide = [shell_code(["mount", "-t", "tmpfs", "none", folder]) for folder in (BIN.parent, ROOT)]
        run = shell_code([stap, "--example", "acceptdelay.stp", "-c", server])
        self.guest.run(f"set -e; {preparation}; {'; '.join(hide)}", timeout=HOUR)
        self.assertIn(f"Linux {release()}\n", self.guest.run([stap, "--check"], timeout=HOUR).stdout)
        self.assertEqual(connections_in(self.guest.run(run, timeout=HOUR).stdout), 10)

    def check_in_root(self, root, stap):
        server = workload(ROOT / "examples/network/slow_server.c", "-static")
        output = self.guest.run(f"""set -e; cd {root}; mkdir -p proc sys dev tmp; cp {server} bin/
            for folder in proc sys dev; do mount --rbind /$folder $folder; done
            env -i PATH=/bin /usr/sbin/chroot . {stap} --example acceptdelay.stp -c /bin/{server.name}""",
                                timeout=HOUR).stdout
        self.assertEqual(connections_in(output), 10)

    def check_in_empty_root(self, unpack, stap):
        """The root holds only busybox, the workload and what `unpack` puts there."""
        root = new_folder()
        on_host(["sh", "-c", unpack], cwd=root, timeout=HOUR)
        (root / "bin").mkdir()
        shutil.copy(debian_root(PROCESSOR.debian_name, "busybox-static") / "bin/busybox", root / "bin")
        (root / "bin/sh").symlink_to("busybox")
        self.check_in_root(root, stap)

    def test_in_new_roots_of_debian_12_and_13(self):
        for suite in ("bookworm", "trixie"):
            with self.subTest(suite):
                root = new_folder()
                bootstrap(suite, root)
                copies = [shutil.copy(package, root) for package in packages().glob("*.deb")]
                on_host(["/usr/sbin/chroot", root, "dpkg", "--install", *map(os.path.basename, copies)])
                self.check_in_root(root, "/usr/bin/stap")

    def test_from_the_archive(self):
        self.check_in_empty_root(f"mkdir here; tar -xf {packages()}/*.tar.gz -C here --strip-components=1",
                                 "/here/bin/stap")

    def test_from_the_rpm(self):
        self.check_in_empty_root(f'rpm --root "$PWD" --install --ignorearch {packages()}/*.rpm', "/usr/bin/stap")

    def test_from_the_debian_packages(self):
        (runtime,), (compiler,) = packages().glob("spile-runtime_*.deb"), packages().glob("spile_*.deb")
        self.assertEqual(on_host(["dpkg-deb", "--field", runtime, "Depends"]).stdout.strip(), "")
        self.assertIn("./usr/share/man/man8/staprun.8.gz", on_host(["dpkg-deb", "--contents", runtime]).stdout)
        # The guest's changes to this machine's files vanish with it.
        dpkg = "dpkg --no-triggers --force-unsafe-io"
        self.check_example("/usr/bin/stap", f"""{dpkg} --remove systemtap systemtap-runtime systemtap-doc
                                                {dpkg} --install {runtime} {compiler}""")

    def test_from_a_clone(self):
        clone, prefix = new_folder(), new_folder()
        on_host(["git", "clone", ROOT.as_uri(), clone])
        on_host(["cmake", "-S", ".", "-B", "build", "-G", "Ninja", "-DSPILE_TESTS=OFF"], cwd=clone)
        on_host(["ninja", "-C", "build", "-j", os.cpu_count()], cwd=clone, timeout=2 * HOUR)
        on_host(["cmake", "--install", "build", "--prefix", prefix], cwd=clone)
        shutil.rmtree(clone)
        self.check_example(prefix / "bin/stap", "true")
