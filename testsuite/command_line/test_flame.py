"""stap-flame, whose graphs are read back with an XML parser."""

import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

FLAME = Path(os.environ.get("SPILE_BUILD", Path(__file__).resolve().parents[2] / "build")) / "bin/stap-flame"
SVG = "{http://www.w3.org/2000/svg}"


def run(data, *words):
    return subprocess.run([FLAME, *words], input=data, capture_output=True)


def boxes(data, *words):
    """Each frame's share of the width, by its path from the root."""
    result = run(data, *words)
    assert result.returncode == 0, result.stderr
    shares, path, whole = {}, [], None
    for frame in ElementTree.fromstring(result.stdout).iter(f"{SVG}g"):
        path[int(frame.get("data-depth")):] = [frame.get("data-name")]
        width = float(frame.find(f"{SVG}rect").get("width"))
        whole = whole or width
        shares[tuple(path[1:])] = round(width / whole, 3)
    return shares


class Flame(unittest.TestCase):
    def test_widths_follow_the_counts_of_random_stacks(self):
        dice = random.Random(1)
        stacks = [(tuple(dice.choices("abc", k=dice.randint(1, 4))), dice.randint(5, 50)) for _ in range(40)]
        found = boxes("".join(f"{';'.join(stack)} {count}\n" for stack, count in stacks).encode())
        self.assertEqual(set(found), {stack[:end] for stack, _ in stacks for end in range(5)})
        for path, share in found.items():
            expected = sum(count for stack, count in stacks if stack[: len(path)] == path)
            self.assertAlmostEqual(share, expected / sum(count for _, count in stacks), delta=0.001)

    def test_reports_in_each_of_systemtaps_forms(self):
        report = b"""\
 0x401136 : leaf+0x6/0x20 [/tmp/a b]
 0x7f00 [/lib/libc.so.6+0x27/0x1000]
 0x401170 : std::map<int, int>::at(int const&)+0x10/0x30 at /a.cc:3 [/tmp/a b] (inexact)
\t3

leaf+0x6 [a]
main+0x10 [a]
"""
        outer = "std::map<int, int>::at(int const&)"
        self.assertEqual(boxes(report), {(): 1, ("main",): 0.25, ("main", "leaf"): 0.25, (outer,): 0.75,
                                         (outer, "[libc.so.6]"): 0.75, (outer, "[libc.so.6]", "leaf"): 0.75})

    def test_names_stay_text(self):
        name = "</g><script>alert(\"&'\")</script>]]>"
        data = f"{name};x\x1b\x00y".encode() + b"\xff 1\n"
        self.assertEqual(list(boxes(data))[-1], (name, r"x\x1b\x00y\xff"))
        graph = ElementTree.fromstring(run(data, "--title", name, "--unit", name).stdout)
        self.assertEqual(len(list(graph.iter(f"{SVG}script"))), 1)
        self.assertIn(name, [text.text for text in graph.iter(f"{SVG}text")])

    def test_files_as_editors_save_them(self):
        for encoding in ("utf-8-sig", "utf-16"):
            self.assertEqual(boxes("a;b 1\r\na 3".encode(encoding)), {(): 1, ("a",): 1, ("a", "b"): 0.25})

    def test_a_very_deep_stack(self):
        self.assertEqual(len(boxes(b"f;" * 3000 + b"g 1\n")), 3002)

    def test_bad_input(self):
        self.assertIn(b"no part of a stack: 1, the first at line 2", run(b"a 1\nhello\n").stderr)
        with tempfile.NamedTemporaryFile() as stacks:
            stacks.write(b"a 1\n")
            stacks.flush()
            for words, cause in (([], b"holds no stack"), (["/no/such"], b"/no/such: No such file"),
                                 ([stacks.name, "-o", stacks.name], b"would overwrite"),
                                 ([stacks.name, "-o", "/dev/full"], b"No space left")):
                result = run(b"", *words)
                self.assertEqual(result.returncode, 1)
                self.assertIn(cause, result.stderr)


if __name__ == "__main__":
    unittest.main()
