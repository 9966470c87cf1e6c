"""Handlers that only count give the totals, and the order of keys, that their own code would."""

import re

from harness import STAPRUN, Test, bundle, guest, shell_code, workload
from test_every_hit import crowd, with_full_preemption

# Nothing else in a guest makes these calls.
RARE_CALLS = {"getpriority": 140, "sched_getscheduler": 145, "getsid": 124, "sched_get_priority_min": 147}
WRAPPERS = ", ".join(f'kernel.function("__x64_sys_{name}").call' for name in RARE_CALLS)


def calls(*names_and_times):
    """Makes each system call so many times, in turn."""
    return [workload("repeat_calls.c"), *(RARE_CALLS.get(word, word) for word in names_and_times)]


def run_with_output(script, command, *options):
    result = guest.run(with_full_preemption([STAPRUN, "-c", shell_code(command), bundle(script, *options)]))
    assert result.stderr == "", result.stderr
    return result.stdout


class Counting(Test):
    def test_keys_come_in_the_order_of_their_first_hits(self):
        command = calls("getsid", 3, "getpriority", 5, "getsid", 1, "sched_get_priority_min", 2)
        for probes, key in ((WRAPPERS, "ppfunc()"), (", ".join(f"syscall.{name}" for name in RARE_CALLS), "name"),
                            ("syscall.{getpriority,getsid,sched_*}", "name")):
            with self.subTest(probes=probes):
                output = run_with_output(f"""
                    global seen, total = 100
                    probe begin {{ seen["before", 7] = 1 }}
                    probe {probes} {{ seen[{key}, 7] += 10; total -= 2 }}
                    probe end {{ foreach (count = [name, n] in seen) printdln(" ", name, n, count); println(total) }}
                    """, command)
                self.assertEqual(re.sub("__(x64|do)_sys_", "", output).splitlines(),
                                 ["before 7 1", "getsid 7 40", "getpriority 7 50", "sched_get_priority_min 7 20", "78"])

    def test_no_call_is_lost_to_preemption(self):
        output = run_with_output("""
            global entries, returns, by_name
            probe kernel.function("__x64_sys_getsid").call, syscall.getsid { entries++; by_name[pn()]++ }
            probe kernel.function("__x64_sys_getsid").return, syscall.getsid.return { returns++ }
            probe end { printdln(" ", entries, returns, by_name["syscall.getsid"]) }""", crowd("sessions", 4, 20000))
        self.assertEqual(output, "160000 160000 80000\n")

    def test_no_tracepoint_is_lost_to_preemption(self):
        output = run_with_output("""
            global renames, others
            probe kernel.trace("task_rename") { renames++ }
            probe kernel.trace("task_rename") { others += kernel_string($comm) != "renamed" }
            probe end { println(renames - others) }""", crowd("renames", 4, 10000))
        self.assertEqual(output, "40000\n")

    def test_reports_that_empty_an_array_see_each_hit_once(self):
        output = run_with_output("""
            global recent, total
            probe syscall.getsid, syscall.getpriority { recent[name]++; total++ }
            probe timer.ms(10), end {
              foreach (count = name in recent) printdln(" ", name, count)
              delete recent
              println("total ", total)
            }""", calls("getsid", 60000, "getpriority", 40000))
        rows = [line.split() for line in output.splitlines()]
        for name, times in (("getsid", 60000), ("getpriority", 40000)):
            self.assertEqual(sum(int(count) for key, count in rows if key == name), times)
        self.assertEqual(rows[-1], ["total", "100000"])

    def test_another_handler_sees_the_count_at_once(self):
        output = run_with_output("""
            global count, order
            probe syscall.getsid { count++; order["counted"]++ }
            probe syscall.getpriority { println(count); order[execname()]++ }
            probe end { foreach (key in order) println(key) }""", calls("getsid", 3, "getpriority", 1, "getsid", 2,
                                                                        "getpriority", 1))
        self.assertEqual(output.split(), ["3", "5", "counted", "repeat_calls"])

    def test_counting_ends_where_a_handler_exits(self):
        output = run_with_output("""
            global count
            probe syscall.getsid { count++ }
            probe syscall.getpriority { exit() }
            probe end { println(count) }""", calls("getsid", 7, "getpriority", 1, "getsid", 500))
        self.assertEqual(output, "7\n")

    def test_an_array_still_overflows_at_its_hit(self):
        result = guest.stap("""
            global seen[1]
            probe syscall.getsid, syscall.getpriority { seen[name]++ }
            probe error { println(seen["getsid"]) }""", command=calls("getsid", 2, "getpriority", 1, "getsid", 5),
                            status=1)
        self.assertEqual(result.stdout, "2\n")
        self.assertIn("overflow", result.stderr)

    def test_a_target_decides_whether_the_handler_depends_on_the_task(self):
        script = bundle("""
            global count, ticks
            probe syscall.getsid { if (!target() || pid() == target()) count++ }
            probe timer.ms(10) { if (!ticks++) println("ready") }
            probe end { println(count) }""")
        result = guest.run(f"""
            for target in "" "-x 1"; do
              exec 3< <(exec {shell_code([STAPRUN])} $target {script}); pid=$!
              read -r ready <&3
              {shell_code(calls("getsid", 9))}
              kill $pid; cat <&3
            done""")
        self.assertEqual(result.stdout, "9\n0\n")


class CountingForTarget(Test):
    def test_keys_keep_their_order_among_those_of_other_handlers(self):
        command = calls("getsid", 1, "getpriority", 4, "sched_get_priority_min", 6, "getsid", 2)
        functions = 'kernel.{{function("__x64_sys_getsid"),function("__x64_sys_sched_{}")}}.call'
        for probes in (functions.format("get_priority_min"), functions.format("*"),
                       "syscall.getsid, syscall.sched_get_priority_min", "syscall.{getsid,sched_*}"):
            with self.subTest(probes=probes):
                output = run_with_output(f"""
                    global seen, total
                    probe {probes} {{ if (pid() == target()) {{ seen[pn()] += 10; total++ }} }}
                    probe syscall.getpriority {{ seen[execname()]++ }}
                    probe end {{ foreach (count = name in seen) println(count); println(total) }}""", command)
                self.assertEqual(output.split(), ["30", "4", "60", "9"])

    def test_descendants_take_the_real_handler(self):
        command = ["sh", "-c", f"{shell_code(calls('getsid', 20))}; exec {shell_code(calls('getsid', 300))}"]
        output = run_with_output("""
            global own, all
            probe syscall.getsid { if (pid() == target()) own[name]++ }
            probe syscall.getsid { if (target_tree_pid(pid())) all[name]++ }
            probe end { printdln(" ", own["getsid"], all["getsid"]) }""", command)
        self.assertEqual(output, "300 320\n")

    def test_threads_are_counted_whole_and_told_apart(self):
        output = run_with_output("""
            global all, by_thread
            probe kernel.function("__x64_sys_getsid").call { if (pid() == target()) all[ppfunc()]++ }
            probe syscall.getsid { if (pid() == target()) by_thread[tid()]++ }
            probe end { foreach (count = name in all) println(count); foreach (count = id in by_thread) println(count) }
            """, crowd("sessions", 4, 5000))
        self.assertEqual(output.split(), ["20000"] + ["5000"] * 4)

    def test_a_report_leaves_the_counts_of_another_in_order(self):
        output = run_with_output("""
            global often, once
            probe syscall.getsid, syscall.getpriority { if (pid() == target()) { often[name]++; once[name]++ } }
            probe timer.ms(10), end { foreach (count = name in often) println(count); delete often }
            probe timer.s(3000), end { foreach (count = name in once) printdln(" ", name, count); delete once }
            """, calls("getsid", 1, "getpriority", 90000))
        *reports, first, second = output.splitlines()
        self.assertEqual(sum(map(int, reports)), 90001)
        self.assertEqual([first, second], ["getsid 1", "getpriority 90000"])

    def test_each_hit_that_overflows_is_a_fault(self):
        script = """
            global seen[1], after
            probe syscall.getsid, syscall.getpriority { if (pid() == target()) { seen[name]++; after++ } }
            probe end, error { printdln(" ", seen["getsid"], after) }"""
        command = calls("getsid", 2, "getpriority", 3, "getsid", 5)
        self.assertEqual(guest.stap(script, command=command, status=1).stdout, "2 2\n")
        self.assertEqual(guest.stap(script, "--suppress-handler-errors", command=command).stdout, "7 7\n")
