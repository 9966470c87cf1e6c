"""syscall.* against strace, which watches the same run of a program."""

import functools
import re
import socket
from pathlib import Path

from freestanding import headers_of_32_bits, programs
from harness import IS_FOREIGN, STAP, STAPRUN, WORKLOADS, Test, bundle, guest, on_host, release, shell_code
from harness import kernel_file, workload
from processors import PROCESSOR

# Where `name` is not the kernel's name, once that has lost any suffix for its width.
NAMES = {"mmap": "mmap2", "newfstatat": "fstatat", "umount2": "umount", "fadvise64_64": "fadvise64",
         "prlimit64": "prlimit64", "fadvise64": "fadvise64"}
SYNONYMS = {"AF_INET": "PF_INET", "AF_UNIX": "PF_LOCAL", "SOL_TCP": "SOL_TCP", "WUNTRACED": "WSTOPPED"}

DEBUG_IMAGE = "/usr/lib/debug/boot/vmlinux-{}"
HAS_SOCKETCALL = not IS_FOREIGN
EXECVE, MKDIRAT, MKDIRAT_OF_32_BITS = (221, 34, 323) if IS_FOREIGN else (59, 258, 296)

ARGUMENT = re.compile(r'(?:"(?:\\.|[^"\\])*"|\[[^]]*\]|\{[^}]*\}|[^,])+')
NUMBER = re.compile(r"-?(0x[0-9a-f]+|\d+)$|NULL$")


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
            self.assertGreater(len({ours[0] for ours, _ in run}), 130 if IS_FOREIGN else 150)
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
        self.assertGreater(checked, 800 if IS_FOREIGN else 900)

    def test_structures_are_as_the_program_filled_them(self):
        for text in (', ["a", "b c"], ["A=1", "B=2"])', "nanosleep([0.000001500], 0x0)", "[SIGINT|SIGTERM], 0x0, 8)",
                     "bind(77, {AF_INET, 127.0.0.1, 8080}, 16)", "TIMER_ABSTIME, [1.000000005], 0x0)"):
            self.assertEqual(self.text.count(text), 4, text)
        self.assertEqual(self.text.count("TIMER_ABSTIME, [1.000000006], 0x0)"), 2)
        self.assertEqual(self.text.count("connect(78, {AF_INET, 127.0.0.1, 8080}, 16)"), 2 * HAS_SOCKETCALL)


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
            probe kernel.function(@1) {
              if (execname() == "many_calls") printdln(" ", _stp_syscall_nr(), __get_argv($regs->$2, 1))
            }
            probe process.syscall {
              if (execname() == "many_calls" && $syscall == $3 && !$is_32_bit)
                printf("%d %o\\n", _utrace_syscall_nr(), _utrace_syscall_arg(2))
            }
            probe syscall.lseek.return { if (execname() == "many_calls") println(_utrace_syscall_return()) }
            """, f"{PROCESSOR.call_prefix}execve", PROCESSOR.argument_registers[1], MKDIRAT,
                            command="; ".join(map(str, programs())))
        self.assertCountEqual(result.stdout.splitlines(), [
            f'{EXECVE} ["b c"]', f"{MKDIRAT} 700", f"0 {MKDIRAT} mkdirat -100 1 0 /no", "-9",
            f"1 {MKDIRAT_OF_32_BITS} mkdirat -100 1 0 /no", "-9"])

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
        by_socketcall = "78 AF_INET 127.0.0.1 8080 16\n" * HAS_SOCKETCALL
        self.assertEqual(result.stdout, expected.format(0, "") + expected.format(1, by_socketcall))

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


def decoded(source):
    """The calls of a workload as `name(argstr)`: those of its 64-bit build, and those of its 32-bit one."""
    result = guest.stap('probe syscall.* { if (execname() == "%s") printf("%%s(%%s)\\n", name, argstr) }'
                        % Path(source).stem, command="; ".join(map(str, programs(source))))
    return [run.strip().splitlines() for run in result.stdout.split("exit_group(0)")[:-1]]


class Operands(Test):
    def test_arguments_that_depend_on_an_operation_or_pack_several_things(self):
        lines = [line for line in (WORKLOADS / "packed_calls.txt").read_text().splitlines() if line[0] != "#"]
        wide, narrow = decoded("packed_calls.c")
        for calls, marks in (wide, {"64"}), (narrow, {"32"}):
            marks.add(PROCESSOR.name)
            marked = [re.fullmatch(r"(?:([\w |]+): )?(.*)", line).groups("") for line in lines]
            self.assertEqual(calls, [call for needs, call in marked
                                     if any(set(each.split()) <= marks for each in needs.split("|"))])

    def test_what_calls_write_is_in_their_return_probes(self):
        result = guest.stap("""
            @define mine %( if (execname() != "child_statuses") next %)
            probe syscall.pipe.return { @mine printf("%d %d %p\\n", pipe0, pipe1, fildes_uaddr) }
            probe syscall.wait4.return { @mine println(status_str) }
            probe syscall.ptrace.return { @mine if (geteventmsg_data) println(geteventmsg_data) }
            probe syscall.exit_group.return { println("returned") }
            probe syscall.mmap2 { @mine if (length == 1234) printdln(" ", pgoffset, offset) }
            """, command=[workload("child_statuses.c")])
        self.assertEqual(result.stdout.splitlines(), [
            result.stderr.strip(), "12288 12288", "WSTOPSIG=SIGSTOP", "WSTOPSIG=SIGTRAP", str(7 << 8), "WEXITSTATUS=7",
            "N/A"])


@functools.cache
def known_numbers(is_32_bit):
    script = f'probe oneshot {{ for (n = 0; n < 1024; n++) printdln(" ", n, syscall_name(n, {is_32_bit:d})) }}'
    rows = re.findall(r"(\d+) (\w+)", guest.stap(script).stdout)
    return {int(number): name for number, name in rows}


def table_bounds():
    listed = guest.run("grep -A1 -w sys_call_table /proc/kallsyms; grep -w _stext /proc/kallsyms").stdout
    *bounds, text = (int(line.split()[0], 16) for line in listed.splitlines())
    if bounds:
        return bounds
    # A kernel may list only its functions.
    symbols = on_host(["readelf", "-sW", kernel_file(DEBUG_IMAGE)]).stdout
    (table, size), (linked, _) = (re.search(rf": (\w+) +(\w+) .* {name}\n", symbols).groups()
                                  for name in ("sys_call_table", "_stext"))
    start = int(table, 16) - int(linked, 16) + text
    return start, start + int(size, 0)


class Numbers(Test):
    # Where a call's function has another name than the call.
    FUNCTIONS = {"stat": "newstat", "fstat": "newfstat", "lstat": "newlstat", "uname": "newuname",
                 "sendfile": "sendfile64", "umount2": "umount"}
    if IS_FOREIGN:
        FUNCTIONS |= {"personality": "arm64_personality", "fadvise64": "fadvise64_64"}

    def test_each_call_in_the_kernels_own_table_is_known(self):
        listed = guest.run(f"grep ' {PROCESSOR.call_prefix}' /proc/kallsyms").stdout
        names = {int(line.split()[0], 16): line.split()[2].removeprefix(PROCESSOR.call_prefix)
                 for line in listed.splitlines()}
        table = guest.stap('probe oneshot { for (at = $1; at < $2; at += 8) printf("%u\\n", kernel_long(at)) }',
                           *map(hex, table_bounds())).stdout.split()
        theirs = {number: names[address] for number, address in enumerate(map(int, table))
                  if address and names[address] != "ni_syscall"}
        self.assertGreater(len(theirs), 290 if IS_FOREIGN else 340)
        ours = {number: self.FUNCTIONS.get(name, name) for number, name in known_numbers(False).items()}
        self.assertEqual({number: ours.get(number) for number in theirs}, theirs)

    def test_32_bit_numbers_are_those_of_the_headers_and_then_the_shared_ones(self):
        header = (headers_of_32_bits() / ("asm/unistd-eabi.h" if IS_FOREIGN else "asm/unistd_32.h")).read_text()
        expected = {int(number): name.removeprefix("arm_")
                    for name, number in re.findall(r"__NR_(\w+) \D*(\d+)", header) if "pciconfig" not in name}
        first_shared_number = 424
        expected |= {number: name for number, name in known_numbers(False).items() if number >= first_shared_number}
        self.assertEqual(known_numbers(True), expected)

    def test_the_newest_calls_are_decoded(self):
        expected = """\
setxattrat(AT_FDCWD, "/no/other", AT_SYMLINK_NOFOLLOW, "user.a", {value=0x10000, size=5, flags=XATTR_CREATE}, 16)
getxattrat(77, "/no/other", 0x0, "user.a", {value=0x10000, size=9, flags=0x0}, 16)
listxattrat(AT_FDCWD, "/no/other", AT_EMPTY_PATH, 0x10000, 64)
removexattrat(AT_FDCWD, "/no/other", AT_SYMLINK_NOFOLLOW, "user.a")
open_tree_attr(AT_FDCWD, "/no/other", OPEN_TREE_CLONE|OPEN_TREE_CLOEXEC|AT_RECURSIVE, \
{attr_set=MOUNT_ATTR_RDONLY|MOUNT_ATTR_NOSUID, attr_clr=MOUNT_ATTR_NOATIME, propagation=MS_PRIVATE, userns_fd=7}, 32)
file_getattr(AT_FDCWD, "/no/other", 0x10000, 24, AT_SYMLINK_NOFOLLOW)
file_setattr(AT_FDCWD, "/no/other", {fa_xflags=0x8, fa_extsize=4096, fa_projid=12, fa_cowextsize=8192}, 24, 0x0)
listns({size=32, ns_id=5, ns_type=CLONE_NEWNET, user_ns_id=6}, 0x10000, 3, 0x1)
rseq_slice_yield()
fchroot(77, 0x0)""".splitlines()
        self.assertEqual(decoded("newer_calls.c"), [expected, expected])


class Table(Test):
    def listing(self, *options):
        return on_host([STAP, "-r", release(), *options]).stdout.splitlines()

    def test_each_call_of_the_kernel_has_one_alias_with_its_parameters(self):
        listed = {line.split()[0]: line for line in self.listing("-L", "syscall.*")}
        self.assertGreater(len(listed), 340 if IS_FOREIGN else 370)
        self.assertEqual([line for line in listed.values() if "unknown" in line or "argstr:string" not in line], [])

    def test_each_number_has_an_alias(self):
        points = ", ".join(f"syscall.{name}" for name in {*known_numbers(False).values(), *known_numbers(True).values()}
                           - {"socketcall", "ipc"})
        self.listing("-p2", "-w", "-e", f"probe {points} {{ println(name) }}")

    def test_many_calls_share_one_handler(self):
        for body in ("c[name]++", "c[name . argstr]++"):
            code = self.listing("-p3", "-e", "global c probe syscall.* { %s }" % body)
            handlers = [line.partition(": ")[2] for line in code if line.startswith("probe kernel.syscall")]
            self.assertGreater(len(handlers), 340 if IS_FOREIGN else 370)
            self.assertEqual(len(set(handlers)), 1, body)
