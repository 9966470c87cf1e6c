"""Running without root, and the options that depend on the running machine."""

from harness import STAP, STAPRUN, Test, bundle, guest, shell_code

NOBODY = "--reuid=65534 --regid=65534 --clear-groups"


def as_nobody(capabilities, script, status=0):
    """The files are copied, as that user may not be able to reach the build."""
    return guest.run(f"""
        mkdir -p /run/nobody; cd /run/nobody; cp -n {STAPRUN} .; cp {script} script.ko
        setpriv {NOBODY} --inh-caps={capabilities} --ambient-caps={capabilities} ./staprun -c true script.ko""",
                     status)


class Privilege(Test):
    def test_two_capabilities_are_enough_for_tracepoints_and_functions(self):
        script = bundle("""probe kernel.function("begin_new_exec").return, kernel.trace("sched_process_exec") {
                               if (pid() == target()) println(uid(), " ", execname()) }""", "--runtime=bpf")
        self.assertEqual(as_nobody("+bpf,+perfmon", script).stdout, "65534 true\n" * 2)

    def test_programs_take_the_documented_capabilities(self):
        script = bundle('probe process("/bin/true").library("libc.so.6").function("exit").call { print(uid()) }',
                        "--runtime=bpf")
        self.assertIn("stap --check", as_nobody("+bpf,+perfmon", script, 1).stderr)
        self.assertEqual(as_nobody("+bpf,+perfmon,+sys_admin,+dac_override", script).stdout, "65534")

    def test_the_check_finds_a_lack_of_privilege(self):
        report = guest.run(["setpriv", "--bounding-set=-all", STAP, "--check"], 1).stdout
        self.assertRegex(report, r"missing BPF.*\n.*lacks CAP_BPF and CAP_PERFMON\n.*fix: .*\nok +tracepoints")

    def test_an_installed_bundle_sees_through_the_namespaces_of_another_process(self):
        script = bundle("""probe begin { task = pid2task(target())
                                         println(task_ns_pid(task), " ", task_ns_uid(task)); exit() }""")
        result = guest.run(f"""
            install -D {script} /lib/modules/$(uname -r)/systemtap/inside.ko
            exec 3< <(exec unshare --map-user=77 --pid --fork --kill-child sh -c 'echo ready; exec sleep 1000')
            outer=$!; read -r ready <&3; read -r inner </proc/$outer/task/$outer/children
            {shell_code([STAPRUN])} -x $inner -N $inner inside; status=$?
            kill -9 $outer; exit $status""")
        self.assertEqual(result.stdout, "1 77\n")

    def test_the_namespaces_are_the_process_s_own_while_it_borrows_credentials(self):
        script = bundle("""probe kernel.function("security_inode_permission") {
            task = task_current()
            if (pid() != target() || @task(task)->cred->user_ns == @task(task)->real_cred->user_ns) next
            println(task_ns_uid(task), " ", task_ns_gid(task)); exit() }""")
        result = guest.run(f"""
            mkdir -p /dev/shm/layers/{{a,b,both}}; cd /dev/shm/layers; touch a/file
            mount -t overlay -o lowerdir=a:b overlay both
            exec 3< <(exec unshare --map-user=77 --map-group=78 sh -c 'echo ready; while :; do : <both/file; done')
            inner=$!; read -r ready <&3
            {shell_code([STAPRUN])} -x $inner -N $inner {script}; status=$?
            kill -9 $inner; umount -l both; exit $status""")
        self.assertEqual(result.stdout.splitlines()[0], "77 78")
