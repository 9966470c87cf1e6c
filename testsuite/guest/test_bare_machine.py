"""What a container or a newer kernel changes: files that are missing, another clock, and what BPF can do."""

from harness import STAP, STAPRUN, Test, bundle, guest, shell_code

BARE = """for folder in /boot /lib/modules /usr/lib/debug /sys/kernel/{tracing,debug}; do
    mount -t tmpfs none $folder; done"""


class BareMachine(Test):
    def test_the_check_tries_probes_and_needs_no_file_of_the_kernel(self):
        report = guest.run(["unshare", "-m", "bash", "-c", f'{BARE} 2>/dev/null; exec "$0" --check', STAP]).stdout
        for ability in "BPF", "tracepoints", "kernel functions", "programs", "profiling":
            self.assertIn(f"\nok      {ability}", report)
        self.assertIn("\nmissing kernel lines", report)

    def test_the_check_notices_probes_that_attach_and_never_fire(self):
        result = guest.run(f"""
            switch=/sys/kernel/debug/kprobes/enabled; trap "echo 1 >$switch" EXIT; echo 0 >$switch
            {shell_code([STAP, "--check"])}""")
        self.assertRegex(result.stdout, r"\nmissing kernel functions\n +kprobes are switched off")

    def test_clocks_are_the_machines_inside_a_time_namespace(self):
        script = bundle("""
            global began
            probe begin { began = ktime_get_ns() }
            probe kernel.trace("sched_process_exec") { printdln(" ", gettimeofday_s(), ktime_get_ns() - began) }""")
        run = shell_code(["unshare", "-T", "--monotonic", 86400, STAPRUN, "-c", "true", script])
        before, now, elapsed_ns, after = map(int, guest.run(f"date +%s; {run}; date +%s").stdout.split())
        self.assertTrue(before <= now <= after, (before, now, after))
        self.assertTrue(0 < elapsed_ns <= (after - before + 1) * 10**9, elapsed_ns)
