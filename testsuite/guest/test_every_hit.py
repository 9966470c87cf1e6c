"""No hit is lost to preemption, to a reader who pauses, or to CPUs and modules that come and go."""

import re

import contexts
from harness import ON_MODULES, STAPRUN, Test, bundle, guest, shell_code, without_dwarf, workload

# Emulation makes handlers slow enough to look like an overload.
BUSY = "-DSTP_NO_OVERLOAD"


def crowd(kind, threads, times):
    return [workload("crowd.c"), kind, threads, times]


def calls_until_exit():
    """For a test that needs some number of ticks, since a faster machine would make its calls in fewer."""
    return ["setpriv", "--pdeathsig", "KILL", *crowd("calls", 1, 1 << 40)]


def with_full_preemption(command):
    """Where the kernel lets its way of preempting be chosen, this chooses the fullest."""
    return f"""
        mode=/sys/kernel/debug/sched/preempt
        if before=$(grep -so '(.*)' $mode); then trap "echo ${{before//[()]}} >$mode" EXIT; echo full >$mode; fi
        {shell_code(command)}"""


class Preemption(Test):
    def run_crowded(self, script, command):
        result = guest.run(with_full_preemption([STAPRUN, "-c", shell_code(command), bundle(script, BUSY)]))
        self.assertEqual(result.stderr, "")
        return result.stdout

    def test_system_calls_by_every_name(self):
        script = """
            global seen
            probe syscall.lseek { if (fildes == -7) seen["entry", execname()]++ }
            probe syscall.lseek.return { if (pid() == target()) seen["return", execname()] += retval == -9 }
            probe kernel.trace("sys_enter") { if ($id == 8 && pid() == target()) seen["raw entry", execname()]++ }
            probe kernel.trace("sys_exit") {
              if (pid() == target() && $regs->orig_ax == 8) seen["raw return", execname()] += $ret == -9
            }
            probe kprobe.function("__x64_sys_lseek") { if (pid() == target()) seen["wrapper", execname()]++ }
            probe end { foreach (count = [kind+, name] in seen) printdln(" ", kind, name, count) }"""
        self.assertEqual(self.run_crowded(script, crowd("calls", 4, 5000)).splitlines(),
                         [f"{kind} crowd 20000" for kind in ("entry", "raw entry", "raw return", "return", "wrapper")])

    def test_the_exits_of_threads(self):
        script = """
            global exits, last
            probe kernel.trace("sched_process_exit") {
              if (execname() != "crowd" || $p != task_current()) next
              for (n = 0; n < 300; n++) text = sprint(n, gettimeofday_ns())
              exits += text != ""; last += @choose_defined($group_dead, pid() == tid())
            }
            probe end { printdln(" ", exits, last) }"""
        # Beside the workers, there are the first thread and the one that preempts.
        self.assertEqual(self.run_crowded(script, crowd("calls", 30, 1)), "32 1\n")

    def test_a_tracepoint_that_fires_where_tasks_are_preempted(self):
        script = """
            global order, hits, wrong
            probe kernel.trace("task_rename") { if (kernel_string($comm) == "renamed") order[tid()] = 1 }
            probe kernel.trace("task_rename") {
              if (kernel_string($comm) != "renamed") next
              hits++; wrong += $task != task_current() || !order[tid()]; delete order[tid()]
            }
            probe end { printdln(" ", hits, wrong) }"""
        self.assertEqual(self.run_crowded(script, crowd("renames", 4, 5000)), "20000 0\n")

    def test_uprobes_insert_each_key_once(self):
        script = f"""
            global seen[100000]
            probe process("{workload("crowd.c")}").function("step") {{ seen[$thread, $turn]++ }}
            probe end {{ foreach (count = [thread, turn] in seen) once += count == 1; println(once) }}"""
        self.assertEqual(self.run_crowded(script, crowd("functions", 12, 1500)), "18000\n")

    def test_uprobes_stay_atomic_and_wait_for_a_preempted_holder(self):
        script = f"""
            global first, second, torn
            probe process("{workload("crowd.c")}").function("step") {{
              torn += first != second; first = first + 1; second = first
            }}
            probe end {{ printdln(" ", second, torn) }}"""
        self.assertEqual(self.run_crowded(script, crowd("functions", 12, 1000)), "12000 0\n")

    def test_a_uprobe_and_a_system_call_assign_to_one_array(self):
        script = f"""
            global last, hits
            probe process("{workload("crowd.c")}").function("step") {{ last[$thread] = $turn; hits++ }}
            probe syscall.lseek {{ if (fildes == -7) {{ last[whence + 100] = offset; hits++ }} }}
            probe end {{ printdln(" ", hits, last[3], last[103]) }}"""
        both = f"{shell_code(crowd('functions', 4, 2000))} & {shell_code(crowd('calls', 4, 4000))}; wait"
        self.assertEqual(self.run_crowded(script, ["sh", "-c", both]), "24000 1999 3999\n")

    def test_system_calls_leave_their_work_to_a_uprobe_that_was_preempted(self):
        script = f"""
            global last, hits, wrong
            probe process("{workload("crowd.c")}").function("step") {{
              last[$thread] = sprint($turn); for (n = 0; n < 5; n++) hits = hits + 1
            }}
            probe syscall.lseek {{
              if (fildes != -7) next
              wrong += offset > 0 && last[whence + 100] != sprint(offset - 1, execname(), tid())
              last[whence + 100] = sprint(offset, execname(), tid()); hits = hits + 1
            }}
            probe end {{ printdln(" ", hits, last[3], wrong) }}"""
        both = f"{shell_code(crowd('functions', 4, 1000))} & {shell_code(crowd('calls', 4, 4000))}; wait"
        self.assertEqual(self.run_crowded(script, ["sh", "-c", both]), "36000 999 0\n")

    def test_work_that_is_left_keeps_the_texts_of_its_own_handler(self):
        script = f"""
            global counts
            probe process("{workload("crowd.c")}").function("step") {{
              for (n = 0; n < 5; n++) counts["step"] = counts["step"] + 1
            }}
            probe syscall.lseek {{ if (fildes == -7) counts["one"] = counts["one"] + 3 }}
            probe syscall.lseek {{ if (fildes == -7) counts["the longer other"] = counts["the longer other"] + 3 }}
            probe end {{ foreach (count = name+ in counts) printdln(" ", name, count) }}"""
        both = f"{shell_code(crowd('functions', 4, 1000))} & {shell_code(crowd('calls', 4, 2000))}; wait"
        self.assertEqual(self.run_crowded(script, ["sh", "-c", both]).splitlines(),
                         ["one 24000", "step 20000", "the longer other 24000"])


class Interrupts(Test):
    def test_three_contexts_share_a_lock(self):
        run = [STAPRUN, "-c", shell_code([workload("contexts.c"), 30000, 500, 500]), bundle(contexts.SCRIPT, BUSY)]
        result = guest.run(f"{shell_code(run)} {contexts.ASSIGNMENT}")
        self.assertEqual((result.stdout, result.stderr), ("60000 1000 1000 0\n", ""))

    def test_a_timers_callback_is_seen_when_it_interrupts_another_probe(self):
        script = bundle("""
            global calls, expiries, expiry
            probe syscall.lseek { if (fildes == -7) calls++ }
            probe kernel.function("timerfd_tmrproc") { expiries++ }
            probe kernel.trace("hrtimer_start_expired")? { if ($hrtimer->function == expiry) expiries++ }
            probe end { printdln(" ", calls, expiries) }""", BUSY)
        run = [STAPRUN, "-c", shell_code([workload("contexts.c"), 100000, 0, 500]), script]
        result = guest.run(f"{shell_code(run)} {contexts.ASSIGNMENT}")
        self.assertEqual((result.stdout, result.stderr), ("200000 1000\n", ""))

    def test_a_wakeup_is_seen_once_when_it_interrupts_another_probe(self):
        script = bundle("""
            global calls, expiring, expiries, entries, returns
            probe kprobe.function("__x64_sys_lseek") { calls[sprint(execname(), pid())]++ }
            probe kernel.function("timerfd_tmrproc").call { expiring[cpu()] = 1; expiries++ }
            probe kernel.function("timerfd_tmrproc").return { delete expiring[cpu()] }
            probe kernel.function("__wake_up_locked_key").call { entries += expiring[cpu()] }
            probe kernel.function("__wake_up_locked_key").return { returns += expiring[cpu()] }
            probe end { printdln(" ", entries - expiries, returns - expiries, expiries > 100, "" in calls) }""", BUSY)
        result = guest.run([STAPRUN, "-c", shell_code([workload("contexts.c"), 100000, 0, 500]), script])
        self.assertEqual(result.stdout, "0 0 1 0\n")
        if ON_MODULES:
            # A module has no second copies, so each of the four probes must report the same expiries as missed.
            missed = re.findall(r"skipped (\d+) hits of .*: the kernel could not deliver the event", result.stderr)
            self.assertEqual(missed, missed[:1] * 4)
            self.assertEqual(result.stderr.count("\n"), 5 if missed else 0, result.stderr)
        else:
            self.assertEqual(result.stderr, "")

    def test_a_tick_that_interrupts_the_holder_prints_and_faults_as_any_other(self):
        result = guest.stap("""
            global inside, ticks
            probe kernel.trace("sys_enter") { inside[tid()] = sprint($id); for (n = 0; n < 20; n++) inside[0] = "" }
            probe timer.profile {
              if (execname() != "crowd") next
              ticks = ticks + 1; known = tid() in inside
              try { text = kernel_string(8) } catch (why) { text = why }
              printdln("|", ticks, execname(), pid() == target(), text, addr() + uaddr() != 0, known >= 0)
              if (ticks == 40) exit()
            }""", BUSY, command=calls_until_exit())
        lines = result.stdout.splitlines()
        self.assertGreaterEqual(len(lines), 40)
        for number, line in enumerate(lines, 1):
            self.assertEqual(line, f"{number}|crowd|1|kernel string copy fault at 0x8 [man error::fault]|1|1")
        self.assertNotIn("kept the globals", result.stderr)


class Ticks(Test):
    def test_a_tick_reads_the_array_of_the_handler_that_it_interrupts(self):
        result = guest.stap("""
            global inside, where, ticks
            probe syscall_any { inside[tid()] = syscall_nr + 1 }
            probe syscall_any.return { delete inside[tid()] }
            probe timer.profile { where[inside[tid()]]++; ticks++ }
            # Few ticks land between the two handlers where the kernel drops those that land in them.
            probe timer.ms(100) { if (ticks > 200 && (where[8 + 1] || ticks > 10000)) exit() }
            probe end { foreach (count = call in where) seen += count; printdln(" ", ticks, seen, where[8 + 1]) }""",
                            BUSY, command=calls_until_exit())
        ticks, seen, in_lseek = map(int, result.stdout.split())
        self.assertEqual(seen, ticks)
        self.assertGreater(in_lseek, 0)
        self.assertNotIn("kept the globals", result.stderr)

    def test_a_tick_never_sees_half_of_a_run(self):
        result = guest.stap("""
            global first, second, inside, torn
            probe syscall.lseek { first = first + 1; for (i = 0; i < 5; i++) {} second = first }
            probe timer.profile { torn += first != second }
            probe syscall_any { inside[tid()] = 7 }
            probe syscall_any.return { delete inside[tid()] }
            probe timer.profile { if (tid() in inside) torn += inside[tid()] != 7 }
            probe end { println(torn) }""", BUSY, command=crowd("calls", 1, 40000))
        self.assertEqual(result.stdout, "0\n")

    def test_a_report_that_names_processes_is_not_an_interrupt(self):
        result = guest.stap("""
            global calls, names
            probe syscall.lseek { if (fildes == -7) calls[pid()] = calls[pid()] + 1 }
            probe timer.ms(20) {
              foreach (process in calls) names[pid2execname(process)] += calls[process]
              delete calls
            }
            probe end { println(names["crowd"] > 0) }""", BUSY, command=crowd("calls", 1, 20000), staprun=["-v"])
        self.assertEqual(result.stdout, "1\n")
        self.assertRegex(result.stderr, r"timer.ms\(20\).*: interpreted")
        self.assertNotIn("WARNING", result.stderr)

    def ticks_in_a_kprobe(self, tick):
        """`tick` is an expression that must give 1. This gives how many ticks were reported as skipped."""
        result = guest.stap("""
            global names, calls, ticks, expiries
            probe kprobe.function("__x64_sys_lseek") { names[sprint(pid(), execname(), register("rip"))]++; calls++ }
            probe timer.profile { ticks += %s }
            probe timer.ms(100) { if (ticks > 100 && calls > 40000) exit() }
            probe kernel.trace("hrtimer_expire_entry") { expiries[$hrtimer->function]++ }
            probe end {
              foreach (count = callback in expiries) if (symname(callback) == "perf_swevent_hrtimer") due = count
              printdln(" ", due, ticks, "" in names)
            }""" % tick, BUSY, command=calls_until_exit())
        due, ticks, _ = map(int, result.stdout.split())
        skipped = sum(map(int, re.findall(r"skipped (\d+) hits of probe timer.profile", result.stderr)))
        self.assertGreater(due, 50)
        # On each of two CPUs, the first and the last tick can fall between the enabling of one handler and the next.
        self.assertAlmostEqual(ticks + skipped, due, delta=4)
        return skipped

    def test_ticks_that_land_in_a_kprobe_run_with_the_registers_of_the_code_there(self):
        self.assertEqual(self.ticks_in_a_kprobe("user_mode() ? uaddr() > 0 : addr() < 0"), 0)

    def test_ticks_that_take_the_kernels_stack_are_run_or_counted(self):
        self.ticks_in_a_kprobe('user_mode() || backtrace() != ""')


class Changes(Test):
    def test_a_cpu_that_comes_back_is_sampled(self):
        result = guest.stap("""
            probe timer.profile { if (cpu() == 1 && execname() == "yes") { println("sampled"); exit() } }""",
                            command=["sh", "-c", """
            for state in 0 1; do echo $state >/sys/devices/system/cpu/cpu1/online; done
            taskset -c 1 yes >/dev/null &
            while kill -0 $PPID 2>/dev/null; do sleep 0.2; done; kill $!"""], staprun=["-T", 120])
        self.assertEqual(result.stdout, "sampled\n")

    def test_many_probes_follow_a_module_that_is_loaded_again(self):
        script = bundle("""
            probe module("dummy").function("*").call { if (ppfunc() == "dummy_dev_init") println("seen") }""")
        result = guest.run(f"""
            set -e; modprobe dummy numdummies=0
            {shell_code([STAPRUN, "-o", "log", script])} &
            for round in 1 2; do
              until grep -qs seen log; do ip link add d0 type dummy; ip link del d0; sleep 0.2; done
              rmmod dummy; cp log before; modprobe dummy numdummies=0
              while cmp -s log before; do ip link add d0 type dummy; ip link del d0; sleep 0.2; done
            done
            kill $!; wait $!; rmmod dummy; sort -u log""")
        self.assertEqual(result.stdout, "seen\n")


class PausedReader(Test):
    def test_arrays_grow_and_timers_run_meanwhile(self):
        script = bundle("""
            global texts[200000], calls
            probe syscall.lseek {
              if (fildes == -7) { calls++; texts[offset] = sprintf("%400d", offset); println(texts[offset]) }
            }
            probe timer.ms(50) { if (calls == 25000) system("touch reported") }
            probe end { foreach (key in texts) keys++; warn(sprint("keys: ", keys)) }""", BUSY, without_dwarf())
        command = shell_code(crowd("calls", 1, 25000)) + "; until [ -e reported ]; do sleep 0.2; done; touch ended"
        result = guest.run(f"""
            set -o pipefail
            {shell_code([STAPRUN, "-b", 1, "-c", command, script])} |
              {{ until [ -e ended ]; do sleep 0.2; done; wc -l; }}""")
        lost = sum(map(int, re.findall(r"lost the output of (\d+) hits", result.stderr)))
        self.assertEqual(int(result.stdout) + lost, 25000)
        self.assertIn("keys: 25000", result.stderr)
