#!/usr/bin/python3 -B
"""stap-critical-path, on logs that are written out here. These stay as they are: version 1 must always open."""

import os
import random
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

PROGRAM = Path(os.environ.get("SPILE_BUILD", Path(__file__).parents[2] / "build")) / "bin/stap-critical-path"

# make starts cc, does something else, and then waits for it. cc reads the disk and has to queue for a CPU.
BUILD = """\
spile-waits 1 target 10
1000 10 make 0 exec make /
2000 10 make 0 fork 11 user
2000 10 make 0 fork 12 user
3000 12 decoy 0 sleep 1 - clock_nanosleep -
4000 11 cc 0 exec cc\\040a.c build.service
5000 11 cc 0 sleep 1 io read /src/a\\040b.c
30000 10 make 0 sleep 1 - wait4 -
50000 0 swapper/0 0 wake 12 1 timer
51000 12 decoy 0 exit
65000 12 decoy 0 wake 11 1 interrupt
95000 11 cc 10000 exit
95000 11 cc 10000 wake 10 1 task
101000 10 make 0 exit
"""
BUILD_REPORT = """\
100.0 ms until make(10) exited

        ms  share  what
      60.0  60.0%  cc(11) [cc a.c] in build.service waited for the disk in read /src/a b.c
                     holding up make(10) in wait4
      23.0  23.0%  cc(11) [cc a.c] in build.service ran
                     holding up make(10) in wait4
      10.0  10.0%  cc(11) [cc a.c] in build.service waited for a CPU
                     holding up make(10) in wait4
       7.0   7.0%  make(10) ran
"""


def analyse(log, *options, status=0):
    data = log if isinstance(log, bytes) else log.encode()
    done = subprocess.run([PROGRAM, *options, "-"], input=data, capture_output=True, timeout=120)
    assert done.returncode == status, (done, log)
    return done.stdout.decode("ascii"), done.stderr.decode()


def steps(log, *options):
    return [
        (float(at), float(took), what)
        for at, took, what in re.findall(r"^ *([\d.]+) +([\d.]+)  (.*)", analyse(log, "--steps", *options)[0], re.M)
    ]


class Walk(unittest.TestCase):
    maxDiff = None

    def test_a_child_is_followed_back_to_its_start(self):
        self.assertEqual(analyse(BUILD), (BUILD_REPORT, ""))
        self.assertTrue(analyse(BUILD, "--top=1")[0].endswith("      40.0  40.0%  3 more\n"))

    def test_another_goal_by_name_or_id(self):
        expected = [(0, 1, "make(10) ran"), (1, 1, "decoy(12) ran"),
                    (2, 47, "decoy(12) waited for a timer in clock_nanosleep"), (49, 1, "decoy(12) ran")]
        self.assertEqual(steps(BUILD, "--to", "decoy"), expected)
        self.assertEqual(steps(BUILD, "--to", "12"), expected)
        self.assertIn("did you mean 'decoy'", analyse(BUILD, "--to", "decoi", status=1)[1])

    def test_a_daemon_counts_only_while_it_is_waited_for(self):
        log = """spile-waits 1 target 0
0 5 daemon 0 sleep 1 - poll -
8000 7 client 0 sleep 1 - read -
9000 0 swapper/0 0 wake 5 1 timer
10000 5 daemon 0 wake 7 1 task
11000 7 client 0 exit
"""
        self.assertEqual(steps(log), [(0, 8, "client(7) ran"), (8, 1, "daemon(5) waited for a timer in poll"),
                                      (9, 1, "daemon(5) ran"), (10, 1, "client(7) ran")])

    def test_a_job_manager_leads_to_the_job_and_not_to_its_daemons(self):
        start = """spile-waits 1 target 0
0 1 init 0 fork 2 user
0 2 journal 0 sleep 1 - epoll_wait -
1000 1 init 0 fork 3 user
1000 3 slow 0 sleep 1 - clock_nanosleep -
2000 1 init 0 sleep 1 - epoll_wait -
50000 0 swapper/0 0 wake 3 1 timer
52000 0 swapper/0 0 wake 2 1 timer
54000 1 init 0 fork 4 user
55000 4 goal 0 exit
60000 2 journal 0 sleep 2 - epoll_wait -
"""
        for name, middle in {
            "a daemon wakes it next": ["51000 3 slow 0 exit", "51000 3 slow 0 wake 1 1 task",
                                       "51500 1 init 0 sleep 2 - epoll_wait -", "53000 2 journal 0 wake 1 2 task"],
            "it is awake": ["50500 0 swapper/0 0 wake 1 1 timer", "51000 3 slow 0 exit"],
            "it waits for the disk": ["50200 0 swapper/0 0 wake 1 1 timer", "50500 1 init 0 sleep 2 io read -",
                                      "51000 3 slow 0 exit", "53000 0 swapper/0 0 wake 1 2 interrupt"],
        }.items():
            with self.subTest(name):
                path = steps(start + "\n".join(middle), "--to", "goal")
                self.assertIn((1, 49, "slow(3) waited for a timer in clock_nanosleep"), path)

    def test_a_wakeup_that_overtook_its_sleep_is_not_paired_with_a_later_one(self):
        log = """spile-waits 1 target 7
0 7 a 0 exec a /
999 8 b 0 wake 7 1 task
1000 7 a 0 sleep 1 - read -
5000 8 b 0 wake 7 2 task
6000 7 a 0 exit
"""
        self.assertEqual(steps(log), [(0, 6, "a(7) ran")])

    def test_steps_cover_the_whole_time_whatever_the_log_says(self):
        for seed in range(40):
            choose = random.Random(seed).choice
            lines = ["spile-waits 1 target 0", "0 1 first 0 exec first /", "9000 99 last 0 exit"]
            for _ in range(200):
                other, turn = choose([1, 2, 3, 99]), choose([1, 2])
                event = choose(3 * [f"sleep {turn} - read -", f"wake {other} {turn} task"]
                               + [f"wake {other} {turn} timer", f"fork {other % 99} user"])
                lines.append(f"{choose(range(0, 9000, 300))} {choose([1, 2, 3, 99])} t {choose([0, 500])} {event}")
            now = 0
            for at, took, _ in steps("\n".join(lines)):
                self.assertAlmostEqual(at, now, msg=seed)
                now += took
            self.assertAlmostEqual(now, 9, msg=seed)


class Files(unittest.TestCase):
    def test_a_log_as_editors_save_it(self):
        for data in (BUILD.replace("\n", "\r\n").encode("utf-8-sig"), BUILD.rstrip(), BUILD + "\n\n"):
            self.assertEqual(analyse(data), (BUILD_REPORT, ""))

    def test_later_additions_are_passed_over(self):
        self.assertEqual(analyse(BUILD.replace(" exit", " exit 0") + "7000 13 x 0 dance\n"), (BUILD_REPORT, ""))

    def test_other_lines_are_counted(self):
        report, warning = analyse("make: hello\n" + BUILD + "102000 12 decoy 0 wake 1")
        self.assertEqual(report, BUILD_REPORT)
        self.assertEqual(warning, "WARNING: lines that are not records: 2, the first at line 1\n")

    def test_what_cannot_be_read_is_refused_with_the_cause(self):
        for log, cause in {
            "": "no log of", "spile-waits 1 target 0\n": "no records", "spile-waits x\n": "damaged",
            BUILD.replace("waits 1", "waits 2"): "version 2", BUILD * 2: "second log begins at line 15",
        }.items():
            self.assertIn(cause, analyse(log, status=1)[1])
        self.assertIn("positive number", analyse(BUILD, "--top=x", status=1)[1])
        self.assertIn("cannot write '/dev/full'", analyse(BUILD, "--svg=/dev/full", status=1)[1])

    def test_names_stay_text_and_bars_are_to_scale(self):
        with tempfile.NamedTemporaryFile() as picture:
            log = BUILD.encode().replace(b" cc ", b" <b>&'\x1b\xff ")
            report, _ = analyse(log, "--svg", picture.name)
            svg = ElementTree.parse(picture.name).getroot()
        self.assertIn(r"<b>&'\033\377(11)", report)
        widths = {bar[0].text: float(bar.get("width")) for bar in svg.findall("{*}rect[{*}title]")}
        self.assertAlmostEqual(
            widths[r"60.000 ms: <b>&'\033\377(11) [cc a.c] in build.service waited for the disk in read /src/a b.c"],
            10 * widths["6.000 ms: make(10) ran"],
            delta=0.1,
        )


if __name__ == "__main__":
    unittest.main()
