"""The commands of docs/tutorial.md print what it says."""

import re
import shlex
import textwrap

from harness import BIN, ROOT, SERIES, Test, new_folder, on_host

OUTPUTS = [r"\Ahello\n\Z", r'cat opens "/dev/null"\n', r"(?s)sched_process_exec.*vfs_read.*\$file:",
           r"\Aread   10\d\d\nwrite  1000\n\Z", r"\A500 writes", r"\A7 -> 49\n\Z", r"\nT minus 1\n\Z"]


class Tutorial(Test):
    def test_each_example(self):
        blocks = re.findall(r"(?:^    .*\n)+", (ROOT / "docs/tutorial.md").read_text(), re.M)
        for block, output in zip(blocks, OUTPUTS, strict=True):
            with self.subTest(block):
                code = textwrap.dedent(block).replace("--vm", f"--vm={SERIES}")
                result = on_host(["bash", "-ec", f"PATH={shlex.quote(str(BIN))}:$PATH\n{code}"], cwd=new_folder())
                self.assertRegex(result.stdout, output)
                self.assertEqual(result.stderr, "")
