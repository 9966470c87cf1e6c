"""Values that only a running kernel can show: those found through the task, and the kernel's own."""

import errno
import re

from harness import Test, guest, kernel_file, on_host, workload
from processors import PROCESSOR


class Programs(Test):
    def test_globals_and_thread_local_variables_from_anywhere(self):
        library = workload("globals.c", "-DLIBRARY", "-shared", "-fPIC")
        for flags in (["-O0"], ["-O0", "-no-pie"]):
            with self.subTest(flags=flags):
                program = workload("globals.c", str(library), *flags)
                result = guest.stap(f"""
                    function globals() {{
                      return @var("program_global", "{program}") + @var("library_global", "{library}")
                    }}
                    probe process("{program}").function("report") {{
                      printdln(" ", $program_local, @var("library_local", "{library}"), globals(),
                               @var("errno", "{PROCESSOR.libraries}/libc.so.6"))
                    }}
                    probe process("{program}").function("main").return {{ println(@var("program_global@globals.c")) }}
                    probe end {{ try {{ println(@var("library_global", "{library}")) }} catch {{ println("absent") }} }}
                    """, command=[program])
                self.assertEqual(result.stdout.splitlines(),
                                 [f"201 401 400 {errno.EBADF}", f"202 402 400 {errno.ENOENT}", "100", "absent"])

    def test_printing_casts_and_enumerations(self):
        library = workload("globals.c", "-DLIBRARY", "-shared", "-fPIC")
        program = workload("globals.c", str(library), "-O0")
        result = guest.stap(f"""
            probe process("{program}").function("report") {{
              when = &$note->when
              printdln(" ", $note$$, @enumname($note->mood), @enum("cross"), when->tv_sec,
                       @cast(when, "timeval", "<sys/time.h>")->tv_usec)
            }}""", command=[program])
        self.assertEqual(result.stdout.splitlines(), [
            rf'{{.text="say \"hi\"", .mood=4, .when={{.tv_sec={n}, .tv_usec=9}}}} cross 4 {n} 9' for n in (1, 2)])


class Kernel(Test):
    def test_globals_and_per_cpu_variables_are_where_this_boot_put_them(self):
        result = guest.stap("""
            probe kernel.function("vfs_read") {
              if (pid() != target()) next
              queue = &@var("runqueues") + @var("__per_cpu_offset")[cpu()]
              printf("%x %s %d\\n", &@var("init_task"), kernel_string(@var("init_task")->comm),
                     @cast(queue, "rq")->curr->pid == tid())
              exit()
            }""", command=["cat", "/proc/version"])
        # A kernel may list only its functions, and everything in it moves by the same distance.
        moved = int(guest.run("grep -w _stext /proc/kallsyms").stdout.split()[0], 16)
        symbols = on_host(["readelf", "-sW", kernel_file("/usr/lib/debug/boot/vmlinux-{}")]).stdout
        task, text = (int(re.search(rf": (\w+) .* {name}\n", symbols)[1], 16) for name in ("init_task", "_stext"))
        self.assertIn(f"{task - text + moved:x} swapper/0 1\n", result.stdout)

    def test_a_global_of_a_module(self):
        guest.run("modprobe dummy numdummies=3")
        self.addCleanup(guest.run, "rmmod dummy")
        result = guest.stap('probe oneshot { println(@var("numdummies", "dummy")) }')
        self.assertEqual(result.stdout, "3\n")

    def test_printing_follows_pointers_into_either_address_space(self):
        result = guest.stap("""
            probe kernel.function("do_sys_openat2") {
              if (pid() == target() && $how->flags & 1) println($filename$, " ", $how$)
            }
            probe kernel.trace("sched_process_exit") { if (pid() == target()) println($p->comm$) }
            """, command=["dd", "if=/dev/null", "of=/dev/zero", "status=none", "conv=nocreat,notrunc"])
        self.assertRegex(result.stdout, r'^"/dev/zero" \{\.flags=\d+, \.mode=0, \.resolve=0\}\n"dd"\n$')
