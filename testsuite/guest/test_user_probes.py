"""Probes in programs find every call once, and read the values that the source passed."""

import errno
import re

from harness import STAP, STAPRUN, WORKLOADS, Test, bundle, guest, new_folder, on_host, shell_code, workload

BUILDS = [(compiler, level) for compiler in ("gcc", "clang-19") for level in ("-O0", "-O2")]
OTHER_FILE = str(WORKLOADS / "places_other.c")


def places(*flags, compiler="gcc"):
    return workload("places.c", OTHER_FILE, *flags, compiler=compiler)


def trace(program, script, *options, command=None):
    """Runs `program` under a script in which P stands for it, and gives the output's lines."""
    script = re.sub(r"\bP\.", f'process("{program}").', script)
    return guest.stap(script, *options, command=command or [program]).stdout.splitlines()


def line_with(mark):
    lines = (WORKLOADS / "places.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith("// line: " + mark))


class Places(Test):
    SCRIPT = """
        global hits, twins
        probe P.function("plain") { println("plain ", $$parms) }
        probe P.function("plain").return { println("plain ", @entry($a), " gave ", $return) }
        probe P.function("mixed") { println("mixed ", $n) }
        probe P.function("inspect") {
          println(user_string($s->name), " ", $s->sides, " ", $s->filled, " ", $s->depth, " ", $total)
        }
        probe P.function("descend").return { println("descend ", $depth, " gave ", $return) }
        probe P.statement("forgetful@places.c:%d") { println("forgetful ", $a) }
        probe P.function("both_ways") { hits["all"]++ }
        probe P.function("both_ways").inline { hits["inline"]++ }
        probe P.function("both_ways").call { hits["call"]++ }
        probe P.function("cloned") { hits["cloned"]++; hits["cloned n"] += $n }
        probe P.function("uneven") { hits["uneven"]++ }
        probe P.function("twin") { hits["twin n"] += $n }
        probe P.function("twin@places_other.c") { hits["other twin n"] += $n }
        probe end { foreach (what+ in hits) println(what, " ", hits[what]) }
    """ % line_with("after the last use")
    EXPECTED = [
        "plain a=0xb b=0x16", "plain 11 gave 33", "plain a=0x1 b=0x2", "plain 1 gave 3", "mixed 42",
        "square 4 1 -3 1234", *(f"descend {depth} gave {10 * depth}" for depth in range(4)),
        "all 5", "call 2", "inline 3", "cloned 6", "cloned n 15", "uneven 100", "twin n 30", "other twin n 20",
    ]

    def check(self, program):
        lines = trace(program, self.SCRIPT, "-w")
        self.assertCountEqual([line for line in lines if not line.startswith("forgetful")], self.EXPECTED)
        self.assertEqual([line for line in lines if line.startswith("forgetful")],
                         ["forgetful 100", "forgetful 101", "forgetful 102"])

    def test_each_compiler_and_level(self):
        for compiler, level in BUILDS:
            with self.subTest(compiler=compiler, level=level):
                self.check(places(level, compiler=compiler))

    def test_a_profiling_call_before_the_first_instruction(self):
        program = places("-pg", "-mfentry", "-gno-record-gcc-switches", "-no-pie", "-fno-pie")
        self.assertEqual(trace(program, 'probe P.function("plain") { println($$parms) }')[0], "a=0xb b=0x16")

    def test_labels_callees_and_the_plt(self):
        lines = trace(places(), """
            global turns, sizes
            probe P.function("labelled").label("again") { turns += pnlabel() == "again" }
            probe P.function("calls_plain").callee("plain") { println("callee ", $a) }
            probe P.function("calls_plain").callee("plain").return { println("callee gave ", $return) }
            probe P.plt("malloc") { sizes .= sprint($$name, ulong_arg(1) - 4242, " ") }
            probe end { println(turns, " ", sizes) }""")
        self.assertEqual(lines, ["callee 1", "callee gave 3", "4 " + "".join(f"malloc{n} " for n in range(7))])

    def test_a_library_and_only_in_the_named_program(self):
        library = workload("places_other.c", "-shared", "-fPIC", "-fno-semantic-interposition")
        named, other = (workload("places.c", str(library), level) for level in ("-O1", "-O2"))
        lines = trace(named, f"""
            global named, any
            probe P.library("{library}").function("uneven") {{ named++ }}
            probe process("{library}").function("uneven") {{ any++ }}
            probe P.library("{library}").function("other_file") {{ println($n, " ", @var("in_other_file")) }}
            probe end {{ println(named, " ", any) }}""", command=["sh", "-c", f"{named}; {other}"])
        self.assertEqual(lines, ["20 5678", "100 200"])

    def test_malloc_through_the_debug_package_of_libc(self):
        lines = trace(places(), 'probe P.library("libc.so*").function("__libc_malloc") { println($bytes) }')
        self.assertEqual(lines, [str(4242 + n) for n in range(7)])

    def test_an_indirect_function_is_refused_with_the_reason(self):
        point = f'process("{places()}").library("libc.so*").function("memcmp")'
        refused = on_host([STAP, "-p2", "-e", f"probe {point} {{ println(1) }}"], status=1)
        self.assertIn("indirect function", refused.stderr)

    def test_cxx_names_and_base_classes(self):
        lines = trace(workload("shapes.cpp", "-O1", compiler="g++"), """
            probe P.function("geometry::Rectangle::area") { println(user_string($this->name), $this->width) }
            probe P.function("Rect*::area").return { println(ppfunc(), " ", $return) }""")
        self.assertEqual(lines, ["tile6", "Rectangle::area 84"])

    def test_longjmp_prologues_errno_and_counters(self):
        lines = trace(workload("jumps.c", "-O0"), """
            probe perf.sw.page_faults.process("%s").counter("faults") {}
            probe P.function("touch").return { println("faults ", @perf("faults") - @entry(@perf("faults"))) }
            probe P.function("failed") { println("errno ", @errno) }
            probe P.function("escape").return { println(@entry($depth), " gave ", $return) }
            probe P.function("scale") { printf("%%x %%d\\n", $factor, user_int(&$n)) }""" % workload("jumps.c", "-O0"))
        self.assertAlmostEqual(int(lines[0].removeprefix("faults ")), 300, delta=5)
        self.assertEqual(lines[1:], [f"errno {errno.EBADF}", "2 gave 20", "3 gave 30", "4004000000000000 42"])

    def test_returns_of_library_calls_leave_setjmp_alone(self):
        program = workload("jumps.c", "-O0")
        self.assertEqual(trace(program, 'probe P.plt.return { if ($$name =~ "jmp") println($$name) }'), [])
        script = f'probe process("{program}").plt("_setjmp").return {{ exit() }}'
        self.assertIn("can return twice", on_host([STAP, "-p2", "-e", script], status=1).stderr)

    def test_a_write_to_a_variable(self):
        program = places("-no-pie")
        lines = trace(program, f'probe P.data("watched").write {{ println(@var("watched", "{program}")) }}')
        self.assertEqual(lines[-5:], ["70", "71", "72", "73", "74"])

    def test_a_wildcard_in_every_process_and_in_the_target(self):
        program = places("-O0")
        script = bundle(f"""
            global calls, returns
            probe process("{program}").function("*").call {{ calls[ppfunc()]++ }}
            probe process("{program}").function("*").return {{ returns[ppfunc()]++ }}
            probe begin {{ println("ready") }}
            probe end {{ println(calls["uneven"], " ", returns["descend"], " ", returns["main"]) }}""")
        result = guest.run(f"""
            {STAPRUN} {script} >out & tracer=$!
            until [ -s out ]; do kill -0 $tracer || exit 1; sleep 0.1; done
            {STAPRUN} -c {program} {script}; {program}
            kill $tracer; wait $tracer; cat out""")
        self.assertEqual(result.stdout, "ready\n100 4 1\nready\n200 8 2\n")

    def test_a_program_that_has_changed_is_refused(self):
        program = new_folder() / "program"
        program.write_bytes(places().read_bytes())
        script = bundle(f'probe process("{program}").function("main") {{ println(1) }}')
        program.write_bytes(places("-O0").read_bytes())
        self.assertIn("has changed", guest.run([STAPRUN, "-c", "true", script], status=1).stderr)


class Markers(Test):
    def test_operands_semaphores_children_and_cold_pages(self):
        builds = [*BUILDS, ("gcc", "-no-pie")]
        for compiler, flag in builds:
            with self.subTest(compiler=compiler, flag=flag):
                lines = trace(workload("markers.c", flag, compiler=compiler), """
                    probe P.provider("demo").mark("stage"), P.mark("text") { println(user_string($arg1)) }
                    probe P.mark("oper*") {
                      printdln(" ", $$provider, $$name, $arg1, $arg2, $arg3, $arg4, $arg5, @var("table")[1])
                    }""")
                self.assertEqual(lines, ["constructor", "main", "demo operands -40 78 -5 65001 -9 20", "thread",
                                         "child", "not resident"])

    # Python 3.11 marks function entries only while its lines are traced too.
    def test_the_markers_of_cpython(self):
        source = "def fib(n):\n  return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(10)"
        lines = trace("/usr/bin/python3", """
            global seen
            probe P.mark("function__entry"), P.mark("line") { if (user_string($arg2) == "fib") seen[$$name, $arg3]++ }
            probe end { foreach ([name+, line] in seen) printdln(" ", name, line, seen[name, line]) }""",
                      command=["/usr/bin/python3", "-IS", "-c", source])
        self.assertEqual(lines, ["function__entry 1 177", "line 2 177"])

    def test_a_running_target_and_no_other_process(self):
        program = workload("markers.c")
        script = bundle(f"""
            probe begin {{ println("ready") }}
            probe process("{program}").mark("operands") {{ println($arg2) }}""")
        result = guest.run(f"""
            mkfifo /tmp/go; (read -r _ </tmp/go; {program} one; true) & target=$!
            {shell_code([STAPRUN, "-x"])} $target {script} >out & tracer=$!
            until [ -s out ]; do kill -0 $tracer || exit 1; sleep 0.1; done
            {program}; echo >/tmp/go; wait $target; rm /tmp/go
            kill $tracer; wait $tracer; cat out""")
        self.assertEqual(result.stdout, "ready\n79\n")


class Tasks(Test):
    def test_processes_threads_and_their_system_calls(self):
        program = workload("markers.c")
        lines = trace(program, """
            probe P.begin { println("begin ", execname(), " ", pid() == target()) }
            probe P.end { println("end ", pid() == target()) }
            probe process.thread.begin { println("thread begin ", tid() != pid()) }
            probe process.thread.end { println("thread end") }
            probe P.syscall { if ($syscall == 18) println("pwrite ", user_string($arg2)) }
            probe P.syscall.return { if ($syscall == 18) println("wrote ", $return) }""")
        self.assertEqual(lines, ["begin markers 1", "thread begin 1", "thread end", "begin markers 0", "end 0",
                                 "pwrite not resident", "wrote 13", "end 1"])

    def test_begin_fires_once_in_a_process_that_was_already_running(self):
        script = bundle("""
            probe process("/bin/sleep").begin { println(pid(), " ", execname()); exit() }""")
        result = guest.run(f"""
            sleep 1000 & sleeper=$!
            until [ /proc/$sleeper/exe -ef /bin/sleep ]; do :; done
            echo $sleeper; {STAPRUN} -x $sleeper {script}
            kill $sleeper; wait $sleeper; echo $?""")
        pid, began, status = result.stdout.splitlines()
        self.assertEqual((began, status), (f"{pid} sleep", "143"))
