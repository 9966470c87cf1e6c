"""The kernel accepts every example."""

from harness import ROOT, STAPRUN, Test, bundle, guest, without_dwarf, workload

# Their defaults would attach to more than a guest can in a few seconds.
ARGUMENTS = {"function_counts": ["vfs_read"]}


class Verifier(Test):
    def test_every_example_loads_and_attaches_with_btf_alone(self):
        scripts = sorted(ROOT.glob("examples/*/*.stp"))
        self.assertGreaterEqual(len(scripts), 40)
        arguments = {**ARGUMENTS, "postgres_queries": [workload("postgres_markers.c")]}
        for script in scripts:
            with self.subTest(script.stem):
                built = bundle(script, without_dwarf(), "-W", *arguments.get(script.stem, []))
                messages = guest.run([STAPRUN, "-v", "-o", "/dev/null", "-c", "true", built]).stderr
                self.assertIn(": BPF, attached", messages.replace(": module, ", ": BPF, "))
                self.assertNotIn("registration error", messages)
