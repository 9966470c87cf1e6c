"""The scripts in testsuite/scripts, against a real kernel."""

from conformance import add_tests, scripts
from harness import Test, guest, release


def launch(command):
    return guest.run(command, status=None)


class InKernel(Test):
    """Every handler runs as BPF."""

    def check(self, script):
        places = script.check(self, ["-r", release(), "--force-kernel"], launch)
        self.assertNotIn("interpreted", places)


class AsPlaced(Test):
    """The scripts that cannot run outside a guest, with each handler where the compiler puts it."""

    def check(self, script):
        script.check(self, ["-r", release()], launch)


add_tests(InKernel, scripts(), InKernel.check)
add_tests(AsPlaced, [script for script in scripts() if script.needs_kernel], AsPlaced.check)
