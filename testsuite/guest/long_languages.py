"""Return probes, strings and lists in Go and Rust."""

from harness import WORKLOADS, Test, new_folder, on_host
from test_sequences import check_sequences
from test_user_returns import trace


class Returns(Test):
    def test_goroutines_whose_stacks_move(self):
        calls = sum(depth + 1 for depth in range(70, 78))
        for mode in ("exe", "pie"):
            with self.subTest(mode=mode):
                program = new_folder() / "goroutines"
                on_host(["go", "build", f"-buildmode={mode}", "-o", program, WORKLOADS / "goroutines.go"])
                self.assertEqual(trace(program, """
                    global calls, paired
                    probe P.function("main.work").call { calls++ }
                    probe P.function("main.work").return {
                      paired += @entry($n) == $return && @entry(long_arg(1)) == $return
                    }
                    probe end { println(calls, " ", paired) }"""), [f"{calls} {calls}"])

    def test_panics(self):
        for level in "02":
            with self.subTest(level=level):
                program = new_folder() / "panics"
                on_host(["rustc", "-g", f"-Copt-level={level}", "-o", program, WORKLOADS / "panics.rs"])
                lines = trace(program, """
                    probe P.function("inner@*panics.rs").return, P.function("outer@*panics.rs").return {
                      printdln(" ", ppfunc(), @entry(long_arg(1)), $return)
                    }""")
                self.assertEqual(lines, [line for n in (1, 2, 4, 5)
                                         for line in (f"inner {n} {10 * n}", f"outer {n} {10 * n + 1}")])
                if level == "0":
                    self.assertEqual(trace(program, 'probe P.function("inner@*panics.rs") { println($$parms) }'),
                                     [f"n={n:#x}" for n in range(6)])

    def test_with_every_function_probed_calls_equal_returns_and_unwound_frames(self):
        script = """
            global calls, returns
            probe P.function("*@*/{0}").call {{ calls += {1} }}
            probe P.function("*@*/{0}").return {{ returns += {1} }}
            probe end {{ println(calls, " ", calls - returns) }}"""
        rust, go = new_folder() / "panics", new_folder() / "goroutines"
        on_host(["rustc", "-g", "-o", rust, WORKLOADS / "panics.rs"])
        on_host(["go", "build", "-o", go, WORKLOADS / "goroutines.go"])
        # Beside main, four functions run six times each. Two panics unwind three of them.
        self.assertEqual(trace(rust, script.format("panics.rs", 1)), ["25 6"])
        # The program may end before a goroutine's outermost functions have returned.
        counted = 'ppfunc() == "main.work" || ppfunc() == "main.main"'
        self.assertEqual(trace(go, script.format("goroutines.go", f"({counted})")),
                         [f"{1 + sum(depth + 1 for depth in range(70, 78))} 0"])


class Sequences(Test):
    def test_those_of_go(self):
        program = new_folder() / "sequences"
        on_host(["go", "build", "-o", program, WORKLOADS / "sequences.go"])
        check_sequences(self, program, "main.take")

    def test_those_of_rust(self):
        program = new_folder() / "sequences"
        on_host(["rustc", "-g", "-o", program, WORKLOADS / "sequences.rs"])
        check_sequences(self, program, "take@*sequences.rs")
