"""Stacks of real programs, and the examples that profile."""

import re

from harness import STAPRUN, Test, bundle, guest, new_folder, shell_code
from library import example, trace
from test_stacks import nested

THREAD_ENTRIES = {"_start", "_dl_start_user", "clone3", "__clone3", "clone", "__clone"}


def folded(text):
    return [(stack.split(";"), int(count)) for stack, count in re.findall(r"(?m)^(.*) (\d+)$", text)]


def total(text, *frames):
    return sum(count for stack, count in folded(text) if f";{';'.join(frames)};" in f";{';'.join(stack)};")


class RealPrograms(Test):
    def share_of_whole_stacks(self, command):
        result = guest.stap("""
            global seen
            probe timer.profile { if (pid() == target() && user_mode()) seen[ubacktrace()]++ }
            probe end { foreach (stack in seen) println(fold_ustack(stack), " ", seen[stack]) }""", command=command)
        stacks = folded(result.stdout)
        # A stripped program has no name for _start, which is the one frame outside __libc_start_main.
        cut = [(stack, count) for stack, count in stacks
               if stack[0] not in THREAD_ENTRIES and not "".join(stack[1:2]).startswith("__libc_start_main")]
        samples, cut_samples = (sum(count for _, count in part) for part in (stacks, cut))
        print(f"{samples - cut_samples} of {samples} stacks are whole")
        self.assertGreater(samples, 300)
        self.assertLessEqual(cut_samples, samples / 100, cut)

    def test_python(self):
        code = "import json, re\nfor n in range(3000): re.findall(r'\\d+', json.dumps(list(range(n % 500))))"
        self.share_of_whole_stacks(["/usr/bin/python3", "-c", code])

    def test_xz(self):
        self.share_of_whole_stacks(["xz", "-T2", "--block-size=1MiB", "-t", self.packed()])

    def packed(self):
        path = new_folder() / "packed.xz"
        guest.run(f"xz -T2 -0 --block-size=1MiB -c /usr/bin/python3.11 >/tmp/part; cat /tmp/part{{,,}} >{path}")
        return path

    def test_frames_equal_those_of_eu_stack(self):
        traced = bundle('probe syscall.kill { if (execname() == "nested") println(ubacktrace()) }')
        script = f"""{shell_code(nested(depth=14))} stop & child=$!
            until grep -q stopped /proc/$child/status; do sleep 0.1; done
            eu-stack -p $child >frames; kill -9 $child"""
        ours, theirs = guest.run(f"{shell_code([STAPRUN, '-c', script, traced])}; cat frames").stdout.split("\n", 1)
        expected = [int(address, 16) for address in re.findall(r"(?m)^#\d+ +(0x\w+)", theirs)]
        self.assertGreater(len(expected), 20)
        self.assertEqual([int(address, 16) for address in ours.split()], expected)


class Examples(Test):
    def assert_no_frame_of_the_handler(self, output):
        """Further out, a stack may rightly hold another probe's frames, in which Linux 7 preempted the thread."""
        innermost = {stack[-2] for stack, _ in folded(output) if " in " not in stack[-1]}
        self.assertEqual(innermost, {"__schedule_[k]"}, output)
        self.assertNotIn("staprun", output)

    def test_on_cpu(self):
        output, _ = trace("on_cpu", nested(times=2_000_000))
        self.assertGreater(total(output, "through_library", "library_inner", "call_back", "leaf"), 10, output)
        self.assertGreater(total(output, "do_syscall_64_[k]"), 10, output)

    def test_off_cpu(self):
        output, _ = trace("off_cpu", ["sleep", "2"])
        self.assertAlmostEqual(total(output, "hrtimer_nanosleep_[k]", "do_nanosleep_[k]"), 2e6, delta=2e5, msg=output)

    def test_off_cpu_shows_old_descendants_that_are_still_blocked_and_no_frame_of_the_tracer(self):
        built = bundle(example("off_cpu"))
        output = guest.run(f"""setsid sh -c 'sleep 600 & (until [ -e go ]; do sleep 0.1; done; sleep 601) & wait' &
            tree=$!; sleep 1
            {STAPRUN} -x $tree {built} &
            sleep 8; touch go; sleep 2; kill $!; wait $!; kill -- -$tree""").stdout
        self.assertGreater(total(output, "sleep", "[asleep in clock_nanosleep]"), 2e6, output)
        self.assertGreater(total(output, "do_nanosleep_[k]", "schedule_[k]", "__schedule_[k]", "[asleep]"), 2e6, output)
        self.assert_no_frame_of_the_handler(output)

    def test_off_cpu_tells_preemption_from_sleep(self):
        output, _ = trace("off_cpu", "for n in 1 2; do taskset 1 timeout 2 sh -c 'while :; do :; done' & done; wait")
        self.assertGreater(total(output, "[preempted]"), 1e6, output)
        self.assert_no_frame_of_the_handler(output)

    def test_allocations(self):
        code = "import ctypes\nfor n in range(7): ctypes.CDLL(None).malloc(1_000_003)"
        output, _ = trace("allocations", ["/usr/bin/python3", "-IS", "-c", code])
        self.assertEqual(total(output, "ffi_call"), 7 * 1_000_003, output[:3000])
