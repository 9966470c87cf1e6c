"""Counts are exact, output is whole and in order, and limits hold, while two CPUs fire a probe."""

import re

from harness import STAP, STAPRUN, Test, bundle, guest, on_host, parallel_guest, release, shell_code, workload

HIT = 'probe hit = kernel.function("vfs_read") { if (pid() != target() || $count != 1) next }\n'
# Emulation makes handlers slow enough to look like an overload.
BUSY = "-DSTP_NO_OVERLOAD"


def readers(threads, reads):
    return [workload("busy_readers.c"), threads, reads]


def reported(result, what):
    """The total of staprun's warnings that start so."""
    return sum(map(int, re.findall(rf"^WARNING: {what} (\d+) hits of probe", result.stderr, re.MULTILINE)))


class LostData(Test):
    def test_counters_are_exact_and_never_skipped(self):
        result = parallel_guest.stap(HIT + """
            global n, sizes
            probe hit { n++; sizes <<< 3 }
            probe end { println(n, " ", @count(sizes), " ", @sum(sizes)) }""",
                                     BUSY, command=readers(2, 50000))
        self.assertEqual((result.stdout, result.stderr), ("100000 100000 300000\n", ""))

    def test_a_handler_is_atomic(self):
        result = parallel_guest.stap(HIT + """
            global a, b, torn
            probe hit { if (a != b) torn++; a = a + 1; b = a }
            probe end { println(a, " ", torn) }""", BUSY, command=readers(2, 30000))
        self.assertEqual(result.stdout, "60000 0\n")

    def test_threads_that_share_buckets_keep_their_own_elements(self):
        script = HIT + """
            global turn, stamp, label, good, bad
            probe hit {
              n = ++turn[tid()]
              if (n > 300) {
                if (stamp[tid(), n - 300] == tid() * (n - 300) && label[tid()] == sprint(tid(), n - 1)) good++
                else bad++
                delete stamp[tid(), n - 300]
                if ([tid(), n - 300] in stamp) bad++
              }
              delete label[tid()]
              stamp[tid(), n] = tid() * n
              label[tid()] = sprint(tid(), n)
            }
            probe end { println(good, " ", bad) }"""
        plan = on_host([STAP, "-r", release(), "-p3", "-e", script]).stdout
        self.assertEqual(plan.count(", per thread\n"), 3)
        result = parallel_guest.stap(script, BUSY, command=readers(8, 2500))
        self.assertEqual((result.stdout, result.stderr), (f"{8 * 2200} 0\n", ""))

    def test_timing_counts_every_hit(self):
        result = guest.stap('probe process.function("main") { if (pid()) next; println("idle") }', "-t",
                            "-c", readers(1, 1)[0], command=readers(1, 1))
        self.assertRegex(result.stdout, r'^-+ probe hit report: \nprocess.*"main.*, \(<input>:1:7\), hits: 1, '
                                        r"nsecs: (\d+)min/\1avg/\1max\n$")

    def check_reports_add_up(self, report):
        result = parallel_guest.stap(HIT + """
            global hits
            probe hit { hits[cpu(), execname()]++ }
            probe timer.ms(10), end { %s }""" % report, BUSY, command=readers(2, 50000))
        counts = list(map(int, result.stdout.split()))
        self.assertEqual(sum(counts), 100000)
        self.assertGreater(len(counts), 2, "no timer reported")

    def test_print_then_delete_is_exact(self):
        self.check_reports_add_up("foreach ([c, name] in hits-) println(hits[c, name]); delete hits")

    def test_print_then_zero_is_exact(self):
        self.check_reports_add_up("""
            for (c = 0; c < 2; c++) { println(hits[c, "busy_readers"]); hits[c, "busy_readers"] = 0 }""")

    def test_long_keys_that_differ_in_the_last_byte(self):
        result = guest.stap(HIT + """
            global seen
            probe hit { stem = sprintf("%2999s", execname()); seen[stem . "a"]++; seen[stem . "b"] += 2 }
            probe end { foreach (k in seen) println(strlen(k), substr(k, 2999, 1), seen[k]) }""",
                            "-DMAXSTRINGLEN=4096", command=readers(1, 3))
        self.assertEqual(result.stdout, "3000a3\n3000b6\n")

    def test_output_into_a_slow_pipe_is_ordered_and_accounted_for(self):
        # The reader starts only when the workload is over, so the buffer must overflow.
        command = shell_code(["sh", "-c", shell_code(readers(2, 20000)) + "; touch /tmp/fired"])
        script = bundle(HIT.replace("pid() != target()", 'execname() != "busy_readers"') + """
            global n
            probe hit { n++; printf("%d %s", n, sprintf("%100s", execname())); println(" ", n) }""", BUSY)
        result = parallel_guest.run(f"""
            set -o pipefail; rm -f /tmp/fired
            {shell_code([STAPRUN, "-b", 1, "-c", command, script])} |
              {{ until [ -e /tmp/fired ]; do sleep 0.2; done; cat; }}""")
        lines = [line.split() for line in result.stdout.splitlines()]
        self.assertEqual([line for line in lines if line[1:] != ["busy_readers", line[0]]], [])
        numbers = [int(line[0]) for line in lines]
        self.assertTrue(all(a < b for a, b in zip(numbers, numbers[1:])), "out of order")
        lost = reported(result, "lost the output of")
        self.assertGreater(lost, 0)
        self.assertEqual(len(numbers) + lost, 40000)

    def test_the_last_lines_of_a_command_precede_the_end_probe(self):
        script = bundle(HIT + 'probe hit { println("hit") } probe end { println("end") }', BUSY)
        run = shell_code([STAPRUN, "-c", shell_code(readers(1, 1000)), script])
        result = guest.run(f"for i in 1 2 3 4 5; do {run}; done")
        self.assertEqual(result.stdout, ("hit\n" * 1000 + "end\n") * 5)

    def test_the_target_is_found_inside_a_pid_namespace(self):
        script = bundle(HIT + "global n probe hit { n++ } probe end { println(n) }")
        run = [STAPRUN, "-c", shell_code(readers(1, 7)), script]
        result = guest.run(["unshare", "-pfm", "--mount-proc", *run])
        self.assertEqual(result.stdout, "7\n")


class Limits(Test):
    def test_fifty_thousand_keys_need_no_flag(self):
        result = guest.stap(HIT + """
            global n, order
            probe hit { n++; order[n] = n * 7919 % 50000 }
            probe end { foreach (k in order-) println(order[k]) }""", BUSY, command=readers(1, 50000))
        self.assertEqual(result.stdout.split(), [str(n) for n in reversed(range(50000))])

    def test_a_sized_array_overflows_at_the_eleventh_key(self):
        result = guest.stap(HIT + """
            global n, a[10]
            probe hit { n++; a[n] = 1 }
            probe error { foreach (k in a) print(k, ","); println(n) }""", command=readers(1, 20), status=1)
        self.assertEqual(result.stdout, "1,2,3,4,5,6,7,8,9,10,11\n")
        self.assertRegex(result.stderr, r"ERROR: Array overflow, check size limit \(10\) near .*:4:\d+\n")

    def test_a_size_holds_when_a_timer_reads_the_array(self):
        script = """
            global counts[10], refused = 0, peeks
            probe syscall.lseek { if (fildes == -7) { INSERTION } }
            probe timer.ms(1) { peeks += 0 in counts }
            probe end, error { foreach (key in counts) size++; printdln(" ", size, refused, peeks >= 0) }"""
        slowly = ["perl", "-e", "for $i (1..30) { syscall(8, -7, $i + 0, 0); select(undef, undef, undef, 0.02) }"]
        result = guest.stap(script.replace("INSERTION", "counts[offset]++"), command=slowly, status=1)
        self.assertEqual(result.stdout, "10 0 1\n")
        self.assertRegex(result.stderr, r"ERROR: Array overflow, check size limit \(10\) near .*:3:")
        result = guest.stap(script.replace("INSERTION", "try { counts[offset]++ } catch { refused++ }"), command=slowly)
        self.assertEqual(result.stdout, "10 20 1\n")

    def test_a_wrapping_array_keeps_the_last_ten(self):
        result = guest.stap(HIT + """
            global n, a%[10]
            probe hit { n++; a[n] = 1 }
            probe end { foreach (k in a) println(k) }""", command=readers(1, 25))
        self.assertEqual(result.stdout.split(), [str(n) for n in range(16, 26)])

    def test_an_endless_loop_names_its_line_and_its_probe(self):
        result = guest.stap(HIT + "probe hit {\n while (1) {}\n}", command=readers(1, 1), status=1)
        self.assertRegex(result.stderr, r"ERROR: MAXACTION exceeded near .*:3:\d+\n +in probe hit at .*:2:")

    def test_an_overloaded_cpu_ends_the_script(self):
        script = bundle(HIT + """
            global sum
            probe hit { for (i = 0; i < 20000; i++) x = x * 3 + i; sum += x }
            probe error { println("stopped") }""")
        result = guest.run(f"""
            {shell_code(readers(1, 10 ** 12))} &
            {shell_code([STAPRUN, "--time-limit", 60, script])} -x $!
            status=$?; kill $!; exit $status""", status=1)
        self.assertIn("ERROR: probe overhead exceeded threshold", result.stderr)
        self.assertEqual(result.stdout, "stopped\n")
