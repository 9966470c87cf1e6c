"""Each family of kernel probes counts a workload's events exactly, and reads the values that it used."""

import re

from harness import SCRIPT_FILES, STAPRUN, Guest, Test, bundle, guest, shell_code, without_dwarf, workload

# Only the workload reads 4242 bytes.
COUNTED = """
    global seen
    probe end { foreach ([what+] in seen) println(what, " ", seen[what]) }
"""

# `drained` waits until nothing is attached, and prints what is left if that does not happen.
DRAINED = """
    attached() {
      cat /sys/kernel/tracing/{kprobe_events,uprobe_events,enabled_functions} /sys/kernel/debug/kprobes/list
    }
    drained() {
      while pidof spile-cleanup >/dev/null; do sleep 0.2; done
      for _ in $(seq 300); do [ -z "$(attached)" ] && return; sleep 0.1; done
      attached
    }
"""


def calls(*arguments):
    return [workload("kernel_calls.c"), *arguments]


def counts(result):
    return {what: int(count) for what, count in (line.rsplit(" ", 1) for line in result.stdout.splitlines())}


class KernelCode(Test):
    READS = COUNTED + """
        probe kernel.function("vfs_read") { if ($count == 4242) seen["entry"]++ }
        probe kernel.function("vfs_read").return {
          if (@entry($count) == 4242) seen["return " . sprint($return)]++
        }
        probe kprobe.function("ksys_read") { if (u32_arg(3) == 4242) seen["kprobe " . sprint(int_arg(1))]++ }
        probe kprobe.function("ksys_read").return { if (returnval() == 4242) seen["kretprobe"]++ }
        probe kernel.trace("sys_exit") { if ($ret == 4242) seen["trace " . sprint($regs->di)]++ }
        probe kernel.tracepoint("sys_exit") { if ($arg2 == 4242) seen["tracepoint"]++ }
        probe lsm.file_permission { if (pid() == target() && $mask == 4 && @zero) seen["lsm"]++ }
    """.replace("@zero", 'kernel_string($file->f_path->dentry->d_name->name) == "zero"')
    EXPECTED = dict.fromkeys(["entry", "return 4242", "kprobe 42", "kretprobe", "trace 42", "tracepoint", "lsm"], 9)

    def test_functions_tracepoints_and_hooks(self):
        self.assertEqual(counts(guest.stap(self.READS, command=calls("reads", 9))), self.EXPECTED)

    def test_the_same_with_no_debug_package(self):
        result = guest.stap(self.READS, without_dwarf(), command=calls("reads", 9))
        self.assertEqual(counts(result), self.EXPECTED)

    def test_inlined_copies_exports_callees_lines_and_labels(self):
        result = guest.stap(COUNTED + """
            probe kernel.function("vfs_read").exported?, kernel.function("rw_verify_area").exported {
              if ($count == 4242) seen["exported " . ppfunc()]++
            }
            probe kernel.function("__do_sys_read").inline { if ($count == 4242) seen["inline"]++ }
            probe kernel.function("ksys_read").callee("vfs_read") { if ($count == 4242) seen["callee"]++ }
            probe kernel.function("ksys_pread64").callee("vfs_read") { if ($count == 4242) seen["pread"]++ }
            probe kernel.inline("__do_sys_read") { if ($count == 4242) seen["old inline"]++ }
            probe kernel.statement("vfs_read@fs/read_write.c+1").nearest { if ($count == 4242) seen["line"]++ }
            probe kernel.function("ksys_dup3").label("out_unlock") {
              if ($oldfd == 4242) seen["label " . sprint($newfd)]++
            }
            """, command=calls("reads", 5, 2))
        self.assertEqual(counts(result), {
            "exported rw_verify_area": 7, "inline": 7, "callee": 7, "old inline": 7, "line": 7, "label 43": 1})

    def test_handlers_at_one_place_run_in_the_order_written(self):
        script = "".join(
            f'probe {point} {{ if ({count} == 4242) print("{name}{n} ") }}'
            for name, point, count in [("s", "syscall.read", "count"), ("f", 'kernel.function("vfs_read")', "$count")]
            for n in (1, 2, 3))
        self.assertEqual(guest.stap(script, command=calls("reads", 1)).stdout, "s1 s2 s3 f1 f2 f3 ")

    def test_a_wide_wildcard_names_each_site(self):
        result = guest.stap(COUNTED + """
            probe kernel.function("*@fs/read_write.c").call { if (pid() == target()) seen[ppfunc()]++ }
            probe kernel.function("vfs_*@fs/read_write.c").return {
              if (pid() == target() && returnval() == 4242) seen["return " . ppfunc()]++
            }""", command=calls("reads", 0, 6))
        self.assertEqual((counts(result)["__ia32_sys_read"], counts(result)["return vfs_read"]), (6, 6))
        self.assertNotIn("vfs_write", counts(result))

    def test_five_hundred_blocked_threads_all_return(self):
        result = guest.stap(COUNTED + """
            probe kernel.function("vfs_read").return { if (@entry($count) == 4242) seen["fexit"]++ }
            probe kernel.function("pipe_read").return { if (pid() == target() && addr()) seen["kretprobe"]++ }
            probe syscall.read.return { if (@entry($arg3) == 4242) seen["syscall"]++ }
            """, "-DSTP_NO_OVERLOAD", command=calls("blocked", 500))
        self.assertEqual(counts(result), {"fexit": 500, "kretprobe": 500, "syscall": 500})

    def test_full_preemption_loses_nothing(self):
        preemptible = Guest("--append", "preempt=full")
        self.addCleanup(preemptible.stop, True)
        result = preemptible.stap("""
            global entries, calls
            probe kernel.function("vfs_read") { if ($count == 4242) entries++ }
            probe syscall.read { if (count == 4242) calls++ }
            probe end { println(entries, " ", calls) }""", command=calls("busy", 4, 5000))
        self.assertEqual((result.stdout, result.stderr), ("20000 20000\n", ""))

    def test_a_module_that_loads_later_and_again(self):
        load = "modprobe dummy numdummies=2 && rmmod dummy"
        result = guest.stap("""
            probe module("dummy").function("dummy_dev_init") { print(kernel_string($dev->name), " ") }
            probe module("dummy").function("dummy_dev_init").return { print($return, " ") }
            probe kprobe.module("dummy").function("dummy_setup") { print("new ") }
            """, command=["sh", "-c", f"{load} && {load}"])
        self.assertEqual(result.stdout, "new dummy0 0 new dummy1 0 " * 2)


class SystemCalls(Test):
    READ = COUNTED + """
        probe syscall.read { if (count == 4242) seen[name . " " . sprint(fd)]++ }
        probe syscall.read.return { if (retval == 4242) seen[name . " = " . retstr]++ }
    """

    def test_one_call_from_both_conventions(self):
        result = guest.stap(self.READ, command=calls("reads", 5, 3))
        self.assertEqual(counts(result), {"read 42": 8, "read = 4242": 8})

    def test_every_call_at_once(self):
        result = guest.stap(self.READ + """
            probe kernel.syscall("*") { if ($arg3 == 4242) seen[sprint(ppfunc(), " ", $syscall)]++ }
            probe kernel.syscall.return { if ($return == 4242) seen[sprint("any ", $is_32_bit)]++ }
            """, command=calls("reads", 5, 3))
        self.assertEqual(counts(result), {
            "read 42": 8, "read = 4242": 8, "sys_read 0": 5, "sys_read 3": 3, "any 0": 5, "any 1": 3})


class Counters(Test):
    def test_each_page_fault_is_sampled(self):
        faults = [
            int(guest.stap(f"""
                global n
                probe perf.sw.page_faults.sample(1).process("{calls()[0]}") {{ n++ }}
                probe end {{ println(n) }}""", command=["setarch", "-R", *calls("faults", pages)]).stdout)
            for pages in (100, 400)]
        self.assertAlmostEqual(faults[1] - faults[0], 300, delta=10)

    def test_timers_in_the_kernel(self):
        result = guest.stap(COUNTED + """
            probe timer.profile { seen[sprint("cpu", cpu())]++ }
            probe timer.ms(100) { if (execname() != "") seen["timer"]++ }
            probe timer.ms(1050) { exit() }""")
        seen = counts(result)
        self.assertEqual(set(seen), {"cpu0", "cpu1", "timer"})
        # A busy host drops ticks, but nothing adds any: 250 a second, and one each 100 ms.
        self.assertGreater(seen["cpu0"], 2 * seen["timer"])

    def test_a_write_to_a_kernel_variable(self):
        setting = "/proc/sys/fs/nr_open"
        before = guest.run(["cat", setting]).stdout.strip()
        result = guest.stap('probe kernel.data("sysctl_nr_open").write { println(@var("sysctl_nr_open", "kernel")) }',
                            command=["sh", "-c", f"echo 40000 >{setting}; cat {setting} >&2; echo {before} >{setting}"])
        self.assertEqual(result.stdout.split(), ["40000", before])


class ScriptFiles(Test):
    def test_procfs_reads_and_writes(self):
        use = f"cd {SCRIPT_FILES}; cat a/n a/n; echo one >word; sleep 0.3; cat word; stat -c %a word"
        result = guest.stap("""
            global n, word
            probe procfs("a/n").read { $value = sprintln(++n) }
            probe procfs("word").write { word = $value }
            probe procfs("word").read { $value = "was " . word }""", command=["sh", "-c", use])
        self.assertEqual(result.stdout, "1\n2\nwas one\n600\n")
        guest.run(f"! test -e {SCRIPT_FILES}")

    def test_a_written_value_reaches_kernel_handlers(self):
        reads = shell_code(calls("reads", 3))
        use = f"{reads}; echo 1 >{SCRIPT_FILES}/command; sleep 0.5; {reads}"
        result = guest.stap("""
            global on
            probe procfs.write { on = strtol($value, 10) }
            probe syscall.read { if (count == 4242) print(on) }""", command=["sh", "-c", use])
        self.assertEqual(result.stdout, "000111")

    def test_standard_input(self):
        script = bundle("""
            global bytes
            probe input.char { bytes++ }
            probe input.line { print("got ", line); if (line == "end\\n") exit() }
            probe end { println(bytes) }""")
        result = guest.run(f"printf 'one\\nend\\n' | {shell_code([STAPRUN, script])}")
        self.assertEqual(result.stdout, "got one\ngot end\n8\n")


class Harm(Test):
    def test_nothing_stays_attached_after_a_kill(self):
        script = bundle(f"""
            global n
            probe kernel.function("vfs_read"), kernel.function("*@fs/pipe.c").call, syscall.read {{ n++ }}
            probe kprobe.function("vfs_write").return {{ n += addr() }}
            probe process("{calls()[0]}").function("main") {{ n++ }}
            probe begin {{ println("ready") }}
            probe end {{ println(n) }}""")
        result = guest.run(DRAINED + f"""
            drained
            sleep 1000 & target=$!
            {STAPRUN} -x $target {script} >out & tracer=$!
            until [ -s out ]; do kill -0 $tracer || exit 1; sleep 0.1; done
            echo "$(attached | wc -l) lines"
            kill -9 $tracer
            drained
            kill $target""")
        self.assertGreater(int(re.fullmatch(r"(\d+) lines\n", result.stdout)[1]), 10)
