"""The harness itself: a test that should fail must fail."""

import re

from harness import SERIES, Test, guest, release


class Harness(Test):
    def test_the_guest_runs_the_kernel_asked_for(self):
        running = guest.run(["uname", "-r"]).stdout.strip()
        self.assertEqual(running, release())
        if SERIES != "newest":
            self.assertRegex(running, rf"^{re.escape(SERIES)}\b")

    def test_both_cpus_are_up(self):
        self.assertEqual(guest.run("nproc").stdout, "2\n")

    def test_streams_and_status_come_back(self):
        result = guest.run(r"printf 'a\0\377'; echo b >&2; exit 3", status=3)
        self.assertEqual((result.stdout_bytes, result.stderr), (b"a\0\377", "b\n"))

    def test_an_unexpected_status_fails(self):
        with self.assertRaisesRegex(AssertionError, "exited with 1, not 0"):
            guest.run("exit 1")
