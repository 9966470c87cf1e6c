"""The frames of HotSpot, against the JVM's own traces in workloads/Stacks.java."""

import re
from pathlib import Path

from conda import conda_prefix
from harness import WORKLOADS, Test, guest, new_folder, on_host

DEBIAN = Path("/usr/lib/jvm/java-17-openjdk-amd64")

SCRIPT = """
    global seen
    probe syscall.{stat,newfstatat,statx}? {
      if (pid() == target() && isinstr(argstr, "no-such-mark")) printf("call\\n%s", sprint_java_backtrace())
    }
    probe timer.profile { if (pid() == target()) seen[mixed_backtrace()]++ }
    probe end { foreach (n = stack in seen) printf("ticks %d\\n%s", n, sprint_ustack(stack)) }"""


def java_frames(text):
    return re.findall(r"(?m)^(?: 0x\w+ : )?(.*) \[java]$", text)


def from_act(frames):
    return frames[[frame.split()[0] for frame in frames].index("Stacks.act"):]


class Frames(Test):
    def check(self, home):
        folder = new_folder()
        on_host([DEBIAN / "bin/javac", "-d", folder, WORKLOADS / "Stacks.java"])
        # -Xbatch makes the compilers keep up with the program, however slow the emulation is.
        command = [home / "bin/java", "-Xbatch", "-cp", folder, "Stacks"]
        result = guest.stap(SCRIPT, command=command, staprun=["-o", folder / "log"], timeout=600)
        traces = [from_act(line.split("|")[1:]) for line in result.stdout.splitlines()]
        records = re.findall(r"(?sm)^(call|ticks \d+)\n(.*?)(?=^call$|^ticks |\Z)", (folder / "log").read_text())
        self.assertEqual(len(traces), 13)
        self.assertEqual([from_act(java_frames(text)) for kind, text in records if kind == "call"], traces[:11])

        ticks = [(text, int(kind.split()[1])) for kind, text in records if kind != "call"]
        total = sum(count for _, count in ticks)
        incomplete = sum(count for text, count in ticks if "[incomplete]" in text)
        working = [(text, count) for text, count in ticks if "Stacks.work " in text and "[incomplete]" not in text]
        print(f"{sum(count for _, count in working)} in the loop and {incomplete} incomplete of {total} samples")
        for text, _ in working:
            self.assertIn(from_act(java_frames(text)), traces[11:])
            self.assertRegex(text, r"(?s)Stacks.main at .*start_thread")
        self.assertGreater(sum(count for _, count in working), 100)
        self.assertLess(incomplete, total / 100, [text for text, _ in ticks if "[incomplete]" in text][:20])
        warning = f"WARNING: {incomplete} stacks of Python or Java are marked [incomplete]\n"
        self.assertEqual(result.stderr, warning if incomplete else "")

    def test_java_17(self):
        self.check(DEBIAN)

    def test_java_25(self):
        self.check(conda_prefix("openjdk=25") / "lib/jvm")
