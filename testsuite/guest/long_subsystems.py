"""The rest of the aliases of kernel subsystems: those that need devices or modules, and that all resolve."""

import re

import test_subsystems as quick
from harness import guest, workload
from subsystems import Event, EventTest, ResolvingTest, btf_and_symbols, script_of
from test_subsystems import ENDS, FILE, OURS, PAGE, USR1

MORE = [
    Event("vfs.open.return", OURS, "pathname, ret", FILE + " 0"),
    Event("vfs.writev", OURS, "ino, bytes_to_write", "{ino} 123"),
    Event("vfs.readv.return", OURS, "ino, bytes_read", "{ino} 123"),
    Event("vfs.do_sync_read.return", OURS, "len, size", "1001 500"),
    Event("vfs.do_sync_write", OURS, "len, units", "777 bytes"),
    Event("scheduler.wakeup", "task_pid == target()", "task_tid, task_priority", "{pid} 120"),
    Event("scheduler.signal_send", OURS, "pid, signal_number", "{pid} 10"),
    Event("signal.do_action.return", OURS, "retstr", "0"),
    Event("signal.pending", OURS, "sigset_size", "8"),
    Event("signal.systgkill", USR1, "tgid, sig_pid", "{pid} {pid}"),
    Event("signal.systkill", USR1, "sig_pid, pid_name", "{pid} subsystems"),
    Event("signal.check_ignored", USR1, "sig_pid", "{pid}"),
    Event("signal.send.return", OURS, "shared, retstr", "1 0"),
    Event("vm.kmem_cache_alloc", OURS + ' && bytes_req == @cast_sizeof("sighand_struct")',
          "gfp_flag_name", "GFP_KERNEL"),
    Event("tcp.sendmsg.return", OURS, "size", "333"),
    Event("tcp.ipv4.setsockopt.return", OURS, "ret", "0"),
    Event("udp.sendmsg.return", OURS, "size", "444"),
    Event("udp.recvmsg", OURS, f"size, {ENDS}", "3000 127.0.0.2 7003 0.0.0.0 0"),
    Event("socket.create", OURS, "family, type, protocol", "2 1 0"),
    Event("socket.sendmsg", OURS, "size", "444"),
    Event("socket.recvmsg", OURS, "size", "2000"),
    Event("socket.read_iter.return", OURS, "size, type", "444 2"),
    Event("netdev.hard_transmit", "1", "dev_name, length", "lo 486"),
    Event("netdev.rx", "1", "dev_name, length", "lo 472"),
    Event("softirq.entry", OURS, "vec_nr, symname(action)", "3 net_rx_action"),
    Event("workqueue.insert", OURS, "symname(work_func)", "flush_to_ldisc"),
    Event("workqueue.execute", "1", "symname(work_func), wq_thread == task_current()", "flush_to_ldisc 1"),
    Event("tty.init", OURS, "driver_name, name", "pty_master ptm"),
    Event("tty.resize", OURS, "old_row, new_row, new_col", "0 33 99"),
    Event("tty.ioctl", OURS, "name, cmd", f"ptmx {0x5414}"),
    Event("tty.write", OURS, "substr(buffer, 0, 5), nr, file_name, driver_name", "typed 6 ptmx pty_master"),
    Event("tty.receive", "1", "substr(cp, 0, 5), count, driver_name", "typed 6 pty_slave"),
    Event("tty.read", OURS, "nr, driver_name", "55 pty_slave"),
    Event("tty.release", OURS, "file_name", "ptmx"),
]

DEVICES = """
modprobe -a dummy scsi_mod sd_mod && modprobe scsi_debug dev_size_mb=16 delay=0 || exit
until disk=$(ls /sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block 2> /dev/null) && [ -b /dev/$disk ]; do
  sleep 0.1
done
echo "= disk $disk"
echo "= major $(cut -d: -f1 /sys/block/$disk/dev)"
dd if=/dev/zero of=/dev/$disk bs=12k count=1 seek=5 oflag=direct status=none
dd if=/dev/$disk of=/dev/null bs=20k count=1 skip=3 iflag=direct status=none
mkdir /tmp/disk && mkfs.ext4 -q /dev/$disk && mount /dev/$disk /tmp/disk && echo text > /tmp/disk/file
echo "= ino $(stat -c %i /tmp/disk/file)"
cat /tmp/disk/file > /dev/null
umount /tmp/disk
ip link add spile0 address 02:00:00:00:00:01 type dummy
ip link set spile0 mtu 1234 address 02:00:00:00:00:02 promisc on allmulticast on up
ip link set spile0 down
ip link delete spile0
rmmod scsi_debug
timeout 0.5 sleep 5 || true
"""
BIO = "devname, sector, size, bio_rw_str(rw)"
DUMMY = 'dev_name == "spile0"'
DEVICE_EVENTS = [
    Event("ioblock.request", "1", f"{BIO}, bdev == bdev_contains", "{disk} 120 12288 W 1"),
    Event("ioblock.request", "size == 12288", "bio_op($bio)", "1"),
    Event("ioblock.end", "1", f"{BIO}, error, bytes_done", "{disk} 120 20480 R 0 20480"),
    Event("ioblock.end", "ino > 0", "devname, ino", "{disk} {ino}"),
    Event("ioblock_trace.request", "1", f"{BIO}, bio_rw_num(rw) == BIO_READ", "{disk} 120 20480 R 1"),
    Event("ioscheduler.elv_completed_request", "1", "disk_major, $nr_bytes", "{major} 12288"),
    Event("ioscheduler.elv_completed_request", "q->disk", "disk_name(q->disk, 0), disk_name(q->disk, 3), "
          "disk_major_from_request(rq), disk_minor_from_request(rq)", "{disk} {disk}3 {major} 0"),
    Event("scsi.ioentry", "1", "disk_major, device_state_str", "{major} RUNNING"),
    Event("scsi.iodispatching", "1", "data_direction_str, request_bufflen", "TO_DEVICE 12288"),
    Event("scsi.iodone", "1", 'lun, @cast(req_addr, "request", "kernel")->__data_len', "0 20480"),
    Event("scsi.iocompleted", "1", "data_direction_str, goodbytes", "FROM_DEVICE 20480"),
    Event("scsi.set_state", "1", "old_state_str, state_str", "RUNNING CANCEL"),
    Event("vfs.write", "bytes_to_write == 5", "devname, ino", "{disk} {ino}"),
    Event("vfs.add_to_page_cache", 'devname != "N/A"', "ino, index", "{ino} 0"),
    Event("vfs.remove_from_page_cache", 'devname != "N/A"', "ino, index", "{ino} 0"),
    Event("generic.fop.read_iter", 'devname != "N/A"', "pathname, pos", "/tmp/disk/file 0"),
    Event("netdev.register", DUMMY, "dev_name", "spile0"),
    Event("netdev.change_mtu", DUMMY, "old_mtu, new_mtu", "1500 1234"),
    Event("netdev.change_mac", DUMMY, "old_mac, new_mac, mac_len", "02:00:00:00:00:01 02:00:00:00:00:02 6"),
    Event("netdev.set_promiscuity", DUMMY, "inc, enable, disable", "1 1 0"),
    Event("netdev.change_rx_flag", DUMMY, "flags", "256"),
    Event("netdev.change_rx_flag", DUMMY, "flags", "512"),
    Event("signal.send_sig_queue", "1", "sig_name, pid_name", "SIGALRM timeout"),
    Event("scheduler.balance", "1", "name", "balance"),
    Event("netdev.get_stats", DUMMY, "dev_name", "spile0"),
    Event("netdev.open", DUMMY, "dev_name", "spile0"),
    Event("netdev.close", DUMMY, "dev_name", "spile0"),
    Event("netdev.unregister", DUMMY, "dev_name", "spile0"),
    Event("irq_handler.exit", "1", 'isinstr(kernel_string(dev_name), "virtio"), ret', "1 1"),
]

COUNTERS = {
    "Ip": ("ipmib", "InReceives OutRequests"),
    "Tcp": ("tcpmib", "ActiveOpens PassiveOpens AttemptFails EstabResets OutSegs OutRsts"),
}


def snmp_counters(text):
    rows = [line.split() for line in text.splitlines() if line.split(":")[0] in COUNTERS]
    for names, values in zip(rows[::2], rows[1::2]):
        yield {name: int(value) for name, value in zip(names[1:], values[1:])}


class Values(EventTest):
    run_events = quick.Subsystems.run_events

    def test_with_dwarf(self):
        copy = Event("vm.write_shared_copy", PAGE, "address, zero", f"{0x70001000} 1")
        softirq = Event("softirq.exit", OURS, "vec_nr, symname(action)", "3 net_rx_action")
        wakeup = Event("signal.wakeup", OURS, "sig_pid, resume, state_mask", "{pid} 0 TASK_INTERRUPTIBLE")
        self.run_events([*quick.FILES, *quick.PROCESSES, *quick.NETWORK, copy, softirq, wakeup])

    def test_less_common_aliases(self):
        self.run_events(MORE, btf_and_symbols())

    def test_disks_and_network_devices(self):
        self.check(DEVICE_EVENTS, guest.stap(script_of(DEVICE_EVENTS), "-w", command=["sh", "-c", DEVICES]))

    def test_counters_equal_those_of_proc(self):
        names = {name: family for family, listed in COUNTERS.values() for name in listed.split()}
        points = ", ".join(f"{family}.{name}" for name, family in names.items())
        shown = "".join(f'printf("= {name} %d\\n", {name}[5])\n' for name in names)
        script = f"""
            function tcpmib_filter_key(sk, op) {{ return 5 }}
            function ipmib_filter_key(skb, op, is_ours) {{ return 5 }}
            probe {points} {{}}
            probe end {{ {shown} }}"""
        work = f"cat /proc/net/snmp; {workload('subsystems.c')} {FILE} > /dev/null; cat /proc/net/snmp"
        output = guest.stap(script, btf_and_symbols(), command=["sh", "-c", work]).stdout
        ip_before, tcp_before, ip_after, tcp_after = snmp_counters(output)
        before, after = ip_before | tcp_before, ip_after | tcp_after
        counted = {name: int(count) for name, count in re.findall(r"^= (\w+) (\d+)$", output, re.M)}
        self.assertEqual(counted, {name: after[name] - before[name] for name in names})


class Resolving(ResolvingTest):
    def test_every_alias_and_variable_with_dwarf(self):
        self.check_aliases()
