"""Tapset functions whose values vary, checked against what the guest's own tools say."""

import json
import re

from harness import SCRIPT_FILES, STAPRUN, Test, bundle, guest, kernel_file, shell_code


class Tapset(Test):
    def test_a_sleeping_process_is_as_proc_shows_it(self):
        script = bundle("""
            probe oneshot {
              p = target(); t = pid2task(p)
              printdln(" ", task_execname(t), task_state(t), task_pid(task_parent(t)), task_cpu(t),
                       task_nice(t), task_prio(t), task_start_time(p) / 10000000, task_open_file_handles(t),
                       proc_mem_size(p), proc_mem_txt(p), proc_mem_data(p), task_rlimit_nofile(t),
                       task_uid(t), task_euid(t), task_gid(t), task_egid(t), task_ns_pid(t) == p,
                       task_rlimit_core(t), task_rlimit_nproc(t), proc_mem_size_pid(p), proc_mem_txt_pid(p))
              for (fd = 0; fd < 4; fd++) println(fullpath_struct_file(t, task_fd_lookup(t, fd)))
              file = task_fd_lookup(t, 2)
              printdln(" ", inode_path(file->f_inode), inode_name(file->f_inode), __file_filename(file),
                       __file_ino(file), fullpath_struct_path(task_cwd_path(t)),
                       fullpath_struct_file(t, task_exe_file(t)))
              println(task_ancestry(t, 0))
              printdln(" ", addr_to_node(t), addr_to_node(0), module_name(), HZ(), num_online_cpus(), NULL)
            }""")
        lines = guest.run(f"""
            cd /usr; ulimit -n 345 -c 2 -u 678
            true | nice -n 3 taskset -c 1 setpriv --ruid 5 --euid 6 --rgid 7 --egid 8 --clear-groups sleep 200 \
                >/dev/null 2>/dev/shm/err 3</proc/uptime &
            until [[ $(cut -d' ' -f1 /proc/$!/syscall) == 230 ]]; do sleep 0.1; done
            cat /proc/$!/stat /proc/$!/statm; ls /proc/$!/fd | wc -l; readlink /proc/$!/fd/[0-3]
            echo /dev/shm/err err err $(stat -c %i /dev/shm/err) $(readlink /proc/$!/{{cwd,exe}})
            {shell_code([STAPRUN])} -x $! {shell_code([script])}; kill $!; nproc""").stdout.splitlines()
        stat, statm, open_files = ["", *lines[0].split()], lines[1].split(), lines[2]
        from_stat = [stat[field] for field in (4, 39, 19, 18, 22)]
        self.assertEqual(lines[8].split(), ["sleep", "1", *from_stat, open_files, statm[0], statm[3], statm[5],
                                            *"345 5 6 7 8 1 2048 678".split(), statm[0], statm[3]])
        self.assertEqual(lines[9:14], lines[3:8])
        self.assertRegex(lines[14], r"^swapper/0=>.*=>serve=>sleep$")
        with open(kernel_file("/boot/config-{}")) as config:
            hz = re.search(r"^CONFIG_HZ=(\d+)", config.read(), re.MULTILINE)[1]
        self.assertEqual(lines[15], f"0 -1 test {hz} {lines[16]} 0")

    def test_clocks_and_queues_agree_with_the_guest(self):
        script = bundle("""
            function pause() { for (until = local_clock_us() + 2000; local_clock_us() < until;); }
            global at
            @define step(n, action) %( at[@n, 0] = local_clock_us(); @action; at[@n, 1] = local_clock_us(); pause() %)
            probe oneshot {
              printdln("|", gettimeofday_ns(), local_clock_ms(), tz_ctime(0), tz_gmtoff())
              @step(0, { qsq_start("q"); qs_wait("q"); qs_wait("q") })
              @step(1, qs_run("q"))
              @step(2, { qs_done("q"); qs_run("q") })
              @step(3, qs_done("q"))
              @step(4, printdln(" ", qsq_service_time("q", 1), qsq_wait_time("q", 1), qsq_utilization("q", 1000),
                                qsq_blocked("q", 1000), qsq_wait_queue_length("q", 1000),
                                qsq_throughput("q", 1000000000)))
              foreach ([n, side] in at) print(at[n, side], " ")
              print("| "); qsq_print("q")
            }""")
        clocks = "date +%s%N; cut -d' ' -f1 /proc/uptime"
        lines = guest.run(f"{clocks}; TZ=IST-5:30 {shell_code([STAPRUN, script])}; {clocks}").stdout.splitlines()
        wall, uptime, local_epoch, west = lines[2].split("|")
        self.assertTrue(int(lines[0]) < int(wall) < int(lines[5]), lines)
        self.assertTrue(float(lines[1]) <= int(uptime) / 1000 <= float(lines[6]) + 0.01, lines)
        self.assertEqual((local_epoch, west), ("Thu Jan  1 05:30:00 1970 +0530", "-19800"))

        # Each step happened between two readings of the clock, which bound every statistic.
        times = list(map(int, lines[4].partition("|")[0].split()))
        service, wait = lines[3].split()[:2]
        self.assertRegex(lines[4], rf"\| q: [\d.]+ ops/s, [\d.]+ qlen, {wait} await, {service} svctm, \d+% wait")

        def expected(longest):
            def span(first, last, most=longest):
                return times[2 * last + most] - times[2 * first + (not most)]
            whole = span(0, 4, not longest)
            return [span(1, 3) / 2, (span(0, 2) + span(0, 3)) / 2, 1000 * span(1, 3) / whole, 1000 * span(0, 2) / whole,
                    1000 * (span(0, 1) + span(0, 2)) / whole, 2e9 / whole]
        slack = (times[5] - times[4]) / 2  # for which neither request ran
        for n, (least, value, most) in enumerate(zip(expected(False), map(int, lines[3].split()), expected(True))):
            least -= {0: slack, 1: slack, 2: 2000 * slack / (times[8] - times[1])}.get(n, 0)
            self.assertTrue(least - 1 <= value <= most, (n, least, value, most))

    def test_registers_signals_and_sockets_in_a_probe(self):
        connect = "trap 'echo caught >&2' USR1; : 2>/dev/null </dev/tcp/127.0.0.9/4321; true"
        result = guest.stap("""
            probe kernel.function("tcp_connect") {
              printdln(" ", inet_get_ip_source($sk), inet_get_ip_dest($sk), inet_get_dest_port($sk))
              top = task_current()->stack + stack_size()
              printf("%016x %016x %d\\n", $sk, register("rsp"), stack_used() + register("rsp") == top)
              print_regs()
              try { raise(99) } catch (e) { println(e) }
              raise(10)
            }
            """, "-g", command=["bash", "-c", connect])
        lines = result.stdout.splitlines()
        self.assertEqual(lines[0], "127.0.0.9 127.0.0.1 4321")
        socket, stack, is_consistent = lines[1].split()
        self.assertEqual(is_consistent, "1")
        self.assertIn(f"RDI: {socket}", result.stdout)
        self.assertIn(f"RSP: {stack}", result.stdout)
        self.assertEqual((lines[-1], result.stderr), ("cannot send signal 99", "caught\n"))

    def test_block_devices_are_named_as_in_sysfs(self):
        result = guest.stap("""
            probe kernel.function("bdev_add") { println(bdevname($bdev)) }
            probe end { println(bdevname(0)) }""", command="""
            modprobe loop max_loop=1; truncate -s 1M /dev/shm/disk; losetup /dev/loop0 /dev/shm/disk
            addpart /dev/loop0 3 8 8; ls /sys/class/block | grep loop >&2; losetup -d /dev/loop0; rmmod loop""")
        self.assertEqual(result.stderr, "loop0\nloop0p3\n")
        self.assertEqual(result.stdout, result.stderr + "N/A\n")

    def test_metrics_are_whole_and_well_formed(self):
        odd = 'a"b\\c\nd\u00e9'
        literal = json.dumps(odd, ensure_ascii=False)
        script = bundle("""
            global sizes
            function doubled(n) { return sprint(2 * n) }
            probe begin {
              for (i = 0; i < 100; i++) sizes[%s, i] = i
              json_set_prefix("demo")
              json_add_numeric_metric("total", %s, "bytes"); json_add_string_metric("label", "")
              json_add_array("rows", ""); json_add_array_numeric_metric("rows", "size", "", "")
              json_add_array_string_metric("rows", "text", "")
            }
            probe syscall.sync { @this1 = 1; sizes["late", 0] = @this1; cve_record_metric("hit", 6)
                                 cve_count_metric("hit") }
            probe syscall.sync { cve_tmpdisable(-1) }
            probe json_data {
              @json_output_data_start
              @json_output_numeric_value("total", -5)
              foreach ([text, i] in sizes) {
                @json_output_array_numeric_value("rows", sprint(i), "size", sizes[text, i])
                @json_output_array_string_value("rows", sprint(i), "text", text)
              }
              @json_output_string_value("label", "end")
              @json_output_data_end
            }
            probe prometheus {
              $value = "# first\\n"
              @prometheus_dump_array2_map(sizes, "size", "text", "twice", sprint, sprint, doubled)
            }""" % (literal, literal))
        files = f"""cd {SCRIPT_FILES}
            cat metadata.json; echo ---; cat data.json; echo ---; sync; cat __prometheus cve_enabled_p"""
        result = guest.run([STAPRUN, "-c", files, script, "cve_notify_p=0"])
        metadata, data, samples = result.stdout.split("---\n")

        def metric(name, kind, **more):
            return {"name": name, "pointer": "/" + name, "type": kind, **more}
        self.assertEqual(json.loads(metadata), {"prefix": "demo", "metrics": [
            metric("total", "integer", description=odd, units="bytes"), metric("label", "string"),
            metric("rows", "array", index="/__id", metrics=[metric("size", "integer"), metric("text", "string")])]})
        self.assertEqual(json.loads(data), {
            "total": -5, "rows": [{"__id": str(i), "size": i, "text": odd} for i in range(100)], "label": "end"})
        self.assertEqual(samples.splitlines(), [
            "# first", *(f'size{{text={literal},twice="{2 * i}"}} {i}' for i in range(100)),
            'size{text="late",twice="0"} 1', 'cve_metrics{key="hit"} 7', "0"])
