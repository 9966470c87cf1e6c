"""The target's descendants keep their breakpoints when they leave their parent behind."""

from harness import Test, guest, workload


class Daemons(Test):
    def test_every_worker_of_a_daemon_is_seen(self):
        program = workload("daemon.c")
        script = f'global n probe process("{program}").function("work") {{ n++ }} probe end {{ println(n) }}'
        self.assertEqual(guest.stap(script, command=[program]).stdout, "20\n")
