"""Spile runs an example when it is installed from its packages, or from a clone. Both compile in the guest."""

import os
import re
import shutil

from harness import BIN, ROOT, Test, Guest, new_folder, on_host, release, shell_code, workload

HOUR = 3600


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
        reports = re.findall(r"^\[\d+\] slow_server.* count=(\d+)", self.guest.run(run, timeout=HOUR).stdout, re.M)
        self.assertEqual(sum(map(int, reports)), 10)

    def test_from_the_packages(self):
        folder = new_folder()
        on_host(["cpack", "--config", BIN.parent / "CPackConfig.cmake", "-B", folder], timeout=HOUR)
        (runtime,), (compiler,) = folder.glob("spile-runtime_*.deb"), folder.glob("spile_*.deb")
        self.assertNotRegex(on_host(["dpkg-deb", "--field", runtime, "Depends"]).stdout, "llvm|clang|libdw")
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
