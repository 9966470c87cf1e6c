"""The manual's commands that need a kernel print what it shows."""

from harness import BIN, Test, guest
from manual import sessions


class Manual(Test):
    def test_each_session(self):
        for session in sessions():
            if session.needs_kernel:
                with self.subTest(session.page + ": " + session.commands):
                    result = guest.run(f'set -e; PATH={BIN}:$PATH; sudo() {{ "$@"; }}\n{session.commands}')
                    self.assertRegex(result.stdout, session.output)
                    self.assertNotRegex(result.stderr, "WARNING|ERROR")
