"""Every example compiles. long_library.py runs them."""

from harness import ROOT, STAP, Test, on_host, release, without_dwarf


class Library(Test):
    def test_every_example_compiles_with_btf_alone_and_no_warning(self):
        scripts = sorted((ROOT / "examples").glob("*/*.stp"))
        self.assertGreaterEqual(len(scripts), 40)
        for script in scripts:
            with self.subTest(script.stem):
                on_host([STAP, "-r", release(), without_dwarf(), "-W", "-p3", "--example", script.stem])
