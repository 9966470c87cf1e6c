"""Kernel functions that the kernel's usual way of probing does not reach."""

from harness import STAP, Test, guest, on_host, release, without_dwarf

COPIES = """
    global n
    probe kernel.function("%s").call {
      if (execname() == "dd" && ppfunc() == "_copy_to_iter") n += @cast(ulong_arg(3), "iov_iter")->count == 5
    }
    probe end { println(n) }"""
READ_THREE_PIECES = "dd if=/proc/version of=/dev/null bs=5 count=3 status=none"


def compile_for_bpf(pattern, status=0):
    return on_host([STAP, "-r", release(), "--bpf", "-p3", "-e", COPIES % pattern], status)


class WithoutFtrace(Test):
    def test_a_function_of_lib_is_probed_by_a_module(self):
        self.assertEqual(guest.stap(COPIES % "_copy_to_iter", command=READ_THREE_PIECES).stdout, "3\n")

    def test_bpf_refuses_it_by_name_and_leaves_it_out_of_a_wildcard(self):
        self.assertIn("_copy_to_iter (which has no ftrace site)", compile_for_bpf("_copy_to_iter", status=1).stderr)
        probed = compile_for_bpf("*_copy_to_iter").stdout
        self.assertIn('function("simple_copy_to_iter', probed)
        self.assertNotIn('function("_copy_to_iter', probed)


class Renamed(Test):
    def test_a_function_that_the_c_compiler_has_renamed_is_found_with_btf_alone(self):
        result = guest.stap("""
            global n
            probe kernel.function("finish_task_switch") ? { n++ }
            probe end { println(n > 0) }""", "-w", without_dwarf(), command="sleep 0.1")
        # The BTF of older kernels leaves such functions out.
        described = on_host([STAP, "-r", release(), without_dwarf(), "-l", 'kernel.function("finish_task_switch")'],
                            status=None).stdout
        self.assertEqual((result.stdout, result.stderr), ("1\n" if described else "0\n", ""))
