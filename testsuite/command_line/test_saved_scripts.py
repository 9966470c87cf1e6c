"""Scripts as people save and paste them, and the limits on their size."""

import os
import unittest

from stap_test import HELLO, STAP, StapTest, once

CLEAN = """#!/usr/bin/stap
# A comment
@define twice(x) %( (2 * @x) %)
global total = 1 // another
probe begin {
  /* and a third */
  total += @twice(20)
  printf("%d %s\\n", total,
         "two words")
  exit()
}
"""


class SavedScripts(StapTest):
    def test_each_form_runs_as_the_clean_script(self):
        spaced = CLEAN.replace("\n  ", "\n\u00a0\u00a0").replace("global ", "global\u00a0")
        for form, contents in {
            "clean": CLEAN, "CRLF": CLEAN.replace("\n", "\r\n"), "CR": CLEAN.replace("\n", "\r"),
            "CRLF converted twice": CLEAN.replace("\n", "\r\r\n"),
            "byte-order mark": "\ufeff" + CLEAN, "no final newline": CLEAN + "# the end",
            "two files joined": "\ufeffglobal unused\n\ufeff" + CLEAN, "DOS end of file": CLEAN + "\x1a",
            "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
            "Latin-1": CLEAN.replace("comment", "caf\xe9 \xff").replace("third", "\xa9").encode("latin-1"),
            "no-break spaces": spaced, "no-break spaces in Latin-1": spaced.encode("latin-1"),
            "other spaces": CLEAN.replace("+= ", "+=\u2009\u200b\u3000"), "form feed": CLEAN + "\f\n",
        }.items():
            with self.subTest(form):
                self.assertEqual(self.stap(self.write("a.stp", contents)).stdout, "41 two words\n")

    def test_odd_file_names(self):
        for name in "a b.stp", "-e", "é'\"$(x)`y`;%s{}*.STP", "no-suffix", "a\nb", os.fsdecode(b"caf\xe9.stp"):
            with self.subTest(name):
                self.write(name, once('println("hi"); println(1 / target())'))
                result = self.stap("--", name, status=1)
                self.assertEqual(result.stdout, "hi\n")
                self.assertIn(f"at {name}:1:", result.stderr)

    def test_a_first_line_that_ends_in_crlf(self):
        for options in " ", " -g -w":
            script = self.write("a.stp", f"#!{STAP}{options}\r\n{HELLO}\r\n")
            script.chmod(0o755)
            self.assertEqual(self.stap(program=script).stdout, "hi\n")

    def test_typographic_characters_are_named(self):
        for text, name in (once("println(“hi”)"), "curly"), (once("println(1 – 2)"), "dash"):
            self.assertIn(name, self.stap("-e", text, status=1).stderr)

    def test_an_option_pasted_with_a_typographic_dash_is_named(self):
        for words in ["–e", HELLO], ["—version"], ["-e", HELLO, "–v"]:
            result = self.stap("-W", *words, status=1)
            self.assertIn("typographic dash", result.stderr)


class Limits(StapTest):
    def test_a_script_within_them_is_taken(self):
        body = "if (1) " * 300 + "println(" + "(" * 100 + "7" + ")" * 100 + ")"
        self.assertEqual(self.stap("-", stdin="#" * 2_000_000 + "\n" + once(body)).stdout, "7\n")

    def test_a_script_past_them_is_refused_by_name(self):
        doubling = "".join(f"@define m{n + 1} %( @m{n} @m{n} %)\n" for n in range(60))
        for text, message in [
            (once("(" * 10_000), "nested too deeply"), (once("{" * 10_000), "nested too deeply"),
            (once("x = " + "- " * 10_000 + "1"), "nested too deeply|too long"),
            (once("x = " + "1 + " * 10_000 + "1"), "too long"),
            ("@define m %( @m %) " + once("@m"), "macro"), ("@define m0 %( ; %)" + doubling + once("@m60"), "macro"),
            ("probe " + ".".join(["{a,b}"] * 40) + " {}", "probe points"),
        ]:
            with self.subTest(text[:30]):
                self.assertRegex(self.stap("-", stdin=text, status=1).stderr.splitlines()[0], message)
        self.assertIn("over 64 MiB", self.stap("/dev/zero", status=1).stderr)


if __name__ == "__main__":
    unittest.main()
