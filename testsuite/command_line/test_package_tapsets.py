"""The tapsets that other packages install beside SystemTap's own."""

import unittest

from stap_test import HELLO, StapTest, once

FOLDER = "data/systemtap/tapset"


class PackageTapsets(StapTest):
    def setUp(self):
        super().setUp()
        self.environment["XDG_DATA_DIRS"] = str(self.folder / "data")
        for name in ("linux/context.stp", "linux/task.stp", "logging.stp", "x86_64/registers.stp"):
            self.write(f"{FOLDER}/{name}", "function theirs() { return 1 }")
        self.write(f"{FOLDER}/macros.stpm", "@define their_macro %( 1 %)")
        self.write(f"{FOLDER}/server.stp", """
            global server_port = 80
            probe server.request = oneshot { path = "/" . server_name() }""")
        self.write(f"{FOLDER}/x86_64/server_names.stp", 'function server_name() { return @server_text }')
        self.write(f"{FOLDER}/server.stpm", '@define server_text %( "index" %)')

    def test_probes_functions_globals_and_macros_need_no_option(self):
        for options in ([], ["-I", FOLDER]):
            result = self.stap(*options, "-e", "probe server.* { print(path, server_port, @server_text) }")
            self.assertEqual((result.stdout, result.stderr), ("/index80index", ""))
        self.assertEqual(self.stap("-e", once("print(server_name())")).stdout, "index")
        self.assertEqual(self.stap("-L", "server.*").stdout, "server.request path:string\n")

    def test_systemtaps_own_files_are_never_used(self):
        for options in ([], ["-I", FOLDER]):
            self.assertIn("unresolved function", self.stap(*options, "-e", once("print(theirs())"), status=1).stderr)
            self.assertIn("unknown operator", self.stap(*options, "-e", once("print(@their_macro)"), status=1).stderr)

    def test_a_broken_package_or_a_namesake_changes_no_script(self):
        self.write(f"{FOLDER}/broken.stp", 'function strlen(text) { ( } probe oneshot = "')
        self.write(f"{FOLDER}/broken.stpm", "@define choose_defined(a, b) %( ")
        self.write(f"{FOLDER}/greedy.stp", "global total = 5 function text_str(text) { return 0 }")
        self.assertEqual(self.stap("-e", HELLO).stdout, "hi\n")
        self.assertEqual(self.stap("-e", once("print(++total)")).stdout, "1")
        script = 'probe server.request { print(strlen(path), text_str("a"), @choose_defined($none, 2)) }'
        result = self.stap("-e", script)
        self.assertEqual((result.stdout, result.stderr), ("6a2", ""))

    def test_a_package_that_is_installed_later_is_not_hidden_by_the_cache(self):
        script = 'probe client.start ? { print("client") } probe begin(1) { exit() }'
        self.assertEqual(self.stap("-e", script).stdout, "")
        self.write(f"{FOLDER}/client.stp", "probe client.start = begin {}")
        self.assertEqual(self.stap("-e", script).stdout, "client")

    def test_the_macro_of_a_library_wins_over_the_tapsets(self):
        self.write("lib/own.stpm", "@define prints(x) %( print(@x) %)")
        self.assertEqual(self.stap("-I", "lib", "-e", once("@prints(7)")).stdout, "7")


if __name__ == "__main__":
    unittest.main()
