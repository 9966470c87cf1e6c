#!/usr/bin/env python3
"""A bundle is used again only while everything that went into it is the same."""

import os
import subprocess
import unittest

from stap_test import StapTest, release


class BundleCache(StapTest):
    def build(self, body, *options, arguments=()):
        """Gives the bundle, and the messages."""
        self.write("script.stp", f'probe kernel.trace("sys_exit") {{ {body} }}')
        result = self.stap("-r", release(), "-p4", *options, "script.stp", *arguments)
        return (self.folder / result.stdout.strip()).read_bytes(), result.stderr

    def entries(self):
        return list(self.folder.glob(".cache/spile/bundle-*"))

    def test_the_second_run_reads_what_the_first_wrote(self):
        first = self.build("print(execname())", "-m", "named")
        (entry,) = self.entries()
        os.utime(entry, (1, 1))
        self.assertEqual(self.build("print(execname())", "-m", "named"), first)
        self.assertEqual([each.stat().st_mtime for each in self.entries()], [1])
        entry.write_bytes(entry.read_bytes()[:-1])
        self.assertEqual(self.build("print(execname())", "-m", "named"), first)

    def test_a_change_of_script_argument_library_or_macro_shows(self):
        for n in range(5):
            script, argument, function, macro = (f"{kind}-{int(n > i)}" for i, kind in enumerate("SAFM"))
            for name, text in (("f.stp", f'function f() {{ return "{function}" }}'),
                               ("m.stpm", f'@define m %( "{macro}" %)')):
                path = self.folder / "library" / name
                if not path.exists() or path.read_text() != text:
                    os.utime(self.write(f"library/{name}", text), (1, 1))
            built, _ = self.build(f'printdln(" ", "{script}", @1, f(), @m)', "-I", "library", arguments=[argument])
            for text in script, argument, function, macro:
                self.assertIn(text.encode(), built)
        self.assertEqual(len(self.entries()), 5)

    def test_what_depends_on_more_is_not_kept(self):
        self.assertIn("WARNING", self.build("unused = 1; print(1)")[1])
        self.build("print(module_name())")
        self.build('print(&@cast(0, "stat", "<sys/stat.h>")->st_size)')
        self.build('print(1) } probe process("/bin/sh").begin { print(2)')
        self.assertEqual(self.entries(), [])

    def test_code_is_used_again_while_the_probed_program_gives_the_same(self):
        def build(members):
            self.write("a.c", f"struct s {{ long {members}; }} s; long f(struct s* p) {{ return p->x; }}")
            subprocess.run(["cc", "-g", "-shared", "-o", "a.so", "a.c"], cwd=self.folder, check=True)
            return self.build('print(1) } probe process("./a.so").function("f") { print($p->x)', "-m", "named")

        first, second = build("x, y"), build("y, x")
        self.assertNotEqual(first, second)
        entries = list(self.folder.glob(".cache/spile/code-*"))
        for entry in entries:
            os.utime(entry, (1, 1))
        self.assertEqual(build("x, y"), first)
        self.assertEqual([entry.stat().st_mtime for entry in entries], [1, 1])

    def test_old_bundles_make_room_but_other_entries_stay(self):
        self.build("print(1)")
        (entry,) = self.entries()
        other = entry.with_stem("index-0")
        for old in [other, *(entry.with_stem(f"bundle-{n}") for n in range(300))]:
            old.touch()
            os.utime(old, (1, 1))
        self.build("print(2)")
        self.assertEqual((len(self.entries()), entry.exists(), other.exists()), (200, True, True))


if __name__ == "__main__":
    unittest.main()
