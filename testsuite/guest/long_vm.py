"""stap --vm and stap-vm when the kernel faults, time runs out, or the user is not root."""

import functools
import os

from harness import SERIES, STAP, STAP_VM, Test, kernel_file, new_folder, on_host
from test_vm import NOBODY, SharingTest

FAULTY_MODULE = """
#include <linux/module.h>
#include <linux/slab.h>
static bool oops;
module_param(oops, bool, 0);
static int __init start(void) {
  if (oops) WRITE_ONCE(*(int *)ZERO_SIZE_PTR, 0);
  WARN_ON(1);
  return 0;
}
module_init(start);
MODULE_LICENSE("GPL");
"""


@functools.cache
def faulty_module():
    folder = new_folder()
    (folder / "faulty.c").write_text(FAULTY_MODULE)
    (folder / "Kbuild").write_text("obj-m := faulty.o\n")
    on_host(["make", "-C", kernel_file("/lib/modules/{}/build"), f"M={folder}", "modules",
             "CONFIG_DEBUG_INFO_BTF_MODULES="])
    return folder / "faulty.ko"


class OrdinaryUser(SharingTest):
    def test_the_host_enforces_read_only(self):
        self.check_sharing(**(dict(user=NOBODY, group=NOBODY, extra_groups=[100]) if os.geteuid() == 0 else {}))


class Endings(Test):
    def test_a_kernel_warning_is_a_failure(self):
        result = on_host([STAP, f"--vm={SERIES}", "-e", 'probe end { println("bye") }',
                          "-c", f"insmod {faulty_module()}"], status=99)
        self.assertEqual(result.stdout, "bye\n")
        self.assertRegex(result.stderr, r"WARNING: .* start\+.* \[faulty]")

    def test_an_oops_is_a_failure(self):
        result = on_host([STAP_VM, "-k", SERIES, "insmod", faulty_module(), "oops=1"], status=99)
        self.assertIn("NULL pointer dereference", result.stderr)

    def test_a_time_out_with_stdin_closed(self):
        result = on_host(["bash", "-c", '"$0" -k "$1" --timeout 1 sleep 1000 <&-', STAP_VM, SERIES], 124)
        self.assertIn("still running after 1 s", result.stderr)
