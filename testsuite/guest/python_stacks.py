"""Checks of Python's frames, against what the interpreter itself says in workloads/python_stacks.py."""

import json
import re
from typing import Any

from harness import WORKLOADS, Test, Word, guest, new_folder

PROGRAM = WORKLOADS / "python_stacks.py"


def stacks_in(output: str) -> tuple[list[Any], list[tuple[list[str], int]]]:
    """What Python printed, and each of the script's stacks, which end with a count."""
    expected = [json.loads(line) for line in output.splitlines() if line.startswith('["')]
    rest = "".join(line for line in output.splitlines(keepends=True) if not line.startswith('["'))
    return expected, [(text.splitlines(), int(count)) for text, count in re.findall(r"(?sm)(.*?)^count (\d+)\n", rest)]


def python_frames(stack: list[str]) -> list[str]:
    return [frame.removesuffix(" [python]") for frame in stack if frame.endswith(" [python]")]


def check_system_calls(test: Test, python: Word) -> None:
    log = new_folder() / "log"
    result = guest.stap("""
        probe syscall.getppid { if (pid() == target()) printf("%scount 1\\n", sprint_mixed_backtrace()) }""",
                        command=[python, "-IS", PROGRAM, "calls"], staprun=["-o", log])
    expected, found = stacks_in(result.stdout + log.read_text())
    test.assertEqual(len(expected), 31)
    test.assertEqual([python_frames(stack) for stack, _ in found], expected)
    test.assertEqual(result.stderr, "")
    # The first is in a library that had no table yet. The fourth is called back by the C library.
    late, callback = (" ".join(found[index][0]) for index in (0, 3))
    test.assertRegex(late, r"^getppid\+.* ffi_call\+.* call_through_library at .* <module> at .* __libc_start_main")
    test.assertRegex(callback, r"^getppid\+.* call at .* qsort(_r)?\+.* ffi_call\+.* größe_名前 at .* __libc_start_main")
    test.assertNotIn("_PyEval_EvalFrameDefault", callback)


def check_ticks(test: Test, python: Word) -> None:
    result = guest.stap("""
        global seen
        probe timer.profile { if (pid() == target()) seen[mixed_backtrace()]++ }
        probe end { foreach (n = stack in seen) printf("%scount %d\\n", sprint_ustack(stack), n) }""",
                        command=[python, "-IS", PROGRAM, "ticks"])
    expected, found = stacks_in(re.sub(r"(?m)^ 0x\w+ : ", "", result.stdout))
    right = {tuple(frames): 0 for frames in expected}
    incomplete = wrong = 0
    for stack, count in found:
        frames = python_frames(stack)
        names = [frame.split()[0] for frame in frames]
        if "[incomplete]" in stack:
            incomplete += count
        elif "work" in names:
            inner, outer = names[:names.index("work")], tuple(frames[names.index("work") + 1:])
            if inner in ([], ["nothing"]) and outer in right:
                right[outer] += count
            else:
                wrong += count
    total = sum(count for _, count in found)
    print(f"{sum(right.values())} right, {wrong} wrong and {incomplete} incomplete of {total} samples")
    test.assertEqual((len(right), wrong), (4, 0))
    test.assertGreater(min(right.values()), 20)
    test.assertLess(incomplete, total / 100)
    warning = f"WARNING: {incomplete} stacks of Python or Java are marked [incomplete]\n"
    test.assertEqual(result.stderr, warning if incomplete else "")
