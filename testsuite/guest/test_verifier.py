"""The kernel accepts every example."""

from harness import ROOT, STAPRUN, Test, bundle, guest, without_dwarf, workload


def arguments_of(script):
    """One example's default would attach to more than a guest can in a few seconds, and one needs its server."""
    arguments = {"function_counts": ["vfs_read"], "postgres_queries": [workload("postgres_markers.c")]}
    return arguments.get(script.stem, [])


class Verifier(Test):
    def test_every_example_loads_and_attaches_with_btf_alone(self):
        scripts = sorted(ROOT.glob("examples/*/*.stp"))
        self.assertGreaterEqual(len(scripts), 40)
        for script in scripts:
            with self.subTest(script.stem):
                built = bundle(script, without_dwarf(), "-W", *arguments_of(script))
                messages = guest.run([STAPRUN, "-v", "-o", "/dev/null", "-c", "true", built]).stderr
                self.assertIn(": BPF, attached", messages.replace(": module, ", ": BPF, "))
                self.assertNotIn("registration error", messages)

    def test_a_lock_after_many_handlers(self):
        """The last are compiled the quick way, together with the routine that finishes hits which interrupt them."""
        others = "".join(f"""probe kernel.trace("sched_process_exec") {{
            if (pid() == target() && execname() == "true") printf("%d %d %s\\n", {n}, uid(), execname()) }}
            """ for n in range(62))
        result = guest.stap(f"""
            global sums
            {others}
            probe kernel.trace("sched_process_exit") {{ if (pid() == target()) sums[execname()] += 2 }}
            probe timer.profile {{ if (["none"] in sums) delete sums }}
            probe end {{ println(sums["true"]) }}""", command=["/bin/true"])
        self.assertCountEqual(result.stdout.splitlines(), [f"{n} 0 true" for n in range(62)] + ["2"])
