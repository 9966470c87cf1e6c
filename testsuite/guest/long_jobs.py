"""The five jobs, where a test needs more time or packages than CI has."""

import codecs
import re
import sys
from collections import Counter
from xml.etree import ElementTree

from harness import STAPRUN, Test, bundle, guest, new_folder, on_host, shell_code, workload
from library import example, trace
from test_packets import owner_tables, trace_owners


class Firefox(Test):
    def test_the_files_that_it_reads_agree_with_strace(self):
        folder = new_folder()
        # Both watch one run, as no two starts of Firefox read quite the same.
        command = ["strace", "-ff", "--seccomp-bpf", "-y", "-s0", "-o", "/dev/shm/firefox/calls/of",
                   "-e", "trace=read,pread64,readv,preadv,preadv2,sendfile,copy_file_range,splice",
                   "firefox-esr", "--headless", "--offline", "--profile", "/dev/shm/firefox/profile",
                   "--screenshot", folder / "page.png", "about:blank"]
        tracer = [STAPRUN, "-o", folder / "log", "-c", shell_code(command), bundle(example("process_files"), "-g")]
        result = guest.run(
            f"""mkdir -p /dev/shm/firefox/{{calls,profile}} && export HOME=/dev/shm/firefox &&
            {shell_code(tracer)} && cat /dev/shm/firefox/calls/* >{folder}/calls""",
            timeout=3000,
        )
        self.assertNotRegex(result.stderr, r"(?m)^(WARNING: (lost|skipped)|ERROR:)")
        self.assertEqual((folder / "page.png").read_bytes()[:4], b"\x89PNG")

        def ordinary(path):
            """Files that keep one name: the kernel's own and the profile's are deleted or renamed while open."""
            return path.startswith("/") and not path.startswith(("/proc/", "/dev/", "/memfd:"))

        theirs = Counter()
        for call, files, size in re.findall(r"^(\w+)\((.*) = (\d+)$", (folder / "calls").read_text(), re.M):
            source = re.findall(r"\d+<(.*?)>", files)[call == "sendfile"]
            theirs[codecs.unicode_escape_decode(source)[0]] += int(size)
        ours = Counter()
        log = (folder / "log").read_text()
        for path, size in re.findall(r"^\d+ \d+ \((?!strace\))\S+\) access (\S+) read: (\d+) ", log, re.M):
            ours[codecs.unicode_escape_decode(path)[0]] += int(size)
        ours, theirs = ({path: n for path, n in each.items() if n and ordinary(path)} for each in (ours, theirs))
        self.assertIn("/usr/lib/firefox-esr/libxul.so", ours)
        self.assertEqual(ours, theirs)
        print(f"{len(log.splitlines())} records; {len(ours)} files, {sum(ours.values())} bytes", file=sys.stderr)


class OwnershipGraph(Test):
    def test_tcp_buffers_are_all_freed_and_graphviz_shows_a_device_name_as_text(self):
        device = '"&lt;\\N<b>'
        report, _ = trace_owners(20, 100, device=device, delay="1ms")
        owners, handovers = owner_tables(report)
        self.assertEqual(handovers["new", "tcp send queue"][2], handovers["tcp send queue", "free"][2], report)
        self.assertGreaterEqual(handovers["new", "tcp send queue"][2], 100)
        self.assertEqual(owners["tcp socket"][0], 0, report)
        self.assertNotIn("freed unseen", report)
        picture = on_host(["dot", "-Tsvg"], stdin=report.encode())
        self.assertEqual(picture.stderr, "")
        labels = [text.text for text in ElementTree.fromstring(picture.stdout).findall(".//{*}text")]
        self.assertIn(r'\"&lt;\\N<b> tx queue', labels)


class TimeoutTable(Test):
    def names_in(self, table):
        return {line.split()[2]: int(line.split()[1]) for line in table.splitlines()[1:]}

    def test_only_the_user_behind_sudo_is_shown_by_default(self):
        table, _ = trace("pstimeouts", [workload("timeouts.c")], "--", "-s", before="export SUDO_UID=65534")
        self.assertEqual(self.names_in(table), {"stranger": 13})

    def test_the_table_of_given_processes_is_redrawn_as_they_run(self):
        # A process id has to be known before the script is compiled.
        start = "echo 29999 >/proc/sys/kernel/ns_last_pid; "
        start += "(while :; do read -rt 0.2 <>/dev/shm/never || :; done) &"
        output, _ = trace(
            "pstimeouts", ["sleep", "3.5"], 30000,
            before=f"mkfifo /dev/shm/never; {start}", after="kill $!; rm /dev/shm/never",
        )
        tables = output.split("\033[1;1H\033[J")[1:]
        self.assertEqual(set(re.findall(r"^ *(\d+) ", output, re.M)), {"30000"}, output)
        counts = [sum(self.names_in(table).values()) for table in tables]
        self.assertEqual(counts, sorted(counts))
        self.assertGreater(counts[-1], counts[0])

    def test_a_wrong_option_is_named(self):
        self.assertIn('"-z" is neither', guest.stap(example("pstimeouts"), "--", "-z", status=1).stderr)
