"""Probes on real programs, on thousands of sites, and through hundreds of starts."""

import sys
import time

from harness import STAPRUN, Test, bundle, guest, new_folder, on_host, shell_code, workload
from test_kernel_probes import COUNTED, DRAINED, calls, counts
from test_user_probes import trace

POSTGRES = "/usr/lib/postgresql/15/bin"
PYTHON = "/usr/bin/python3.11"


class RealPrograms(Test):
    def test_the_markers_of_postgresql(self):
        data = "/tmp/database"
        as_postgres = "setpriv --reuid postgres --regid postgres --clear-groups"
        guest.run(f"cd /; {as_postgres} {POSTGRES}/initdb --no-sync --no-locale -D {data}", timeout=1200)
        self.addCleanup(guest.run, f"rm -r {data}")
        queries = ["select 1", "select n from generate_series(1, 321) n order by -n"]
        server = f"{as_postgres} {POSTGRES}/postgres --single -D {data} postgres"
        session = f"printf '%s\\n' {shell_code(queries)} | {server}"
        lines = trace(f"{POSTGRES}/postgres", """
            global commits
            probe P.mark("query__start") { print(user_string($arg1)) }
            probe P.provider("postgresql").mark("sort__start") { println("sort by ", $arg3, " key in ", $arg4, " kB") }
            probe P.mark("transaction-commit") { commits++ }
            probe end { println(commits >= 2) }""", command=["sh", "-c", f"cd /; {session} >/dev/null"])
        self.assertEqual(lines, [*queries, "sort by 1 key in 4096 kB", "1"])

    # Debian builds it with profile-guided and link-time optimization, and compresses its DWARF.
    def test_the_objects_of_cpython(self):
        lines = trace(PYTHON, f"""
            function text(object) {{ return user_string(&@cast(object, "PyASCIIObject")[1]) }}
            function item(object, index) {{ return @cast(object, "PyListObject", "{PYTHON}")->ob_item[index] }}
            probe P.function("builtin_divmod") {{
              list = $args[0]
              if (user_string(list->ob_type->tp_name) != "list") next
              frame = @var("_PyRuntime")->interpreters->main->threads->head->cframe->current_frame
              printdln(" ", $nargs, @cast(list, "PyVarObject")->ob_size, text(item(list, 0)),
                       @cast(item(list, 1), "PyLongObject")->ob_digit[0], text(frame->f_code->co_name),
                       item(list, 2)->ob_type == &@var("PyFloat_Type@floatobject.c"),
                       @cast(item(list, 2), "PyFloatObject")->ob_fval == 0x4004000000000000,
                       user_string(@var("builtinsmodule@bltinmodule.c")->m_name), user_string($builtinsmodule->m_name))
            }}""", command=[PYTHON, "-IS", "-c", """
def ask():
    try: divmod(["word", 4242, 2.5], 1)
    except TypeError: pass
ask()"""])
        self.assertEqual(lines, ["2 3 word 4242 ask 1 1 builtins builtins"])

    def test_the_calls_and_returns_of_a_go_program_are_counted(self):
        folder = new_folder()
        (folder / "deep.go").write_text("""package main
            //go:noinline
            func leaf(n int) int { return n + 1 }
            func main() { for i := 0; i < 100; i++ { leaf(i) } }""")
        on_host(["env", f"GOCACHE={folder}/cache", "go", "build", "deep.go"], cwd=folder)
        lines = trace(folder / "deep", """
            global seen, returns
            probe P.function("main.leaf") { seen <<< $n }
            probe P.function("main.leaf").return { returns <<< returnval() }
            probe end { printdln(" ", @count(seen), @sum(seen), @count(returns), @sum(returns)) }""")
        self.assertEqual(lines, ["100 4950 100 5050"])


class Scale(Test):
    def test_every_function_of_the_file_systems(self):
        script = bundle(COUNTED + """
            probe kernel.function("*@fs/*.c").call { if (pid() == target()) seen[ppfunc()]++ }""", "-DSTP_NO_OVERLOAD")
        began = time.monotonic()
        result = guest.run([STAPRUN, "-v", "-c", shell_code(calls("reads", 0, 6)), script], timeout=3000)
        ended = time.monotonic()
        self.assertEqual(counts(result)["__ia32_sys_read"], 6)
        self.assertEqual(guest.run(DRAINED + "drained", timeout=3000).stdout, "")
        removal = time.monotonic() - ended
        print(f"{result.stderr}ran in {ended - began:.0f} s; removed {removal:.0f} s later", file=sys.stderr)

    def test_the_last_lines_of_a_command_two_hundred_times(self):
        script = bundle('probe syscall.read { if (count == 4242) println("hit") } probe end { println("end") }')
        run = shell_code([STAPRUN, "-c", shell_code(calls("reads", 1000)), script])
        result = guest.run(f"for i in $(seq 200); do {run}; done | uniq -c", timeout=3000)
        self.assertEqual(result.stdout.split(), ["1000", "hit", "1", "end"] * 200)


class Namespaces(Test):
    def test_a_program_in_a_pid_namespace_with_the_tracer_inside_or_outside(self):
        program = workload("markers.c")
        script = bundle(f"""
            probe process("{program}").mark("operands") {{
              println($arg2, " ", pid() == target(), " ", task_ns_pid(task_current()) == pid())
            }}""")
        inside = guest.run(["unshare", "-pfm", "--mount-proc", STAPRUN, "-c", program, script])
        self.assertEqual(inside.stdout, "78 1 0\n")
        outside = guest.run([STAPRUN, "-c", f"unshare -pfm {program}", script])
        self.assertEqual(outside.stdout, "78 0 1\n")
