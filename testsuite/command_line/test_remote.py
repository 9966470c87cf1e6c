#!/usr/bin/python3 -B
"""stap --remote, through a stand-in for ssh that runs the far side on this machine."""

import os
import signal
import unittest

from running import UNTIL_STOPPED, LongRun, is_running

# Like ssh, it relays from another process than staprun's, and fails with 255.
SSH = """#!/bin/bash
while [[ $1 != -- ]]; do shift; done
case $2 in
  unreachable) echo "ssh: no route" >&2; exit 255 ;;
  newer) echo "spile-remote 99"; exec cat ;;
esac
echo "a greeting from the login script"
mkfifo "$2.in" "$2.out"
setsid env --default-signal sh -c "exec $3" <"$2.in" >"$2.out" &
far=$!
echo $far >"$2.staprun"
exec 3<&0
setpriv --pdeathsig KILL cat <&3 >"$2.in" 2>&- &
echo $$ >"$2.ssh"
setpriv --pdeathsig KILL cat "$2.out"
wait $far
"""
WITH_LAST_WILL = UNTIL_STOPPED + ' probe end { system(sprintf("touch ended.%d", remote_id())) }'


class Remote(LongRun):
    def setUp(self):
        super().setUp()
        (self.folder / "ssh").write_text(SSH)
        (self.folder / "ssh").chmod(0o755)
        self.environment["SPILE_SSH"] = "./ssh"

    def pid(self, name):
        return int((self.folder / name).read_text())

    def start_on_two(self, script):
        stap = self.start("stap", "--remote=a", "--remote=b", "--remote-prefix", "-e", script)
        self.assertCountEqual([stap.stdout.readline() for _ in range(2)], ["0: began\n", "1: began\n"])
        return stap

    def test_each_host_knows_its_number_and_name(self):
        script = 'probe oneshot { printf("%d %s", remote_id(), remote_uri()); warn("note") }'
        words = ["--remote", "me@a", "--remote", "b", "--remote=direct://", "--remote-prefix"]
        output, messages = self.run_to_end("stap", *words, "-", stdin=script)
        self.assertCountEqual(output.splitlines(), ["0: 0 me@a", "1: 1 b", "2: 2 direct://"])
        self.assertCountEqual(messages.splitlines(), [f"{n}: WARNING: note" for n in range(3)])
        self.assertEqual(self.run_to_end("stap", "-w", "-e", script), ("-1 ", ""))

    def test_words_reach_the_far_side_as_text(self):
        text = "a 'b' \"c\" $(touch run) `x`; <bundle>\nd"
        script = 'global g = "" probe begin { print(g) }'
        self.run_to_end("stap", "--remote=a;b", "-G", f"g={text}", "-c", "true", "-o", "log", "-e", script)
        self.assertEqual((self.folder / "log").read_text(), text)
        self.assertFalse((self.folder / "run").exists())

    def test_lines_of_two_hosts_never_mix(self):
        script = 'probe oneshot { for (i = 0; i < 3000; i++) printf("%d %0300d\\n", remote_id(), i) }'
        output, _ = self.run_to_end("stap", "--remote=a", "--remote=b", "-DMAXACTION=100000", "-e", script)
        for host in "01":
            lines = [line for line in output.splitlines() if line[0] == host]
            self.assertEqual(lines, [f"{host} {i:0300d}" for i in range(3000)])

    def test_ctrl_c_brings_back_what_end_probes_print(self):
        stap = self.start_on_two(UNTIL_STOPPED)
        os.killpg(stap.pid, signal.SIGINT)
        self.assertCountEqual(self.finish(stap)[0].splitlines(), ["0: ended", "1: ended"])

    def test_a_dropped_link_ends_that_script_alone(self):
        stap = self.start_on_two(WITH_LAST_WILL)
        os.kill(self.pid("a.ssh"), signal.SIGKILL)
        self.assertIn("lost the connection to a", stap.stderr.readline())
        self.wait_until(lambda: not is_running(self.pid("a.staprun")))
        self.wait_until((self.folder / "ended.0").exists)
        self.assertTrue(is_running(self.pid("b.staprun")))
        stap.terminate()
        self.assertEqual(self.finish(stap, status=1)[0], "1: ended\n")

    def test_killing_stap_ends_every_script(self):
        self.start_on_two(WITH_LAST_WILL).kill()
        for number, host in enumerate("ab"):
            self.wait_until(lambda: not is_running(self.pid(f"{host}.staprun")))
            self.wait_until((self.folder / f"ended.{number}").exists)

    def test_a_closed_pipe_ends_the_scripts(self):
        stap = self.start("stap", "--remote=a", "-e", "probe timer.ms(1) { println(1) }")
        stap.stdout.readline()
        stap.stdout.close()
        self.assertEqual(stap.wait(), 0)

    def test_one_failing_script_fails_the_run(self):
        script = 'probe oneshot { if (remote_id()) error("fell") }'
        self.assertIn("fell", self.run_to_end("stap", "--remote=a", "--remote=b", "-e", script, status=1)[1])

    def test_nothing_runs_unless_every_host_is_ready(self):
        for number, (other, reason) in enumerate(
            (
                ("unreachable", "ssh: no route\nERROR: cannot connect to unreachable"),
                ("newer", "speaks version 99"),
                ("unix:/none", "--remote takes"),
                ("-v", "--remote takes"),
            )
        ):
            words = [f"--remote=a{number}", f"--remote={other}", "-e", UNTIL_STOPPED]
            output, messages = self.run_to_end("stap", *words, status=1)
            self.assertEqual(output, "")
            self.assertIn(reason, messages)

    def test_a_missing_staprun_is_named(self):
        self.environment["SPILE_REMOTE_STAPRUN"] = "./absent"
        _, messages = self.run_to_end("stap", "--remote=a", "-e", UNTIL_STOPPED, status=1)
        self.assertIn("cannot start Spile's staprun on a", messages)

    def test_the_flight_recorder_stays_on_the_far_side(self):
        self.run_to_end("stap", "--remote=a", "-F", "-m", "far", "-e", 'probe oneshot { println("held") }')
        self.assertEqual(self.run_to_end("staprun", "-A", "far"), ("held\n", ""))


if __name__ == "__main__":
    unittest.main()
