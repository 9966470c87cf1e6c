"""The frames of Debian's Python. long_python.py tries the other versions."""

from harness import Test, guest
from python_stacks import check_system_calls, check_ticks

PYTHON = "/usr/bin/python3"


class Frames(Test):
    def test_at_system_calls(self):
        check_system_calls(self, PYTHON)

    def test_at_ticks(self):
        check_ticks(self, PYTHON)

    def test_a_handler_reads_the_text_that_staprun_would_print(self):
        code = "import os\ndef save(): os.getppid()\nsave()"
        result = guest.stap("""
            probe syscall.getppid {
              if (pid() != target()) next
              python_print_backtrace()
              print(substr(python_sprint_backtrace(), 0, 200))
              println(fold_ustack(python_backtrace()))
              println(substr(fold_ustack(python_backtrace()), 0, 200))
              printdln("|", sprint_java_backtrace(), goroutine_id())
            }""", command=[PYTHON, "-ISc", code])
        listed = "save at <string>:2 [python]\n<module> at <string>:3 [python]\n"
        folded = "<module> (<string>:3)_[p];save (<string>:2)_[p]\n"
        self.assertEqual(result.stdout, 2 * listed + 2 * folded + "|0\n")
