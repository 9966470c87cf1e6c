"""The other tests again with the kernel-module back end, and many loads and unloads under stress."""

import re

from harness import BIN, ROOT, SERIES, STAPRUN, Guest, Test, bundle, guest, on_host, workload

HOURS = 4 * 3600
CYCLES = 200


def with_modules(program, *arguments):
    command = [ROOT / program, "--runtime", "kernel", "--kernel", SERIES, "--build", BIN.parent, *arguments]
    on_host(command, timeout=HOURS)


class SameTests(Test):
    def test_scripts(self):
        with_modules("testsuite/guest/run.py", "test_scripts.py")

    def test_probe_families(self):
        with_modules("testsuite/guest/run.py", "test_kernel_probes.py", "test_user_probes.py", "test_lost_data.py")

    def test_random_programs(self):
        with_modules("testsuite/random/run.py", "--count", 200, "--huge")


class Cycles(Test):
    SCRIPT = """
        global seen, started, packets
        function name:string() %{ STAP_RETURN(current->comm); %}
        probe begin { println("armed") }
        probe kernel.trace("sched_process_fork"), kernel.trace("sched_process_exec") { seen[name()] <<< pid() }
        probe kernel.function("kernel_clone") { started[tid()] = gettimeofday_ns() }
        probe kernel.function("kernel_clone").return { seen["clone"] <<< started[tid()]; delete started[tid()] }
        probe process("/lib/x86_64-linux-gnu/libc.so.6").function("exit"), process.syscall, timer.profile { packets++ }
        probe netfilter.ip.local_out { packets++; printf("%s %d\\n", daddr, dport) }
        probe procfs.read { $value = sprint(packets) }
        probe end { foreach (key in seen) println(key, @count(seen[key])) }"""

    # Every fourth run is killed: some once they are armed, and some at any moment of their start.
    LOOP = """
        (while :; do /bin/true; done) & loads=$!
        (while :; do printf x >/dev/udp/127.0.0.1/9; cat /proc/systemtap/*/command; done &>/dev/null) & loads+=" $!"
        trap 'kill $loads' EXIT
        memory() {
          sync; echo 3 >/proc/sys/vm/drop_caches; sleep 3
          awk '/^(SUnreclaim|VmallocUsed|Percpu):/ { sum += $2 } END { print "memory", sum }' /proc/meminfo
        }
        mkfifo /tmp/armed
        for ((cycle = 1; cycle <= cycles; cycle++)); do
          if ((cycle % 4)); then
            "$staprun" -o /dev/null -c 'sleep 0.1' "$bundle" || exit 1
          else
            "$staprun" "$bundle" >/tmp/armed & exec 3</tmp/armed
            if ((cycle % 8)); then read -r _ <&3; sleep 0.1; else sleep "0.$((RANDOM % 10))"; fi
            kill -9 $!; wait $!; exec 3<&-
          fi
          while [[ -d /sys/module/test ]]; do sleep 0.05; done
          ((cycle == cycles / 4 || cycle == cycles)) && memory
        done
        cat /proc/modules /sys/kernel/debug/kprobes/list; ls /proc/systemtap; dmesg --level=emerg,alert,crit,err,warn"""

    def test_loading_and_unloading_leaves_nothing(self):
        # Not --parallel, where QEMU can hang on code that the kernel patches: see docs/vm.md.
        guest = Guest()
        self.addCleanup(guest.stop)
        guest.run("dmesg --clear; mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug")
        setup = f"cycles={CYCLES} staprun={STAPRUN} bundle={bundle(self.SCRIPT, '-g', '--runtime=kernel')}"
        result = guest.run(setup + self.LOOP, timeout=HOURS)
        print(result.stdout)

        early, late = map(int, re.findall(r"(?m)^memory (\d+)$", result.stdout))
        self.assertLess(late - early, 2 * CYCLES * 4, "kB of the kernel's memory: over two pages for each cycle")
        self.assertNotRegex(result.stdout, r"(?m)^(test|stap_)|kernel_clone|WARNING|BUG")


class Writers(Test):
    def test_arguments_and_user_memory(self):
        setters = "long ulong longlong ulonglong pointer s64 u64 s32 u32 uint".split()
        program = workload("written.c")
        result = guest.stap(f"""
            probe process("{program}").function("show_arguments") {{
              {" ".join(f"set_{kind}_arg({n}, -{n})" for n, kind in enumerate(setters, 1))}
            }}
            probe process("{program}").function("show_memory") {{
              regparm(0); fastcall()
              set_user_pointer(&$m->pointer, 0x1234); set_user_long(&$m->wide, -1 << 40); set_user_int(&$m->plain, -3)
              set_user_short(&$m->narrow, -2); set_user_char(&$m->byte, 65)
              set_user_string_n(&$m->cut, 3, "abcdef"); set_user_string_arg(&$m->whole, "text")
              set_user_string_arg(8, "lost")
            }}""", "-g", command=[program])
        self.assertEqual(result.stdout, f"-1 -2 -3 -4 -5 -6 -7 -8 {2**32 - 9} {2**32 - 10}\n"
                                        f"0x1234 {-1 << 40} -3 -2 A abc text\n")
        self.assertIn("WARNING", result.stderr)

    def test_kernel_memory_delays_and_the_log(self):
        result = guest.stap("""
            %{ static struct { void* pointer; long wide; int plain; short narrow; char text[6]; } m;
               static u16 utf16[] = u"h\\u00e9"; static u32 utf32[] = U"h\\u00e9"; %}
            function shown:string() %{
              snprintf(STAP_RETVALUE, MAXSTRINGLEN, "%px %ld %d %d %s", m.pointer, m.wide, m.plain, m.narrow, m.text);
            %}
            probe oneshot {
              set_kernel_string_n(%{ m.text %}, 2, "abc"); set_kernel_short(%{ &m.narrow %}, -2)
              set_kernel_int(%{ &m.plain %}, -3); set_kernel_long(%{ &m.wide %}, -1 << 40)
              set_kernel_pointer(%{ &m.pointer %}, 0x1234)
              println(shown(), " ", kernel_string_quoted_utf16(%{ utf16 %}), kernel_string_quoted_utf32(%{ utf32 %}))
              began = local_clock_us(); udelay(2500); println(local_clock_us() - began >= 2400)
              dump_stack()
            }""", "-g")
        self.assertEqual(result.stdout, f'0000000000001234 {-1 << 40} -3 -2 ab "h\\u00E9""h\\u00E9"\n1\n')
        self.assertIn("dump_stack", guest.run("dmesg | tail -n 60").stdout)
