"""staprun's command line, signals and exit statuses. Most of it needs no guest."""

import signal
import subprocess

from harness import STAPRUN, Test, bundle, guest, new_folder, on_host
from unprivileged import local_staprun

# The expected outputs and statuses for this script are those of SystemTap 4.8.
STAGES = """
    global mode = 0, ticks, zero = 0
    probe begin { print("b0 "); if (mode == 1) error("x"); if (mode == 7) exit() }
    probe begin(1) { print("b1 "); if (mode == 8) error("y") }
    probe timer.ms(5) {
        if (mode < 2) next
        print("t", ++ticks, " ")
        if (mode == 2 || (mode == 3 && ticks == 1)) print(1 / zero)
        if (ticks == 4) exit()
    }
    probe end { print("e0 "); if (mode == 4) error("in end") }
    probe end(1) { print("e1") }
    probe error { print("err0 "); if (mode == 2) error("in error") }
    probe error(1) { print("err1") }"""
OUTCOMES = {
    "-DMAXERRORS=0": [
        (1, "b0 err0 err1", 1),
        (2, "b0 b1 t1 err0 err1", 1),
        (4, "b0 b1 t1 t2 t3 t4 e0 err0 err1", 1),
        (7, "b0 e0 e1", 0),
    ],
    "-DMAXERRORS=2": [(2, "b0 b1 t1 t2 t3 err0 err1", 1), (3, "b0 b1 t1 t2 t3 t4 e0 e1", 1)],
    "--suppress-handler-errors": [(8, "b0 b1 t1 t2 t3 t4 e0 e1", 0)],
}


def staprun(*arguments, status=0):
    return on_host(local_staprun(*arguments), status)


class Stages(Test):
    def check(self, run, *options):
        for limit, outcomes in OUTCOMES.items():
            script = bundle(STAGES, limit, *options)
            for mode, output, status in outcomes:
                with self.subTest(limit=limit, mode=mode):
                    self.assertEqual(run(script, f"mode={mode}", status=status).stdout, output)

    def test_interpreted(self):
        self.check(staprun)

    def test_as_bpf(self):
        self.check(lambda *arguments, status: guest.run([STAPRUN, *arguments], status), "--force-kernel")


class Options(Test):
    @classmethod
    def setUpClass(cls):
        cls.script = bundle("""
            global word = "end", number = 0
            probe begin { println(target()); warn("once"); warn("once") }
            probe end { println(word, number) }""")

    def test_the_command_is_the_target_and_runs_between_begin_and_end(self):
        target, child, end = staprun("-c", "sh -c 'echo $$'", self.script).stdout.split()
        self.assertEqual((child, end), (target, "end0"))

    def test_the_command_gets_a_shell_when_it_needs_one(self):
        for command, output in [("echo 'a  b' /de[v]", "a  b /dev"), ("echo a | tr a b", "b"),
                                ("echo $(echo c)", "c")]:
            self.assertEqual(staprun("-c", command, self.script).stdout.splitlines()[1], output)

    def test_a_failed_command_is_a_failure(self):
        for command, message in [("false", "exited with status 1"), ("sh -c 'kill -9 $$'", "signal 9"),
                                 ("no-such-program", "No such file")]:
            result = staprun("-c", command, self.script, status=1)
            self.assertIn(message, result.stderr)
            self.assertTrue(result.stdout.endswith("end0\n"))

    def test_globals_target_and_output_file(self):
        file = new_folder() / "out"
        result = staprun("--time-limit", 0, "-x", 77, "-o", file, self.script, "word=a b=c", "number=-0x10")
        self.assertEqual(file.read_text(), "77\na b=c-16\n")
        self.assertEqual((result.stdout, result.stderr), ("", "WARNING: once\n"))
        self.assertEqual(staprun("--time-limit", 0, "-w", self.script).stderr, "")

    def test_systemtaps_flush_interval_is_no_time_limit(self):
        script = bundle('probe timer.ms(1100) { println("late"); exit() }')
        self.assertEqual(staprun("-T", 1, "-R", "-u", script).stdout, "late\n")

    def test_bad_arguments_are_named(self):
        for arguments, message in [
            (["--time-limit", "soon"], "not 'soon'"), (["-b", 0], "from 1 to"), (["number=12x"], "'12x' is not"),
            (["-c", "echo 'a"], "unmatched quote"), (["-c", "true", "-x", 1], "one of them"),
            (["-o", "/no/such/folder"], "cannot write to /no/such/folder"), (["word"], "NAME=VALUE"),
            (["--time-limit", 0, "-o", "/dev/full"], "No space left"),
        ]:
            self.assertIn(message, staprun(self.script, *arguments, status=1).stderr)

    def test_bad_bundles_are_named(self):
        cut = new_folder() / "cut"
        cut.write_bytes(self.script.read_bytes()[:-5])
        for path, message in [(cut, "cut short by 5 bytes"), (__file__, "not a Spile bundle"),
                              (cut.parent, "Is a directory"), (cut.parent / "none", "No such file")]:
            self.assertIn(message, staprun(path, status=1).stderr)


class Endings(Test):
    def start(self, script, *options):
        process = subprocess.Popen(list(map(str, local_staprun(bundle(script, *options)))), text=True,
                                   stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def test_an_interrupt_runs_the_end_probes(self):
        process = self.start('probe begin { println("ready") } probe end { println("end") }')
        process.send_signal(signal.SIGINT)
        self.assertEqual((process.wait(60), process.stdout.read()), (0, "end\n"))

    def test_a_second_interrupt_quits(self):
        process = self.start('probe begin { println("ready") } probe end { while (1) {} }',
                             "-g", "--suppress-time-limits")
        for _ in range(100):
            process.send_signal(signal.SIGINT)
            try:
                process.wait(0.5)
                break
            except subprocess.TimeoutExpired:
                continue
        self.assertEqual(process.poll(), 1)

    def test_a_closed_pipe_ends_the_script_quietly(self):
        process = self.start('probe timer.ms(1) { println("ready") } probe end { warn("end") }')
        process.stdout.close()
        self.assertEqual((process.wait(60), process.stderr.read()), (0, "WARNING: end\n"))

    def test_timers_keep_their_order_up_to_the_time_limit(self):
        script = bundle('probe timer.ms(20) { print("a") } probe timer.ms(50) { print("b") }')
        self.assertEqual(staprun("--time-limit", 0.11, script).stdout, "aabaaab")

    def test_system_runs_after_the_output_so_far(self):
        script = bundle('probe begin { system("echo shell"); println("script"); exit() }')
        self.assertEqual(staprun(script).stdout, "script\nshell\n")

    def test_a_large_sorted_report(self):
        script = bundle("""
            global a[500000]
            probe begin {
                for (i = 0; i < 500000; i++) a[i] = i * 7919 % 500000
                foreach (v = i in a+) println(v)
                exit()
            }""")
        self.assertTrue(staprun(script).stdout == "".join(f"{n}\n" for n in range(500000)))
