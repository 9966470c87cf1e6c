"""A full disk, a closed pipe and a cache that cannot be trusted, while compiling. guest/ has those of a run."""

import os
import shlex
import shutil
import unittest
from concurrent.futures import ThreadPoolExecutor

from stap_test import HELLO, STAP, StapTest, boot_image, release

NOBODY = 65534


class Writing(StapTest):
    def shell(self, code, status):
        return self.stap("-c", code.replace("STAP", shlex.quote(str(STAP))), program="bash", status=status)

    def test_a_listing_to_a_full_disk_fails(self):
        for option in "-V", "--dump-functions":
            self.assertIn("No space left on device", self.shell(f"STAP {option} >/dev/full", 1).stderr)

    def test_a_listing_to_a_closed_pipe_ends_quietly(self):
        result = self.shell("STAP --dump-functions | head -c 0", 0)
        self.assertEqual(result.stderr, "")

    def test_a_bundle_that_does_not_fit_leaves_the_old_one(self):
        self.write("a.ko", "old")
        result = self.stap("--rlimit-fsize=100", "-p4", "-m", "a", "-e", HELLO, status=1)
        self.assertIn("cannot write a.ko: File too large", result.stderr)
        self.assertEqual({file.name: file.read_text() for file in self.folder.iterdir()}, {"a.ko": "old"})

    def test_a_missing_temporary_folder_is_named(self):
        self.assertIn("/no/such", self.stap("-p4", "-e", HELLO, TMPDIR="/no/such", status=1).stderr)


class Cache(StapTest):
    """Without a debug package, the kernel's BTF is unpacked from its image and cached."""

    def setUp(self):
        super().setUp()
        (self.folder / "boot").mkdir()
        shutil.copy(boot_image(), self.folder / "boot")
        self.cache = self.folder / ".cache/spile"

    def list(self, *options):
        result = self.stap("-r", release(), "--sysroot=.", *options, "-L", 'kernel.trace("sys_exit")')
        self.assertRegex(result.stdout + result.stderr, r"\A[^\n]* \$ret:long[ int]*\n\Z")

    def entry(self):
        (file,) = self.cache.iterdir()
        return file

    def is_remade(self, *options):
        os.utime(self.entry(), (1, 1))
        self.list(*options)
        return self.entry().stat().st_mtime != 1

    def test_runs_share_it_and_repair_it(self):
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda _: self.list(), range(3)))
        whole = self.entry().read_bytes()
        self.assertFalse(self.is_remade())
        for damaged in whole[:len(whole) // 2], whole[:-9] + b"?" + whole[-8:]:
            self.entry().write_bytes(damaged)
            self.list()
            self.assertTrue(self.entry().read_bytes() == whole)

    def test_what_another_user_could_write_is_not_read(self):
        self.list()
        self.entry().chmod(0o622)
        self.assertTrue(self.is_remade())
        if os.geteuid() == 0:
            os.chown(self.entry(), NOBODY, NOBODY)
            self.assertTrue(self.is_remade())

        self.cache.chmod(0o777)
        self.entry().unlink()
        self.list()
        self.assertEqual(list(self.cache.iterdir()), [])

    def test_its_options(self):
        self.list("--disable-cache")
        self.assertFalse(self.cache.exists())
        self.list()
        self.assertTrue(self.is_remade("--poison-cache"))
        stranger = self.write(".cache/spile/notes.txt", "mine")
        self.stap("--clean-cache")
        self.assertEqual(self.entry(), stranger)


if __name__ == "__main__":
    unittest.main()
