"""Ten million events of known total, on four CPUs, under each way of preempting that the kernel offers."""

import re
import sys

import contexts
from harness import SERIES, STAPRUN, Guest, Test, bundle, shell_code, workload

CPUS = 4
TENTHS = 10
PER_CPU = (240000, 8000, 2000)  # in each tenth


class Soak(Test):
    def test_hits_add_up_and_memory_stays_flat(self):
        script = bundle(contexts.SCRIPT, "-DSTP_NO_OVERLOAD")
        tenth = shell_code([workload("contexts.c"), *PER_CPU])
        command = f"for turn in $(seq {TENTHS}); do {tenth}; grep RssAnon /proc/$PPID/status >&2; done"
        guest = Guest("--cpus", CPUS)
        self.addCleanup(guest.stop, True)
        setting = "/sys/kernel/debug/sched/preempt"
        modes = re.findall(r"\w+", guest.run(f"cat {setting}", status=None).stdout)
        for mode in modes or [""]:
            with self.subTest(mode=mode):
                choice = f"echo {mode} >{setting}" if mode else ""
                run = shell_code([STAPRUN, "-c", shell_code(["sh", "-c", command]), script])
                result = guest.run(f"{choice}\n{run} {contexts.ASSIGNMENT}", timeout=3600)
                *handled, wrong = map(int, result.stdout.split())
                lost = [sum(map(int, re.findall(rf"skipped (?:up to )?(\d+) hits of probe \S*{name}", result.stderr)))
                        for name in ("lseek", "netif_receive_skb", "hrtimer_expire_entry")]
                memory = [int(size) for size in re.findall(r"RssAnon:\s*(\d+) kB", result.stderr)]
                print(f"{SERIES} {mode}: handled {handled}, lost {lost}, kB {memory}", file=sys.stderr)
                totals = [count * CPUS * TENTHS for count in PER_CPU]
                self.assertEqual([a + b for a, b in zip(handled, lost)], totals)
                self.assertLess(sum(lost) * 10000, sum(totals))
                self.assertEqual(wrong, 0)
                self.assertEqual(memory, memory[:1] * TENTHS)
