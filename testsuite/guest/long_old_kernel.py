"""A kernel that is too old gets one sentence that names what it lacks."""

from harness import STAP, STAP_VM, Test, on_host
from kernels import fetch_kernel


class OldKernel(Test):
    def test_linux_5_10(self):
        release = fetch_kernel("5.10")
        script = 'global seen probe kernel.trace("sys_enter") { seen[execname()]++ }'
        result = on_host([STAP, f"--vm={release}", "-c", "true", "-e", script], status=1)
        self.assertRegex(result.stderr, r"\AERROR: this kernel is too old: its BPF lacks bpf_loop, .*\n\Z")
        for command in [STAP, "--check", "-r", release], [STAP_VM, "-k", release, STAP, "--check"]:
            self.assertRegex(on_host(command, status=1).stdout, r"missing BPF.*\n.*too old: its BPF lacks bpf_loop")
