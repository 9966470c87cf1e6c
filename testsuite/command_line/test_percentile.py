#!/usr/bin/python3 -B
"""@percentile in the interpreter. The guest's tests run the same scripts in the kernel."""

import unittest

from stap_test import StapTest, once
import percentiles


class Percentile(StapTest):
    def test_it_is_within_one_percent(self):
        for seed in range(10):
            percentiles.judge(self, seed, self.stap("-e", percentiles.script(seed)).stdout)

    def test_mistakes_are_errors_that_can_be_caught(self):
        script = "global s " + once("""
            try { println(@percentile(s, 50)) } catch (why) { println(why) }
            s <<< 1; try { println(@percentile(s, 101)) } catch (why) { println(why) }""")
        self.assertEqual(self.stap("-e", script).stdout, "empty aggregate\n@percentile takes 0 to 100, not 101\n")

    def test_an_aggregate_without_it_has_no_second_array(self):
        script = "global s, t " + once("s <<< 1; t <<< 1; println(@avg(s), @percentile(t, 9))")
        outline = self.stap("-p2", "-e", script).stdout
        self.assertEqual(("t.percentiles" in outline, "s.percentiles" in outline), (True, False))

    def test_a_macro_of_that_name_wins(self):
        definition = "@define percentile(a, b) %( @a + @b %)\n"
        self.write("library/own.stpm", definition)
        use = once("println(@percentile(1, 2))")
        for result in self.stap("-e", definition + use), self.stap("-I", "library", "-e", use):
            self.assertEqual((result.stdout, result.stderr), ("3\n", ""))


if __name__ == "__main__":
    unittest.main()
