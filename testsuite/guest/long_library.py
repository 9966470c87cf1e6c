"""Each example that has no test file of its own, against a few lines of Python that cause what it shows."""

import re
import textwrap
from pathlib import Path

from harness import Test
from library import AWKWARD, AWKWARD_AS_TEXT, trace

PRELUDE = f"""
import os, sys, time
sys.path.append({str(Path(__file__).parent)!r})
from library_steps import *
NAME = {AWKWARD.encode(errors="surrogateescape")!r}
become(NAME)
print(os.getpid(), flush=True)
"""

CONNECTED = """
import _socket as socket
listener = socket.socket()
listener.bind(("127.0.0.1", 0))
listener.listen(2)
address = listener.getsockname()
client = socket.socket()
client.connect(address)
server = socket.socket(fileno=listener._accept()[0])
print(address[1], client.getsockname()[1])
"""

# null_blk's first disk stores nothing, and here takes 20 ms over each request.
SLOW_DISK = {"before": "modprobe null_blk irqmode=2 completion_nsec=20000000", "after": "rmmod null_blk"}
DIRECT_IO = """
import mmap
disk, buffer = os.open("/dev/nullb0", os.O_RDWR | os.O_DIRECT), mmap.mmap(-1, 8192)
for n in range(5): os.preadv(disk, [buffer], n << 20)
for n in range(3): os.pwrite(disk, buffer, n << 20)
"""

IN_MEMORY = {"before": "mkdir -p /dev/shm/work; mount -t tmpfs work /dev/shm/work; cd /dev/shm/work",
             "after": "cd /; umount /dev/shm/work"}
SMALL_GROUP = {
    "before": """mkdir /dev/shm/groups; mount -t cgroup2 none /dev/shm/groups; cd /dev/shm/groups
        echo +memory >cgroup.subtree_control; mkdir small; echo 8M >small/memory.max""",
    "after": "rmdir small; cd /; umount /dev/shm/groups; rmdir /dev/shm/groups",
}


class Example(Test):
    def run_example(self, *code, options=(), starter=(), **setting):
        """Runs the example that the test is named after. Gives the numbers that `code` prints."""
        program = PRELUDE + "".join(map(textwrap.dedent, code))
        command = [*starter, "/usr/bin/python3", "-BIS", "-c", f"exec(bytes.fromhex('{program.encode().hex()}'))"]
        self.output, result = trace(self._testMethodName.removeprefix("test_"), command, *options, **setting)
        self.pid, *numbers = map(int, result.stdout.split())
        return numbers

    def rows(self, shape):
        """The numbers in each line like `shape`, where # is a number, ME the workload and NAME its name."""
        pattern = re.escape(re.sub(r"\bME ", f"{self.pid} NAME ", shape)).replace(r"\ ", " +")
        pattern = pattern.replace(r"\#", r"(-?\d+)").replace(r"\*", ".*")
        pattern = pattern.replace("NAME", re.escape(AWKWARD_AS_TEXT))
        found = re.finditer(f"^ *{pattern}$", self.output, re.M)
        return [list(map(int, match.groups())) for match in found]

    def shows(self, shape, times=1):
        rows = self.rows(shape)
        self.assertEqual(len(rows), times, f"{shape}\n{self.output[-3000:]}")
        return rows[0] if rows else []

    def totals(self, shape):
        """Adds up a line that each periodic report may have."""
        self.assertTrue(self.rows(shape), f"{shape}\n{self.output[-3000:]}")
        return list(map(sum, zip(*self.rows(shape))))


class Network(Example):
    def test_tcp_connects(self):
        port, _ = self.run_example(CONNECTED, "listener.close(); socket.socket().connect_ex(address)")
        self.shows(f"ME # connected 127.0.0.1:{port}")
        self.shows(f"ME # failed 127.0.0.1:{port}")

    def test_tcp_accepts(self):
        port, client = self.run_example(CONNECTED)
        self.shows(f"ME {port} 127.0.0.1:{client}")

    def test_tcp_life(self):
        port, client = self.run_example(CONNECTED, """
            client.send(bytes(3000)); server.recv(3000, socket.MSG_WAITALL)
            time.sleep(0.1); client.close(); server.close()""")
        [life] = self.shows(f"{client} 3002 1 # 127.0.0.1:{port}")
        self.assertGreaterEqual(life, 100)

    def test_tcp_retransmits(self):
        # A filter that accepts nothing stands in for a bad network. The kernel's own count is in tcp_info.
        port, client, resent = self.run_example(CONNECTED, """
            import ctypes, struct
            refuse = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
            server.setsockopt(socket.SOL_SOCKET, 26, struct.pack("HP", 1, ctypes.addressof(refuse)))
            resent = lambda: struct.unpack_from("I", client.getsockopt(6, socket.TCP_INFO, 104), 100)[0]
            client.send(bytes(123))
            while not resent(): time.sleep(0.05)
            server.setsockopt(socket.SOL_SOCKET, 27, 0)
            server.recv(123)
            print(resent())""")
        self.shows(f"open {client} 123 127.0.0.1:{port}", times=resent)

    def test_tcp_top(self):
        port, client = self.run_example(CONNECTED, """
            client.send(bytes(3000)); server.recv(3000, socket.MSG_PEEK); server.recv(3000, socket.MSG_WAITALL)
            server.send(bytes(70)); client.recv(70)""")
        self.assertEqual(self.totals(f"ME # # 127.0.0.1:{port}"), [3000, 70])
        self.assertEqual(self.totals(f"ME # # 127.0.0.1:{client}"), [70, 3000])

    def test_listen_queues(self):
        port, _ = self.run_example(CONNECTED, """
            for n in range(5):
                extra = socket.socket(); extra.setblocking(n < 3); extra.connect_ex(address); extra.close()""")
        self.shows(f"{port} 2 6 3 2")

    def test_packet_drops(self):
        self.run_example("""
            import _socket as socket
            udp = socket.socket(type=socket.SOCK_DGRAM)
            for n in range(17): udp.sendto(b"", ("127.0.0.1", 9))""")
        self.assertEqual(self.totals("# NO_SOCKET"), [17])

    def test_packet_sizes(self):
        self.run_example("""
            import _socket as socket
            udp = socket.socket(type=socket.SOCK_DGRAM)
            udp.bind(("127.0.0.1", 0))
            for n in range(9): udp.sendto(bytes(1000), udp.getsockname())""")
        self.shows(f"lo sent 9 packets, {9 * (1000 + 8 + 20 + 14)} bytes")
        self.shows(f"lo received 9 packets, {9 * (1000 + 8 + 20)} bytes")


class Files(Example):
    def test_opens(self):
        self.run_example("""
            os.open(NAME, os.O_CREAT)
            try: os.open("missing", 0)
            except OSError: pass""", **IN_MEMORY)
        self.shows("ME ok NAME")
        self.shows("ME ENOENT missing")

    def test_file_top(self):
        self.run_example("""
            file = os.open(NAME, os.O_CREAT | os.O_RDWR)
            for n in range(4): os.write(file, bytes(1 << 20))
            for n in range(3): os.pread(file, 1 << 20, 0)""", **IN_MEMORY)
        self.assertEqual(self.totals("ME # # # # /dev/shm/work/NAME"), [3, 3 << 20, 4, 4 << 20])

    def test_syncs(self):
        self.run_example("""
            disk = os.open("/dev/nullb0", os.O_RDWR)
            os.write(disk, bytes(4096)); os.fsync(disk); os.fdatasync(disk); os.sync()""", **SLOW_DISK)
        self.assertGreaterEqual(self.shows("ME # fsync /dev/nullb0"), [20_000])
        self.shows("ME # fdatasync /dev/nullb0")
        self.shows("ME # sync -")

    def test_deletions(self):
        self.run_example("""
            os.mkdir("d"); os.close(os.open("d/old", os.O_CREAT)); os.rename("d/old", b"d/" + NAME)
            try: os.rmdir("d")
            except OSError: pass
            os.unlink(b"d/" + NAME); os.rmdir("d")""", **IN_MEMORY)
        for event in ("rename d/old -> d/NAME", "unlink d/NAME", "rmdir d"):
            self.shows(f"ME 0 {event}")

    def test_block_latency(self):
        self.run_example(DIRECT_IO, **SLOW_DISK)
        self.assertGreaterEqual(self.shows("nullb0: 8 requests, average # us"), [20_000])

    def test_block_requests(self):
        self.run_example(DIRECT_IO, **SLOW_DISK)
        self.assertEqual(self.rows("ME nullb0 read # 8192"), [[2048 * n] for n in range(5)])
        self.assertEqual(self.rows("ME nullb0 write # 8192"), [[2048 * n] for n in range(3)])

    def test_block_top(self):
        self.run_example(DIRECT_IO, **SLOW_DISK)
        self.assertEqual(self.totals("ME nullb0 # #"), [40, 24])

    def test_cache_fills(self):
        self.run_example("""
            disk = os.open("/dev/nullb0", os.O_RDONLY)
            os.posix_fadvise(disk, 0, 0, os.POSIX_FADV_RANDOM)
            for again in range(2): os.pread(disk, 300 * 4096, 0)""", **SLOW_DISK)
        self.shows("NAME 300 bdev # *")


class Processes(Example):
    def test_execs(self):
        [child] = self.run_example("print(spawn(lambda: os.execv('/bin/true', ['true', 'one', NAME]))); os.wait()")
        self.shows(f"{child} {self.pid} 0 true one NAME")

    def test_exits(self):
        failed, killed = self.run_example("""
            print(spawn(lambda: (time.sleep(0.1), os._exit(3))), spawn(lambda: os.kill(os.getpid(), 9)))
            os.wait(); os.wait()""")
        self.assertGreaterEqual(self.shows(f"{failed} NAME # exit 3"), [100])
        self.shows(f"{killed} NAME # killed by SIGKILL")

    def test_spawners(self):
        self.run_example("""
            import _thread
            for n in range(4): spawn(int); os.wait()
            for n in range(3): _thread.start_new_thread(int, ())""")
        self.assertEqual(self.totals("ME # #"), [4, 3])

    def test_signals(self):
        [child] = self.run_example("""
            import _signal as signal
            child = spawn(signal.pause); print(child); os.kill(child, 15); os.wait()
            signal.pthread_sigmask(signal.SIG_BLOCK, [14]); signal.setitimer(0, 0.05); signal.sigwait([14])""")
        self.shows(f"ME TERM {child} NAME")
        self.shows(f"0 (kernel) ALRM {self.pid} NAME")

    def test_syscall_counts(self):
        self.run_example("for n in range(321): os.getppid()")
        self.shows("321 getppid NAME")

    def test_syscall_errors(self):
        self.run_example("for n in range(43): os.access('/missing', 0), os.access('/', 0)")
        self.shows("43 access ENOENT NAME")

    def test_syscall_times(self):
        [took] = self.run_example("""
            began = time.monotonic_ns(); time.sleep(0.1); time.sleep(0.2)
            print((time.monotonic_ns() - began) // 1000)""")
        total, _, longest = self.shows("2 # # # clock_nanosleep NAME")
        self.assertTrue(250_000 < total <= took and longest < total, self.output)

    def test_syscall_trace(self):
        self.run_example("os.dup2(1, 77); os.access('/missing', os.R_OK); os._exit(0)")
        self.shows(f"{self.pid} dup2(1, 77) = 77")
        self.shows(f'{self.pid} access("/missing", R_OK) = -2 (ENOENT)')
        self.shows(f"{self.pid} exit_group(0) = ?")

    def test_capabilities(self):
        self.run_example("""
            os.chroot("/"); os.setuid(65534)
            for n in range(2):
                try: os.chroot("/")
                except OSError: pass""")
        self.shows("1 CAP_SYS_CHROOT granted NAME")
        self.shows("2 CAP_SYS_CHROOT refused NAME")

    def test_user_changes(self):
        self.run_example("os.setgid(5); os.seteuid(7); os.seteuid(0); os.setuid(65534)")
        self.assertEqual(self.rows("ME #-># #->#"), [[0, 0, 0, 7], [0, 0, 7, 0], [0, 65534, 0, 65534]])


# The workload's own name is taken only by the child, so that Python's start does not count.
def in_child(code):
    return f"""
become(b"parent")
def child():
    become(NAME)
{textwrap.indent(textwrap.dedent(code), "    ")}
    sys.stdout.flush()
spawn(child); os.wait()
"""


class Scheduler(Example):
    def test_run_queue_latency(self):
        # A real-time thread keeps the CPU for 100 ms from one that it has just woken.
        self.run_example("""
            os.sched_setaffinity(0, [0]); ready, go = os.pipe()
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
            def hog():
                become(b"hog"); os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(2))
                os.write(go, b"!"); spin(0.1)
            spawn(hog); os.read(ready, 1); os.wait()""")
        _, total, _ = self.shows("NAME # # #")
        self.assertGreaterEqual(total, 95_000)

    def test_run_lengths(self):
        self.run_example("os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1)); spin(0.2); time.sleep(0.01)")
        _, total, longest = self.shows("NAME # # #")
        self.assertTrue(total >= 200_000 and longest >= 50_000, self.output)

    def test_context_switches(self):
        child, slept = self.run_example(in_child("""
            import resource
            for n in range(30): time.sleep(0.005)
            print(os.getpid(), resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw)"""))
        measured, _ = self.shows(f"{child} NAME # #")
        # It still has to print and exit.
        self.assertTrue(20 <= slept <= measured + 3 <= slept + 13, (slept, self.output))

    def test_migrations(self):
        self.run_example("for n in range(1, 12): os.sched_setaffinity(0, [n % 2])", starter=["taskset", "-c", "0"])
        self.shows("ME 0 1 6")
        self.shows("ME 1 0 5")

    def test_wakers(self):
        self.run_example("""
            ready, go = os.pipe()
            child = spawn(lambda: (become(b"listener"), [os.read(ready, 1) for n in range(25)]))
            for n in range(25): time.sleep(0.02); until_asleep(child); os.write(go, b"!")
            os.wait()""")
        self.assertAlmostEqual(self.shows("# NAME listener")[0], 25, delta=2)
        self.assertAlmostEqual(self.shows("# [timer] NAME")[0], 25, delta=2)

    def test_softirqs(self):
        self.run_example("""
            import _socket as socket
            udp = socket.socket(type=socket.SOCK_DGRAM)
            udp.bind(("127.0.0.1", 0))
            for n in range(60): udp.sendto(b"", udp.getsockname()); udp.recv(1)""")
        self.shows("NET_RX 60 # #")

    def test_hardirqs(self):
        # Files come from the host, through a device whose interrupts the kernel counts too.
        irq, during = self.run_example("""
            def counts():
                lines = [line.split() for line in open("/proc/interrupts") if "requests" in line]
                return int(lines[0][0][:-1]), int(lines[0][1]) + int(lines[0][2])
            irq, before = counts()
            for n in range(50): os.access(f"/usr/missing-{os.getpid()}-{n}", 0)
            print(irq, counts()[1] - before)""")
        self.assertTrue(50 <= during <= self.shows(f"{irq} # # # virtio*")[0], (during, self.output))


class Memory(Example):
    def test_page_faults(self):
        self.run_example("""
            import mmap
            file = os.open("mapped", os.O_CREAT | os.O_RDWR); os.ftruncate(file, 500 * 4096)
            memory = mmap.mmap(file, 0)
            for n in range(500): memory[n * 4096] = 1""", **IN_MEMORY)
        self.shows("ME 500 0 # mapped")

    def test_mappings(self):
        self.run_example("""
            import mmap
            file = os.open(NAME, os.O_CREAT | os.O_RDWR); os.ftruncate(file, 12288)
            mmap.mmap(file, 0, prot=mmap.PROT_READ); mmap.mmap(-1, 7 << 20, mmap.MAP_PRIVATE)""", **IN_MEMORY)
        self.shows("ME 12288 r--s /dev/shm/work/NAME")
        self.shows(f"ME {7 << 20} rw-p [anonymous]")

    def test_oom_kills(self):
        [child] = self.run_example(
            "print(spawn(lambda: (put('small/cgroup.procs', 0), b'!' * (64 << 20)))); os.wait()", **SMALL_GROUP
        )
        [pages] = self.shows(
            f"*: NAME({child}) ran its control group out of memory (2048 pages); "
            f"killing NAME({child}), which has # pages"
        )
        self.assertGreater(pages, 1500)

    def test_reclaim_stalls(self):
        setting = {key: f"{SMALL_GROUP[key]}\n{SLOW_DISK[key]}".replace("=20000000", "=1") for key in SLOW_DISK}
        self.run_example("""
            put("small/cgroup.procs", 0); disk = os.open("/dev/nullb0", os.O_RDONLY)
            for n in range(256): os.read(disk, 1 << 16)""", **setting)
        # It reads 16 MiB through 8.
        self.assertGreaterEqual(self.shows("ME # # # #")[3], 2048)

    def test_slab_growth(self):
        self.run_example("for n in range(700): os.mkfifo(str(n))", **IN_MEMORY)
        self.shows("700 700 0 shmem_inode_cache")


class Locks(Example):
    def test_futex_waits(self):
        self.run_example("""
            import _thread
            lock = _thread.allocate_lock(); lock.acquire()
            for n in range(3): lock.acquire(timeout=0.1)""")
        self.assertGreaterEqual(self.shows("ME 0x* 3 # #")[0], 250_000)

    def test_kernel_locks(self):
        # A file's position has a mutex, which this write holds while its data comes from a slow disk.
        self.run_example("""
            import mmap
            file = os.open("/dev/shm/shared", os.O_CREAT | os.O_RDWR); os.unlink("/dev/shm/shared")
            slow = mmap.mmap(os.open("/dev/nullb0", os.O_RDONLY), 1 << 24, prot=mmap.PROT_READ)
            slow.madvise(mmap.MADV_RANDOM)
            writer = spawn(lambda: os.write(file, memoryview(slow)[: 30 * 4096]))
            while not open(f"/proc/{writer}/syscall").read().startswith("1 "): time.sleep(0.001)
            os.lseek(file, 0, 0); os.wait()""", **SLOW_DISK)
        self.assertGreaterEqual(max(self.rows("NAME 0x* mutex 1 # #"), default=[0])[0], 20_000, self.output)

    def test_file_locks(self):
        [child] = self.run_example("""
            import fcntl
            file = os.open(NAME, os.O_CREAT | os.O_RDWR); fcntl.flock(file, fcntl.LOCK_EX)
            fcntl.lockf(file, fcntl.LOCK_SH)
            child = spawn(lambda: fcntl.flock(os.open(NAME, 0), fcntl.LOCK_SH)); print(child)
            until_asleep(child); time.sleep(0.1); fcntl.flock(file, fcntl.LOCK_UN); os.wait()""", **IN_MEMORY)
        self.shows("ME flock exclusive # ok /dev/shm/work/NAME")
        self.shows("ME fcntl shared # ok /dev/shm/work/NAME")
        self.assertGreaterEqual(self.shows(f"{child} NAME flock shared # ok /dev/shm/work/NAME"), [100_000])


class Profiling(Example):
    def test_function_counts(self):
        self.run_example("""
            for n in range(6): os.mkdir(str(n))
            for n in range(4): os.mkfifo(f"f{n}")""", options=["vfs_mk*"], **IN_MEMORY)
        self.shows("6 vfs_mkdir")
        self.shows("4 vfs_mknod")

    def test_function_latency(self):
        self.run_example("for n in range(3): time.sleep(0.1)", options=["hrtimer_nanosleep"])
        self.assertGreaterEqual(self.shows("hrtimer_nanosleep: 3 calls, average # us"), [80_000])
