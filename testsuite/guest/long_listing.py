"""`stap -L` lists what SystemTap's does, for kernel functions picked at random."""

import random
import re

from harness import STAP, Test, as_if_installed, kernel_file, new_folder, on_host, release


def listing(stap, points):
    lines = on_host([*stap, "-r", release(), "-L", points], timeout=1800).stdout.splitlines()
    return {line.split(" ")[0].rstrip("?"): set(re.findall(r" (\$\w+):", line)) for line in lines}


class Listing(Test):
    def test_two_hundred_functions(self):
        symbols = min(kernel_file("/usr/lib/debug").glob("**/System.map*"))
        rows = [line.split() for line in symbols.read_text().splitlines()]
        names = sorted({name.split(".")[0] for _, kind, name in rows if kind in "tT" and not name.startswith("__pfx")})
        points = ",".join(f'kernel.function("{name}")?' for name in random.Random(4).sample(names, 200))
        installed = as_if_installed(debug_files=True)
        systemtap = [*installed, "env", f"SYSTEMTAP_DIR={new_folder()}", "DEBUGINFOD_URLS=", "/usr/bin/stap"]
        theirs, ours = listing(systemtap, points), listing([STAP], points)
        self.assertGreater(len(theirs), 100)
        # SystemTap also lists a weak function that the linker replaced, whose dead code has no symbol.
        starts = {name: int(address, 16) for address, _, name in rows}
        for point in theirs.keys() - ours.keys():
            resolved = on_host([*systemtap, "-r", release(), "-p2", "-e", f"probe {point} {{ exit() }}"], timeout=1800)
            offset, = re.findall(r"pc=_stext\+(0x\w+)", resolved.stdout)
            place = starts["_stext"] + int(offset, 16)
            self.assertFalse([name for name, start in starts.items() if place - 9 <= start <= place], point)
            on_host([*systemtap, "-r", release(), "-p2", "-e", f"probe {point}.call {{ exit() }}"], timeout=1800)
            del theirs[point]
        # SystemTap lists some parameters that a clone has lost, and then cannot read them.
        for point, variables in theirs.items():
            for variable in variables - ours[point]:
                with self.subTest(point=point, variable=variable):
                    script = f"probe {point} {{ println({variable}) }}"
                    on_host([*systemtap, "-r", release(), "-p2", "-e", script], status=1, timeout=1800)
