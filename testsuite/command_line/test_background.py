#!/usr/bin/python3 -B
"""The flight recorder, output files in series, and services."""

import os
import random
import re
import signal
import socket
import unittest

from running import UNTIL_STOPPED, LongRun, is_running

MB = 1 << 20
ROOMY = "-DMAXACTION=10000000"


def flood(count):
    return f'for (i = 0; i < {count}; i++) printf("%0255d\\n", i)'


def flood_text(first, count):
    return "".join(f"{i:0255d}\n" for i in range(first, count))


class Recorder(LongRun):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.run_to_end, "staprun", "-d", "*")

    def record(self, script, *options, name="one"):
        return self.run_to_end("stap", "-F", "-m", name, *options, "-e", script)

    def attach_and_interrupt(self, name, first_line):
        reader = self.start("staprun", "-A", name)
        self.assertEqual(reader.stdout.readline(), first_line)
        reader.send_signal(signal.SIGINT)
        return self.finish(reader)

    def daemon(self, *words):
        pid = int(self.run_to_end(*words)[0])
        self.addCleanup(lambda: is_running(pid) and os.kill(pid, signal.SIGKILL))
        return pid

    def test_output_is_held_until_staprun_attaches(self):
        output, messages = self.run_to_end("stap", "-F", "-e", UNTIL_STOPPED)
        self.assertEqual(output, "")
        name = re.search(r'To reconnect, type "staprun -A (\w+)"', messages)[1]
        self.assertEqual(self.attach_and_interrupt(name, "began\n"), ("ended\n", ""))
        self.assertIn(f"no script named {name}", self.run_to_end("staprun", "-A", name, status=1)[1])

    def test_leaving_and_coming_back_loses_and_repeats_nothing(self):
        self.record("global n probe timer.ms(1) { println(++n) } probe end { println(n + 1) }")
        lines = []
        for leaving in (signal.SIGQUIT, signal.SIGQUIT, signal.SIGTERM):
            reader = self.start("staprun", "-A", "one.ko")
            lines.append(reader.stdout.readline())
            self.assertIn("another staprun is attached", self.run_to_end("staprun", "-d", "one", status=1)[1])
            reader.send_signal(leaving)
            lines += self.finish(reader)[0].splitlines()
        self.assertEqual(list(map(int, lines)), list(range(1, len(lines) + 1)))

    def test_a_full_buffer_keeps_the_newest_whole_lines_and_says_so(self):
        self.record(f"probe oneshot {{ {flood(10000)} }}", "-s", "1", ROOMY)
        output, messages = self.run_to_end("staprun", "-A", "one")
        self.assertEqual(output, flood_text(10000 - MB // 256, 10000))
        self.assertIn(f"the oldest {10000 * 256 - MB} bytes of output were overwritten", messages)

    def test_a_script_that_failed_later_keeps_its_messages_and_status(self):
        _, early = self.record('probe timer.ms(1) { println("last words"); error("fell") }')
        output, messages = self.run_to_end("staprun", "-A", "one", status=1)
        self.assertEqual(output, "last words\n")
        self.assertEqual((early + messages).count("ERROR: fell"), 1)

    def test_a_failure_to_start_is_shown_at_once(self):
        script = 'probe begin { println("so far"); error("fell") }'
        output, messages = self.run_to_end("stap", "-F", "-m", "one", "-e", script, status=1)
        self.assertEqual(output, "so far\n")
        self.assertIn("ERROR: fell", messages)
        _, messages = self.run_to_end("stap", "-F", "-o", "no/log", "-e", UNTIL_STOPPED, status=1)
        self.assertIn("cannot write to no/log", messages)
        self.assertEqual(list((self.folder / "run").iterdir()), [])

    def test_a_name_is_taken_until_its_script_is_deleted_or_killed(self):
        self.record(UNTIL_STOPPED)
        self.assertIn("already in the background", self.run_to_end("staprun", "-L", "one.ko", status=1)[1])
        self.assertIn("only one", self.run_to_end("staprun", "-d", "two", status=1)[1])
        self.assertIn("discarded 12 bytes", self.run_to_end("staprun", "-d", "one")[1])
        pid = self.daemon("staprun", "-D", "-o", "log", "one.ko")
        os.kill(pid, signal.SIGKILL)
        self.run_to_end("staprun", "-L", "one.ko")
        self.assertEqual(self.attach_and_interrupt("one", "began\n"), ("ended\n", ""))

    def test_deleting_all_spares_scripts_in_use(self):
        self.record(UNTIL_STOPPED, name="idle")
        self.daemon("stap", "-F", "-o", "log", "-m", "busy", "-e", UNTIL_STOPPED)
        self.run_to_end("staprun", "-d", "*")
        self.assertIn("only busy\n", self.run_to_end("staprun", "-A", "idle", status=1)[1])
        self.assertIn("writes its output to log", self.run_to_end("staprun", "-A", "busy", status=1)[1])
        self.run_to_end("staprun", "-d", "busy")
        self.assertEqual((self.folder / "log").read_text(), "began\nended\n")

    def test_a_daemon_switches_files_on_a_signal_and_ends_on_another(self):
        pid = self.daemon("stap", "-F", "-o", "log", "-e", UNTIL_STOPPED)
        os.kill(pid, signal.SIGUSR2)
        self.wait_until((self.folder / "log.1").exists)
        os.kill(pid, signal.SIGTERM)
        self.wait_until(lambda: not is_running(pid))
        texts = [(self.folder / name).read_text() for name in ("log", "log.1")]
        self.assertEqual(texts, ["began\n", "ended\n"])

    def test_a_folder_open_to_others_is_refused(self):
        (self.folder / "open").mkdir()
        (self.folder / "open").chmod(0o777)
        command = ["env", "SPILE_RUN_DIR=open", "stap", "-F", "-e", UNTIL_STOPPED]
        self.assertIn("only this user can enter", self.run_to_end(*command, status=1)[1])

    def test_options_that_contradict_are_refused(self):
        for words, reason in (
            (["stap", "-F", "-c", "true", "-e", UNTIL_STOPPED], "-c"),
            (["stap", "-F", "--vm", "-e", UNTIL_STOPPED], "--vm"),
            (["stap", "-S", "1", "-e", UNTIL_STOPPED], "needs -o"),
            (["stap", "-S", "1,", "-o", "log", "-e", UNTIL_STOPPED], "MB,FILES"),
            (["staprun", "-D", "one.ko"], "needs -o"),
            (["staprun", "-L", "-A", "one.ko"], "only one of"),
            (["staprun", "-A", "-x", "1", "one"], "already runs"),
        ):
            self.assertIn(reason, self.run_to_end(*words, status=1)[1])


class Series(LongRun):
    def files(self):
        return {int(path.suffix[1:]): path.read_text() for path in self.folder.glob("log.*")}

    def test_only_the_newest_files_are_kept(self):
        self.run_to_end("stap", "-S", "1,2", "-o", "log", ROOMY, "-e", f"probe oneshot {{ {flood(15000)} }}")
        self.assertEqual(self.files(), {2: flood_text(8192, 12288), 3: flood_text(12288, 15000)})

    def test_files_hold_whole_lines_up_to_their_size(self):
        widths = random.Random(8).choices(range(1, 1000), k=61)
        prints = " ".join(f'printf("%{width}d\\n", i)' for width in widths)
        script = f"probe oneshot {{ for (i = 0; i < 150; i++) {{ {prints} }} }}"
        self.run_to_end("stap", "-S", "1", "-o", "log", ROOMY, "-e", script)
        texts = [text for _, text in sorted(self.files().items())]
        self.assertEqual("".join(texts), "".join(f"{i:{width}d}\n" for i in range(150) for width in widths))
        for text in texts[:-1]:
            self.assertTrue(MB - 1001 < len(text) <= MB and text.endswith("\n"), len(text))

    def test_a_script_can_start_the_next_file(self):
        script = 'probe oneshot { print(1); switch_file(); print(2) }'
        self.run_to_end("stap", "-S", "1", "-o", "log", "-e", script)
        self.assertEqual(self.files(), {0: "1", 1: "2"})

    def test_output_without_lines_is_cut_at_the_size(self):
        script = 'probe oneshot { for (i = 0; i < 5000; i++) printf("%250d", i) }'
        self.run_to_end("stap", "-S", "1", "-o", "log", ROOMY, "-e", script)
        self.assertEqual({n: len(text) for n, text in self.files().items()}, {0: MB, 1: 1250000 - MB})


class Service(LongRun):
    def test_the_service_manager_hears_when_the_probes_are_live(self):
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.environment["NOTIFY_SOCKET"] = str(self.folder / "manager")
        manager.bind(self.environment["NOTIFY_SOCKET"])
        service = self.start("stap", "-o", "log", "-e", UNTIL_STOPPED)
        self.assertEqual(manager.recv(100), b"READY=1")
        self.assertEqual((self.folder / "log").read_text(), "began\n")
        service.terminate()
        self.finish(service)


if __name__ == "__main__":
    unittest.main()
