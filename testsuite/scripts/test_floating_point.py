#!/usr/bin/env python3
"""The tapset's floating point, against Python's, on seeded random and edge values."""

import math
import operator
import os
import random
import struct
import subprocess
import unittest
from pathlib import Path

STAP = Path(os.environ.get("SPILE_BUILD", Path(__file__).resolve().parents[2] / "build")) / "bin/stap"
EDGES = [0.0, -0.0, 1.0, -1.5, 2.5, 0.1, 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, math.inf, -math.inf]


def bits(value):
    return "nan" if math.isnan(value) else f"{struct.unpack('<Q', struct.pack('<d', value))[0]:#x}"


def samples(count):
    chance = random.Random(7)
    anywhere = [struct.unpack("<d", chance.randbytes(8))[0] for _ in range(count)]
    nearby = [chance.uniform(-4, 4) * 2 ** chance.randrange(-8, 60) for _ in range(count)]
    tiny = [chance.uniform(-1, 1) * 2.0 ** chance.randrange(-1070, -1010) for _ in range(count // 4)]
    return [value for value in anywhere if not math.isnan(value)] + nearby + tiny


def or_nan(function, *values):
    try:
        return function(*values)
    except ValueError:
        return math.nan


def divide(a, b):
    return a / b if b else math.nan if a == 0 else math.copysign(math.inf, a) * math.copysign(1, b)


class FloatingPoint(unittest.TestCase):
    def check(self, cases):
        """`cases` maps an expression that gives text to the text that it should give."""
        script = 'function hex(x) { return fp_eq(x, x) ? sprintf("0x%x", x) : "nan" }\n'
        script += "".join(f"probe begin {{ println({case}) }}\n" for case in cases) + "probe begin { exit() }"
        done = subprocess.run([STAP, "-w", "-"], input=script, text=True, capture_output=True)
        self.assertEqual(done.stderr, "")
        self.assertEqual([], [(*pair, got) for pair, got in zip(cases.items(), done.stdout.splitlines(), strict=True)
                              if pair[1] != got][:5])

    def test_arithmetic(self):
        values = samples(60)
        pairs = [(a, b) for a in EDGES for b in EDGES] + list(zip(values, values[1:]))
        pairs += [(a, -math.nextafter(a, 0)) for a in values[::9]]
        functions = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": divide,
                     "rem": math.remainder}
        cases = {f"hex(fp_sqrt({bits(a)}))": bits(or_nan(math.sqrt, a)) for a in EDGES + values}
        for a, b in pairs:
            for name, function in functions.items():
                cases[f"hex(fp_{name}({bits(a)}, {bits(b)}))"] = bits(or_nan(function, a, b))
            cases[", ".join(f"fp_{name}({bits(a)}, {bits(b)})" for name in ("eq", "lt", "le"))] = (
                f"{a == b:d}{a < b:d}{a <= b:d}")
        self.check(cases)

    def test_conversions(self):
        cases = {f"hex(long_to_fp({n}))": bits(float(n)) for n in (0, -1, 2**53 + 1, 2**53 + 3, 2**63 - 1, -2**63)}
        for single in (0, 1, 0x3FC00000, 0xC1234567, 0x007FFFFF, 0xFF800000, 0x7FC00000):
            cases[f"hex(fp32_to_fp64({single}))"] = bits(struct.unpack("<f", struct.pack("<I", single))[0])
        for value in [v for v in EDGES + samples(30) + [0.5, -0.5, 3.5] if abs(v) < 2**63]:
            for mode, function in enumerate([round, math.trunc, math.floor, math.ceil]):
                cases[f"fp_to_long({bits(value)}, {mode}, 0)"] = str(function(value))
        self.check(cases)

    def test_text(self):
        cases = {}
        for n, value in enumerate(EDGES + [0.999999, 2.675, 0.125, 999999999.9] + samples(20)):
            for precision in (0, 2, n % 25):
                cases[f"fp_to_string({bits(value)}, {precision})"] = f"{value:.{precision}f}"
            for text in (repr(value), f"{value:.25e}") if math.isfinite(value) else ():
                cases[f'hex(string_to_fp("{text}"))'] = bits(float(text))
        for text in (".5", "+2.", "1e400", "-1e-400", "9007199254740993", "9007199254740993.0000000000000000001"):
            cases[f'hex(string_to_fp("{text}"))'] = bits(float(text))
        self.check(cases)

    def test_other_text_is_refused(self):
        texts = ["abc", "1.5x", "-", ".", "1e", "1..2"]
        script = "".join(f'try {{ println(string_to_fp("{text}")) }} catch (e) {{ println(e) }}' for text in texts)
        shown = subprocess.run([STAP, "-e", f"probe oneshot {{ {script} }}"], text=True, capture_output=True).stdout
        self.assertEqual(shown, "invalid format\n" * len(texts))


if __name__ == "__main__":
    unittest.main()
