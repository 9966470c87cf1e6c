"""stap --vm and stap-vm. Nearly every test here costs a boot, so each checks several things."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from harness import KERNELS, SERIES, STAP, STAP_VM, TIMEOUT, Test, new_folder, on_host, release

ODD = "a b,c:d'e\"f$(g)`h`\\i\n-é%s"
NOBODY = 65534

# Everything is tried twice: through the guest's root, and through the share itself, mounted read-write.
VANDAL = r"""
printf %s "$1" >"$2/kept"
printf %s "$ODD|$PWD" >&2
cat
exec 2>/dev/null
mount -t virtiofs host /mnt && mount -o remount,rw /mnt && cmp /mnt"$PWD"/file file || exit 1
for root in /mnt ""; do
  cd "$root$3" || exit 1
  ln file "$root$2/hard" && echo changed >"$root$2/hard"
  ln -s "$root$3/file" "$root$2/soft" && echo changed >"$root$2/soft"
  rm -f "$root$2/hard" "$root$2/soft"
  echo changed >"$root$2/../file"
  echo new >new
  chmod 777 file
  touch file
  mkdir folder
  rm file
done
echo scratch >/tmp/scratch && rm /tmp/scratch && [ "$(cat new)" = new ] && exit 42
"""


@contextlib.contextmanager
def started(*command):
    """The process leads a group, as a terminal's job does. A hang kills it, and so ends any read."""
    pipes = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        watchdog = threading.Timer(TIMEOUT, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class SharingTest(Test):
    def check_sharing(self, **user):
        top = Path(self.enterContext(tempfile.TemporaryDirectory()))
        home, temporary = top / ODD, top / "tmp"
        writable, file = home / f"writable {ODD}", home / "file"
        writable.mkdir(parents=True)
        temporary.mkdir()
        file.write_text("original")
        program = shutil.copy(STAP_VM, top)
        kernels = top / "kernels" if user else KERNELS
        if user:
            # The cache may lie in a home that others cannot enter.
            for part in ".parts", "boot", "lib/modules":
                shutil.copytree(KERNELS / release() / part, kernels / release() / part, symlinks=True)
            for path in top, home, temporary, writable, file:
                os.chown(path, NOBODY, NOBODY)
        before = file.stat()
        data = random.Random(1).randbytes(300_000)

        done = subprocess.run(
            [program, "-k", SERIES, "-w", writable.name, "bash", "-c", VANDAL, "bash", ODD, writable, home],
            env={"PATH": "/usr/bin:/bin", "ODD": ODD, "TMPDIR": temporary, "HOME": temporary, "SPILE_KERNELS": kernels},
            cwd=home, input=data, capture_output=True, timeout=TIMEOUT, **user)

        self.assertEqual((done.stderr.decode(), done.returncode), (f"{ODD}|{home}", 42))
        self.assertTrue(done.stdout == data, "the bytes changed on their way through the guest")
        self.assertEqual((writable / "kept").read_text(), ODD)
        self.assertEqual((writable / "kept").stat().st_uid, before.st_uid)
        self.assertEqual(file.read_text(), "original")
        self.assertEqual(file.stat().st_ctime_ns, before.st_ctime_ns)
        self.assertEqual(set(home.iterdir()), {writable, file})
        self.assertEqual(list(temporary.iterdir()), [])


class Sharing(SharingTest):
    def test_the_host_enforces_read_only(self):
        self.check_sharing()


class Endings(Test):
    def test_output_streams_and_ctrl_c_runs_end_probes(self):
        script = """probe begin { println("ready") }
                    probe kernel.trace("sys_exit") { if ($ret == 123456789) println("odd") }
                    probe end { println("bye") }"""
        with started(STAP, f"--vm={SERIES}", "-e", script) as stap:
            self.assertEqual(stap.stdout.readline(), b"ready\n")
            os.killpg(stap.pid, signal.SIGINT)
            self.assertEqual((*stap.communicate(), stap.returncode), (b"bye\n", b"", 0))

    def test_the_command_runs_in_the_guest_and_the_status_comes_back(self):
        folder = new_folder()
        script = 'probe end { println("out"); error("on purpose") }'
        result = on_host([STAP, f"--vm={SERIES}", f"--vm-writable={folder}", "-o", "log", "-e", script,
                          "-c", "sh -c 'uname -r >release; echo own'"], status=1, cwd=folder)
        self.assertRegex(result.stderr, "own\nERROR: on purpose")
        self.assertEqual((folder / "log").read_text(), "out\n")
        self.assertEqual((folder / "release").read_text(), release() + "\n")

    def test_nothing_outlives_a_kill(self):
        with started(STAP_VM, "-v", "-k", SERIES, "sleep", "1000") as vm:
            self.assertIn(b"Booting", vm.stderr.readline())
            children = Path(f"/proc/{vm.pid}/task/{vm.pid}/children").read_text().split()
        self.assertEqual(len(children), 2)
        deadline = time.monotonic() + TIMEOUT
        while any(map(is_running, children)):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.1)

    def test_mistakes_are_named(self):
        for options, message in [
            (["-k", "0.1"], f"no kernel 0.1 in .*{release().split('+')[0]}.*: stap-kernel 0.1"),
            (["-w", "/no/such"], "cannot share '/no/such'.*No such file"),
            (["-w", __file__], "Not a directory"),
            (["-w", "/"], "name a folder below the root"),
            (["-w", "/proc/sys"], "has its own /proc/"),
            (["--cpus", "2x"], "--cpus needs a positive number"),
        ]:
            with self.subTest(options):
                self.assertRegex(on_host([STAP_VM, *options, "true"], status=125).stderr, message)
