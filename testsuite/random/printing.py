"""What printf and a printed histogram look like, for the evaluator.

Where SystemTap departs from C, this follows the output that testsuite/scripts records from it.
"""

import re
from dataclasses import dataclass
from typing import Any, Iterator

CONVERSION = re.compile(r"%([-+ #]*)(0?)(\*|\d*)(?:\.(\*|\d+))?l?(.)")
DIGITS = {"d": "d", "i": "d", "u": "d", "o": "o", "x": "x", "X": "X", "p": "x"}
PREFIXES = {"o": "0", "x": "0x", "X": "0X", "p": "0x"}
NAMED_CHARACTERS = dict(zip("\a\b\t\n\v\f\r'\\", "abtnvfr'\\"))
BAR = 50  # the most marks in a row
ZERO_BUCKET = 64  # of a logarithmic histogram
MARGIN = 2  # empty rows beside each full one


def number(value: int, conversion: str, flags: str, zeros: bool, width: int, precision: int) -> str:
    prefix = PREFIXES.get(conversion, "") if "#" in flags or conversion == "p" else ""
    if conversion in "di":
        prefix = "-" if value < 0 else "+" if "+" in flags else " " if " " in flags else ""
    digits = format(abs(value) if conversion in "di" else value % 2**64, DIGITS[conversion]).zfill(precision)
    return prefix + (digits.zfill(width - len(prefix)) if zeros else digits)


def character(value: int, escaped: bool) -> str:
    text = chr(value % 256)
    if escaped and text in NAMED_CHARACTERS:
        return "\\" + NAMED_CHARACTERS[text]
    return f"\\{ord(text):03o}" if escaped and not " " <= text <= "~" else text


def printf(pattern: str, values: Iterator[Any]) -> str:
    def size(written: str) -> int:
        return max(int(next(values) if written == "*" else written or 0), 0)

    def convert(match: re.Match[str]) -> str:
        flags, zero, _, given_precision, conversion = match.groups()
        zeros = bool(zero) and not flags  # a 0 counts as a flag only if it is the only one
        if conversion == "%":
            return "%"
        width, precision, value = size(match[3]), size(given_precision), next(values)
        if conversion == "b":
            return str((value % 2**64).to_bytes(8, "little")[:width or precision or 8], "latin-1")
        if conversion == "s":
            text = str(value[:precision] if given_precision else value)
        elif conversion == "c":
            text = character(value, "#" in flags)
        else:
            text = number(value, conversion, flags, zeros, width, precision)
        padded = text.ljust(width) if "-" in flags else text.rjust(width)
        return padded + "\0" if zeros and conversion == "s" else padded

    return CONVERSION.sub(convert, pattern)


@dataclass
class Histogram:
    labels: list[str]
    counts: list[int]
    is_linear: bool

    @staticmethod
    def logarithmic(samples: list[int]) -> "Histogram":
        counts = [0] * 128
        for sample in samples:
            counts[ZERO_BUCKET + sample.bit_length() * (1 if sample > 0 else -1)] += 1
        labels = [*(-2**n for n in reversed(range(64))), 0, *(2**n for n in range(63))]
        return Histogram(list(map(str, labels)), counts, False)

    @staticmethod
    def linear(samples: list[int], low: int, high: int, step: int) -> "Histogram":
        starts = range(low, high + 1, step)
        counts = [0] * (len(starts) + 2)
        for sample in samples:
            counts[min(max((sample - low) // step, -1), len(starts)) + 1] += 1
        return Histogram([f"<{low}", *map(str, starts), f">{starts[-1]}"], counts, True)

    def text(self) -> str:
        last = len(self.counts) - 1
        full = [index for index, count in enumerate(self.counts) if count]
        margins = range(1, last) if self.is_linear else range(ZERO_BUCKET if full[0] >= ZERO_BUCKET else 0, last + 1)
        rows = sorted({*full, *(index for index in margins if any(abs(index - each) <= MARGIN for each in full))})
        labels = ["value", *(self.labels[index] for index in rows)]
        if self.is_linear:  # there is room for the first label, and for the one after the last row
            labels += [self.labels[1], self.labels[min(rows[-1] + 1, last - 1)]]
        width = max(map(len, labels))
        scale = -(-max(self.counts) // BAR)
        lines = [f"{'value':>{width}} |{'-' * BAR} count"]
        for index in rows:
            if index != rows[0] and index - 1 not in rows:
                lines.append(" " * width + " ~")
            count = self.counts[index]
            lines.append(f"{self.labels[index]:>{width}} |{'@' * (count // scale):{BAR}} "
                         f"{count:{len(str(max(self.counts)))}}")
        return "\n".join(lines) + "\n\n"
