#!/usr/bin/python3 -B
"""A flame graph zooms and searches in Firefox."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
STAP_FLAME = Path(os.environ.get("SPILE_BUILD", HERE.parents[1] / "build")) / "bin/stap-flame"
STACKS = "main;parse;read 30\nmain;parse 10\nmain;draw 55\nmain;draw;read2 5\n"


def states_in_firefox(folder: Path) -> list[Any]:
    graph = subprocess.run([STAP_FLAME], input=STACKS, text=True, capture_output=True, check=True).stdout
    driver = f"<script><![CDATA[{{ {(HERE / 'flame_driver.js').read_text()} }}]]></script></svg>"
    (folder / "graph.svg").write_text(graph.replace("</svg>", driver))
    (folder / "user.js").write_text('user_pref("browser.dom.window.dump.enabled", true);')
    output = subprocess.run(
        ["unshare", "--map-current-user", "--net", "firefox-esr", "--headless", "--offline", "--profile", str(folder),
         "--window-size=1400,800", "--screenshot", str(folder / "graph.png"), (folder / "graph.svg").as_uri()],
        env={**os.environ, "HOME": str(folder)}, text=True, capture_output=True, check=True).stdout
    return [json.loads(line) for line in re.findall(r"(?m)^STATE (.*)", output)]


def shares(state: Any) -> dict[str, int]:
    return {name: round(100 * width / state["widths"]["all"]) for name, width in state["widths"].items()}


class Browser(unittest.TestCase):
    def test_zoom_reset_and_search(self) -> None:
        first, zoomed, reset, searched = states_in_firefox(Path(self.enterContext(tempfile.TemporaryDirectory())))
        self.assertEqual(shares(first), {"all": 100, "main": 100, "parse": 40, "read": 30, "draw": 60, "read2": 5})
        self.assertEqual(shares(zoomed), {"all": 100, "main": 100, "parse": 100, "read": 75})
        self.assertEqual(reset, first)
        self.assertEqual(searched["matched"], "Matched: 40.0%")
        marked = {name for name, fill in searched["fills"].items() if fill != first["fills"][name]}
        self.assertEqual(marked, {"parse", "read"})


if __name__ == "__main__":
    unittest.main()
