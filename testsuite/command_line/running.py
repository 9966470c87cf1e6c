"""For tests of programs that keep running. Their scripts have host handlers only, so nothing is loaded."""

import os
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from typing import Callable, Optional, Union

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("SPILE_BUILD", ROOT / "build")).resolve() / "bin"
TIMEOUT = 120  # only bounds a hang

Word = Union[str, Path]

UNTIL_STOPPED = 'probe begin { println("began") } probe end { println("ended") }'


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class LongRun(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "HOME": str(self.folder),
            "SPILE_RUN_DIR": str(self.folder / "run"),
        }

    def start(self, *command: Word) -> "subprocess.Popen[str]":
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
            cwd=self.folder,
            env=self.environment,
            start_new_session=True,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        signal.alarm(TIMEOUT)  # for reads that would wait for ever
        self.addCleanup(signal.alarm, 0)
        return process

    def finish(
        self, process: "subprocess.Popen[str]", status: int = 0, stdin: Optional[str] = None
    ) -> tuple[str, str]:
        """Gives the rest of the output and the messages."""
        assert process.stdin and process.stdout and process.stderr
        with process.stdin:
            process.stdin.write(stdin or "")
        output, messages = process.stdout.read(), process.stderr.read()
        self.assertEqual(process.wait(), status, messages)
        return output, messages

    def run_to_end(self, *command: Word, status: int = 0, stdin: Optional[str] = None) -> tuple[str, str]:
        return self.finish(self.start(*command), status, stdin)

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT / 2
        while not condition():
            self.assertLess(time.monotonic(), deadline, "the awaited event did not come")
            time.sleep(0.02)
