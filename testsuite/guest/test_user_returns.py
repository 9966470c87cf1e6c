"""Return probes in programs see each return once, paired with its call, and leave the program as it was."""

from harness import IS_FOREIGN, STAP, Test, guest, new_folder, on_host, release, workload

NUMBERS = range(6)


def trace(program, script, *options):
    """Gives the lines of the script, having checked that the program printed what it does untraced."""
    script = script.replace("P.", f'process("{program}").')
    lines = guest.stap(script, *options, command=[program]).stdout.splitlines()
    own = (guest.run if IS_FOREIGN else on_host)([program]).stdout.splitlines()
    assert [line for line in lines if line in own] == own, lines
    return [line for line in lines if line not in own]


def from_source(text, *flags):
    source = new_folder() / "program.c"
    source.write_text(text)
    return workload(source, *flags)


class Exits(Test):
    def test_exceptions_tail_calls_switches_and_depth(self):
        expected = ["deep 200", "nothing 6"]
        for n in NUMBERS:
            expected += [f"by_tail_call {n} {10 * (n + 1)}"] * ((n + 1) % 3 != 0) + [f"releases {n}"] * (n % 3 != 0)
            expected += [f"by_switch {n} {(7, 11, 13, 17, 19, 23)[n]}"]
        for compiler, *flags in (["g++", "-O0"], ["g++", "-O2"], ["g++", "-no-pie", "-fno-pie"], ["clang++-19"]):
            with self.subTest(compiler=compiler, flags=flags):
                self.assertCountEqual(trace(workload("exits.cpp", *flags, compiler=compiler), """
                    global paired, empty
                    probe P.function("by_tail_call").return, P.function("by_switch").return {
                      printdln(" ", ppfunc(), @entry($n), $return)
                    }
                    probe P.function("releases").return { println("releases ", @entry($n)) }
                    probe P.function("never_returns").return { println("never ", @entry(tid())) }
                    probe P.function("nothing").return { empty += @entry(1) }
                    probe P.function("deep").return { paired += @entry($n) == $return }
                    probe end { println("deep ", paired); println("nothing ", empty) }"""), expected)

    def test_with_every_function_probed_calls_equal_returns_and_unwound_frames(self):
        lines = trace(workload("exits.cpp", compiler="g++"), """
            global calls, returns, last, out_of_order
            probe P.function("*@exits.cpp").call { calls[ppfunc()]++ }
            probe P.function("*@exits.cpp").return {
              returns[ppfunc()]++
              out_of_order += ppfunc() == "by_tail_call" && last != "thrower"
              last = ppfunc()
            }
            probe end {
              foreach (name in calls) printdln(" ", name, calls[name], calls[name] - returns[name])
              println("out of order ", out_of_order)
            }""", "-w")
        self.assertCountEqual(lines, [
            "main 1 0", "nothing 6 0", "thrower 19 6", "by_tail_call 6 2", "releases 6 2", "never_returns 6 6",
            "by_switch 6 0", "deep 200 0", "out of order 0",
            "by_pointer 1 1",  # Its return is left out.
        ])

    def test_an_unsafe_return_is_refused_unless_the_user_insists(self):
        program = workload("exits.cpp", compiler="g++")
        script = f'probe process("{program}").function("by_pointer").return {{ println($return) }}'
        compile_only = [STAP, "-r", release(), "-p2", "-e"]
        self.assertIn("through a pointer", on_host([*compile_only, script], status=1).stderr)
        self.assertRegex(on_host([*compile_only, script.replace("by_pointer", "by_*")]).stderr,
                         "WARNING: .*the return of by_pointer cannot be probed safely")
        self.assertEqual(trace(program, script, "-g"), ["10"])

    def test_in_c_every_kind_of_tail_call_is_seen(self):
        program = from_source("""
            #include <stdlib.h>
            int total = 10;
            int (*volatile chosen)(const char*) = atoi;
            __attribute__((noipa)) long to_library(const char* text) { return text ? strtol(text, 0, 10) : -1; }
            __attribute__((noipa)) int by_pointer(const char* text) { total += 5; return chosen(text); }
            int main(void) { return to_library("7") + to_library(0) + by_pointer("9") - 15; }""")
        self.assertEqual(trace(program, """
            probe P.function("to_library").return, P.function("by_pointer").return {
              printdln(" ", ppfunc(), @entry($text) != 0, $return, @var("total"), is_return(), usymname(uaddr()),
                       usymname(ustack(0)), usymname(caller_addr()))
            }"""), ["to_library 1 7 10 1 main main main", "to_library 0 -1 10 1 main main main",
                    "by_pointer 1 9 15 1 main main main"])

    def test_a_32_bit_program(self):
        program = from_source("""
            __attribute__((noipa)) long long mix(int small, long long wide) { return wide + small; }
            int main(void) { return mix(-3, 5000000000) == 0; }""", "-m32")
        self.assertEqual(trace(program, """
            probe P.function("mix") { println(int_arg(1), " ", long_arg(1), " ", longlong_arg(2)) }
            probe P.function("mix").return { println(@entry($small), " ", $return, " ", usymname(uaddr())) }"""),
                         ["-3 -3 5000000000", "-3 4999999997 main"])


class Entries(Test):
    def test_parameters_under_unusual_conventions(self):
        program = from_source("""
            typedef int vector __attribute__((vector_size(16)));
            struct __attribute__((aligned(32))) aligned { long a; };
            struct wide { long double x; };
            __attribute__((ms_abi)) long f_windows(long a, long n) { return n; }
            long f_vector(vector v, long n) { return n; }
            struct wide f_wide(long n) { return (struct wide){n}; }
            long f_aligned(long a, long b, long c, long d, long e, long f, long g, struct aligned x, long n) {
              return n;
            }
            int main(void) {
              f_windows(1, 41), f_vector((vector){1}, 42), f_wide(43);
              f_aligned(1, 2, 3, 4, 5, 6, 7, (struct aligned){8}, 44);
            }""", "-O0", "-Wno-psabi")
        self.assertEqual(trace(program, 'probe P.function("f_*") { println($n) }'), ["41", "42", "43", "44"])

    def test_a_function_that_starts_with_an_instruction_that_the_kernel_refuses(self):
        program = from_source("""
            __attribute__((noipa)) void clear(long* p) { p[0] = p[1] = p[2] = p[3] = 0; }
            long a[4], marker = 77;
            int main(void) { for (int i = 0; i < 3; i++) clear(a); }""", "-mavx2")
        self.assertRegex(on_host(["objdump", "--disassemble=clear", program]).stdout, r"<clear>:\n.*vpxor")
        self.assertEqual(trace(program, """
            probe P.function("clear") { println($p == &@var("a"), " ", @var("marker")) }"""), ["1 77"] * 3)
