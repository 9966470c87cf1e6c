#!/usr/bin/python3 -B
"""stap --json, as Python's and jq's own parsers read it."""

import json
import os
import time
import unittest

from stap_test import STAPRUN, StapTest, once


class Records(StapTest):
    def records(self, script, *options, status=0):
        output = self.stap("--json", *options, "-e", script, status=status).stdout
        self.stap("-e", ".", program="jq", stdin=output)
        return [json.loads(line.encode()) for line in output.split("\n")[:-1]]

    def test_a_print_has_its_probe_time_host_text_and_values(self):
        began = time.time()
        [record] = self.records(once('printf("%s has %3d\\n", "pear", -7)'))
        self.assertTrue(began - 1 <= record.pop("time") <= time.time())
        self.assertEqual(record, {"version": 1, "type": "print", "host": os.uname().nodename, "probe": "begin",
                                  "text": "pear has  -7\n", "values": ["pear", -7]})

    def test_any_bytes_make_valid_lines(self):
        records = self.records(once('for (n = 0; n < 256; n++) printf("%c", n); println("\\303\\251\\303")'))
        self.assertEqual([each["text"] for each in records],
                         [chr(n) if n < 128 else "\ufffd" for n in range(256)] + ["\u00e9\ufffd\n"])

    def test_a_histogram_is_one_record_with_the_bounds_of_its_buckets(self):
        samples = [-9, -8, -1, 0, 1, 5, 7, 8, 25, 1000]
        script = "global a, b " + once("".join(f'a["k", 2] <<< {n}; b <<< {n};' for n in samples)
                                       + 'print(@hist_log(a["k", 2])); print(@hist_linear(b, 0, 20, 10))')
        logarithmic, linear = self.records(script)
        self.assertEqual((logarithmic["type"], logarithmic["name"], logarithmic["keys"]), ("histogram", "a", ["k", 2]))
        self.assertEqual(logarithmic["text"] + linear["text"], self.stap("-e", script).stdout)
        for record in logarithmic, linear:
            self.assertEqual(sum(each["count"] for each in record["buckets"]), len(samples))
            for each in record["buckets"]:
                self.assertEqual(each["count"], sum(each["low"] <= n <= each["high"] for n in samples), each)
        self.assertEqual([(each["low"], each["high"]) for each in linear["buckets"][1:-1]], [(0, 9), (20, 29)])

    def test_globals_that_nothing_reads_are_data(self):
        body = 'n++; a["x", 3] = "y"; s <<< 2; s <<< 6; if (!n) none <<< 1'
        records = self.records("global n, a, s, none " + once(body))
        self.assertEqual([(each["type"], each["name"], each["keys"], each["value"]) for each in records], [
            ("global", "a", ["x", 3], "y"), ("global", "s", [], {"count": 2, "min": 2, "max": 6, "sum": 8, "avg": 4}),
            ("global", "none", [], {"count": 0})])

    def test_warnings_and_errors_are_records_and_commands_stay_out(self):
        records = self.records(once('warn("careful"); system("echo one"); error("broken")'), "-c", "echo two", status=1)
        self.assertEqual([(each["type"], each["text"].split("\n")[0]) for each in records[:2]],
                         [("warning", "careful"), ("error", "broken")])

    def test_each_host_names_itself(self):
        records = self.records(once("print(remote_id())"), "--remote=direct://", "--remote=direct://")
        self.assertCountEqual([(each["host"], each["values"]) for each in records],
                              [("direct://", [0]), ("direct://", [1])])

    def test_a_bundle_runs_either_way_however_it_was_compiled(self):
        for options, probe in (["--json"], "begin"), ([], None):
            self.stap(*options, "-p4", "-m", "b", "-e", once("println(4)"))
            self.assertEqual(self.stap("b.ko", program=STAPRUN).stdout, "4\n")
            record = json.loads(self.stap("--json", "b.ko", program=STAPRUN).stdout)
            self.assertEqual((record["probe"], record["values"]), (probe, [4]))


if __name__ == "__main__":
    unittest.main()
