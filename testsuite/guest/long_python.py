"""The frames of the versions of Python that Debian 12 lacks."""

from conda import conda_prefix
from harness import Test, guest
from python_stacks import check_system_calls, check_ticks

VERSIONS = ("3.12", "3.13", "3.14")


def python(version):
    return conda_prefix(f"python={version}") / "bin/python3"


class Versions(Test):
    def for_each_version(self, check):
        for version in VERSIONS:
            with self.subTest(version=version):
                check(self, python(version))

    def test_at_system_calls(self):
        self.for_each_version(check_system_calls)

    def test_at_ticks(self):
        self.for_each_version(check_ticks)

    def test_an_unknown_version_gets_native_frames_and_one_warning(self):
        result = guest.stap("probe syscall.getppid { if (pid() == target()) print_mixed_backtrace() }",
                            command=[python("3.10"), "-ISc", "import os; os.getppid(); os.getppid()"])
        self.assertEqual((result.stdout.count("Py_BytesMain"), result.stdout.count("[python]")), (2, 0))
        self.assertEqual(result.stderr, "WARNING: the stacks of CPython before 3.11 have only native frames: "
                                        "its structures are not known\n")
