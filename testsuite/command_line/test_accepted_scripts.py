"""Odd scripts that SystemTap accepts."""

import subprocess
import unittest

from stap_test import StapTest, once, release


class AcceptedScripts(StapTest):
    def test_a_script_whose_probes_do_nothing_runs_until_it_is_stopped(self):
        result = self.stap("-c", "echo ran", "-e", "probe begin {} probe timer.s(1) {}")
        self.assertEqual(result.stdout, "ran\n")
        self.assertEqual(result.stderr.count("Eliding a probe that does nothing"), 2)

    def test_warnings_that_are_suppressed_are_no_errors(self):
        for options in (["-w", "-W"], ["-W", "-w"]):
            self.assertEqual(self.stap(*options, "-e", "global spare " + once("print(1)")).stdout, "1")

    def test_an_array_that_is_filled_only_on_other_kernels_may_be_emptied(self):
        script = "global a " + once("if (@defined($none)) a[$none] = 1; delete a; print(2)")
        self.assertEqual(self.stap("-e", script).stdout, "2")

    def test_a_register_where_there_is_none_is_an_error_that_can_be_caught(self):
        for operator, message in (("@kregister", "cannot access CPU registers"), ("@uregister", "needs a probe on")):
            script = once(f"try {{ print({operator}(0)) }} catch (message) {{ print(message) }}")
            self.assertIn(message, self.stap("-g", "-e", script).stdout)

    def test_the_status_of_wait_is_taken_apart_as_in_c(self):
        names = "WIFEXITED WEXITSTATUS WIFSIGNALED WTERMSIG WCOREDUMP WIFSTOPPED WSTOPSIG WIFCONTINUED".split()
        calls = ", ".join(f"{name}(status)" for name in names)
        loop = f'for (status = 0; status < 0x10000; status += 85) printf("{"%d " * len(names)}\\n", {calls});'
        source = f"#include <stdio.h>\n#include <sys/wait.h>\nint main(void) {{ int status; {loop} }}"
        subprocess.run(["gcc", self.write("status.c", source), "-o", self.folder / "status"], check=True)
        self.assertEqual(self.stap("-e", once(loop)).stdout, self.stap(program=self.folder / "status").stdout)

    def test_a_kernel_array_of_two_dimensions_is_indexed_as_in_c(self):
        # Its elements are longs, in a row for each zone, with a column for each list of pages.
        array = '&@cast(0, "mem_cgroup_per_node", "kernel")->lru_zone_size'
        script = once(f'print({array}[2][1] - {array} == 8 * (2 * @enum("NR_LRU_LISTS", "kernel") + 1))')
        self.assertEqual(self.stap("-r", release(), "-e", script).stdout, "1")


if __name__ == "__main__":
    unittest.main()
