"""A probe in a program fires, with right values, however the program was linked, started or mounted."""

import re

from harness import ON_MODULES, RUNTIME_OPTIONS, STAP, STAPRUN, Test, bundle, guest, new_folder, on_host, release
from harness import shell_code
from test_user_returns import from_source, trace

TICKS = """
    #include <pthread.h>
    #include <stdlib.h>
    #include <unistd.h>
    __attribute__((noipa)) long tick(const char* text) { return strtol(text, 0, 10); }
    void* forever(void* unused) { for (;;) usleep(tick("41") * 1000); }
    int main(int argc, char** argv) {
      pthread_t thread;
      if (argc == 1) return tick("1") + tick("2") - 3;
      pthread_create(&thread, 0, forever, 0);
      if (argv[1][0] == 'e') pthread_exit(0);
      pause();
    }"""


def listed(point):
    return on_host([STAP, "-r", release(), "-L", point]).stdout


class Firing(Test):
    def test_markers_whose_semaphore_shares_a_page(self):
        source = """
            #define _SDT_HAS_SEMAPHORES 1
            #include <sys/sdt.h>
            __attribute__((section(".probes"))) volatile unsigned short t_hit_semaphore;
            int main(void) { for (long i = 1; i <= 3; i++) if (t_hit_semaphore) STAP_PROBE1(t, hit, i); }"""
        for flags in (["-pie"], ["-no-pie"]):
            program = from_source(source.replace("\n            #", "\n#"), "-fuse-ld=lld",
                                  "-B/usr/lib/llvm-19/bin", *flags)
            result = guest.stap(f'probe process("{program}").mark("hit") {{ print($arg1) }}',
                                command=["sh", "-c", f"{program}; {program}"])
            if ON_MODULES:
                self.assertIn("the wrong copy of the marker's semaphore", result.stderr)
            else:
                self.assertEqual((result.stdout, result.stderr), ("123123", ""))

    def test_a_set_id_child_and_no_stranger(self):
        script = """
            probe process("/tmp/id/ticks").function("tick") { print(user_string($text)) }
            probe process("/tmp/id/ticks").library("libc.so.6").function("exit") { print(".") }"""
        result = guest.run(f"""
            mkdir /tmp/id; mount -t tmpfs none /tmp/id; install -g 1 -m 2755 {from_source(TICKS)} /tmp/id/ticks
            /tmp/id/ticks stranger &
            {shell_code([STAP, "-w", *RUNTIME_OPTIONS, "-c", "sh -c '/tmp/id/ticks; sleep 0.3'", "-e", script])}
            kill $!; wait; umount /tmp/id""")
        self.assertEqual(result.stdout, "12.")

    def test_a_process_whose_first_thread_has_ended(self):
        stap = shell_code([STAP, *RUNTIME_OPTIONS, "-T", 60])
        result = guest.run(f"""
            {from_source(TICKS)} ends &
            until grep -q zombie /proc/$!/status; do sleep 0.1; done
            {stap} -x $! -e 'probe process.function("tick") {{ println(user_string($text)); exit() }}'
            {stap} -e "probe process($!).function(\\"tick\\").return {{ println(returnval()); exit() }}"
            kill $!""")
        self.assertEqual(result.stdout, "41\n41\n")

    def test_another_tracer_s_returns_stay_out(self):
        program = from_source(TICKS)
        script = bundle(f"""
            global hits
            probe process("{program}").function("tick").return {{
              if (++hits[pid() == target()] == 10) exit()
              println("seen")
            }}
            probe end {{ println("strangers: ", hits[0]) }}""")
        watcher = bundle(f'probe process("{program}").function("tick").return {{ println("seen") }}')
        result = guest.run(f"""
            {program} one & first=$!; {program} two & second=$!
            {STAPRUN} -x $second {watcher} >other &
            until grep -q seen other; do sleep 0.1; done
            {STAPRUN} -x $first {script} | tail -n 1
            kill $! $first $second; wait""")
        self.assertEqual(result.stdout, "strangers: 0\n")

    def test_addresses_in_a_stripped_program(self):
        whole, stripped = from_source(TICKS, "-O1"), new_folder() / "stripped"
        on_host(["strip", "-o", stripped, whole])
        code = on_host(["objdump", "--disassemble=tick", "--no-show-raw-insn", whole]).stdout
        first, second = (int(address, 16) for address in re.findall(r"^ +(\w+):", code, re.MULTILINE)[:2])
        self.assertEqual(trace(stripped, f"""
            probe P.function({first}) {{ println("call ", user_string(pointer_arg(1))) }}
            probe P.statement({second}) {{ println("within") }}
            probe P.function({first}).return {{ println("return ", returnval()) }}"""),
                         ["call 1", "within", "return 1", "call 2", "within", "return 2"])
        script = f'probe process("{stripped}").statement({second + 1}) {{}}'
        inside = on_host([STAP, "-r", release(), "-p2", "-e", script], status=1)
        self.assertIn("no instruction is known to start there", inside.stderr)

    def test_a_bind_mount_matches_its_own_paths_alone(self):
        script = " ".join(f'probe process("/tmp/{path}").begin {{ println("{path}") }}'
                          for path in ("real/ticks", "bound", "elsewhere", "else/ticks2"))
        result = guest.run(f"""
            mkdir /tmp/real; cp {from_source(TICKS)} /tmp/real/ticks; touch /tmp/bound
            mount --bind /tmp/real/ticks /tmp/bound
            {shell_code([STAPRUN, "-c", "/tmp/bound", bundle(script)])} | sort; umount /tmp/bound""")
        self.assertEqual(result.stdout, "bound\nreal/ticks\n")


class Values(Test):
    def test_a_process_begins_with_the_registers_of_its_entry_point(self):
        program = from_source("int main(void) { return 0; }", "-static")
        [entry] = re.findall(r"start address (\w+)", on_host(["objdump", "-f", program]).stdout)
        self.assertEqual(trace(program, 'probe P.begin { println(register("rip"), " ", user_long(register("rsp"))) }'),
                         [f"{int(entry, 16)} 1"])

    def test_dwarf_that_is_packed_with_zstd(self):
        packed = new_folder() / "packed"
        on_host(["objcopy", "--compress-debug-sections=zstd", from_source(TICKS), packed])
        self.assertIn("$text:", listed(f'process("{packed}").function("tick")'))

    def test_the_plt_of_a_32_bit_program(self):
        for flags in (["-pie"], ["-no-pie", "-fno-pie"]):
            self.assertEqual(trace(from_source(TICKS, "-m32", *flags), """
                probe P.plt("strtol") { println(user_string(pointer_arg(1)), " ", int_arg(3)) }"""), ["1 10", "2 10"])
