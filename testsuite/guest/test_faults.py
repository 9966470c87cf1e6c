"""Each fault of a run gives a message and the right status, and leaves nothing attached."""

import re

from harness import ON_MODULES, SERIES, STAPRUN, Test, bundle, guest, release, shell_code
from kernels import fetch_kernel
from leftovers import script_with_every_attachment, shell_functions

# Leaves staprun's id in $pid, and its output open as descriptor 3.
START = "exec 3< <(exec RUN {}); pid=$!; read -r ready <&3\n"
# No more of its output is read, so the pipe fills.
STALL = START.format("width=8000") + "until grep -q pipe_write /proc/$pid/task/*/wchan; do sleep 0.05; done\n"


class Faults(Test):
    def run_faulty(self, code, status):
        run = shell_code([STAPRUN, script_with_every_attachment()])
        result = guest.run(f"""{shell_functions()}
            attached >/tmp/before
            ({code.replace("RUN", run)})
            status=$?; expect_nothing_new /tmp/before; exit $status""", status)
        self.assertNotIn("registration error", result.stderr)
        return result

    def test_a_full_disk(self):
        result = self.run_faulty("""mkdir /tmp/small; mount -t tmpfs -o size=8k none /tmp/small
                                    RUN -o /tmp/small/log width=1000; status=$?
                                    head -n 1 /tmp/small/log; umount /tmp/small; rmdir /tmp/small
                                    exit $status""", 1)
        self.assertRegex(result.stderr, r"ended after \d+\nERROR: cannot write to /tmp/small/log: No space left")
        self.assertEqual(result.stdout, "ready\n")

    def test_a_closed_pipe(self):
        result = self.run_faulty(START.format("width=1") + "exec 3<&-; wait $pid", 0)
        self.assertIn("WARNING: ended after", result.stderr)

    def test_sigterm_waits_for_a_slow_reader_who_gets_every_line(self):
        result = self.run_faulty(STALL + "kill -TERM $pid; cat <&3; wait $pid", 0)
        count = int(re.search(r"ended after (\d+)", result.stderr)[1])
        self.assertEqual(result.stdout.split(), [str(n + 1) for n in range(count)])

    def test_a_second_ctrl_c_waits_for_nobody(self):
        result = self.run_faulty(STALL + "while kill -INT $pid 2>&-; do sleep 0.2; done; wait $pid", 1)
        self.assertIn("ERROR: interrupted again", result.stderr)

    def test_kill_9(self):
        result = self.run_faulty(START.format("") + "attached | grep -vxFf /tmp/before; kill -9 $pid; wait $pid", 137)
        self.assertRegex(result.stdout, "module test" if ON_MODULES else r"(?s)program \d+.*map \d+.*link \d+")

    def test_kill_9_while_breakpoints_change_leaves_none(self):
        # The kernel warns of those that it leaves, from Linux 6.12.
        victim = bundle('probe process("/bin/sh").library("libc.so.6").function("pthread_attr_init").call { print(1) }')
        for function in ("set_swbp", "set_orig_insn"):
            killer = bundle("""
                global changes
                probe kernel.function(@1).call {
                  if (++changes != 2) next
                  if (pid() == target()) raise(9) else system(sprint("kill -9 ", target(), " 2>/dev/null"))
                }
                probe end { println(changes > 2) }""", "-g", "--runtime=bpf", function)
            command = shell_code([STAPRUN, "--time-limit", 0.1, victim])
            result = guest.run(f"""{shell_functions()}
                attached >/tmp/before; dmesg --clear
                for user in 1 2 3 4; do sleep 1000 & users+=($!); done
                {shell_code([STAPRUN, "-c", command, killer])}
                expect_nothing_new /tmp/before; kill "${{users[@]}}"; dmesg | grep uprobe; true""")
            self.assertEqual(result.stdout, "1\n", function)

    def test_a_missing_command(self):
        result = self.run_faulty("RUN -c no-such-program", 1)
        self.assertRegex(result.stderr, r"ERROR: cannot run 'no-such-program': No such file.*\n.*ended after")

    def test_a_failing_command(self):
        result = self.run_faulty("""RUN -c 'sh -c "exit 3"'""", 1)
        self.assertRegex(result.stderr, r"ended after 0\nWARNING: Child process exited with status 3")

    def test_no_privilege_spares_the_old_output_and_does_not_start_the_command(self):
        result = self.run_faulty("""echo old >/tmp/log; setpriv --bounding-set=-all RUN -o /tmp/log -c 'echo ran'
                                    status=$?; cat /tmp/log; exit $status""", 1)
        self.assertIn("root or CAP_SYS_MODULE" if ON_MODULES else "run it as root", result.stderr)
        self.assertEqual(result.stdout, "old\n")

    def test_a_bundle_for_another_kernel(self):
        other = fetch_kernel("7.3" if SERIES == "6.1" else "6.1")
        script = bundle('probe kernel.function("vfs_read"), begin { exit() }', "-r", other)
        self.assertIn(f"for kernel {other}, but {release()} is running", guest.run([STAPRUN, script], 1).stderr)
