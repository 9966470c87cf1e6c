#!/usr/bin/python3 -B
"""The manual's commands that need no privilege print what it shows, and its links lead somewhere."""

import re
import unittest

from stap_test import BUILD, ROOT, StapTest
from manual import sessions


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(StapTest):
    def test_each_session(self):
        chosen = [session for session in sessions() if not session.needs_kernel]
        self.assertGreater(len(chosen), 5)
        for session in chosen:
            with self.subTest(session.page + ": " + session.commands):
                result = self.stap("-ec", session.commands, program="bash", PATH=f"{BUILD}/bin:/usr/bin:/bin")
                self.assertRegex(result.stdout, session.output)

    def test_links(self):
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("testsuite/*.md")]:
            for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists() and (not anchor or anchor in anchors(target)), (page, path, anchor))


if __name__ == "__main__":
    unittest.main()
