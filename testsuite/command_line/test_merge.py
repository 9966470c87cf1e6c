#!/usr/bin/python3 -B
"""stap --merge, with far sides on this machine whose timers stand in for events."""

import os
import signal
import statistics
import unittest

from running import LongRun

# Each host adds the numbers 1 to 20, times its own number from 1, and then says that it is done.
COUNTING = """
    global turn, total = 1000, by_host, sizes
    probe timer.ms(1) {
      if (++turn > 20) next
      total += turn; by_host[sprint(remote_id())]++; sizes <<< turn * (remote_id() + 1)
      if (turn == 20) system(sprintf("echo $PPID >new.%d; mv new.%d done.%d", remote_id(), remote_id(), remote_id()))
    }
    probe begin { println("began") }
    probe end {
      foreach (count = host+ in by_host) printf("%s:%d ", host, count)
      printdln(" ", total, @count(sizes), @sum(sizes), @max(sizes), @variance(sizes), @percentile(sizes, 50))
    }"""
REPORTING = "probe timer.ms(50) { println(@count(sizes)) }"


def hosts(count):
    return ["--remote=direct://"] * count


def last_line(count):
    sizes = sorted(turn * host for turn in range(1, 21) for host in range(1, count + 1))
    figures = [1000 + 210 * count, len(sizes), sum(sizes), max(sizes), int(statistics.variance(sizes)),
               sizes[len(sizes) // 2 - 1]]
    return "".join(f"{host}:20 " for host in sorted(map(str, range(count)))) + " ".join(map(str, figures)) + "\n"


class Merge(LongRun):
    def start_counting(self, count, *words):
        stap = self.start("stap", "--merge", *hosts(count), "-e", COUNTING, *words)
        self.assertEqual(stap.stdout.readline(), "began\n")
        self.wait_until(lambda: len(list(self.folder.glob("done.*"))) == count)
        return stap

    def far_side(self, number):
        return int((self.folder / f"done.{number}").read_text())

    def test_one_report_holds_every_hosts_counts(self):
        stap = self.start_counting(12)
        stap.send_signal(signal.SIGINT)
        self.assertEqual(self.finish(stap), (last_line(12), ""))

    def test_a_lost_host_is_named_and_left_out(self):
        stap = self.start_counting(3)
        os.kill(self.far_side(2), signal.SIGKILL)
        stap.send_signal(signal.SIGINT)
        self.assertEqual(self.finish(stap, 1),
                         (last_line(2), "ERROR: lost direct://; the totals hold nothing from it\n"))

    def test_a_slow_host_is_named_and_counted_once(self):
        stap = self.start_counting(3, "-E", REPORTING)
        os.kill(self.far_side(1), signal.SIGSTOP)
        self.assertRegex(stap.stderr.readline(), "^WARNING: direct:// is slow")
        os.kill(self.far_side(1), signal.SIGCONT)
        while stap.stdout.readline() != "60\n":
            pass
        stap.send_signal(signal.SIGINT)
        *reports, last = self.finish(stap)[0].splitlines(keepends=True)
        self.assertEqual((set(reports) - {"60\n"}, last), (set(), last_line(3)))

    def test_what_begin_adds_counts_for_each_host_and_what_it_sets_counts_once(self):
        script = """global added = 5, set, turn
            probe begin { added += 2; set = 100 }
            probe timer.ms(1) { set++; if (++turn == 1) exit() }
            probe end { printdln(" ", added, set) }"""
        self.assertEqual(self.run_to_end("stap", "--merge", *hosts(3), "-e", script), ("11 103\n", ""))

    def test_a_script_that_cannot_be_merged_is_refused(self):
        for script, reason in [
            ("probe timer.ms(1) { g = remote_id() } probe end { println(g) }", "each host assigns it at <input>:1:"),
            ("probe timer.ms(1) { n++; g++; if (g > 3) exit() } probe end { println(g, n) }", "each host reads it"),
            ("probe timer.ms(1) { if (g) n++ } probe timer.s(1) { g = 1; println(n) }", "a report changes it"),
        ]:
            messages = self.run_to_end("stap", "-w", "--merge", *hosts(1), "-e", "global g, n " + script, status=1)[1]
            self.assertRegex(messages, f"^ERROR: --merge cannot combine the global 'g': .*{reason}")


if __name__ == "__main__":
    unittest.main()
