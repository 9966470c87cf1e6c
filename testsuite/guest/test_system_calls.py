"""syscall.* against strace, which watches the same run of a program."""

import re
import socket

from harness import STAP, STAPRUN, Test, bundle, guest, on_host, release, shell_code, workload

FREESTANDING = ("-nostdlib", "-static", "-fno-pie", "-fno-stack-protector", "-estart",
                "-I/usr/include/x86_64-linux-gnu")

# Where `name` is not the kernel's name, once that has lost any suffix for its width.
NAMES = {"mmap": "mmap2", "newfstatat": "fstatat", "umount2": "umount", "fadvise64_64": "fadvise64",
         "prlimit64": "prlimit64", "fadvise64": "fadvise64"}
SYNONYMS = {"AF_INET": "PF_INET", "AF_UNIX": "PF_LOCAL", "SOL_TCP": "SOL_TCP", "WUNTRACED": "WSTOPPED"}

ARGUMENT = re.compile(r'(?:"(?:\\.|[^"\\])*"|\[[^]]*\]|\{[^}]*\}|[^,])+')
NUMBER = re.compile(r"-?(0x[0-9a-f]+|\d+)$|NULL$")


def programs():
    return [workload("many_calls.c", width, *FREESTANDING) for width in ("-m64", "-m32")]


def parse(text):
    """Gives the name, arguments and result of each line like `name(a, b) = result`."""
    lines = re.findall(r"^(\w+)\((.*)\) += (.*)$", re.sub(r" /\*[^*]*\*/(?!\])", "", text), re.MULTILINE)
    return [(name, [word.strip() for word in ARGUMENT.findall(words)], result) for name, words, result in lines]


def number(text):
    value = 0 if text == "NULL" else int(text, 8 if re.match(r"0\d", text) else 0)
    return value % 2**32 if -(2**31) <= value < 0 or value >> 31 == 2**33 - 1 else value


def names_in(text):
    return {SYNONYMS.get(name, name) for name in text.split("|")} - {"0", "0x0", "000", "00", "AT_STATX_SYNC_AS_STAT"}


class AgainstStrace(Test):
    @classmethod
    def setUpClass(cls):
        script = bundle("""
            probe syscall.* { if (execname() == "many_calls") printf("%s(%s)", name, argstr) }
            probe syscall.*.return { if (execname() == "many_calls") printf(" = %s\\n", retstr) }""")
        # strace shows first numbers alone, and then flags and strings but no structures.
        runs = [f"strace -qq -e {style} -o {style}.{n} {program}; cat {style}.{n} >&2"
                for n, program in enumerate(programs()) for style in ("raw=all", "verbose=none")]
        result = guest.run([STAPRUN, "-c", "; ".join(runs), script])
        cls.text = result.stdout
        ours = [parse(run) for run in result.stdout.split("exit_group(0)")[:-1]]
        theirs = [parse(run)[1:] for run in result.stderr.split("exit_group(0)")[:-1]]
        cls.runs = [list(zip(mine, other, strict=True)) for mine, other in zip(ours, theirs, strict=True)]

    def test_names_and_results(self):
        self.assertEqual(len(self.runs), 4)
        for run in self.runs[1::2]:
            self.assertGreater(len({ours[0] for ours, _ in run}), 150)
            for (name, _, result), (kernel_name, _, expected) in run:
                plain_name = NAMES.get(kernel_name) or re.sub(r"(_time64|64|32)$", "", kernel_name)
                self.assertEqual(name.removesuffix("16"), plain_name)
                if error := re.match(r"-1 (E\w+)", expected):
                    self.assertRegex(result, rf"^-\d+ \({error[1]}\)$", name)
                else:
                    self.assertEqual(number(result), number(expected.split()[0]), name)

    def test_arguments(self):
        wrong, checked = [], 0
        for raw_run, decoded_run in zip(self.runs[::2], self.runs[1::2]):
            for (in_raw_run, raw), (ours, decoded) in zip(raw_run, decoded_run, strict=True):
                for n, shown in enumerate(ours[1]):
                    expected = decoded[1][n] if n < len(decoded[1]) else ""
                    if shown[0] in "[{":
                        continue  # see the next test
                    if not NUMBER.match(shown):
                        agrees = shown == expected or names_in(shown) == names_in(expected)
                    elif NUMBER.match(expected):
                        agrees = number(shown) == number(expected)
                    else:
                        agrees = n < len(raw[1]) and number(in_raw_run[1][n]) == number(raw[1][n])
                    checked += 1
                    if not agrees:
                        wrong.append((ours[0], n, shown, expected))
        self.assertEqual(wrong, [])
        self.assertGreater(checked, 900)

    def test_structures_are_as_the_program_filled_them(self):
        for text in (', ["a", "b c"], ["A=1", "B=2"])', "nanosleep([0.000001500], 0x0)", "[SIGINT|SIGTERM], 0x0, 8)",
                     "bind(77, {AF_INET, 127.0.0.1, 8080}, 16)", "TIMER_ABSTIME, [1.000000005], 0x0)"):
            self.assertEqual(self.text.count(text), 4, text)
        for text in ("TIMER_ABSTIME, [1.000000006], 0x0)", "connect(78, {AF_INET, 127.0.0.1, 8080}, 16)"):
            self.assertEqual(self.text.count(text), 2, text)


class Variables(Test):
    def test_pointers_have_types(self):
        result = guest.stap("""
            @define mine %( if (execname() != "many_calls") next %)
            probe syscall.execve { @mine printdln("|", user_string($argv[1]), $envp[0]$) }
            probe syscall.nanosleep.return { @mine println(@entry($rqtp)->tv_nsec) }
            probe syscall.nanosleep { @mine printdln(" ", _struct_timespec_u($rqtp, 1), _struct_timeval_u($rqtp, 1)) }
            probe syscall.connect {
              @mine printdln(" ", $uservaddr->sa_family == AF_INET(), $uservaddr$ =~ "sa_family=2", AF_INET6())
              printdln(" ", _struct_sockaddr_u($uservaddr, 16), _struct_sockaddr_u_sa_family($uservaddr, 16),
                       _struct_sockaddr_u_ip_addr($uservaddr, 16), _struct_sockaddr_u_tcp_port($uservaddr, 16))
            }
            """, command=str(programs()[0]))
        self.assertEqual(result.stdout.splitlines(), [
            'b c|"A=1"', "[0.000001500] [0.001500]", "1500", f"1 1 {socket.AF_INET6:d}",
            "{AF_INET, 127.0.0.1, 8080} AF_INET 127.0.0.1 8080"])

    def test_a_task_tells_which_call_it_is_in(self):
        result = guest.stap("""
            probe syscall.mkdirat {
              if (execname() != "many_calls") next
              t = task_current(); narrow = task_in_compat_syscall(t)
              printdln(" ", narrow, task_syscall_nr(t), syscall_name(task_syscall_nr(t), narrow),
                       __int32(task_syscall_first_arg(t)), task_stack_contains(t, t->stack + 100),
                       task_stack_contains(t, t), user_string2_n_warn($pathname, 3, "?"))
            }
            probe kernel.function("__x64_sys_execve") {
              if (execname() == "many_calls") printdln(" ", _stp_syscall_nr(), __get_argv($regs->si, 1))
            }
            probe process.syscall {
              if (execname() == "many_calls" && $syscall == 258 && !$is_32_bit)
                printf("%d %o\\n", _utrace_syscall_nr(), _utrace_syscall_arg(2))
            }
            probe syscall.lseek.return { if (execname() == "many_calls") println(_utrace_syscall_return()) }
            """, command="; ".join(map(str, programs())))
        self.assertCountEqual(result.stdout.splitlines(), [
            '59 ["b c"]', "258 700", "0 258 mkdirat -100 1 0 /no", "-9", "1 296 mkdirat -100 1 0 /no", "-9"])

    def test_of_single_calls_in_both_conventions(self):
        result = guest.stap("""
            @define mine %( if (execname() != "many_calls") next %)
            probe syscall.mkdirat {
              @mine printdln(" ", pn(), name, dirfd, dirfd_str, pathname, pathname_unquoted == kernel_string($pathname),
                             mode, $dfd, int_arg(1), probing_32bit_app())
            }
            probe nd_syscall.pread { @mine printf("%s %d %d %x %s\\n", pn(), $fd, $count, offset, ppfunc()) }
            probe tp_syscall.connect { @mine printdln(" ", sockfd, uaddr_af, uaddr_ip, uaddr_ip_port, $addrlen) }
            probe syscall.lseek.return { @mine printdln(" ", name, retval, $return, retstr, @entry($offset)) }
            """, command="; ".join(map(str, programs())))
        expected = """\
syscall.mkdirat mkdirat -100 AT_FDCWD "/no/such \\"file\\"\\n" 1 448 -100 -100 {}
lseek -9 -9 -9 (EBADF) -5
77 AF_INET 127.0.0.1 8080 16
{}nd_syscall.pread 77 9 500000006 sys_pread
"""
        self.assertEqual(result.stdout, expected.format(0, "") + expected.format(1, "78 AF_INET 127.0.0.1 8080 16\n"))

    def test_every_call_and_return_is_seen_once(self):
        script = bundle("""
            global seen
            @define count(how) %( if (execname() == "sh") seen[name . " " . @how]++ %)
            probe syscall.* { @count("call") }
            probe syscall.*.return { @count("return") }
            probe syscall_any { @count("any") }
            probe end { foreach (what in seen) println(what, " ", seen[what]) }""")
        shell = shell_code(["sh", "-c", "trap : USR1; kill -USR1 $$; (:); (:); kill -0 $$"])
        lines = guest.run([STAPRUN, "-c", shell, script]).stdout.splitlines()
        for how in ("call", "return", "any"):
            self.assertIn(f"kill {how} 2", lines)
            self.assertIn(f"clone {how} 2", lines)
        handled = next(line for line in lines if "rt_sigreturn call" in line).split()[2]
        self.assertIn(f"rt_sigreturn return {handled}", lines)


class Table(Test):
    def listing(self, *options):
        return on_host([STAP, "-r", release(), *options]).stdout.splitlines()

    def test_each_call_of_the_kernel_has_one_alias_with_its_parameters(self):
        listed = {line.split()[0]: line for line in self.listing("-L", "syscall.*")}
        self.assertGreater(len(listed), 370)
        self.assertEqual([line for line in listed.values() if "unknown" in line or "argstr:string" not in line], [])

    def test_many_calls_share_one_handler(self):
        for body in ("c[name]++", "c[name . argstr]++"):
            code = self.listing("-p3", "-e", "global c probe syscall.* { %s }" % body)
            handlers = [line.partition(": ")[2] for line in code if line.startswith("probe kernel.syscall")]
            self.assertGreater(len(handlers), 370)
            self.assertEqual(len(set(handlers)), 1, body)
