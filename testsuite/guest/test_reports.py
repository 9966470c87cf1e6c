"""Percentiles, JSON, merging and perf's names, where the handlers run in the kernel."""

import json

import percentiles
from harness import RUNTIME_OPTIONS, STAP, STAPRUN, Test, bundle, guest, shell_code, workload


class Reports(Test):
    def test_percentiles(self):
        for options in [], ["--force-kernel"]:
            script = percentiles.script(1, "syscall.sync", "")
            percentiles.judge(self, 1, guest.stap(script, *options, command="sync").stdout)

    def test_json_names_each_probe(self):
        result = guest.stap("""
            global sizes
            probe syscall.lseek { if (fildes == -7) { sizes <<< offset; printf("at %d", offset) } }
            probe syscall.exit_group { if (pid() == target()) print(@hist_log(sizes)) }
            """, "--json", staprun=["--json"], command=[workload("crowd.c"), "calls", 1, 4])
        *prints, histogram = map(json.loads, result.stdout.splitlines())
        self.assertEqual([(each["probe"], each["values"]) for each in prints],
                         [("syscall.lseek", [n]) for n in range(4)])
        self.assertEqual([tuple(each.values()) for each in histogram["buckets"]], [(0, 0, 1), (1, 1, 1), (2, 3, 2)])

    def test_merged_reports_count_every_event_once(self):
        script = """
            global recent, all, reported
            probe syscall.lseek { if (fildes == -7 && pid() == target()) { recent[execname()] <<< offset; all++ } }
            probe timer.ms(20), end {
              foreach (name in recent) { reported += @sum(recent[name]); printf("%d\\n", @variance(recent[name]) >= 0) }
              delete recent
            }
            probe end(1) { printdln(" ", all, reported) }"""
        command = shell_code([workload("crowd.c"), "calls", 1, 3000])
        hosts = ["--remote=direct://"] * 2
        result = guest.run([STAP, *RUNTIME_OPTIONS, "--merge", *hosts, "-c", command, "-e", script])
        self.assertEqual(result.stdout.splitlines()[-1], f"6000 {2 * sum(range(3000))}")

    def test_fields_have_the_values_that_the_kernels_own_trace_shows(self):
        script = bundle("""
            probe kernel.trace("sched:sched_process_fork") {
              if ($parent_pid == target())
                printf("comm=%s pid=%d child_comm=%s child_pid=%d\\n", kernel_string($parent_comm), $parent_pid,
                       kernel_string($child_comm), $child_pid)
            }
            probe kernel.trace("syscalls:sys_enter_lseek") { if ($fd == 77) println("enter ", $offset) }
            probe kernel.trace("syscalls:sys_exit_lseek") { if ($ret == -9) println("exit ", $__syscall_nr) }""")
        run = shell_code([STAPRUN, "-c", "perl -e 'fork or exit; wait; syscall(8, 77, 5, 0)'", script])
        fork, *lines = guest.run(f"""
            own=/sys/kernel/tracing/instances/fields; mkdir $own; echo 1 >$own/events/sched/sched_process_fork/enable
            {run}; grep -o ' comm=perl.*' $own/trace; rmdir $own""").stdout.splitlines()
        self.assertEqual(lines, ["enter 5", "exit 8", " " + fork])
