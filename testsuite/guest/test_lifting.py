"""Embedded C that runs on BPF. What it prints is compared with a module's output, so gcc and the kernel judge it."""

import re
from pathlib import Path

from harness import STAP, Test, guest, new_folder, on_host, release, workload

BODIES = sorted(Path(__file__).with_name("embedded_c").glob("*.stp"))


def translate(script, *options, status=0, before=()):
    return on_host([*before, STAP, "-r", release(), "-g", "-p3", *options, "-e", script], status, cwd=new_folder())


class SameMeaning(Test):
    def test_every_body_prints_what_it_does_in_a_module(self):
        script = "".join(path.read_text() for path in BODIES)
        command = [workload("open_kinds.c")]
        lifted = guest.stap(script, "-g", "--bpf", command=command).stdout.splitlines()
        self.assertEqual(lifted, guest.stap(script, "-g", "--runtime=kernel", command=command).stdout.splitlines())
        self.assertIn("primes 125", lifted)
        self.assertEqual([line.removeprefix("path ") for line in lifted if line.startswith("path ")], [
            "/dev/null", "/proc/sys/kernel/ostype", "/dev/shm/soon-gone (deleted)", "pipe:[inode]", "pipe:[inode]",
            "socket:[inode]", "anon_inode:[eventfd]", "/memfd:scratch (deleted)", "uts:[inode]",
        ])


class Mistakes(Test):
    FAULTS = {
        "STAP_RETURN(((struct task_struct*)STAP_ARG_zero)->__state);": "read fault",
        "STAP_RETURN(strlen((char*)STAP_ARG_zero + 8));": "read fault [man error::fault] at 0x8",
        "STAP_RETURN(kread((long*)STAP_ARG_zero + 2));": "read fault [man error::fault] at 0x10",
        "STAP_RETURN(7 / STAP_ARG_zero);": "division by 0",
        "int none = 0; STAP_RETURN(STAP_ARG_zero % none);": "division by 0",
        "char text[8]; text[STAP_ARG_zero + 8] = 1;": "embedded C overran a variable",
        "static int kept[4]; int* all = kept; all[STAP_ARG_zero - 1] = 1; STAP_RETURN(all);": "embedded C overran a",
        'char text[4]; strcpy(text, init_task.comm); STAP_RETURN(text[0]);': "embedded C overran a variable",
        'char text[4]; STAP_RETURN(sprintf(text, "%lld", STAP_ARG_zero + 1000));': "embedded C overran a variable",
        "BUG_ON(STAP_ARG_zero == 0);": "a BUG() was reached",
    }

    def test_each_is_an_error_at_its_own_line_that_try_catches(self):
        functions = "".join(f"function f{n}:long(zero) %{{\n  {body}\n%}}\n" for n, body in enumerate(self.FAULTS))
        probes = "".join(f"probe begin {{ try {{ f{n}(0) }} catch (why) {{ println(why) }} f{n}(0) }}\n"
                         for n in range(len(self.FAULTS)))
        result = guest.stap(functions + probes, "-g", "--bpf", "-DMAXERRORS=100", command="true", status=None)
        caught = result.stdout.splitlines()
        self.assertEqual([text[:len(start)] for text, start in zip(caught, self.FAULTS.values())],
                         list(self.FAULTS.values()))
        self.assertEqual(re.findall(r"(?:near embedded-code|raised) at <input>:(\d+):", result.stderr),
                         [str(3 * n + 2) for n in range(len(self.FAULTS))], result.stderr)

    def test_only_an_endless_loop_meets_the_limit_on_actions(self):
        result = guest.stap("""
            function finite:long(turns) %{ for (u32 turn = 0; turn < STAP_ARG_turns; ++turn) STAP_RETVALUE ^= turn; %}
            function endless(number) %{ while (STAP_ARG_number) continue; %}
            probe syscall.sync { println(finite(5001)); try { endless(1) } catch { println("caught") } }
            """, "-g", "--bpf", "-DMAXACTION=100", "-DSTP_NO_OVERLOAD", command="sync", status=1)
        self.assertEqual(result.stdout, "5000\n")
        self.assertRegex(result.stderr, r"ERROR: MAXACTION exceeded .* at <input>:3:")


class Choice(Test):
    def test_c_that_does_more_than_read_takes_a_module(self):
        for body, reason in [
            ("current->flags = 0;", "writes to memory that may be the kernel's"),
            ('char own[8]; strcpy(jiffies & 1 ? own : current->comm, "x"); STAP_PRINTF("%s", own);', "writes to mem"),
            ("kwrite(&current->flags, 0);", "writes to the memory of the kernel or of a program"),
            ("CONTEXT->kregs->ip = 0;", "writes to a register"),
            ("spin_lock(&current->alloc_lock);", "takes a lock with"),
            ("atomic_inc(&current->mm->mm_users);", "changes memory atomically"),
            ("schedule();", "calls schedule()"),
            ("current->restart_block.fn(NULL);", "calls through a pointer"),
            ('asm volatile("cli");', "runs the assembly 'cli'"),
            ('STAP_PRINTF("%pS", current);', "formats with %pS"),
        ]:
            result = translate(f"function f() %{{\n{body}\n%}} probe begin {{ f() }}")
            self.assertRegex(result.stderr, r"^Using a kernel module, not BPF, because of the embedded C at <input>:2:"
                                            rf"\d+ \(which {re.escape(reason)}")
            self.assertIn("#include", result.stdout)

    def test_the_options_and_a_missing_clang(self):
        reads, writes = ("probe begin { println(%%{ %s %%}) }" % code for code in ("current->pid", "++current->pid"))
        self.assertEqual((translate(reads).stderr, "#include" in translate(reads).stdout), ("", False))
        self.assertIn("#include", translate(reads, "--runtime=kernel").stdout)
        self.assertRegex(translate(writes, "--bpf", status=1).stderr, r"<input>:1:\d+ \(which writes.*--bpf rules out")
        self.assertIn("-g", on_host([STAP, "-r", release(), "-p3", "-e", reads], status=1).stderr)
        without_clang = ["env", "PATH=/nowhere"]
        self.assertRegex(translate(reads, before=without_clang).stderr, r"Using a kernel module.* if clang-\d+ is inst")
        self.assertIn("--bpf rules out", translate(reads, "--bpf", status=1, before=without_clang).stderr)

    def test_a_timer_interrupts_only_if_the_compiled_code_looks_at_the_task(self):
        def placement(expression):
            script = f"probe timer.s(1) {{ println(%{{ {expression} %}}) }}"
            return re.search(r"(?m)^probe timer.*: (\w+)", translate(script).stdout)[1]

        self.assertEqual(placement("rlimit(RLIMIT_CPU)"), "kernel")
        self.assertEqual(placement("({ long current_time = jiffies; current_time; })"), "triggered")
        self.assertEqual(placement('sizeof("current")'), "host")
