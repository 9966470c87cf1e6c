#!/usr/bin/python3 -B
"""The check of the layers notices each kind of breach."""

import subprocess
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).resolve().parents[2] / "tools/check_layers.py"


class Layers(unittest.TestCase):
    def problems(self, files):
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        done = subprocess.run([CHECK, root], capture_output=True, text=True)
        self.assertEqual(done.returncode, 1 if done.stderr else 0)
        return done.stderr.splitlines()

    def test_a_tree_in_order_passes(self):
        self.assertEqual(self.problems({
            "platform/arch/arch.cpp": '#include "platform/arch/x86_64/all.hpp"',
            "platform/arch/x86_64/all.hpp": '#include "platform/arch/arch.hpp"\nrax "\\xf3\\x0f"',
            "compiler/ir/a.cpp": '#include "platform/base/text.hpp"',
            "tapset/x86_64/a.stp": "__register_di()",
        }), [])

    def test_an_include_of_a_later_layer_or_of_a_neighbour(self):
        for path, header in [("platform/base/a.cpp", "platform/system/b.hpp"), ("runtime/host/a.cpp", "compiler/b.hpp"),
                             ("runtime/bpf/a.c", "runtime/module/b.h"), ("compiler/a.cpp", "compiler/../tools/b.hpp")]:
            [problem] = self.problems({path: f'#include "{header}"'})
            self.assertRegex(problem, f"^{path}:1: .* may not include {header}$")

    def test_a_cycle_within_a_layer(self):
        files = {f"compiler/{a}/x.hpp": f'#include "compiler/{b}/x.hpp"' for a, b in ("ab", "bc", "ca", "da")}
        self.assertEqual(self.problems(files), ["these folders include each other: compiler/a, compiler/b, compiler/c"])

    def test_a_folder_outside_the_layers(self):
        self.assertEqual(self.problems({"platform/new/a.cpp": ""}), ["platform/new/a.cpp: its folder is in no layer"])

    def test_x86_outside_its_folders(self):
        for path, text in [("compiler/a.cpp", "offsetof(pt_regs, rdi)"), ("runtime/module/a.c", "saved->ax"),
                           ("compiler/a.cpp", '"\\xf3\\x0f\\x1e\\xfa"'),
                           ("tools/stap/a.cpp", '"/usr/lib/x86_64-linux-gnu"'),
                           ("tapset/a.stp", "__register_di()"), ("platform/arch/arch.cpp", "EM_X86_64"),
                           ("compiler/a.cpp", '#include "platform/arch/x86_64/all.hpp"')]:
            with self.subTest(text):
                self.assertRegex(self.problems({path: "\n" + text})[0], f"^{path}:2: .* under a folder named x86_64$")


if __name__ == "__main__":
    unittest.main()
