"""--cgroup and --container, beside a neighbour that runs the same program."""

import shutil

from harness import RUNTIME_OPTIONS, STAP, STAPRUN, Test, bundle, guest, new_folder, shell_code, workload

ID = "0123456789abcdef" * 4
POD = "/kubepods.slice/kubepods-pod12345678_9abc_def0_1234_56789abcdef0.slice"
CONTAINER = f"{POD}/cri-containerd-{ID}.scope"


def with_groups(code):
    return guest.run(f"""
        top=/dev/shm/groups; mkdir $top; mount -t cgroup2 none $top; mkdir -p $top{CONTAINER}/below $top/neighbour
        echo 'echo $$ >/dev/shm/groups$1/cgroup.procs; shift; exec "$@"' >in
        ({code})
        status=$?; find $top/* -depth -type d -delete; umount $top; rmdir $top; exit $status""")


class Narrowing(Test):
    def test_every_kind_of_probe_fires_only_in_the_group_and_below(self):
        crowd = workload("crowd.c")
        script = bundle(f"""
            global seen, ticked
            probe syscall.lseek {{ if (fildes == -7) seen["call"]++ }}
            probe kernel.trace("sys_exit") {{ if ($ret == -9 && execname() == "crowd") seen["tracepoint"]++ }}
            probe kernel.function("do_exit") {{ if (execname() == "crowd" && pid() == tid()) seen["kernel"]++ }}
            probe process("{crowd}").function("step") {{ seen["function"]++ }}
            probe timer.ms(1) {{ ticked += pid() >= 0 }}
            probe end {{
              printdln(" ", seen["call"], seen["tracepoint"], seen["function"], seen["kernel"], !!ticked)
            }}""")
        work = "; ".join(f"sh in {group} {crowd} {kind} 1 {times}" for kind in ("calls", "functions")
                         for group, times in [(CONTAINER, 10), (CONTAINER + "/below", 5), ("/neighbour", 100)])
        runs = [[STAPRUN, *choice, "-c", work, script] for choice in (["--cgroup", POD], ["--container", ID[:12]])]
        self.assertEqual(with_groups("; ".join(map(shell_code, runs))).stdout, "15 15 15 4 1\n" * 2)

    def test_the_tapset_names_the_group_the_container_and_the_pod(self):
        script = bundle("""probe kernel.trace("sched_process_exec") {
            if (execname() == "true") printdln("|", cgroup_id(), cgroup_path(), container_id(), pod_uid()) }""")
        run = shell_code([STAPRUN, "-c", f"sh in {CONTAINER}/below true; sh in /neighbour true", script])
        *lines, first, second = with_groups(f"{run}; stat -c %i $top{CONTAINER}/below $top/neighbour").stdout.split()
        self.assertEqual(lines, [f"{first}|{CONTAINER}/below|{ID}|12345678-9abc-def0-1234-56789abcdef0",
                                 f"{second}|/neighbour||"])

    def test_a_program_is_found_in_the_containers_root_here_and_from_afar(self):
        box = new_folder()
        library = workload("ticks_in_library.c", "-DTICK=41", "-DAS_LIBRARY", "-shared", "-fPIC")
        shutil.copy(workload("ticks_in_library.c", "-DTICK=7", str(library)), box / "app")
        own = workload("ticks_in_library.c", "-DTICK=41", str(library))
        script = f'probe process("{box}/app").function("in_program").return {{ println($return); exit() }}'
        stap = shell_code([STAP, "-T", "60", *RUNTIME_OPTIONS, "--container", ID, "-e", script])
        result = with_groups(f"""
            sh in {CONTAINER} unshare -m sh -ec 'mount -t tmpfs none {box}; cp {own} {box}/app; exec {box}/app' &
            until grep -q ticks_in /proc/$!/maps; do sleep 0.1; done
            {stap}; {stap} --remote direct://; kill $!; wait""")
        self.assertEqual(result.stdout, "41\n41\n")

    def test_an_unknown_name_is_an_error(self):
        script = bundle("probe syscall.sync { exit() }")
        result = with_groups(f"! {STAPRUN} --container absent {script} && ! {STAPRUN} --cgroup /absent {script}")
        self.assertRegex(result.stderr, "no running container has the name or id 'absent'\n.*cannot find the cgroup")
