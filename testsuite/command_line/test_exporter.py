#!/usr/bin/python3 -B
"""stap-exporter, on a port of loopback that the system chooses."""

import http.client
import re
import unittest
from concurrent.futures import ThreadPoolExecutor

from running import LongRun, is_running

COUNTER = """global step = 1, scrapes
probe procfs("__prometheus").read {
  $value = sprintf("scrapes %d\\npid %d\\n", scrapes += step, stp_pid())
}"""


class Exporter(LongRun):
    def serve(self, files, *options):
        (self.folder / "scripts").mkdir(exist_ok=True)
        for name, text in files.items():
            (self.folder / "scripts" / name).write_text(text)
        self.exporter = self.start("stap-exporter", "-s", "scripts", "-p", "0", *options)
        self.addCleanup(self.exporter.wait)
        self.addCleanup(self.exporter.terminate)
        while not (found := re.search(r"listening on (\S+) port (\d+)", self.exporter.stderr.readline())):
            self.assertIsNone(self.exporter.poll())
        self.assertEqual(found[1], "127.0.0.1")
        self.port = int(found[2])

    def get(self, path):
        while True:
            connection = http.client.HTTPConnection("127.0.0.1", self.port)
            connection.request("GET", path)
            answer = connection.getresponse()
            text = answer.read().decode()
            connection.close()
            if "still starting" not in text:
                return answer.status, text

    def metrics(self, path):
        status, text = self.get(path)
        self.assertEqual(status, 200, text)
        return {name: int(value) for name, value in map(str.split, text.splitlines())}

    def test_each_request_runs_the_probe_once_in_one_script(self):
        self.serve({"a b.stp": COUNTER})
        with ThreadPoolExecutor(4) as clients:
            answers = list(clients.map(self.metrics, ["/a%20b", "/a%20b.stp?x=1"] * 4))
        self.assertCountEqual([answer["scrapes"] for answer in answers], range(1, 9))
        self.assertEqual(self.get("/"), (200, "/a%20b.stp\n"))
        self.exporter.terminate()
        self.finish(self.exporter)
        self.assertFalse(is_running(answers[0]["pid"]))

    def test_bundles_and_settings_are_used(self):
        self.run_to_end("stap", "-p4", "-m", "built", "-e", COUNTER)
        as_saved_on_windows = '\ufeff# note\r\nOPTIONS="-G step=5"\r\n'
        self.serve({"a.stp": COUNTER, "a.conf": as_saved_on_windows, "b.conf": "ARGUMENTS=step=7"})
        (self.folder / "built.ko").rename(self.folder / "scripts/b.ko")
        self.assertEqual([self.metrics(path)["scrapes"] for path in ("/a", "/b")], [5, 7])

    def test_names_that_are_cut_within_a_character_stay_valid_and_apart(self):
        self.serve({"a.stp": """global seen
            probe begin { seen["é"] = 1; seen[substr("aé", 0, 2)] = 2; seen[substr("a€", 0, 3)] = 3 }
            probe prometheus { @prometheus_dump_array1(seen, "seen", "name") }"""})
        self.assertEqual(self.metrics("/a"),
                         {'seen{name="é"}': 1, r'seen{name="a\\xc3"}': 2, r'seen{name="a\\xe2\\x82"}': 3})

    def test_an_answer_larger_than_a_fifo_arrives_whole(self):
        self.serve({"a.stp": """global seen probe begin { for (i = 0; i < 7000; i++) seen[sprintf("%0400d", i)] = i }
            probe prometheus { @prometheus_dump_array1_map_unquoted(seen, "seen", "name", sprint, sprint); exit() }"""})
        self.assertEqual(self.metrics("/a"), {f"seen{{name={i:0400}}}": i for i in range(7000)})

    def test_only_the_folders_scripts_are_served(self):
        (self.folder / "outside.stp").write_text(COUNTER)
        self.serve({"notes.txt": "text"})
        for path in ("/../outside.stp", "/%2e%2e%2foutside", "/notes.txt", "/%00"):
            self.assertEqual(self.get(path)[0], 404)

    def test_a_failing_script_is_reported_and_tried_again(self):
        self.serve({"a.stp": "probe nonsense {", "b.stp": COUNTER, "b.conf": "OPTION=-v"})
        self.assertEqual(self.get("/a"), (503, "a.stp ended with status 1; see the exporter's messages\n"))
        self.assertIn("not 'OPTION'", self.get("/b")[1])
        (self.folder / "scripts/a.stp").write_text(COUNTER)
        self.assertEqual(self.metrics("/a")["scrapes"], 1)

    def test_idle_scripts_stop_unless_they_start_by_themselves(self):
        self.serve({"idle.stp": COUNTER, "autostart.stp": COUNTER}, "-k", "3")
        lasting, idle = self.metrics("/autostart")["pid"], self.metrics("/idle")["pid"]
        self.wait_until(lambda: not is_running(idle))
        self.assertEqual(self.metrics("/autostart"), {"scrapes": 2, "pid": lasting})

    def test_scripts_end_with_a_killed_exporter(self):
        self.environment["TMPDIR"] = str(self.folder)
        self.serve({"a.stp": COUNTER})
        pid = self.metrics("/a")["pid"]
        self.exporter.kill()
        self.wait_until(lambda: not is_running(pid))

    def test_a_port_in_use_and_a_missing_folder_are_named(self):
        self.serve({})
        _, messages = self.run_to_end("stap-exporter", "-s", "scripts", "-p", str(self.port), status=1)
        self.assertIn(f"cannot listen on 127.0.0.1 port {self.port}", messages)
        self.assertIn("no folder absent", self.run_to_end("stap-exporter", "-s", "absent", status=2)[1])


if __name__ == "__main__":
    unittest.main()
