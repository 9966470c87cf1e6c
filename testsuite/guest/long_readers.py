"""Other programs read what Spile writes: jq, promtool and pprof. And one report comes from three kernels."""

import re
import signal
import subprocess

from harness import BIN, ROOT, STAP, STAP_VM, STAPRUN, TIMEOUT, Test, bundle, guest, new_folder, on_host, workload
from library import trace
from test_verifier import arguments_of
from unpacked import unpacked

ACTIVITY = "ls /usr; cat /etc/passwd; sync; rm -f missing; sleep 1"


class Readers(Test):
    def test_jq_reads_every_example(self):
        records = 0
        for script in sorted(ROOT.glob("examples/*/*.stp")):
            with self.subTest(script.stem):
                log = new_folder() / "log"
                built = bundle(script, "--json", *arguments_of(script))
                guest.run([STAPRUN, "--json", "-o", log, "-c", ACTIVITY, built])
                kinds = on_host(["jq", "-r", "type", log]).stdout.split()
                self.assertEqual(kinds, ["object"] * len(log.read_bytes().splitlines()))
                records += len(kinds)
        self.assertGreater(records, 100)

    def test_promtool_accepts_counters_and_histograms(self):
        script = bundle(r"""
            global calls, sizes, all
            probe syscall.lseek { if (fildes == -7) { calls["a \"b\"\n"]++; sizes["x"] <<< offset; all <<< offset } }
            probe prometheus {
              @prometheus_dump_array1(calls, "calls_total", "name")
              @prometheus_dump_histogram1(sizes, "size_bytes", "name")
              @prometheus_dump_histogram(all, "all_bytes")
            }""")
        work = f"{workload('crowd.c')} calls 1 10; cat /var/tmp/systemtap-root/*/__prometheus"
        metrics = guest.run([STAPRUN, "-c", work, script]).stdout
        verdict = on_host([unpacked("prometheus") / "usr/bin/promtool", "check", "metrics"], None,
                          stdin=metrics.encode())
        self.assertEqual([line for line in verdict.stderr.splitlines() if "no help text" not in line], [])
        for line in ('size_bytes_bucket{name="x",le="3"} 4', 'all_bytes_bucket{le="+Inf"} 10', "all_bytes_sum{} 45"):
            self.assertIn(line, metrics.splitlines())

    def test_pprof_counts_the_samples_of_a_profile(self):
        folded, _ = trace("on_cpu", [workload("crowd.c"), "functions", 1, 20_000_000])
        profile = new_folder() / "profile"
        profile.write_bytes(on_host([BIN / "stap-flame", "--pprof"], stdin=folded.encode()).stdout_bytes)
        top = on_host(["go", "tool", "pprof", "-top", "-nodefraction=0", profile]).stdout
        total = sum(int(line.split()[-1]) for line in folded.splitlines())
        self.assertEqual(int(re.search(r"of (\d+)\S* total", top)[1]), total)
        self.assertRegex(top, r"(?m) step$")


class ThreeKernels(Test):
    SERIES = ("6.1", "6.12", "7.3")
    SCRIPT = """
        global offsets
        probe syscall.lseek { if (fildes == -7) offsets <<< offset }
        probe timer.ms(200) { if (@count(offsets) == 3000) println("whole") }
        probe end { printdln(" ", @count(offsets), @sum(offsets), @max(offsets)) }"""

    def start(self):
        """Each host's name is its kernel's series, and the program that stands for ssh boots it."""
        self.folder = new_folder()
        (self.folder / "ssh").write_text(f"""#!/bin/bash
            host=${{*: -2:1}}; echo $$ >{self.folder}/$host
            exec {STAP_VM} -k "$host" -- env PATH={BIN}:"$PATH" sh -c "${{*: -1}}" """)
        (self.folder / "ssh").chmod(0o755)
        work = f"{workload('crowd.c')} calls 1 1000; sleep 1000"
        command = ["env", f"SPILE_SSH={self.folder}/ssh", STAP, "--merge", "-c", work, "-e", self.SCRIPT,
                   *(f"--remote={series}" for series in self.SERIES)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        stap = self.enterContext(subprocess.Popen(command, text=True, **pipes))
        self.addCleanup(stap.kill)
        self.assertEqual(stap.stdout.readline(), "whole\n")
        return stap

    def finish(self, stap):
        stap.send_signal(signal.SIGINT)
        output, messages = stap.communicate(timeout=TIMEOUT)
        self.assertEqual(output.splitlines()[-1], f"3000 {3 * sum(range(1000))} 999")
        return messages

    def test_one_exact_report(self):
        self.assertNotIn("lost", self.finish(self.start()))

    def test_a_host_that_is_cut_off_is_named_and_counted_once(self):
        stap = self.start()
        on_host(["kill", (self.folder / "6.12").read_text().strip()])
        self.assertRegex(stap.stderr.readline(), "lost.*6.12")
        self.finish(stap)
        self.assertEqual(stap.returncode, 1)
