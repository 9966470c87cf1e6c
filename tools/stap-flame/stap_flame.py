#!/usr/bin/python3
"""Draws a flame graph, as one SVG file with zoom and search, from folded stacks or a script's stack report."""

import argparse
import codecs
import gzip
import html
import os
import re
import sys
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Optional, Union

WIDTH, MARGIN, TOP, ROW, LETTER = 1200, 10, 76, 16, 7.3
THINNEST = 0.05  # pixels

NUMBER = r"\d+(?:\.\d+)?"
FOLDED = re.compile(rf"(.*\S)\s+({NUMBER})")
COUNT = re.compile(rf"({NUMBER})")
HEX = r"0x[0-9a-f]+"
MODULE = r"(?: \[(?P<module>.*)\])?(?: \(inexact\))?"
NAMED_FRAME = re.compile(rf"(?:{HEX} : )?(?P<name>.+?)\+{HEX}(?:/{HEX})?(?: at .+?:\d+)?{MODULE}")
NAMELESS_FRAME = re.compile(rf"(?:{HEX} : )?(?P<name>{HEX}){MODULE}")
NO_TEXT = re.compile("[\x00-\x1f\x7f\ufffe\uffff]")  # XML cannot hold most of these, even escaped

# Names reach this code only through textContent.
SCRIPT = """
const frames = [...document.querySelectorAll('.frame')].map(node => ({
  node, box: node.querySelector('rect'), label: node.querySelector('text'), name: node.dataset.name,
  start: +node.dataset.start, size: +node.dataset.size, depth: +node.dataset.depth }));
const byId = id => document.getElementById(id);
const slack = frames[0].size * 1e-12;
const holds = (outer, inner) => outer.depth <= inner.depth && outer.start <= inner.start + slack &&
  inner.start + inner.size <= outer.start + outer.size + slack;

function zoom(focus) {
  const scale = PLOT / focus.size;
  for (const frame of frames) {
    const inside = holds(focus, frame), around = !inside && holds(frame, focus);
    frame.node.style.display = inside || around ? '' : 'none';
    frame.node.style.opacity = around ? 0.5 : 1;
    const x = MARGIN + (inside ? (frame.start - focus.start) * scale : 0);
    const width = inside ? frame.size * scale : PLOT;
    const room = Math.floor((width - 4) / LETTER), letters = [...frame.name];
    frame.box.setAttribute('x', x);
    frame.box.setAttribute('width', width);
    frame.label.setAttribute('x', x + 2);
    frame.label.textContent =
      letters.length <= room ? frame.name : room < 4 ? '' : letters.slice(0, room - 2).join('') + '..';
  }
}

function search(text) {
  let pattern = null, total = 0, end = 0;
  try { pattern = new RegExp(text); } catch (error) {}
  for (const frame of frames) {
    const found = text !== '' && frame.depth > 0 && (frame.name.includes(text) || !!pattern?.test(frame.name));
    frame.node.classList.toggle('found', found);
    if (!found || frame.start < end - slack) continue;
    total += frame.size;
    end = frame.start + frame.size;
  }
  byId('matched').textContent = text === '' ? '' : `Matched: ${(100 * total / frames[0].size).toFixed(1)}%`;
}

const ask = () => search(prompt('Find names that hold this text or regular expression') ?? '');
for (const frame of frames) {
  frame.node.onclick = () => zoom(frame);
  frame.node.onmouseover = () => byId('details').textContent = frame.node.querySelector('title').textContent;
}
byId('search').onclick = ask;
byId('reset').onclick = () => { zoom(frames[0]); search(''); };
window.onkeydown = event => {
  if (event.key === 'Escape') byId('reset').onclick();
  if (event.key === '/') { event.preventDefault(); ask(); }
};
"""

STYLE = """
text { font: 12px monospace; white-space: pre }
.frame, .button { cursor: pointer }
.frame text { pointer-events: none }
.frame:hover rect { stroke: black }
.found rect { fill: #b77bf0 }
.button { fill: #1a56b0 }
"""


@dataclass
class Frame:
    size: float = 0
    callees: dict[str, "Frame"] = field(default_factory=dict)
    share_before: float = 0  # of the whole, in the stacks of --diff

    def add(self, names: list[str], count: float) -> None:
        """`names` start with the outermost."""
        frame = self
        frame.size += count
        for name in names:
            frame = frame.callees.setdefault(name, Frame())
            frame.size += count


def note_shares_before(root: Frame, before: Frame) -> None:
    pairs = [(root, before)]
    while pairs:
        frame, old = pairs.pop()
        frame.share_before = old.size / before.size
        pairs += [(callee, old.callees[name]) for name, callee in frame.callees.items() if name in old.callees]


def decode(data: bytes) -> list[str]:
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return [line.strip() for line in data.decode(encoding, errors="backslashreplace").split("\n")]


def frame_name(line: str) -> str:
    """The function in one line of a stack report, or "" if it is no such line."""
    nameless = NAMELESS_FRAME.fullmatch(line)
    if nameless:
        file = re.sub(rf"\+{HEX}(/{HEX})?$", "", nameless["module"] or "").rpartition("/")[2]
        return f"[{file.strip('[]')}]" if file else nameless["name"]
    named = NAMED_FRAME.fullmatch(line)
    return named["name"] if named else ""


def read_report(lines: list[str], root: Frame) -> list[int]:
    """A stack is its frames, innermost first. A number on the next line is its count, which is 1 otherwise."""
    ignored = []
    names: list[str] = []
    for number, line in enumerate([*lines, ""], 1):
        if name := frame_name(line):
            names.append(name)
            continue
        is_count = bool(names and COUNT.fullmatch(line))
        if names:
            root.add(names[::-1], float(line) if is_count else 1)
        if line and not is_count:
            ignored.append(number)
        names = []
    return ignored


def read_folded(lines: list[str], root: Frame) -> list[int]:
    ignored = []
    for number, line in enumerate(lines, 1):
        if folded := FOLDED.fullmatch(line):
            root.add([name for name in folded[1].split(";") if name], float(folded[2]))
        elif line:
            ignored.append(number)
    return ignored


def read(path: str, root: Frame) -> None:
    lines = decode(sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes())
    frames = sum(bool(frame_name(line)) for line in lines)
    is_report = frames > 0 and frames >= sum(bool(FOLDED.fullmatch(line)) for line in lines)
    ignored = read_report(lines, root) if is_report else read_folded(lines, root)
    if ignored:
        print(f"WARNING: {path}: lines that are no part of a stack: {len(ignored)}, the first at line {ignored[0]}",
              file=sys.stderr)


def printable(text: str) -> str:
    text = text.encode(errors="backslashreplace").decode()
    return NO_TEXT.sub(lambda letter: ascii(letter[0])[1:-1], text)


def lay_out(root: Frame) -> Iterator[tuple[str, Frame, float, int]]:
    """Each frame that is wide enough to see, with its start and depth. A caller comes before its callees."""
    waiting = [("all", root, 0.0, 0)]
    while waiting:
        _, frame, start, depth = placed = waiting.pop()
        yield placed
        callees = []
        for name, callee in sorted(frame.callees.items()):
            if callee.size / root.size * WIDTH >= THINNEST:
                callees.append((printable(name), callee, start, depth + 1))
            start += callee.size
        waiting += reversed(callees)


def colour(name: str) -> str:
    """The same for a name in every graph. `_[k]` is the customary mark of a kernel function."""
    mixed = zlib.crc32(name.encode())
    hue = {"_[k]": 190 + mixed % 30, "_[p]": 95 + mixed % 40, "_[j]": 95 + mixed % 40}.get(name[-4:], 8 + mixed % 42)
    return f"hsl({hue},{70 + (mixed >> 8) % 20}%,{62 + (mixed >> 16) % 12}%)"


def colour_of_change(change: float, greatest: float) -> str:
    return f"hsl({0 if change > 0 else 215},85%,{96 - 36 * abs(change) / greatest:.0f}%)"


def legend(entries: list[tuple[str, str]]) -> Iterator[str]:
    x = float(MARGIN)
    for fill, meaning in entries:
        yield f'<rect x="{x:.0f}" y="54" width="12" height="12" fill="{fill}"/><text x="{x + 16:.0f}" y="64">'
        yield f"{meaning}</text>"
        x += 40 + LETTER * len(meaning)


def draw(root: Frame, title: str, unit: str, before: Optional[Frame]) -> str:
    frames = list(lay_out(root))
    totals = f"{root.size:,.15g} {printable(unit)}" + (f", against {before.size:,.15g} before" if before else "")
    greatest = max(abs(frame.size / root.size - frame.share_before) for _, frame, *_ in frames) or 1
    entries = [("hsl(28,80%,68%)", "program"), ("hsl(115,80%,68%)", "Python or Java"), ("hsl(205,80%,68%)", "kernel")]
    if before:
        entries = [(colour_of_change(1, 1), f"share grew, by up to {greatest:.1%}"),
                   (colour_of_change(0, 1), "the same"), (colour_of_change(-1, 1), "share shrank")]
    bottom = TOP + ROW * (max(depth for *_, depth in frames) + 1)
    plot, height = WIDTH - 2 * MARGIN, bottom + 28
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">',
        f'<style>{STYLE}</style><rect width="100%" height="100%" fill="white"/>',
        f'<text x="50%" y="28" text-anchor="middle" style="font-size: 17px">{html.escape(printable(title))}</text>',
        f'<text id="reset" class="button" x="{MARGIN}" y="28">Reset</text>',
        f'<text id="search" class="button" x="{WIDTH - MARGIN}" y="28" text-anchor="end">Search</text>',
        f'<text id="matched" x="{WIDTH - MARGIN}" y="46" text-anchor="end"/>',
        f'<text x="{MARGIN}" y="46">{html.escape(totals)}. Width is share; a caller lies below its callees.</text>',
        "".join(legend(entries)),
        f'<text id="details" x="{MARGIN}" y="{bottom + 18}"/>',
    ]
    for name, frame, start, depth in frames:
        x, y, width = MARGIN + plot * start / root.size, bottom - ROW * (depth + 1), plot * frame.size / root.size
        room = int((width - 4) / LETTER)
        label = name if len(name) <= room else name[: room - 2] + ".." if room >= 4 else ""
        tip = f"{name} ({frame.size:,.15g} {printable(unit)}, {frame.size / root.size:.2%})"
        tip += f", before: {frame.share_before:.2%}" if before else ""
        fill = colour_of_change(frame.size / root.size - frame.share_before, greatest) if before else colour(name)
        parts.append(
            f'<g class="frame" data-name="{html.escape(name)}" data-start="{start:.15g}" '
            f'data-size="{frame.size:.15g}" data-depth="{depth}"><title>{html.escape(tip)}</title>'
            f'<rect x="{x:.2f}" y="{y}" width="{width:.2f}" height="{ROW - 1}" fill="{fill}"/>'
            f'<text x="{x + 2:.1f}" y="{y + 11}">{html.escape(label)}</text></g>'
        )
    constants = f"const PLOT = {plot}, MARGIN = {MARGIN}, LETTER = {LETTER};"
    return "\n".join([*parts, f"<script><![CDATA[{constants}{SCRIPT}]]></script>", "</svg>\n"])


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def message(*fields: tuple[int, Union[int, bytes]]) -> bytes:
    """Protocol Buffers' encoding of numbered fields, each a number or bytes."""
    return b"".join(
        varint(tag << 3) + varint(value) if isinstance(value, int)
        else varint(tag << 3 | 2) + varint(len(value)) + value
        for tag, value in fields
    )


def pprof(root: Frame, unit: str) -> bytes:
    """The numbers are those of the fields in pprof's profile.proto. A name's number is also that of its function."""
    sample_type, sample, location, function, string = 1, 2, 4, 5, 6
    units = {"ns": "nanoseconds", "us": "microseconds", "ms": "milliseconds", "s": "seconds", "bytes": "bytes"}
    strings = ["", "time" if unit in units and unit != "bytes" else unit, units.get(unit, "count")]
    numbers: dict[str, int] = {}
    fields = [(sample_type, message((1, 1), (2, 2)))]
    waiting = [(root, b"")]
    while waiting:
        frame, stack = waiting.pop()
        if own := round(frame.size - sum(callee.size for callee in frame.callees.values())):
            fields.append((sample, message((1, stack), (2, own))))
        for name, callee in frame.callees.items():
            waiting.append((callee, varint(numbers.setdefault(name, len(strings) + len(numbers))) + stack))
    for number in numbers.values():
        fields.append((location, message((1, number), (4, message((1, number))))))
        fields.append((function, message((1, number), (2, number))))
    fields += [(string, printable(text).encode()) for text in [*strings, *numbers]]
    return gzip.compress(message(*fields))


def read_all(paths: list[str], output: str) -> Frame:
    root = Frame()
    for path in paths:
        read(path, root)
        if path != "-" and os.path.exists(output) and os.path.samefile(path, output):
            sys.exit(f"ERROR: -o would overwrite the input '{path}'")
    if root.size == 0:
        sys.exit("ERROR: the input holds no stack: a line should read like 'main;parse;read 12'")
    return root


def main() -> None:
    parser = argparse.ArgumentParser(prog="stap-flame", description=__doc__)
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help="stacks to add up (standard input)")
    parser.add_argument("-o", "--output", metavar="SVG", help="the file to write (standard output)")
    parser.add_argument("--title", default="Flame graph")
    parser.add_argument("--unit", default="samples", help="what the counts are of (samples)")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--diff", metavar="BEFORE", help="colour each frame by how its share differs from this file's")
    form.add_argument("--pprof", action="store_true", help="write a profile for `go tool pprof` instead")
    arguments = parser.parse_args()

    root = read_all(arguments.files, arguments.output or "")
    before = read_all([arguments.diff], arguments.output or "") if arguments.diff else None
    if before:
        note_shares_before(root, before)
    made = (pprof(root, arguments.unit) if arguments.pprof
            else draw(root, arguments.title, arguments.unit, before).encode())
    with open(arguments.output or sys.stdout.fileno(), "wb") as output:
        output.write(made)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"ERROR: {error.filename or 'cannot write the graph'}: {error.strerror}")
