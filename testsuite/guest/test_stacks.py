"""Stacks and symbol names, against the calls that workloads/nested.c is known to make."""

import re
from pathlib import Path

from harness import STAPRUN, Test, binary_tool, bundle, guest, kernel_file, new_folder, on_host, shell_code, workload
from processors import PROCESSOR

NO_FRAME_POINTERS = ("-fomit-frame-pointer", "-fPIC")
INNERMOST = ["leaf", "call_back", "library_inner", "through_library"]


def program():
    return workload("nested.c", *NO_FRAME_POINTERS, "-pie")


def nested(times=1, depth=1):
    return [program(), workload("nested.c", *NO_FRAME_POINTERS, "-shared", "-DLIBRARY"), times, depth]


def names(report):
    return re.findall(r"(?m)^(?: 0x\w+ : )?([\w.]+)\+0x", report)


def at_leaf(action):
    return f'probe process("{program()}").function("leaf") {{ {action} }}'


class UserStacks(Test):
    def assert_whole(self, report, depth=1):
        found = names(report)
        self.assertEqual(found[: 5 + depth], INNERMOST + ["descend"] * depth + ["main"], report)
        self.assertEqual(found[-1], "_start", report)

    def test_a_deep_stack_through_a_library_that_was_opened_later(self):
        result = guest.stap(at_leaf("print_ubacktrace()"), command=nested(depth=100))
        self.assert_whole(result.stdout, depth=100)
        self.assertEqual(result.stderr, "")

    def test_a_stripped_program_keeps_its_names_in_gnu_debugdata(self):
        folder = new_folder()
        objcopy, strip = binary_tool("objcopy"), binary_tool("strip")
        pack = f'{objcopy} --only-keep-debug "$0" kept; {strip} -g kept; xz kept; {strip} -o mini "$0"; '
        on_host(["sh", "-ec", f"{pack}{objcopy} --add-section .gnu_debugdata=kept.xz mini", program()], cwd=folder)
        script = f'probe process("{folder}/mini").function("leaf") {{ print_ubacktrace() }}'
        self.assert_whole(guest.stap(script, command=[folder / "mini", *nested()[1:]]).stdout)

    def test_names_outlive_short_runs_and_make_one_key(self):
        script = "global seen " + at_leaf("seen[sprint_ubacktrace()]++") + """
            probe end { foreach (stack in seen) printf("%scount %d\\n", stack, seen[stack]) }"""
        result = guest.stap(script, command=["sh", "-c", f"for n in $(seq 100); do {shell_code(nested())}; done"])
        self.assertEqual(re.findall(r"count (\d+)", result.stdout), ["100"], result.stdout)
        self.assert_whole(result.stdout)

    def test_a_handler_inspects_frames_and_their_places(self):
        action = """
            if (usymname(ustack(1)) =~ "^call_") println(usymfileline(uaddr()), " ", umodname(ustack(1)))
            println(probefunc(), " ", tokenize(caller(), " "), " ", isinstr(sprint_usyms(ucallers(1)), "call_back"))
            printdln(":", usymfile(uaddr()), usymline(uaddr())); println(usymdata(uaddr()))
            print(sprint_ustack(ucallers(1))); print_usyms(ucallers(1)); print_ubacktrace_fileline()"""
        symbols = on_host([binary_tool("nm"), "-S", program()]).stdout
        address, size = re.search(r"(\w+) (\w+) T leaf", symbols).groups()
        line = on_host([binary_tool("addr2line"), "-e", program(), address]).stdout.strip()
        lines = guest.stap(at_leaf(action), command=nested()).stdout.splitlines()
        self.assertEqual(lines[:4], [f"{line} {program()}", "leaf call_back 1", line,
                                     f"leaf+0x0/{int(size, 16):#x} [{program()}]"])
        self.assertEqual(names("\n".join(lines[4:10])), ["leaf", "call_back"] * 3)
        self.assertIn(f" at {line} ", lines[8])

    def test_maxbacktrace_and_pending_return_probes(self):
        script = at_leaf("print_ubacktrace_brief()") + f"""
            global returns probe process("{program()}").function("descend").return {{ returns++ }}"""
        result = guest.stap(script, "-DMAXBACKTRACE=7", command=nested(depth=9))
        self.assertEqual(names(result.stdout), INNERMOST + ["descend"] * 3)

    def test_a_large_frame_is_followed_and_a_huge_one_is_marked(self):
        built = workload("large_frames.c", "-fno-stack-clash-protection")
        script = f'probe process("{built}").function("leaf") {{ println(fold_ustack(ubacktrace())) }}'
        large, huge = guest.stap(script, command=[built]).stdout.splitlines()
        self.assertRegex(large, r"^_start;.*;main;large;leaf$")
        self.assertEqual(huge, "[incomplete];huge;leaf")

    def test_a_symbol_keeps_its_dots_and_rust_and_inlined_calls_get_their_names(self):
        built = workload("named_frames.c")
        symbols_only, bare = (new_folder() / "named_frames" for _ in range(2))
        on_host([binary_tool("strip"), "-g", "-o", symbols_only, built])
        on_host([binary_tool("strip"), "-N", "hidden", "-g", "-o", bare, built])
        start = re.search(r"0*(\w+) T hidden", on_host([binary_tool("nm"), built]).stdout)[1]
        script = f"""
            probe process("{symbols_only}").function("pkg.leaf") {{ println(probefunc()) }}
            probe syscall.getppid {{ if (execname() == "named_frames") println(fold_ustack(ubacktrace())) }}"""
        lines = guest.stap(script, "-d", built, command=["sh", "-c", f"{built}; {bare}; {symbols_only}"]).stdout
        rust = "shop::cart::total;<shop::Cart as core::ops::Drop>::drop;pkg.leaf"
        self.assertEqual(re.findall(r"(?m)^pkg.leaf$|(?<=;main;).*(?=;getppid$)", lines), [
            f"hidden;outer_[i];inner_[i];{rust}", f"[named_frames+0x{start}];{rust}", "pkg.leaf", f"hidden;{rust}"])

    def test_pid_namespaces_with_the_tracer_inside_and_outside(self):
        traced = bundle('probe syscall.getppid { if (execname() == "nested") print_ustack(ubacktrace()) }')
        unshare = ["unshare", "-pfm", "--mount-proc"]
        for command in ([*unshare, STAPRUN, "-c", shell_code(nested()), traced],
                        [STAPRUN, "-c", shell_code(unshare + nested()), traced]):
            self.assert_whole(guest.run(command).stdout.partition("\n")[2])


class KernelStacks(Test):
    def test_stacks_of_a_function_and_a_tracepoint_hold_no_frame_of_the_tracer(self):
        result = guest.stap("""
            probe kernel.function("hrtimer_nanosleep") {
              if (pid() == target()) { println(symname(stack(0)), " ", modname(stack(1))); print_backtrace() }
            }
            global once
            probe kernel.trace("sched_switch") {
              if (pid() == target() && isinstr(sprint_backtrace(), "do_nanosleep") && !once++) stack = backtrace()
            }
            global stack
            probe end { println("--"); print_stack(stack) }""", command=["sleep", "0.1"])
        self.assertTrue(result.stdout.startswith("hrtimer_nanosleep kernel\n"), result.stdout)
        entry, switch = map(names, result.stdout.split("--\n"))
        self.assertEqual(entry[0], "hrtimer_nanosleep")
        self.assertIn(PROCESSOR.call_entry, entry)
        self.assertEqual(switch[:4], ["__schedule", "schedule", "do_nanosleep", "hrtimer_nanosleep"])
        self.assertEqual(switch[4:], entry[1:])

    def test_a_function_that_is_interrupted_at_its_first_instruction_keeps_its_name(self):
        symbols = guest.run(["cat", "/proc/kallsyms"]).stdout
        entry, function = (re.search(rf"(?m)^(\w+) [tT] {name}$", symbols)[1]
                           for name in (PROCESSOR.interrupt_entry, "hrtimer_nanosleep"))
        interrupted, called = (f"{int(inner, 16) + 4:#x} 0x{function}" for inner in (entry, function))
        # A string that the handler looks into is named in the kernel, and one that it only prints by staprun.
        for action in ("print_syms(stack)", "print(str_replace(sprint_syms(stack), \"|\", \"\"))"):
            with self.subTest(action):
                found = names(guest.stap(f"""
                    function show(stack) {{ {action} }}
                    probe kernel.function("hrtimer_nanosleep") {{
                      if (pid() == target()) {{ show("{interrupted}"); show("{called}") }}
                    }}""", command=["sleep", "0.1"]).stdout)
                self.assertEqual(found[:3], [PROCESSOR.interrupt_entry, "hrtimer_nanosleep", "hrtimer_nanosleep"])
                self.assertNotEqual(found[3], "hrtimer_nanosleep")

    def test_names_and_lines_are_those_of_addr2line(self):
        result = guest.stap("""
            probe kernel.function("hrtimer_nanosleep") {
              if (pid() != target()) next
              back = caller_addr()
              printdln("|", addr() - &@var("_stext", "kernel"), symfileline(addr()), symfile(addr()), symline(addr()))
              printdln("|", symdata(back), back == stack(1), fold_stack(callers(1)))
              print(sprint_syms(callers(1)), sprint_stack(callers(1))); print_syms(callers(1))
              print_backtrace_fileline()
            }""", command=["sleep", "0.1"])
        first, second, *frames = result.stdout.splitlines()
        offset, place, file, line = first.split("|")
        image = kernel_file("/usr/lib/debug/boot/vmlinux-{}")
        text = int(re.search(r" \.text +\w+ +(\w+)", on_host(["readelf", "-SW", image]).stdout)[1], 16)
        expected = on_host([binary_tool("addr2line"), "-e", image, hex(text + int(offset))]).stdout.split()[0]
        self.assertEqual((place, Path(file).name, line), (f"{file}:{line}", *Path(expected).name.split(":")))
        data, is_frame, folded = second.split("|")
        self.assertRegex(data, r"^common_nsleep\+0x\w+/0x\w+ \[kernel\]$")
        self.assertEqual((is_frame, folded), ("1", "common_nsleep;hrtimer_nanosleep"))
        self.assertEqual(names("\n".join(frames[:8])), ["hrtimer_nanosleep", "common_nsleep"] * 4)
        self.assertIn(f" at {place} ", frames[6])
