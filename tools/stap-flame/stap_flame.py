#!/usr/bin/python3
"""Draws a flame graph, as one SVG file with zoom and search, from folded stacks or a script's stack report."""

import argparse
import codecs
import html
import os
import re
import sys
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

WIDTH, MARGIN, TOP, ROW, LETTER = 1200, 10, 56, 16, 7.3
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

    def add(self, names: list[str], count: float) -> None:
        """`names` start with the outermost."""
        frame = self
        frame.size += count
        for name in names:
            frame = frame.callees.setdefault(name, Frame())
            frame.size += count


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
    hue = 190 + mixed % 30 if name.endswith("_[k]") else 8 + mixed % 42
    return f"hsl({hue},{70 + (mixed >> 8) % 20}%,{62 + (mixed >> 16) % 12}%)"


def draw(root: Frame, title: str, unit: str) -> str:
    frames = list(lay_out(root))
    bottom = TOP + ROW * (max(depth for *_, depth in frames) + 1)
    plot, height = WIDTH - 2 * MARGIN, bottom + 28
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">',
        f'<style>{STYLE}</style><rect width="100%" height="100%" fill="white"/>',
        f'<text x="50%" y="28" text-anchor="middle" style="font-size: 17px">{html.escape(printable(title))}</text>',
        f'<text id="reset" class="button" x="{MARGIN}" y="28">Reset</text>',
        f'<text id="search" class="button" x="{WIDTH - MARGIN}" y="28" text-anchor="end">Search</text>',
        f'<text id="matched" x="{WIDTH - MARGIN}" y="46" text-anchor="end"/>',
        f'<text id="details" x="{MARGIN}" y="{bottom + 18}"/>',
    ]
    for name, frame, start, depth in frames:
        x, y, width = MARGIN + plot * start / root.size, bottom - ROW * (depth + 1), plot * frame.size / root.size
        room = int((width - 4) / LETTER)
        label = name if len(name) <= room else name[: room - 2] + ".." if room >= 4 else ""
        tip = f"{name} ({frame.size:,.15g} {printable(unit)}, {frame.size / root.size:.2%})"
        parts.append(
            f'<g class="frame" data-name="{html.escape(name)}" data-start="{start:.15g}" '
            f'data-size="{frame.size:.15g}" data-depth="{depth}"><title>{html.escape(tip)}</title>'
            f'<rect x="{x:.2f}" y="{y}" width="{width:.2f}" height="{ROW - 1}" fill="{colour(name)}"/>'
            f'<text x="{x + 2:.1f}" y="{y + 11}">{html.escape(label)}</text></g>'
        )
    constants = f"const PLOT = {plot}, MARGIN = {MARGIN}, LETTER = {LETTER};"
    return "\n".join([*parts, f"<script><![CDATA[{constants}{SCRIPT}]]></script>", "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(prog="stap-flame", description=__doc__)
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help="stacks to add up (standard input)")
    parser.add_argument("-o", "--output", metavar="SVG", help="the file to write (standard output)")
    parser.add_argument("--title", default="Flame graph")
    parser.add_argument("--unit", default="samples", help="what the counts are of (samples)")
    arguments = parser.parse_args()

    root = Frame()
    for path in arguments.files:
        read(path, root)
        if path != "-" and os.path.exists(arguments.output or "") and os.path.samefile(path, arguments.output):
            sys.exit(f"ERROR: -o would overwrite the input '{path}'")
    if root.size == 0:
        sys.exit("ERROR: the input holds no stack: a line should read like 'main;parse;read 12'")
    with open(arguments.output or sys.stdout.fileno(), "w", encoding="utf-8") as output:
        output.write(draw(root, arguments.title, arguments.unit))


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"ERROR: {error.filename or 'cannot write the graph'}: {error.strerror}")
