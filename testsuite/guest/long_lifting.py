"""Embedded C that runs on BPF, where no module can: SystemTap's own examples, and what modules learn from clang."""

import re
from pathlib import Path

from harness import STAPRUN, Guest, Test, bundle, guest

EXAMPLES = Path("/usr/share/systemtap/examples")


class WithoutModules(Test):
    @classmethod
    def setUpClass(cls):
        cls.guest = Guest()
        cls.addClassCleanup(cls.guest.stop)
        cls.guest.run("echo 1 >/proc/sys/kernel/modules_disabled")

    def tearDown(self):
        self.assertEqual(self.guest.run("cat /proc/sys/kernel/{modules_disabled,tainted}").stdout, "1\n0\n")

    def run_on_shell(self, example, preparation):
        """The example is told to look at a shell that has run `preparation`."""
        built = bundle(EXAMPLES / example, "-g", "--bpf")
        return self.guest.run(["bash", "-c", f"{preparation}; {STAPRUN} -x $$ {built}; true"]).stdout

    def test_plimit(self):
        output = self.run_on_shell("process/plimit.stp", "ulimit -n 700; ulimit -Sn 600; ulimit -St 50")
        self.assertRegex(output, r"^\d+:  -bash\n")
        self.assertRegex(output, r"\nopen files +600 +700 *\n")
        self.assertRegex(output, r"\ncpu time\(seconds\) +50 +unlimited\n")

    def test_psig(self):
        output = self.run_on_shell("process/psig.stp", "trap '' USR1; trap : USR2")
        self.assertRegex(output, r"^\d+: +bash\n")
        states = dict(re.findall(r"(?m)^(\w+) +(\w+)", output))
        self.assertEqual([states[name] for name in ("USR1", "USR2", "KILL")], ["ignored", "caught", "default"])

    def test_ttyspy(self):
        typist = ("import os, time; keyboard, terminal = os.openpty()\n"
                  "for line in b'a' * 30, b'0123456789' * 2: os.write(keyboard, line + b'\\n'); os.read(terminal, 99)\n"
                  "time.sleep(4)")
        result = self.guest.stap(EXAMPLES / "io/ttyspy.stp", "-g", "--bpf", command=["python3", "-c", typist])
        self.assertIn(") " + "a" * 18 + "\\n" + "0123456789" * 2 + "\n", result.stdout)


class Modules(Test):
    def test_a_timer_interrupts_only_if_the_compiled_code_looks_at_the_task(self):
        result = guest.stap("""
            %{ #define WHO current %}
            global interrupted
            function is_alive:long() %{ STAP_RETURN(WHO->pid >= 0); %}
            function in_interrupt:long() %{ /* The current context. */ STAP_RETURN(irqs_disabled()); %}
            probe timer.ms(10) { if (is_alive()) interrupted = in_interrupt() }
            probe timer.ms(500) { println(interrupted, in_interrupt()); exit() }""", "-g", "--runtime=kernel")
        self.assertEqual(result.stdout.splitlines()[0], "10")
