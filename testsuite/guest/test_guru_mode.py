"""Embedded C and the kernel-module back end. Each module takes a second to build, so each does much."""

import re
from pathlib import Path

from harness import STAP, STAPRUN, Test, bundle, guest, new_folder, on_host, release, workload

INTERFACE = Path(__file__).with_name("guru_interface.stp")


def compile_only(script, *options, status=0):
    return on_host([STAP, "-r", release(), "-p4", "-m", "test", *options, "-e", script], status, cwd=new_folder())


class EmbeddedC(Test):
    def test_the_whole_interface(self):
        result = guest.stap(INTERFACE, "-g", "-DFLAVOUR=3", "-DMAXSTRINGLEN=100", "-DMAXNESTING=1000", command="true")
        self.assertEqual(result.stdout.splitlines(), [
            "doubling 21 at 0x10",
            "42",
            "QUIET! quiet Linux 99 0",
            "4096 text 3 64 5",
            "before",
            "refused with 3",
            "8 Abcdef Ab",
            "read fault [man error::fault] at 0x8",
            "write fault [man error::fault] at 0x10",
            "read fault [man error::fault] at 0x18",
            "a fault of its own",
            "6 new 10 20 one",
            "11 positive negative DEEP!",
            "1 0",
            "2",
        ])
        self.assertRegex(guest.run("dmesg --raw").stdout, r"<6>.* a line from a script\n")

    def test_a_mistake_is_shown_at_its_place_in_the_script(self):
        result = compile_only("function f() %{\n  int fine;\n  fine = absent;\n%}\nprobe begin { f() }", "-g", status=1)
        self.assertRegex(result.stderr, r"<input>:3:10: error: .absent. undeclared")
        self.assertIn("Pass 4: compilation failed", result.stderr)


class FormerNames(Test):
    def test_c_for_an_old_kernel_gives_the_same_values(self):
        result = guest.stap("""
            function seconds:long() %{
              struct timeval coarse; struct timespec fine;
              do_gettimeofday(&coarse); getnstimeofday(&fine);
              STAP_PRINTF("%ld %lld ", coarse.tv_sec, fine.tv_sec);
              STAP_RETURN(_stp_gettimeofday_ns() / NSEC_PER_SEC);
            %}
            function show(address:long, descriptor:long) %{
              char* copy = _stp_kzalloc(8);
              if (probe_kernel_read(copy, fcheck(STAP_ARG_descriptor)->f_dentry->d_name.name, 4)) STAP_ERROR("unread");
              STAP_PRINTF(NIPQUAD_FMT " %s %d\\n", NIPQUAD(STAP_ARG_address), copy, (int)sizeof(struct tcphdr));
              _stp_kfree(copy);
            %}
            probe syscall.sync { println(seconds()); show(htonl(0x0a000102), 7) }
            """, "-g", "--runtime=kernel", command="date +%s >&2; sync 7</dev/zero; date +%s >&2")
        times, shown = result.stdout.splitlines()
        before, after = map(int, result.stderr.split())
        self.assertEqual([before <= int(time) <= after for time in times.split()], [True] * 3, result)
        self.assertEqual(shown, "10.0.1.2 zero 20")


class Choice(Test):
    def test_only_what_bpf_cannot_do_takes_a_module(self):
        def explanation(script, *options):
            result = on_host([STAP, "-r", release(), "-p3", "-g", *options, "-e", script])
            return result.stderr, "#include" in result.stdout

        read = 'probe kernel.function("vfs_read") { %s }'
        self.assertEqual(explanation(read % "println($count, %{ IPPROTO_TCP %})"), ("", False))
        self.assertEqual(explanation(read % "println($count)", "--runtime=kernel"), ("", True))
        self.assertEqual(explanation(read % "$count = 1"),
                         ("Using a kernel module, not BPF, because of the write at <input>:1:37.\n", True))

    def test_refusals_name_the_remedy(self):
        for script, options, remedy in [
            ("probe begin { mdelay(1) }", [], "unless -g is specified"),
            ('probe kernel.function("vfs_read") { $count = 1 }', [], "need stap -g"),
            ("probe begin { mdelay(1) }", ["-g", "--bpf"], "which --bpf rules out"),
            ("probe netfilter.ip.local_in { $verdict = 0 }", ["-g", "--bpf"], "which --bpf rules out"),
            ('probe kernel.trace("sys_enter") { $id = 1 }', ["-g"], "cannot write to '$id'"),
        ]:
            self.assertIn(remedy, compile_only(script, *options, status=1).stderr)


class Probes(Test):
    def test_events_are_counted_and_programs_changed(self):
        program = workload("obeys.c")
        result = guest.stap(f"""
            global seen
            function name:string() %{{ strlcpy(STAP_RETVALUE, current->comm, MAXSTRINGLEN); %}}
            @define see(what) %( if (pid() == target()) seen[@what, name()]++ %)
            probe kernel.function("__x64_sys_getpgid").{{call,return}} {{ @see("function") }}
            probe kernel.trace("sched_process_exec") {{ @see("tracepoint") }}
            probe process("{program}").syscall.return {{ if ($syscall == 121) $return = 4242 }}
            probe process("{program}").function("scaled") {{ $number -= 3; set_int_arg(1, int_arg(1) - 5) }}
            probe process("{program}").function("answer").return {{ $return = 1 << 40 }}
            probe process("{program}").function("apply") {{
              $settings->middle++
              $settings->level = -2
              set_user_string(&$settings->name, "new")
            }}
            probe end {{ foreach ([what+, who] in seen) println(what, " ", who, " ", seen[what, who]) }}
            """, "-g", command=[program])
        self.assertEqual(result.stdout.splitlines(),
                         ["-70 1099511627776 5 301 9 -2 new 1", "function obeys 2", "tracepoint obeys 1"])

    def test_a_system_call_reads_a_name_that_the_program_never_touched(self):
        result = guest.stap("""
            probe syscall.open { if (pid() == target()) println(user_string($filename)) }""",
                            "--runtime=kernel", command=[workload("cold_name.c")])
        self.assertEqual(result.stdout, "/no/such/name/across/two/pages\n")

    def test_packets_are_dropped_and_files_are_in_proc(self):
        script = """
            global blocked
            probe procfs("net/blocked").write { blocked = strtol($value, 10) }
            probe procfs("net/blocked").read { $value = sprintf("%d for %s\\n", blocked, execname()) }
            probe netfilter.ip.local_out {
              if (protocol != ipproto_udp) next
              printdln(" ", pf, daddr, dport, length, outdev_name, substr(data_hex, 2 * length - 4, 4))
              if (dport == blocked) $verdict = nf_drop
            }"""
        result = guest.stap(script, "-g", command="""bash -c '
            echo 7001 >/proc/systemtap/test/net/blocked; cat /proc/systemtap/test/net/blocked >&2
            for port in 7000 7001; do printf hi 2>/dev/null >/dev/udp/127.0.0.1/$port; echo $? >&2; done'""")
        self.assertEqual(result.stderr, "7001 for cat\n0\n1\n")
        self.assertEqual(result.stdout, "ipv4 127.0.0.1 7000 30 lo 6869\nipv4 127.0.0.1 7001 30 lo 6869\n")
        self.assertEqual(guest.run("ls /proc/systemtap").stdout, "")


class Safety(Test):
    def test_a_name_that_built_in_code_has_taken_is_no_obstacle(self):
        script = 'probe kernel.trace("sched_switch") { exit() } probe end { println("ran") }'
        built = bundle(script, "--runtime=kernel", "-m", "module")
        self.assertEqual(guest.run(f"test -d /sys/module/module && {STAPRUN} {built}").stdout, "ran\n")

    def test_a_killed_staprun_leaves_nothing_behind(self):
        built = bundle("""
            probe begin { println("armed") }
            probe kernel.function("vfs_read") { if (pid() == -1) exit() }
            probe end { printk(6, "the end of a killed script") }""", "-g")
        result = guest.run(f"""
            mkfifo /tmp/armed.$$; {STAPRUN} {built} >/tmp/armed.$$ & exec 3</tmp/armed.$$; read -r _ <&3
            {STAPRUN} -c 'cut -d " " -f 1 /proc/modules' {built} >&2
            kill -9 $!; while [ -d /sys/module/test ]; do sleep 0.05; done
            dmesg | grep -c 'the end of a killed script'; cut -d ' ' -f 1 /proc/modules""")
        self.assertRegex(result.stderr, r"(?m)^stap_\d+_test$", "a second run must take another name")
        self.assertEqual(re.findall(r"(?m)^(?:\d+|.*test)$", result.stdout), ["2"])
