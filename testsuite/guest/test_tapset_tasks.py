"""More of the tapset's values: limits, times, memory, namespaces and clocks, against /proc and the tools."""

import re

from harness import STAPRUN, Test, bundle, guest, shell_code

RUN = shell_code([STAPRUN])
LIMITS = "as cpu data fsize locks memlock msgqueue nice rss rtprio rttime sigpending stack".split()
ASLEEP = "until [[ $(cut -d' ' -f1 /proc/$sleeper/syscall) == 230 ]]; do sleep 0.1; done"


def pages_in(summary):
    """From "size: 2.42M, rss: 896K", to three figures."""
    return [float(number) * {"K": 0.25, "M": 256}[unit] for number, unit in re.findall(r"([\d.]+)([KM])", summary)]


class Tasks(Test):
    def test_limits_times_and_memory(self):
        script = bundle("""
            probe oneshot {
              p = target(); t = pid2task(p)
              printdln(" ", %s)
              printdln(" ", proc_mem_size(p), proc_mem_rss_pid(p), proc_mem_shr_pid(p), proc_mem_txt(p),
                       proc_mem_data_pid(p))
              println(proc_mem_string_pid(p))
              printdln(" ", cputime_to_usecs(task_utime_tid(p) + task_stime_tid(p)), cputime_to_msecs(task_utime(p)),
                       cputime_to_msecs(task_stime(p)), cputime_to_string(task_utime(p)))
              println(task_time_string_tid(p))
              target_set_report()
            }""" % ", ".join(f"task_rlimit_{name}(t)" for name in LIMITS))
        sizes = {name: 0 if name in ("nice", "rtprio") else 8_000_000 + 4096 * n for n, name in enumerate(LIMITS)}
        sizes |= {"as": 900_000_000, "memlock": 12_288, "msgqueue": 4321, "sigpending": 77, "nice": 3, "rtprio": 4}
        limits = " ".join(f"--{name}={size}" for name, size in sizes.items())
        lines = guest.run(f"""
            prlimit {limits} sleep 200 & sleeper=$!; {ASLEEP}
            cat /proc/$!/statm /proc/$!/schedstat; {RUN} -x $! {script}; echo $!; kill $!""").stdout.splitlines()
        statm, ran_ns = [int(lines[0].split()[field]) for field in (0, 1, 2, 3, 5)], int(lines[1].split()[0])
        self.assertEqual(lines[2].split(), [str(sizes[name]) for name in LIMITS])
        pages = list(map(int, lines[3].split()))
        self.assertEqual(pages[:1] + pages[3:], statm[:1] + statm[3:])
        for ours, theirs, shown in zip(pages, statm, pages_in(lines[4]), strict=True):
            self.assertAlmostEqual(ours, theirs, delta=128)  # each CPU may hold back part of a resident count
            self.assertAlmostEqual(shown, ours, delta=ours / 100)
        total_us, user_ms, system_ms, user_text = lines[5].split()
        self.assertIn(int(total_us) // 1000 - int(user_ms) - int(system_ms), (0, 1))
        # These times are sampled by the tick.
        self.assertTrue(0 < int(total_us) < 3 * ran_ns / 1000 + 50_000, lines)
        self.assertEqual(user_text, f"0m{int(user_ms) / 1000:.3f}s")
        self.assertEqual(lines[6], f"usr: {user_text}, sys: 0m{int(system_ms) / 1000:.3f}s")
        self.assertRegex("\n".join(lines[7:9]), rf"^target set:\n\d+ begat {lines[9]}$")

    def test_the_current_task_is_that_of_its_id_and_namespaces(self):
        script = bundle("""
            probe syscall.sync {
              t = task_current()
              printdln(" ", ns_pid(), task_ns_tid(t), ns_pgrp(), ns_sid(), pid() > 9)
              printdln(" ", ns_gid(), ns_euid(), task_ns_gid(t), task_ns_euid(t), task_ns_egid(t), is_myproc())
              # A tick can add to the times between two readings.
              while (own_times != task_time_string()) {
                own_times = task_time_string()
                times_by_id = task_time_string_tid(tid())
              }
              printdln(" ", proc_mem_shr() == proc_mem_shr(pid()), proc_mem_string() == proc_mem_string(pid()),
                       own_times == times_by_id, cpuid())
            }""")
        command = ("setsid -w sh -c 'taskset -c 1 setpriv --ruid 5 --euid 6 --rgid 7 --egid 8 --clear-groups sync & "
                   "echo $! $! $$ $$ 1 >&2; wait'")
        result = guest.run(["unshare", "-pf", "--mount-proc", STAPRUN, "-c", command, script])
        self.assertEqual(result.stdout, result.stderr + "7 6 7 6 8 0\n1 1 1 1\n")

    def test_what_interrupts_and_wakes(self):
        result = guest.stap("""
            global seen
            probe kernel.trace("sched_waking") {
              if (task_execname($p) == "sleep" && task_syscall_nr($p) == 230)
                seen[interrupt_level(), wakeup_source(), running_hrtimer() != 0] = 1
            }
            probe syscall.sync { printdln(" ", interrupt_level(), wakeup_source(), running_hrtimer()) }
            probe syscall.sync { printdln(" ", gettimeofday_us(), fold_stacks("a;b", "", "")) }
            probe end { foreach ([level, source, has_timer] in seen) printdln(" ", level, source, has_timer) }
            """, command="date +%s%6N >&2; sync; date +%s%6N >&2; sleep 0.3")
        in_task, clock, woken = result.stdout.splitlines()
        before, after = map(int, result.stderr.split())
        self.assertEqual((in_task, clock.split()[1], woken), ("0 task 0", "a:b", "2 timer 1"))
        self.assertTrue(before <= int(clock.split()[0]) <= after, result)

    def test_clocks_and_load(self):
        script = bundle("""
            probe oneshot {
              printdln(" ", ktime_get_ns(), get_cycles(), cpu_clock_ns(0), 1000 * cpu_clock_us(1),
                       1000000 * cpu_clock_ms(0), 1000000000 * cpu_clock_s(0), 1000000000 * local_clock_s(),
                       local_clock_ns())
              printdln(" ", jiffies(), tz_name(), sprint_loadavg(), get_loadavg_index(2))
            }""")
        state = ("awk '/^now at/ { print $3 } /^jiffies:/ { print $2; exit }' /proc/timer_list | xargs; "
                 "cat /proc/loadavg")
        lines = guest.run(f"{state}; TZ=XYZ3:30 {RUN} {script}; {state}").stdout.splitlines()
        (first_ns, first_tick), (last_ns, last_tick) = (map(int, lines[n].split()) for n in (0, 4))
        for value, unit in zip(map(int, lines[2].split()), (1, 1, 1, 10**3, 10**6, 10**9, 10**9, 1), strict=True):
            self.assertTrue(first_ns - unit < value < last_ns, lines)
        tick, zone, *load, whole = lines[3].split()
        self.assertTrue(first_tick <= int(tick) <= last_tick, lines)
        self.assertEqual((zone, whole), ("-0330", load[2].partition(".")[0]))
        # The kernel changes the averages every five seconds, so a slow run may pass more than one change.
        if last_ns - first_ns < 5e9:
            self.assertIn(load, [lines[n].split()[:3] for n in (1, 5)])
