"""--remote through real sshds on both kernels, and stap-exporter under a real Prometheus server."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

from debian import Debian
from harness import BIN, STAP, STAP_VM, TIMEOUT, Test, guest, new_folder, on_host, shell_code
from unpacked import unpacked

READS = """global reads
probe kernel.function("vfs_read") { if ($count == 4242) reads[execname()]++ }
"""
REPORT = """global ticks
probe timer.ms(100) { if (!ticks++) println("began") }
probe end { printf("%d on %s\\n", reads["dd"], %( kernel_v >= "6.12" %? "6.12" %: "6.1" %)) }
probe end { system(sprintf("echo %d >/run/counted", reads["dd"])) }"""


def reading(count):
    return f"dd if=/dev/zero of=/dev/null bs=4242 count={count} status=none"


class TwoHosts(Test):
    @classmethod
    def setUpClass(cls):
        cls.hosts = []
        for series in ("6.1", "6.12"):
            host = Debian(on_host([STAP_VM, "--release", "-k", series]).stdout.strip())
            host.inside(f"update-initramfs -c -k {host.release}")
            cls.addClassCleanup(host.boot().stop)
            cls.hosts.append(host)
        config = new_folder() / "ssh_config"
        config.write_text("".join(host.ssh_config for host in cls.hosts))
        cls.environment = os.environ | {"SPILE_SSH": f"ssh -F {config}"}
        for host in cls.hosts:
            host.await_boot()

    def start(self, *options):
        for host in self.hosts:
            host.ssh("rm -f /run/counted")
        remotes = [f"--remote={self.hosts[0].name}", f"--remote=ssh://root@{self.hosts[1].name}"]
        command = [STAP, *remotes, "--remote-prefix", *options, "-e", READS + REPORT]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        stap = self.enterContext(
            subprocess.Popen(command, env=self.environment, text=True, start_new_session=True, **pipes)
        )
        self.addCleanup(stap.kill)
        self.assertCountEqual([stap.stdout.readline() for _ in self.hosts], ["0: began\n", "1: began\n"])
        for host, count in zip(self.hosts, (61, 612)):
            host.ssh(reading(count))
        return stap

    def ssh_of(self, stap, host):
        children = Path(f"/proc/{stap.pid}/task/{stap.pid}/children").read_text().split()
        return next(int(pid) for pid in children if host.name in Path(f"/proc/{pid}/cmdline").read_text())

    def assert_ended_cleanly(self, host, count):
        deadline = time.monotonic() + TIMEOUT
        while host.ssh("pgrep -x stapio", status=None).status == 0:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(1)
        self.assertEqual(host.ssh("cat /run/counted").stdout, f"{count}\n")
        attached = "cat /sys/kernel/tracing/enabled_functions /sys/kernel/debug/kprobes/list"
        self.assertEqual(host.ssh(attached).stdout, "")

    def test_one_script_runs_on_both_kernels_with_and_without_their_files_here(self):
        for options in ([], [f"--sysroot={new_folder()}"]):
            stap = self.start(*options)
            os.killpg(stap.pid, signal.SIGINT)
            output, messages = stap.communicate(timeout=TIMEOUT)
            self.assertCountEqual(output.splitlines(), ["0: 61 on 6.1", "1: 612 on 6.12"])
            self.assertEqual((stap.returncode, messages), (0, ""))

    def test_a_dropped_link(self):
        stap = self.start()
        os.kill(self.ssh_of(stap, self.hosts[0]), signal.SIGKILL)
        self.assert_ended_cleanly(self.hosts[0], 61)
        stap.terminate()
        output, messages = stap.communicate(timeout=TIMEOUT)
        self.assertEqual((stap.returncode, output), (1, "1: 612 on 6.12\n"))
        self.assertIn(f"lost the connection to {self.hosts[0].name}", messages)

    def test_a_link_that_goes_silent(self):
        stap = self.start()
        ssh = self.ssh_of(stap, self.hosts[1])
        os.kill(ssh, signal.SIGSTOP)
        self.assert_ended_cleanly(self.hosts[1], 612)
        os.kill(ssh, signal.SIGCONT)
        self.assertIn("lost the connection", stap.stderr.readline())
        stap.terminate()
        self.assertEqual((stap.communicate(timeout=TIMEOUT)[0], stap.returncode), ("0: 61 on 6.1\n", 1))


class Prometheus(Test):
    def test_a_query_gives_the_count(self):
        folder = new_folder()
        (folder / "scripts").mkdir()
        metrics = 'probe prometheus { @prometheus_dump_array1(reads, "reads_total", "program") }'
        (folder / "scripts/reads.stp").write_text(READS + metrics)
        job = {"job_name": "reads", "metrics_path": "/reads", "scrape_interval": "5s"}
        targets = {"static_configs": [{"targets": ["127.0.0.1:9900"]}]}
        (folder / "config").write_text(json.dumps({"scrape_configs": [job | targets]}))
        (folder / "await").write_text(
            "import sys, time, urllib.request\n"
            "while True:\n"
            "    try:\n"
            "        text = urllib.request.urlopen(sys.argv[1]).read().decode()\n"
            "        if sys.argv[2] in text: break\n"
            "    except OSError: pass\n"
            "    time.sleep(1)\n"
            "print(text, end='')\n"
        )
        query = "http://127.0.0.1:9090/api/v1/query?query=reads_total"
        result = guest.run(
            f"""{shell_code([BIN / "stap-exporter", "-s", folder / "scripts"])} >&2 &
            exporter=$!
            python3 {folder}/await http://127.0.0.1:9900/reads '' >&2
            {reading(777)}
            {unpacked("prometheus")}/usr/bin/prometheus --config.file={folder}/config \\
              --storage.tsdb.path=/dev/shm/data --web.listen-address=127.0.0.1:9090 --log.level=warn &
            python3 {folder}/await '{query}' reads_total
            kill $exporter $!
            wait""",
            timeout=4 * TIMEOUT,
        )
        (series,) = json.loads(result.stdout)["data"]["result"]
        self.assertEqual((series["metric"]["program"], series["value"][1]), ("dd", "777"))
