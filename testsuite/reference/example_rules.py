"""For each of SystemTap's examples, the part of its output that subject.c determines."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Callable, Optional

Row = tuple[str, ...]


def in_order(rows: list[Row]) -> list[Row]:
    return rows


def any_order(rows: list[Row]) -> list[Row]:
    return sorted(rows)


def distinct(rows: list[Row]) -> list[Row]:
    return sorted(set(rows))


def first(rows: list[Row]) -> list[Row]:
    return rows[:1]


def last(rows: list[Row]) -> list[Row]:
    return rows[-1:]


def totals(rows: list[Row]) -> list[Row]:
    """Adds up the numbers of rows that are otherwise alike, as each tool's timer divides the run in its own way."""
    sums: Counter[Row] = Counter()
    for row in rows:
        for position, field in enumerate(row):
            if field.isdigit():
                sums[(*(word for word in row if not word.isdigit()), f"#{position}")] += int(field)
    return sorted((*key, str(total)) for key, total in sums.items() if total)


@dataclass
class Rule:
    pattern: str = ".+"  # each match is a row: its groups, or else its text. SUBJECT stands for a pid
    view: Callable[[list[Row]], list[Row]] = in_order
    words: Optional[str] = None  # in place of the example's usual options and arguments
    after: float = 0  # the seconds until its timer has reported
    file: str = ""  # the procfs file that has its results
    apart: bool = False  # it changes what happens, so each tool needs a run of its own
    computes: bool = False  # it takes samples, so the subject has to be busy for a while
    two_cpus: bool = False  # the subject moves between them, or SystemTap's reader needs one to keep up
    floods: bool = False  # SystemTap drops some of its lines and says so, whatever the size of its buffer
    assignments: str = ""  # to its globals, for staprun
    explained: bool = False  # docs/compatibility.md says why it differs
    headings_only: bool = False  # the subject cannot cause its events

    def rows(self, output: str, pid: str) -> list[Row]:
        matches = re.finditer(self.pattern.replace("SUBJECT", pid), output, re.M)
        return self.view([match.groups("") or (match[0],) for match in matches])


OWN = r".*\bsubject\b.*"
AFTER_TIME = r"^ *\d+ +(.*\bsubject\b.*)"
AFTER_DATE = r"\d:\d\d \d{4}\]?:? +(.*\bsubject\b.*)"
BUCKET = r"^ *(-?\d+) \|@* *(\d+)$"
METRICS = "__prometheus"
UPTIME = "'kernel.function(\"*@fs/proc/uptime.c\")'"
FROM_READS = "'kernel.function(\"*@fs/proc/uptime.c\")' 'kernel.function(\"vfs_read\")'"
DATA_FILE = "8 0 12"  # the device and inode of /mnt/data

RULES = {
    "general/alias_suffixes": Rule(r"for (open) .* count:(\d+)"),
    "general/also_ran": Rule(OWN, file=METRICS),
    "general/ansi_colors": Rule(),
    "general/ansi_colors2": Rule(),
    "general/callgraph": Rule(AFTER_TIME, words="'kernel.function(\"*@fs/proc/proc_sysctl.c\")'"),
    "general/cpu_throttle": Rule(file=METRICS, headings_only=True),
    "general/eventcount": Rule(r"^(subject\S+) +(\d+) \(.*\) +(.*)", any_order, words="syscall.open syscall.kill"),
    "general/func_time_stats": Rule(r"count:\d+", words="syscall.nanosleep"),
    "general/graphs": Rule(r"^[a-z].*", distinct, headings_only=True),
    "general/helloworld": Rule(),
    "general/key": Rule(headings_only=True),
    "general/keyhack": Rule(headings_only=True),
    "general/measureinterval": Rule(
        r"^id=subject\n\d+", words="'gettimeofday_us()' 'tid()' @count vm.pagefault vm.pagefault.return 'execname()'"),
    "general/para-callgraph-verbose": Rule(AFTER_TIME, words=UPTIME),
    "general/para-callgraph": Rule(AFTER_TIME, words=FROM_READS),
    "general/regex": Rule(words="zip"),
    "general/sizeof_interactive": Rule(headings_only=True),
    "general/socket-events": Rule(r"^Socket \d+|(?<=, )\w+ \d+ bytes"),
    "general/stopwatches": Rule(r"^wall clock\D*[a-z]", headings_only=True),
    "general/varwatch": Rule(r"^subject.*\n.*", words="'kernel.function(\"vfs_write\")' '$count'"),
    "general/whythefail": Rule(r"^subject.*\$return.*|^e.* count: .*", words="kernel do_sys_openat2 '$return < 0'"),
    "interrupt/interrupts-by-dev": Rule(r".*DEVICE.*", headings_only=True),
    "interrupt/scf": Rule(r"^Starting.*", headings_only=True),
    "io/deviceseeks": Rule(BUCKET, words="sdb"),
    "io/disktop": Rule(OWN, any_order, after=3),
    "io/enospc": Rule(AFTER_DATE),
    "io/inodewatch": Rule(words=DATA_FILE),
    "io/inodewatch2": Rule(words=DATA_FILE),
    "io/io_submit": Rule(r"^(\d+): \S+ : (\w+)"),
    "io/ioblktime": Rule(r"^ +(sdb) +([RW]) +\d+ +(\d+)", any_order),
    "io/iodevstats": Rule(OWN, any_order),
    "io/iostat-scsi": Rule(r"^ +(sdb) .* (\d+) +(\d+)$", totals),
    "io/iostats": Rule(OWN),
    "io/iotime": Rule(r"^\d+ (\d+ \(subject\) access.*)"),
    "io/iotop": Rule(OWN, after=3),
    "io/mbrwatch": Rule(r"^device.*subject.*", explained=True),
    "io/nfs_func_users": Rule(headings_only=True),
    "io/slowvfs": Rule(r"^(subject\S+) \d+ (.*)", words="-G sloth=0", assignments="sloth=0"),
    "io/switchfile": Rule(view=distinct),
    "io/traceaio": Rule(r"(?:^\[ *\d+ |^ +io)(.*)"),
    "io/traceio": Rule(OWN, last, after=2),
    "io/traceio2": Rule(OWN, words="0x0800"),
    "io/ttyspy": Rule(r"^\(\d.*", distinct, after=4),
    "lwtools/accept2close-nd": Rule(r"\d{4} (\d+ +subject +\d+)"),
    "lwtools/biolatency-nd": Rule(r"^Tracing.*|^bio.*", headings_only=True),
    "lwtools/bitesize-nd": Rule(r"^process name: subject\n(?:.+\n)+"),
    "lwtools/execsnoop-nd": Rule(AFTER_DATE),
    "lwtools/killsnoop-nd": Rule(r"^(\d+ +subject +\d+ +\d+)"),
    "lwtools/opensnoop-nd": Rule(OWN, explained=True),
    "lwtools/rwtime-nd": Rule(r"^[Ts].*", words="subject", headings_only=True),
    "lwtools/syscallbypid-nd": Rule(OWN, any_order, explained=True),
    "memory/hugepage_clear_delays": Rule(r"subject.* count=\d+", any_order),
    "memory/hugepage_collapse": Rule(r"subject \(\d+\) collapse_huge_page"),
    "memory/hugepage_cow_delays": Rule(r"subject.* count=\d+", any_order),
    "memory/hugepage_split": Rule(r"subject \(\d+\) split_huge_page"),
    "memory/hw_watch_sym": Rule(r"^vm_dirty_ratio.*\n \S+ : (\S+)", first, words="-d kernel vm_dirty_ratio",
                                apart=True),
    "memory/mmfilepage": Rule(OWN),
    "memory/mmreclaim": Rule(headings_only=True),
    "memory/numa_faults": Rule(r"^subject +\d+ +\d+ +\d+", any_order),
    "memory/overcommit": Rule(OWN),
    "memory/pfaults": Rule(r"^\d+:(\d+:18[78]\d{7}d:\w:\w+):"),
    "network/connect_stat": Rule(words="127.0.0.2"),
    "network/dropwatch": Rule(r"^(\d+) packets dropped at (\w*udp\w*)", totals, "-d kernel", after=3),
    "network/net_xmit_json": Rule(r'"xmit_latency": *\d+', words="outside", file="data.json"),
    "network/netfilter_drop": Rule(words="-g UDP 2", apart=True),
    "network/netfilter_summary": Rule(r".*127\.0\.0\.[23].*", any_order),
    "network/netfilter_summary_json": Rule(r'127\.0\.0\.3 -->[^}]*', file="data.json"),
    "network/nettop": Rule(OWN, any_order),
    "network/packet_contents": Rule(r"^(Protocol.*\nLength.*\nHex: .{32}7f000003.{,400}).*\n(ASCII.{,200})",
                                    two_cpus=True),
    "network/sk_stream_wait_memory": Rule(r"subject.*"),
    "network/socket-trace": Rule(AFTER_TIME, floods=True),
    "network/stp_dump": Rule(r"STP Protocol.*\n.*\n.*"),
    "network/tcp_connections": Rule(OWN),
    "network/tcp_init_cwnd": Rule(r"^counts\[\d+,\d+\]", apart=True),
    "network/tcp_retransmission": Rule(r"^127\.0\.0\.[23].*"),
    "network/tcp_trace": Rule(r"^127.*", words="filter=state,length 127.0.0.2:*-127.0.0.3:*"),
    "network/tcpdumplike": Rule(r".* 700\d +\d+(?:  UDP)?"),
    "network/who_sent_it": Rule(words="-G the_dport=7003", assignments="the_dport=7003"),
    "process/auditbt": Rule(r"^subject.*"),
    "process/chng_cpu": Rule(r"^thread.*", words="subject", two_cpus=True),
    "process/cycle_thief": Rule(r"^task \d+ .*"),
    "process/errsnoop": Rule(r"^ *(\d+) (.*subject.*absent.*)", totals, words="5 10", after=6),
    "process/forktracker": Rule(AFTER_DATE),
    "process/futexes": Rule(r"^subject.* times"),
    "process/migrate": Rule(words="subject", two_cpus=True, explained=True),
    "process/noptrace": Rule(r"^subject\[\d+\] (.*)", apart=True),
    "process/plimit": Rule(words="-g 1"),
    "process/procmod_watcher": Rule(r"^ *[\d.]+: (.*subject.*)", explained=True),
    "process/proctop": Rule(r"^ *(\d+) +subject", any_order, after=3),
    "process/psig": Rule(),
    "process/pstrace_exec": Rule(words="subject"),
    "process/pstree": Rule(explained=True),
    "process/rlimit_nofile": Rule(AFTER_DATE),
    "process/sched-latency": Rule(r"^pid:\d\d\d+ prio:\d+", last, after=3),
    "process/schedtimes": Rule(r"subject: +\d+"),
    "process/semop-watch": Rule(r"^(Thread \d+) took \d+us (.*)"),
    "process/sig_by_pid": Rule(r"^\d+ +subject.*", any_order),
    "process/sig_by_proc": Rule(r"^subject.*", any_order),
    "process/sigkill": Rule(OWN),
    "process/sigmon": Rule(words="SIGUSR1"),
    "process/sleepingBeauties": Rule(r"^thread \d+ \(subject\) bored", distinct),
    "process/sleeptime": Rule(r"^\d+ (\d+ \(subject\) \w+)"),
    "process/spawn_seeker": Rule(r"^ +subject(?:\( *\d+\))? +\d+"),
    "process/strace": Rule(words="-G timestamp=0", assignments="timestamp=0", explained=True),
    "process/syscalls_by_pid": Rule(r"^\d+ +SUBJECT$"),
    "process/syscalls_by_proc": Rule(OWN),
    "process/thread-business": Rule(OWN, any_order, after=3),
    "process/wait4time": Rule(r"^\d+ (\d+ \(subject\) wait4:) \d+ (.*)"),
    "profiling/container_check": Rule(OWN, any_order),
    "profiling/errno": Rule(r".*subject +ENOENT.*"),
    "profiling/fileline-profile": Rule(r"^u:\S*?(subject\.c:\d+)", first, words="-d PROGRAM", computes=True,
                                       explained=True),
    "profiling/functioncallcount": Rule(r"^(?!exit_sem|copy_semundo).+", any_order, words="'*@ipc/sem.c'"),
    "profiling/ioctl_handler": Rule(r"^subject \d+|^\s+(?:tty|sock)_ioctl.*", any_order, words="-d kernel"),
    "profiling/latencytap": Rule(r"^(Application requested delay|Nanosleep delay) +(\d+)", any_order, "", after=28),
    "profiling/linetimes": Rule(r".*call count.*|^\t.*", explained=True),
    "profiling/periodic": Rule(r"^#.*", words="", headings_only=True),
    "profiling/pf2": Rule(r"^<user>", first, after=3, computes=True),
    "profiling/pf3": Rule(r"^u:\S*subject\S*", first, words="-d PROGRAM", after=3, computes=True),
    "profiling/pf4": Rule(r"hits on cpu \d\n(compute).*\n(main\S*)", first, words="-d PROGRAM", computes=True,
                          explained=True),
    "profiling/sched_switch": Rule(r"^(\S+ +\d+) \d+ (.*)", words="name subject", explained=True),
    "profiling/syscallerrorsbypid": Rule(OWN, any_order, file=METRICS),
    "profiling/syscalllatency": Rule(r'.*"SUBJECT".*}', any_order, file=METRICS),
    "profiling/syscallsbypid": Rule(OWN, any_order, file=METRICS),
    "profiling/thread-times": Rule(r"^ +subject +SUBJECT\b", first, computes=True),
    "profiling/timeout": Rule(r".*\| subject", last, after=2),
    "profiling/topsys": Rule(r"^ +(open) +(\d+)", totals, after=3),
    "profiling/ucalls": Rule(r"^syscall\.\w+ +\d+", any_order),
    "security-band-aids/cve-2017-6074": Rule(headings_only=True),
    "security-band-aids/cve-2018-14634": Rule(r"^CVE.*|(?<=subject)\(\d+\)( STACK.*)", apart=True),
    "virtualization/qemu_io": Rule(headings_only=True),
}
