"""examples/process/pstimeouts.stp, against each process's own count of its sleeps."""

import re

from harness import Test, workload
from library import trace

COLUMNS = ["poll", "select", "epoll", "itimer", "other"]
COLUMN_OF = {"thread": "poll", "poll32": "poll", "stranger": "poll"} | {name: name for name in COLUMNS}


class Timeouts(Test):
    def test_each_wakeup_is_counted_for_its_process_and_kind(self):
        table, result = trace("pstimeouts", [workload("timeouts.c")], "--", "-au", "-s")
        slept = {name: int(n) for name, n in re.findall(r"slept (\w+) (\d+)", result.stdout)}
        self.assertEqual((len(slept), slept["poll"], slept["at_once"], slept["data"]), (15, 20, 0, 5))
        header, *lines = table.splitlines()
        self.assertEqual(header.replace("|", " ").split(), ["uid", "pid", *COLUMNS, "process"])
        rows = {words[7]: words for words in (line.replace("|", " ").split() for line in lines)}
        for name, count in slept.items():
            with self.subTest(name):
                if name in ("at_once", "data"):
                    self.assertNotIn(name, rows)
                    continue
                expected = [count * (column == COLUMN_OF.get(name, "other")) for column in COLUMNS]
                self.assertEqual(list(map(int, rows[name][2:7])), expected)
                self.assertEqual(rows[name][0], "65534" if name == "stranger" else "0")
