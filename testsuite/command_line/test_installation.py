"""What `cmake --install` puts in place."""

import shutil
import unittest

from stap_test import BUILD, HELLO, ROOT, STAP, StapTest


class Installation(StapTest):
    def test_it_can_be_moved(self):
        self.stap("--install", BUILD, "--prefix", self.folder / "first", program="cmake")
        prefix = self.folder / "second place"
        shutil.move(self.folder / "first", prefix)
        self.assertEqual(self.stap("-e", HELLO, program=prefix / "bin/stap").stdout, "hi\n")
        (self.folder / "link").symlink_to(prefix / "bin/stap")
        example = self.stap("-p1", "--example", "acceptdelay.stp", program=self.folder / "link")
        self.assertIn("probe ", example.stdout)

        self.assertEqual([file for file in prefix.rglob("*") if file.lstat().st_mode & 0o6000], [])
        self.assertEqual([link for link in prefix.rglob("*") if not link.resolve().is_relative_to(prefix)], [])
        self.assertRegex((prefix / "share/man/man1/stap.1").read_text(), r"(?s)NAME.*stap - .*--sysroot")
        self.assertIn("user_string", (prefix / "share/man/man7/error::fault.7stap").read_text())

    def test_the_runtime_stands_alone(self):
        self.stap("--install", BUILD, "--prefix", self.folder, "--component", "runtime", program="cmake")
        self.assertFalse((self.folder / "bin/stap").exists())
        self.assertFalse(b"LLVM ERROR" in (self.folder / "bin/staprun").read_bytes())
        self.assertTrue(b"LLVM ERROR" in STAP.read_bytes())
        self.stap("-p4", "-m", "hello", "-e", HELLO)
        self.assertEqual(self.stap("hello.ko", program=self.folder / "bin/staprun").stdout, "hi\n")

    def complete(self, *words):
        code = """. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
                  _spile "$1" "${@: -1}" "${@: -2:1}"; printf '%s\\n' "${COMPREPLY[@]}" """
        script = ROOT / "packaging/completion.bash"
        return self.stap("-c", code, script, STAP, *words, program="bash").stdout.split()

    def test_completion(self):
        self.assertEqual(self.complete("--sys"), ["--sysenv", "--sysroot"])
        self.assertEqual(self.complete("--color", "=", "a"), ["always", "auto"])
        self.assertEqual(self.complete("-l", "tim"), ["timer."])
        self.assertEqual(self.complete("-L", "kernel.func"), ["kernel.function"])
        self.assertEqual(self.complete("-v", "scr"), [])


if __name__ == "__main__":
    unittest.main()
