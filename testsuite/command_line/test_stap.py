#!/usr/bin/env python3
"""The command line of stap. Every script that runs here has host handlers only, so nothing is loaded."""

import os
import re
import unittest

from stap_test import BUILD, HELLO, STAP, StapTest, once


class CommandLine(StapTest):
    def test_a_script_comes_from_an_option_a_file_or_standard_input(self):
        for words in (["-e", HELLO], [self.write("a.stp", HELLO)], ["-"]):
            result = self.stap(*words, stdin=HELLO)
            self.assertEqual((result.stdout, result.stderr), ("hi\n", ""))

    def test_a_first_line_may_hold_several_options(self):
        script = self.write("a.stp", f"#!{STAP} -g -DMAXSTRINGLEN=4\n" + once("twice = @1 . @1; println(twice)"))
        script.chmod(0o755)
        self.assertEqual(self.stap("ab", program=script).stdout, "aba\n")

    def test_arguments_mix_with_options(self):
        result = self.stap("2", "-e", once('printd(",", $1, @2, $3, $#)'), "a b", "--", "-3")
        self.assertEqual(result.stdout, "2,a b,-3,3")

    def test_warnings_can_be_hidden_or_fatal(self):
        self.assertIn("WARNING: unused command line option $1/@1", self.stap("-e", HELLO, "x").stderr)
        self.assertEqual(self.stap("-w", "-e", HELLO, "x").stderr, "")
        self.assertEqual(self.stap("-W", "-e", HELLO, "x", status=1).stdout, "")

    def test_extra_scripts_globals_and_the_output_file(self):
        script = "global n = 1 " + once("println(n)")
        self.stap("-e", script, "-E", "probe end { println(2) }", "-Gn=7", "-o", "out")
        self.assertEqual((self.folder / "out").read_text(), "7\n2\n")

    def test_a_target_or_a_time_limit(self):
        pid = str(os.getpid())
        self.assertEqual(self.stap("-x", pid, "-e", once("print(target())")).stdout, pid)
        self.assertEqual(self.stap("-c", "echo a", "-e", 'probe end { println("b") }').stdout, "a\nb\n")
        self.assertEqual(self.stap("-T", "0.05", "-e", 'probe end { println("b") }').stdout, "b\n")

    def test_libraries_are_found_under_a_folder(self):
        self.write("lib/linux/f.stp", "function seven() { return @number }")
        self.write("lib/arm64/f.stp", "function seven() { return }}")
        self.write("lib/m.stpm", "@define number %( 7 %)")
        script = self.write("lib/main.stp", "global g = 1 " + once("print(seven() + g)"))
        self.assertEqual(self.stap("-I", "lib", "-I", "./lib", script).stdout, "8")
        self.assertIn("'lbi'", self.stap("-I", "lbi", "-e", HELLO).stderr)

    def test_the_environment_adds_libraries_but_not_systemtaps_own(self):
        self.write("a/f.stp", "function seven() { return 7 }")
        self.write("b/g.stp", 'probe greeting = oneshot { text = "hi" }')
        self.write("b/unreached.stp", "function other() { ( }")
        for name in ("task", "context"):
            self.write(f"share/theirs/linux/{name}.stp", "function strlen(text) { return 0 }")
        script = "probe greeting { print(text, seven(), strlen(text)) }"
        for folder in ("share", "share/theirs", "share/theirs/linux"):
            result = self.stap("-e", script, SYSTEMTAP_TAPSET=f"a:{folder}:b")
            self.assertEqual(result.stdout, "hi72")
            self.assertIn(f"tapset, in '{folder}', is skipped", result.stderr)

    def test_the_environment_chooses_the_tapset_and_more_options(self):
        self.write("own/a.stp", "function only_this:long(a:string) { return 1 }")
        listing = self.stap("--dump-functions", SPILE_TAPSET="own").stdout
        self.assertRegex(listing, r"\Aonly_this:long.*\n\Z")
        self.assertIn("none is missing", self.stap("-e", HELLO, SPILE_TAPSET="none", status=1).stderr)
        self.write(".systemtap/rc", "# a comment\n-G n=5\n")
        self.assertEqual(self.stap("-e", "global n = 1 " + once("print(n)")).stdout, "5")

    def test_options_reach_the_preprocessor(self):
        script = ('global %( runtime == "bpf" && guru_mode == 1 && systemtap_v == "4.8"'
                  ' && kernel_v == "9.9.9" %? yes %: no %)')
        result = self.stap("-p1", "--bpf", "-g", "--compatible=4.8", "-r", "9.9.9-x", "-e", script)
        self.assertEqual(result.stdout, "global yes\n")

    def test_limits(self):
        loop = once("for (i = 0; i < 5000; i++) n++; print(n)")
        self.assertIn("MAXACTION", self.stap("-DMAXACTION=100", "-e", loop, status=1).stderr)
        lifted = self.stap("-DMAXACTION=100", "-g", "--suppress-time-limits", "-e", loop)
        self.assertEqual(lifted.stdout, "5000")
        self.stap("-DMAXMAPENTRIES=1", "-e", "global a " + once("a[1] = a[2] = 1"), status=1)

    def test_a_long_expression_fits_the_stack(self):
        script = "global a = 1 " + once("print(" + "a + " * 3900 + "a)")
        self.assertEqual(self.stap("-e", script).stdout, "3901")

    def test_a_bundle_runs_under_staprun(self):
        self.assertEqual(self.stap("-p4", "-m", "named", "-e", HELLO).stdout, "named.ko\n")
        unnamed = self.stap("-p4", "-T", "0.05", "-e", 'probe begin { println("hi") }').stdout.strip()
        for bundle in ("named.ko", unnamed):
            self.assertEqual(self.stap(bundle, program=BUILD / "bin/staprun").stdout, "hi\n")

    def test_each_pass_can_be_the_last_and_is_reported(self):
        for last in range(1, 6):
            result = self.stap("-v", f"-p{last}", "-e", HELLO)
            self.assertEqual(re.findall(r"^Pass (\d):", result.stderr, re.M), list("12345"[:last]))
            self.assertEqual(result.stdout == "hi\n", last == 5)
        self.assertRegex(self.stap("--vp", "01", "-e", HELLO).stderr, r"\APass 2: .*\d+kb.*real ms\.\n\Z")

    def test_each_ir_pass_is_timed(self):
        times = re.search(r"(?m)^  IR passes, in ms: (.*)\.$", self.stap("--vp", "001", "-e", HELLO).stderr)[1]
        self.assertLessEqual({"inlining", "placement", "bounds", "locks"}, set(re.findall(r"(\w+) \d+\.\d\d", times)))

    def test_a_failed_pass_gives_status_one(self):
        for script, pattern in (("probe begin {", r"(?s)\Aparse error: .*Pass 1: parse failed"),
                                (once("nope()"), r"(?s)\Asemantic error: .*Pass 2: analysis failed")):
            self.assertRegex(self.stap("-e", script, status=1).stderr, pattern)

    def test_listings(self):
        aliases = "probe a.b = begin {} probe a.c = end {}"
        self.assertEqual(self.stap("-l", "a.*", "-E", aliases).stdout, "a.b\na.c\n")
        result = self.stap("-l", "no.such.point", status=1)
        self.assertEqual(result.stdout + result.stderr, "")
        self.assertIn("timer.ms(number)", self.stap("--dump-probe-types").stdout.splitlines())

    def test_version_and_help(self):
        self.assertRegex(self.stap("-V").stdout, r"\ASystemtap translator/driver \(version 5\.6/")
        self.assertIn("Usage: stap", self.stap("--help").stdout)

    def test_harmless_options_are_accepted(self):
        words = "-d /bin/ls --ldd --all-modules -DSTP_OTHER -k -u -s 4 --color=never --skip-badvars".split()
        self.assertEqual(self.stap(*words, "-e", HELLO).stdout, "hi\n")

    def test_commands_inherit_no_file_of_staps(self):
        listed = self.stap("-c", "ls /proc/self/fd", "-e", 'probe end { system("ls /proc/self/fd") }').stdout
        self.assertEqual(listed.split(), ["0", "1", "2", "3"] * 2)  # the last is the folder that ls reads

    def test_a_wrong_command_line_is_refused_with_its_cause(self):
        self.assertIn("a script must be specified", self.stap(status=1).stderr)
        self.assertIn("cannot read 'none.stp'", self.stap("none.stp", status=1).stderr)
        self.assertIn("no example 'none.stp'", self.stap("--example", "none.stp", status=1).stderr)
        for words, cause in {
            "-p6": "from 1 to 5", "-Z": "unknown option '-Z'",
            "--skip-badvar5": "did you mean '--skip-badvars'",
            "--bpf=1": "takes no value", "-c": "-c needs a value", "-x 1 -c ls": "both choose the target",
            "-e x": "only one script", "-m ../x": "letters, digits", "-DMAXACTION=many": "takes a number",
            "-G n": "NAME=VALUE", "-T 0": "positive number", "--suppress-time-limits": "needs guru mode",
            "-i": "-i is not supported", "--dyninst": "not supported", "--vm -x 1": "cannot see",
            "--vm-writable=.": "needs --vm", "-a riscv": "only x86_64 or arm64",
        }.items():
            with self.subTest(words):
                self.assertIn(cause, self.stap("-e", HELLO, *words.split(), status=1).stderr)


if __name__ == "__main__":
    unittest.main()
