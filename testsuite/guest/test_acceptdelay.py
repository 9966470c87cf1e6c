"""examples/network/acceptdelay.stp, against the workload's own clock."""

import re

from harness import ROOT, Test, guest, without_dwarf, workload

SCRIPT = ROOT / "examples/network/acceptdelay.stp"
FIGURES = r"(\S+\(\d+\)) count=(\d+) avg=(\d+)us$"


class AcceptDelay(Test):
    def measure(self, *server_options, script=SCRIPT, options=()):
        server = workload(ROOT / "examples/network/slow_server.c")
        output = guest.stap(script, *options, command=[server, *server_options]).stdout
        process, count, mean = re.search(r"^own clock: +" + FIGURES, output, re.M).groups()
        self.assertEqual(count, "10")
        self.assertGreaterEqual(int(mean), 50_000)
        # On a slow machine, a periodic report can fall inside the run.
        reports = re.findall(r"^\[\d+\] " + FIGURES, output, re.M)
        self.assertEqual({name for name, _, _ in reports}, {process}, output)
        self.assertEqual(sum(int(n) for _, n, _ in reports), 10, output)
        measured = sum(int(n) * int(average) for _, n, average in reports) / 10
        self.assertAlmostEqual(measured, int(mean), delta=int(mean) / 10)
        return output

    def test_ipv4(self):
        self.measure()

    def test_guru_mode(self):
        self.measure(options=["-g"])

    def test_without_dwarf(self):
        self.measure(options=[without_dwarf()])

    def test_ipv6(self):
        self.measure("-6")

    def test_syn_cookies(self):
        def cookies_received():
            names, values = guest.run("grep ^TcpExt: /proc/net/netstat").stdout.splitlines()
            return int(values.split()[names.split().index("SyncookiesRecv")])

        before = cookies_received()
        guest.run("echo 2 >/proc/sys/net/ipv4/tcp_syncookies")
        self.addCleanup(guest.run, "echo 1 >/proc/sys/net/ipv4/tcp_syncookies")
        self.measure()
        self.assertEqual(cookies_received() - before, 10)

    def test_abandoned_connections_are_forgotten(self):
        census = 'probe end { foreach (socket in queued_at) left++; printf("%d left\\n", left) }'
        output = self.measure("-a", 3, script=SCRIPT.read_text() + census)
        self.assertIn("\n0 left\n", output)
