#!/usr/bin/python3 -B
"""stap --monitor, on the screen of a tmux."""

import re
import unittest

from running import LongRun

SCRIPT = r"""
    global fruit, sizes, ticks
    probe begin {
      fruit["apple"] = 2; fruit["pear"] = 30; fruit["fig\033[2J"] = 7; sizes[4] <<< 10; sizes[4] <<< 30
      println("first words")
    }
    probe timer.ms(20) { ticks++ }
    probe end { println("last words") }"""


class Monitor(LongRun):
    def tmux(self, *words):
        return self.run_to_end("tmux", "-S", self.folder / "socket", *words)[0]

    def await_screen(self, pattern):
        self.wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p"), re.S))

    def test_it_shows_probes_arrays_and_output_and_obeys_keys(self):
        (self.folder / "script.stp").write_text(SCRIPT)
        self.environment["SHELL"] = "/bin/sh"
        command = 'stap --monitor --no-global-var-display script.stp; echo "status $?"; read _'
        self.tmux("new-session", "-d", "-x", "100", "-y", "30", command)
        self.addCleanup(self.tmux, "kill-server")
        self.await_screen(r"timer.ms\(20\) +script.stp:7:11 +\d+ .*ticks=\d+.*pear +30 *\nfig\\x1b\[2J +7 *\napple +2"
                          r".*Output *\nfirst words")
        for key, screen in [("r", r"value \^.*apple.*fig.*pear"), ("s", r"key \^.*apple.*fig.*pear"),
                            ("r", r"key v.*pear.*fig.*apple"), ("Tab", r"\[sizes\].* 4 +2 +40 +10 +20 +30"),
                            ("q", r"^first words\nlast words\n.*status 0")]:
            self.tmux("send-keys", key)
            self.await_screen(screen)

    def test_it_needs_a_terminal(self):
        self.assertIn("needs a terminal", self.run_to_end("stap", "--monitor", "-e", SCRIPT, status=1)[1])


if __name__ == "__main__":
    unittest.main()
