"""Tracing must not harm the machine, nor lose the end of a run, however often it starts and stops."""

from harness import STAPRUN, WORKLOADS, Test, bundle, guest, new_folder, on_host
from harness import shell_code, workload
from leftovers import script_with_every_attachment, shell_functions

HOUR = 3600


class Harm(Test):
    def test_hundreds_of_starts_and_kills_during_fork_and_exec(self):
        # The kills are spread over the time that one whole run takes.
        run = shell_code([STAPRUN, script_with_every_attachment()])
        result = guest.run(f"""{shell_functions()}
            attached >/tmp/before; dmesg --clear; rm -f /tmp/stop; RANDOM=1
            sh -c 'until [ -e /tmp/stop ]; do /bin/true; done' & storm=$!
            for ((round = 0; round < 100; round++)); do
              began=${{EPOCHREALTIME/./}}
              {run} -c /bin/true 2>&1 || echo failed
              pause=$(((${{EPOCHREALTIME/./}} - began) * RANDOM / 32768))
              {run} &>/dev/null &
              sleep "${{pause}}e-6"; kill -9 $!; wait $! 2>/dev/null; echo "killed $?"
            done
            touch /tmp/stop; wait $storm || echo "the workload failed"
            expect_nothing_new /tmp/before
            dmesg --level=emerg,alert,crit,err,warn | grep -v 'hrtimer: interrupt took' >&2; true""", timeout=HOUR)
        self.assertEqual(result.stdout, "ready\nWARNING: ended after 0\nkilled 137\n" * 100)
        self.assertEqual(result.stderr, "")

    def test_the_last_lines_of_a_command_arrive_200_times_of_200(self):
        script = bundle("""
            probe kernel.function("vfs_read") { if (pid() == target() && $count == 1) println("hit") }
            probe end { println("end") }""", "-DSTP_NO_OVERLOAD")
        run = shell_code([STAPRUN, "-c", shell_code([workload("busy_readers.c"), 1, 1000]), script])
        result = guest.run(f"for i in {{1..200}}; do {run}; done", timeout=HOUR)
        self.assertTrue(result.stdout == ("hit\n" * 1000 + "end\n") * 200, result.stderr)

    def test_a_go_program_survives(self):
        program = new_folder() / "growing_stacks"
        on_host(["go", "build", "-o", program, WORKLOADS / "growing_stacks.go"])
        point = f'process("{program}").function("main.descend*")'
        result = guest.stap(f"""
            global calls, returns
            probe {point} {{ calls++ }}
            probe {point}.return {{ returns++ }}
            probe end {{ printdln(" ", calls, returns) }}""", command=[program])
        self.assertEqual(result.stdout, "2000 2000 2000\n6003 6003\n")
