"""Whatever SystemTap offers and Spile lacks, or gives another type, has its reason in docs/compatibility.md."""

import re
import unittest
from fnmatch import fnmatchcase
from pathlib import Path

from stap_test import ROOT, StapTest, release


def offered(kind):
    lines = Path(__file__).with_name("systemtap_names.txt").read_text().splitlines()
    return [line.split()[1:] for line in lines if line.startswith(f"{kind} ")]


def agree(theirs, ours):
    return len(theirs) == len(ours) and all(their in ("unknown", our) for their, our in zip(theirs, ours))


def explained():
    """The patterns in the first column of the table of what Spile lacks."""
    section = (ROOT / "docs/compatibility.md").read_text().partition("## What Spile lacks")[2].partition("\n## ")[0]
    return [pattern for cell in re.findall(r"^\|(.*?)\|", section, re.M) for pattern in re.findall("`(.*?)`", cell)]


class SystemTapNames(StapTest):
    def lacking_functions(self):
        ours = {}
        listed = self.stap("--dump-functions").stdout
        for name, result, parameters in re.findall(r"^(\w+):(\w+) \((.*)\)", listed, re.M):
            ours.setdefault(name, []).append([result, *re.findall(r":(\w+)", parameters)])
        for heading, *parameters in offered("function"):
            name, _, result = heading.partition(":")
            if not any(not result or agree([result, *parameters], types) for types in ours.get(name, [])):
                yield f"{name}()"

    def lacking_aliases_and_variables(self):
        # Beside its 64-bit namesake, a call of 32-bit programs adds nothing and is not listed.
        groups = [[f"{name} ?" for name, *_ in offered("probe") if (".compat_" in name) == is_compat]
                  for is_compat in (False, True)]
        lines = [line for group in groups
                 for line in self.stap("-r", release(), "-L", ", ".join(group)).stdout.splitlines()]
        ours = {name: words for name, *words in (line.partition(" $")[0].split() for line in lines)}
        for name, *variables in offered("probe"):
            if name not in ours:
                yield name
                continue
            known = {*ours[name], *(word.partition(":")[0] for word in ours[name])}
            yield from (f"{name}:{variable.partition(':')[0]}" for variable in variables if variable not in known)

    def lacking_macros(self):
        ours = "".join(path.read_text() for path in ROOT.glob("tapset/**/*.stpm"))
        return [f"@{name}" for [name] in offered("macro") if not re.search(rf"@define {name}\b", ours)]

    def test_each_gap_has_a_reason_and_each_reason_a_gap(self):
        self.assertGreater(len(offered("probe")), 1000)
        gaps = [*self.lacking_functions(), *self.lacking_aliases_and_variables(), *self.lacking_macros()]
        patterns = explained()
        self.maxDiff = None
        self.assertEqual([gap for gap in gaps if not any(fnmatchcase(gap, pattern) for pattern in patterns)], [])
        self.assertEqual([pattern for pattern in patterns if not any(fnmatchcase(gap, pattern) for gap in gaps)], [])


if __name__ == "__main__":
    unittest.main()
