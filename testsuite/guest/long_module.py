"""The other tests again with the kernel-module back end, and many loads and unloads under stress."""

import re

from harness import BIN, ROOT, SERIES, STAPRUN, Guest, Test, bundle, on_host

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
        setup = f"cycles={CYCLES} staprun={STAPRUN} bundle={bundle(self.SCRIPT, '-g')}"
        result = guest.run(setup + self.LOOP, timeout=HOURS)
        print(result.stdout)

        early, late = map(int, re.findall(r"(?m)^memory (\d+)$", result.stdout))
        self.assertLess(late - early, 2 * CYCLES * 4, "kB of the kernel's memory: over two pages for each cycle")
        self.assertNotRegex(result.stdout, r"(?m)^(test|stap_)|kernel_clone|WARNING|BUG")
