#!/usr/bin/python3 -B
"""The bundle format changes only by addition."""

import shutil
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "testsuite/releases"))

import schema  # noqa: E402

RELEASES = [path.read_text().splitlines() for path in ROOT.glob("testsuite/releases/*.schema")]


def broken_promises(listing):
    return sorted({line for release in RELEASES for line in release} - set(listing))


class Schema(unittest.TestCase):
    def test_what_each_release_stored_still_means_the_same(self):
        listing = schema.listing()
        self.assertTrue(RELEASES)
        self.assertEqual(broken_promises(listing), [])
        self.assertEqual([line for line in listing if line.startswith("unnumbered")], [])
        for release in RELEASES:
            if set(listing) != set(release):
                self.assertTrue([line for line in set(listing) - set(release) if line.startswith("version")],
                                "the schema has grown, so raise format_version")

    def test_additions_pass_and_each_other_kind_of_change_is_noticed(self):
        copy = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for folder in ("platform", "runtime/host"):
            shutil.copytree(ROOT / folder, copy / folder)
        edits = {
            "wall_clock_ns = 5,": "boot_ns = 5, wall_clock_ns = 99,",
            "struct Position {": "struct Position { Since<2> version_2;",
            "  std::int64_t jitter_ns = 0;": "  std::int64_t jitter_ns = 0; bool is_late = false;",
            "  std::uint32_t umask": "  std::uint16_t umask",
            "<LifecycleEvent, TimerEvent,": "<TimerEvent, LifecycleEvent,",
            "spile_word hash, address;": "spile_word address, hash;",
            "0x9e3779b97f4a7c15UL": "0x9e3779b97f4a7c17UL",
            '{"spile_last_window",': '{"spile_final_window",',
            # These are additions.
            "  std::uint32_t counter_number = 0;": "  std::uint32_t counter_number = 0; Since<2> version_2; int more;",
            "timezone_offset = 10,": "timezone_offset = 10, leap_seconds = 98,",
        }
        for path in filter(lambda path: path.is_file(), copy.rglob("*")):
            text = path.read_text()
            for old, new in edits.items():
                text = text.replace(old, new)
            path.write_text(text)
        self.assertEqual(broken_promises(schema.listing(copy)), [
            "alternative Site::event 0: LifecycleEvent",
            "alternative Site::event 1: TimerEvent",
            "constant SPILE_HASH_FACTOR = 0x9e3779b97f4a7c15UL",
            "enumerator Context::wall_clock_ns = 5",
            "field FileEvent 2: umask is unsigned int",
            "offset spile_symbol.address = 8, spile_word",
            "offset spile_symbol.hash = 0, spile_word",
            "struct Position has 4 fields in version 1",
            "struct TimerEvent has 2 fields in version 1",
            "symbol spile_last_window",
        ])


if __name__ == "__main__":
    unittest.main()
