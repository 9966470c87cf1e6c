"""The whole tapset resolves on the kernel under test, with BTF alone. Nothing here boots a guest."""

import re

from harness import ROOT
from subsystems import ResolvingTest, btf_and_symbols, translate

DOCUMENTED_FUNCTION = re.compile(r"^///.*\nfunction (\w+)(:\w+)?\((.*?)\)", re.MULTILINE)


def call_of(name, result, parameters):
    values = ["text" if parameter.endswith(":string") else "number" for parameter in parameters.split(",")]
    call = f"{name}({', '.join(values) if parameters else ''})"
    return f"println({call})" if result else call


class Resolving(ResolvingTest):
    def test_every_alias_with_all_its_variables(self):
        # Its function is inlined, and so has no place in BTF.
        self.check_aliases(btf_and_symbols(), may_lack={"vm.write_shared_copy"})

    def test_every_documented_function(self):
        files = sorted(ROOT.glob("tapset/**/*.stp"))
        calls = [call_of(*found) for path in files for found in DOCUMENTED_FUNCTION.findall(path.read_text())]
        self.assertGreater(len(calls), 500)
        translate('global number, text probe kernel.function("vfs_read") { %s }' % "\n".join(calls),
                  btf_and_symbols(), "-g", "-w")
