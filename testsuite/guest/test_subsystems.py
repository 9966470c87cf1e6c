"""The aliases of kernel subsystems give a workload's own values, with BTF alone."""

from harness import guest, workload
from subsystems import Event, EventTest, btf_and_symbols, script_of

OURS = "pid() == target()"
CHILD = "ppid() == target()"
USR1 = f"{OURS} && sig == 10"
PAGE = f"{OURS} && address >> 16 == 0x7000"
FILE = "/dev/shm/subsystems"
ENDS = "saddr, sport, daddr, dport"
KIND = "sock_fam_num2str(family), sock_prot_num2str(protocol), sock_type_num2str(type)"

FILES = [
    Event("vfs.open", OURS, "pathname", FILE),
    Event("vfs.write", OURS, "pathname, dev, ino, devname, pos, bytes_to_write", FILE + " {dev} {ino} N/A 0 777"),
    Event("vfs.write.return", OURS, "ino, bytes_written, error", "{ino} 777 0"),
    Event("vfs.writev.return", OURS, "ino, pos, vlen, bytes_to_write, bytes_written", "{ino} 777 2 123 123"),
    Event("vfs.read", OURS, "ino, pos, bytes_to_read", "{ino} 400 1001"),
    Event("vfs.read.return", OURS, "dev, ino, bytes_to_read, bytes_read, retstr", "{dev} {ino} 1001 500 500"),
    Event("vfs.read.return", OURS, "bytes_to_read, bytes_read, ret, error, error_str", "1002 0 -21 -21 EISDIR"),
    Event("vfs.read", OURS, "ppos_pos($pos), ppos_pos(0), real_mount($file->f_path->mnt) < $file->f_path->mnt, "
          'd_name(@cast(real_mount($file->f_path->mnt), "mount", "kernel")->mnt_mountpoint)', "400 0 1 shm"),
    Event('kernel.function("lookup_fast")', f"{OURS} && $nd->last->name",
          "d_path($nd), fullpath_struct_nameidata($nd), kernel_string($nd->last->name)", "/dev /dev shm/subsystems"),
    Event("vfs.readv", OURS, "ino, vlen, bytes_to_read", "{ino} 2 123"),
]

PROCESSES = [
    Event("kprocess.create", OURS, "new_pid, new_tid, task_pid(task)", "{child} {child} {child}"),
    Event("kprocess.start", CHILD, "pid()", "{child}"),
    Event("kprocess.exec", CHILD, "filename", '"/no/such/program"'),
    Event("kprocess.exec_complete", CHILD, "errno, success", "-2 0"),
    Event("kprocess.exit", CHILD, "pid(), code", "{child} 1792"),
    Event("kprocess.release", OURS, "released_pid, released_tid", "{child} {child}"),
    Event("scheduler.process_fork", OURS, "parent_pid, child_pid", "{pid} {child}"),
    Event("scheduler.wakeup_new", OURS, "task_pid, task_priority", "{child} 120"),
    Event("scheduler.process_wait", OURS, "pid", "{child}"),
    Event("scheduler.process_exit", CHILD, "pid, priority", "{child} 120"),
    Event("scheduler.cpu_off", CHILD, "task_pid(task_prev), idle, task_next != task_prev", "{child} 0 1"),
    Event("scheduler.cpu_on", "task_ppid(task_prev) == target()", "task_pid(task_prev)", "{child}"),
    Event("scheduler.ctxswitch", "task_ppid(next_task) == target()", "next_pid, next_task_name", "{child} subsystems"),
    Event("signal.do_action", USR1, "sig_name, sa_handler, sa_mask", "SIGUSR1 {handler} 2048"),
    Event("signal.procmask", OURS, "how, sigset", "0 2048"),
    Event("signal.syskill", USR1, "sig_pid, pid_name", "{pid} subsystems"),
    Event("signal.checkperm", USR1, "sig_pid, sig_name", "{pid} SIGUSR1"),
    Event("signal.send", USR1, "sig_pid, pid_name, sig_name, shared", "{pid} subsystems SIGUSR1 1"),
    Event("signal.handle", USR1, "sig_code, sig_mode, get_sa_handler(ka_addr)", "0 User Mode Signal {handler}"),
    Event("signal.handle", USR1, 'get_sa_flags(ka_addr), get_sigaction_mask(ka_addr), get_sigset(oldset_addr), '
          '@cast(regs, "pt_regs", "kernel")->cs', f"{0x4000000} 2048 2048 51"),
    Event("vm.mmap", PAGE, "address, length", f"{0x70000000} {0x5000}"),
    Event("vm.pagefault", PAGE, "address, write_access", f"{0x70001000} 0"),
    Event("vm.pagefault", PAGE, "address, write_access", f"{0x70001000} 1"),
    Event(
        "vm.pagefault.return",
        f"{OURS} && @entry($address) == 0x70001000",
        "vm_fault_contains(fault_type, VM_FAULT_MINOR), vm_fault_contains(fault_type, VM_FAULT_MAJOR)",
        "1 0",
    ),
    Event("vm.write_shared", PAGE, "address", f"{0x70001000}"),
    Event("vm.munmap", PAGE, "address, length", f"{0x70000000} {0x5000}"),
    Event("vm.brk", OURS, "length", f"{0x77000}"),
]

NETWORK = [
    Event("tcp.setsockopt", OURS, "family, level, optstr, optlen", "2 6 TCP_NODELAY 4"),
    Event("tcp.receive", "syn", f"{ENDS}, ack, fin, rst", "127.0.0.2 7001 127.0.0.3 7002 1 0 0"),
    # The reply to a SYN acknowledges the number after its own.
    Event("tcp.receive", "syn && (ack || (first_sequence = seq) < 0)", "ackseq == (first_sequence + 1 & 0xffffffff), "
          "window == ntohs(kernel_short(tcphdr + 14))", "1 1"),
    Event("tcp.sendmsg", OURS, "size, tcp_sockstate_str(tcp_ts_get_info_state(sock))", "333 TCP_ESTABLISHED"),
    Event(
        "tcp.sendmsg",
        OURS,
        "tcp_get_info_rto(sock), tcp_get_info_snd_cwnd(sock), tcp_ts_get_info_snd_ssthresh(sock), "
        "tcp_ts_get_info_rcv_mss(sock)",
        "{rto} {cwnd} {ssthresh} {mss}",
    ),
    Event("tcp.sendmsg", OURS, "tcpmib_get_state(sock), tcpmib_local_addr(sock), tcpmib_local_port(sock), "
          "daddr_to_string(htonl(tcpmib_remote_addr(sock))), tcpmib_remote_port(sock), linuxmib_filter_key(sock, 1)",
          f"1 {0x7f000003} 7002 127.0.0.2 7001 0"),
    Event('kernel.function("ip_rcv")', "1", "ipmib_get_proto($skb), ipmib_local_addr($skb, 0), "
          "ipmib_remote_addr($skb, 0), ipmib_tcp_local_port($skb, 0), ipmib_tcp_remote_port($skb, 0), "
          "get_netdev_name($dev)", f"6 {0x7f000002} {0x7f000003} 7001 7002 lo"),
    Event("tcp.recvmsg", OURS, f"size, {ENDS}", "2000 127.0.0.2 7001 127.0.0.3 7002"),
    Event("tcp.recvmsg.return", OURS, f"size, {ENDS}", "333 127.0.0.2 7001 127.0.0.3 7002"),
    Event("tcp.disconnect", OURS, ENDS, "127.0.0.3 7002 127.0.0.2 7001"),
    Event("udp.sendmsg", OURS, f"size, {ENDS}", "444 127.0.0.3 7004 127.0.0.2 7003"),
    Event("udp.recvmsg.return", OURS, "size, saddr, sport", "444 127.0.0.2 7003"),
    Event("socket.create.return", OURS, "family, type, requester, success", "2 2 0 1"),
    Event("socket.send", OURS, f"size, {KIND}, sock_state_num2str(state)", "333 INET TCP STREAM CONNECTED"),
    Event("socket.receive", OURS, f"size, {KIND}, success", "444 INET UDP DGRAM 1"),
    Event("socket.close", OURS, KIND, "INET UDP DGRAM"),
    # The headers of UDP, IP and Ethernet have 8, 20 and 14 bytes.
    Event("netdev.transmit", "1", "dev_name, length, ntohs(protocol)", "lo 486 2048"),
    Event("netdev.receive", "1", "dev_name, length, ntohs(protocol)", "lo 472 2048"),
]

HELPERS = "global first_sequence function task_ppid(task) { return task_pid(task_parent(task)) }\n"


class Subsystems(EventTest):
    def run_events(self, events, *options):
        command = [workload("subsystems.c"), FILE]
        self.check(events, guest.stap(HELPERS + script_of(events), "-w", *options, command=command))

    def test_files_processes_and_network(self):
        self.run_events(FILES + PROCESSES + NETWORK, btf_and_symbols())

    def test_a_script_for_an_old_kernel(self):
        events = [
            Event('kernel.function("do_sync_write")', OURS, "kernel_string($file->f_dentry->d_name->name)",
                  "subsystems"),
            Event('kernel.function("do_fork").return', OURS, "$return", "{child}"),
            Event('kernel.function("sys_kill")', OURS, "$pid, $sig", "{pid} 10"),
            Event("process.exit", CHILD, "code", "1792"),
            Event('module("ipv6").function("inet_bind")', OURS, "$addr_len", "16"),
            Event("socket.aio_write", OURS, "size", "333"),
            Event("tcp.sendmsg", OURS, '$sk->sk_state, @cast($sk, "inet_sock")->num', "1 7002"),
        ]
        self.run_events(events, btf_and_symbols())
