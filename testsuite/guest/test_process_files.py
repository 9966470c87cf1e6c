"""examples/io/process_files.stp, and examples/scheduler/waits.stp with stap-critical-path."""

import re
from collections import Counter
from xml.etree import ElementTree

from harness import BIN, Test, new_folder, on_host, workload
from library import AWKWARD, AWKWARD_AS_TEXT, trace


class ProcessFiles(Test):
    def test_every_byte_is_put_down_to_its_process_and_file(self):
        program = workload("file_users.c")
        log, result = trace("process_files", [program, AWKWARD], before="cd $(mktemp -d /dev/shm/XXXXXX)")
        parent, heir, slow_read = map(int, result.stdout.split())
        read, written = Counter(), Counter()
        for pid, name, got, put in re.findall(
            r"^\d+ (\d+) \(\S+\) access /dev/shm/\w+/(\S+) read: (\d+) write: (\d+)$", log, re.M
        ):
            read[int(pid), name] += int(got)
            written[int(pid), name] += int(put)
        whole = ["read", "pread", "readv", "32-bit", "dup", "copied", "sent", "spliced"]
        self.assertEqual(
            +read,
            {(parent, name): 10000 for name in whole}
            | {(heir, "inherited"): 10000, (parent, "slow"): 5, (parent, "crowd"): 100},
        )
        forks = re.findall(rf"^\d+ {parent} \(file_users\) fork (\d+)$", log, re.M)
        self.assertEqual(forks[:-1], [str(heir)])
        self.assertEqual(
            +written,
            {(parent, name): 10000 for name in ("copy", "received", AWKWARD_AS_TEXT.replace(" ", r"\040"))}
            | {(int(forks[-1]), "slow"): 5, (parent, "crowd"): 100},
        )
        self.assertIn((parent, "untouched"), read)
        self.assertIn(f" {parent} (file_users) access missing fail\n", log)
        self.assertIn(f" {parent} (file_users) exec {program}\n", log)

        times = [line.split() for line in log.splitlines() if " iotime " in line]
        [slow] = [int(words[6]) for words in times if int(words[1]) == parent and words[4].endswith("/slow")]
        self.assertTrue(200_000 <= slow <= slow_read, (slow, slow_read))

        exits = re.findall(r"^\d+ (\d+) \(\S+\) exit user: \d+ sys: \d+$", log, re.M)
        self.assertEqual(exits, [*forks, str(parent)])
        self.assertEqual({line.split()[1] for line in log.splitlines()}, set(exits))
        self.assertIn(" exit ", log.splitlines()[-1])


class CriticalPath(Test):
    def test_the_chain_is_named_and_the_decoy_is_not(self):
        log, result = trace("waits", [workload("wait_chain.c"), AWKWARD])
        picture = new_folder() / "path.svg"
        report = on_host([BIN / "stap-critical-path", "--top=999", "--svg", picture, "-"], stdin=log.encode())
        self.assertEqual(report.stderr, "")
        sleep = re.search(
            rf"^ *([\d.]+) .*%  {re.escape(AWKWARD_AS_TEXT)}\(\d+\) waited for a timer in clock_nanosleep\n"
            r" +holding up mid\(\d+\) in read socket:\[\d+\]\n"
            r" +holding up wait_chain\(\d+\).* in wait4\n",
            report.stdout,
            re.M,
        )
        self.assertIsNotNone(sleep, report.stdout)
        # The timer starts just before its owner sleeps.
        self.assertTrue(100 <= float(sleep[1]) <= int(result.stdout) / 1000 + 0.1, report.stdout)
        busy = re.findall(r"^ *([\d.]+) .*%  mid\(\d+\) (?:ran|waited for a CPU)$", report.stdout, re.M)
        self.assertGreaterEqual(sum(map(float, busy)), 49.8, report.stdout)
        self.assertIn(" decoy ", log)
        self.assertNotIn("decoy", report.stdout)
        self.assertIn(AWKWARD_AS_TEXT, "".join(ElementTree.parse(picture).getroot().itertext()))
