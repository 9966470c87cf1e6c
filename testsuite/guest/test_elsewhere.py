"""Kernel probes in the flight recorder, and on another host."""

from harness import STAP, STAP_VM, STAPRUN, Test, bundle, guest, new_folder, on_host, release, shell_code

# dd is the only reader of 4242 bytes.
READS = """global reads
probe kernel.function("vfs_read") { if ($count == 4242) println(++reads) }
probe end { printf("%d reads\\n", reads) }"""
FIVE_READS = "dd if=/dev/zero of=/dev/null bs=4242 count=5 status=none"
OUTPUT = "1\n2\n3\n4\n5\n5 reads\n"


class Elsewhere(Test):
    def test_the_flight_recorder_sees_events_from_the_moment_that_it_returns(self):
        script = READS + ' probe kernel.function("vfs_read") { if ($count == 4243) exit() }'
        start = shell_code([STAPRUN, "-L", "--name", "reads", bundle(script)])
        last_read = "dd if=/dev/zero of=/dev/null bs=4243 count=1 status=none"
        result = guest.run(" && ".join([start, FIVE_READS, last_read, shell_code([STAPRUN, "-A", "reads"])]))
        self.assertEqual(result.stdout, OUTPUT)

    def test_a_bundle_records_the_kernel_that_it_needs(self):
        for script, needed in ((READS, release()), ("probe begin { exit() }", "")):
            self.assertEqual(on_host([STAPRUN, "--kernel-of", bundle(script)]).stdout, needed + "\n")

    def test_a_script_is_built_from_what_a_host_tells_of_its_kernel(self):
        # A guest stands in for ssh and its host. The empty --sysroot hides that kernel's files here.
        ssh = shell_code(["sh", "-c", 'exec "$0" -k "$1" -- "$2" --serve', STAP_VM, release(), STAPRUN])
        script = READS + ' %( CONFIG_BPF == "y" && kernel_vr == @1 %? probe begin { println(1) } %)'
        words = [f"--sysroot={new_folder()}", "--remote=guest", "-c", FIVE_READS, "-e", script, release()]
        result = on_host(["env", f"SPILE_SSH={ssh}", STAP, *words])
        self.assertEqual((result.stdout, result.stderr), ("1\n" + OUTPUT, ""))
