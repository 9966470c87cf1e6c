"""A program is the file that its process has mapped, whatever its path means to stap."""

import shutil

from harness import RUNTIME_OPTIONS, STAP, Test, guest, new_folder, on_host, release, shell_code, workload


def build(tick, folder):
    """The program and its library, which it looks for in `folder`."""
    library = workload("ticks_in_library.c", f"-DTICK={tick}", "-DAS_LIBRARY", "-shared", "-fPIC",
                       "-Wl,-soname,libtick.so")
    return workload("ticks_in_library.c", f"-DTICK={tick}", str(library), f"-Wl,-rpath,{folder}"), library


def first_results(*points):
    """A command that prints the first result of each point's function. $! is the process."""
    probes = " ".join(f"probe {point}.return {{ seen[{n}] = $return }}" for n, point in enumerate(points))
    script = f"""global seen {probes}
        probe timer.ms(100) {{ count = 0; foreach (n in seen) count++; if (count == {len(points)}) exit() }}
        probe end {{ foreach (n+ in seen) println(seen[n]) }}"""
    command = shell_code([STAP, "-w", "-T", "20", *RUNTIME_OPTIONS, "-e", script])
    return command.replace("$!", "'$!'") + " -x $!"


class MappedFiles(Test):
    def test_in_another_mount_namespace(self):
        box = new_folder()
        for source, name in zip(build(7, box), ("app", "libtick.so")):
            shutil.copy(source, box / name)
        program, library = build(41, box)
        points = [f'process{name}.function("in_program")'
                  for name in ("", "($!)", f'("{box}/app")', f'("/proc/$!/root{box}/app")', '("/proc/$!/exe")')]
        points += [f'process{name}.function("in_library")'
                   for name in ('.library("libtick.so")', f'($!).library("{box}/libtick.so")', '("libtick")')]
        result = guest.run(f"""
            unshare -m sh -ec 'mount -t tmpfs none {box}; cp {program} {box}/app; cp {library} {box}/libtick.so
                               exec {box}/app' &
            until grep -q libtick.so /proc/$!/maps; do sleep 0.1; done
            {first_results(*points)}; kill $!""")
        self.assertEqual(result.stdout.split(), ["41"] * len(points))

    def test_after_an_upgrade_has_replaced_the_files(self):
        box = "/tmp/upgraded"
        install = "cp {} {box}/new; mv {box}/new {box}/app; cp {} {box}/new; mv {box}/new {box}/libtick.so"
        points = ['process.function("in_program")', f'process("{box}/app").function("in_program")',
                  'process.library("libtick.so").function("in_library")']
        result = guest.run(f"""
            mkdir {box}; {install.format(*build(41, box), box=box)}
            {box}/app &
            until grep -q libtick.so /proc/$!/maps; do sleep 0.1; done
            {install.format(*build(7, box), box=box)}
            {first_results(*points)}; kill $!; rm -r {box}""")
        self.assertEqual(result.stdout.split(), ["41"] * len(points))

    def test_a_library_by_its_name(self):
        listed = on_host([STAP, "-r", release(), "-l", 'process("libc").function("getpid")']).stdout
        self.assertRegex(listed, r'^process\("/usr/lib/.*/libc\.so\.6"\)\.function\("getpid')
