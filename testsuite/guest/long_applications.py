"""The examples for applications, each against a workload whose answer is known."""

import json
import re

from harness import BIN, Test, guest, new_folder, on_host, workload
from library import trace

POSTGRES = "/usr/lib/postgresql/15/bin"
PYTHON = ["/usr/bin/python3", "-IS", "-c"]


def total(folded, *parts):
    return sum(int(line.split()[-1]) for line in folded.splitlines() if all(part in line for part in parts))


class Applications(Test):
    def test_leaks(self):
        output = trace("leaks", [workload("service.c")])[0]
        self.assertEqual((total(output, ";leaky"), total(output, ";tidy")), (10 * 1234, 0), output)

    def test_slow_calls(self):
        output = trace("slow_calls", [workload("service.c")], workload("service.c"), "handle")[0]
        self.assertRegex(output, r"^10 calls")
        us, call = re.search(r"(\d+) us (.*)", output).groups()
        self.assertEqual((int(us) >= 900000, call), (True, "handle(request=0x7)"))

    def test_a_slow_request_is_explained(self):
        point = f'process("{workload("service.c")}").function("handle")'
        log = trace("waits", [workload("service.c")], 800, point)[0]
        file = new_folder() / "trace.json"
        report = on_host([BIN / "stap-critical-path", "--slow", "--trace", file, "-"], stdin=log.encode()).stdout
        self.assertEqual(report.count("finished handle"), 1, report)
        # The helper leaves its CPU a moment after it has set its timer for 900 ms.
        self.assertRegex(report,
                         r"what\n +(89|9\d)\d.* helper\(\d+\) waited for a timer.*\n +holding up service.* in futex")
        self.assertIn("traceEvents", json.loads(file.read_text()))

    def test_causes(self):
        output = trace("causes", [*PYTHON, """
import mmap, os, _thread
def reader():
    disk, buffer = os.open("/dev/nullb0", os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 8192)
    for n in range(5): os.preadv(disk, [buffer], n << 20)
def toucher(memory):
    for page in range(300): memory[page << 12] = 1
def waiter(lock): lock.acquire(); lock.acquire(timeout=0.5)
reader(); toucher(mmap.mmap(-1, 300 << 12)); waiter(_thread.allocate_lock())"""],
                       before="modprobe null_blk", after="rmmod null_blk")[0]
        self.assertEqual(total(output, "disk bytes;", "reader"), 5 * 8192, output[-2000:])
        self.assertIn(total(output, "page faults;", "toucher"), range(300, 320))
        self.assertGreaterEqual(total(output, "lock wait us;", "waiter"), 490000)

    def test_gc_pauses(self):
        def pauses(count):
            code = f"import gc; gc.disable()\nfor n in range({count}): gc.collect()"
            return int(re.search(r"(\d+) pauses", trace("gc_pauses", [*PYTHON, code], PYTHON[0])[0])[1])

        self.assertEqual(pauses(9) - pauses(2), 7)

    def test_postgres_queries(self):
        as_postgres = f"setpriv --reuid postgres --regid postgres --clear-groups {POSTGRES}"
        guest.run(f"cd /; {as_postgres}/initdb --no-sync --no-locale -D /tmp/queries", timeout=1200)
        self.addCleanup(guest.run, "rm -r /tmp/queries")
        folder = new_folder()
        (folder / "simple").write_text("\\set n random(1, 999)\nselect  :n + 1.5, 'it''s', 2 as n2;")
        (folder / "bound").write_text("\\set n random(1, 999)\nselect pg_sleep(0.1), :n::int;")
        bench = f"PGDATABASE=postgres {POSTGRES}/pgbench -h /tmp -U postgres -n"
        output = trace("postgres_queries", ["sh", "-ec", f"""cd /
            {as_postgres}/pg_ctl -w -D /tmp/queries -o '-k /tmp -h ""' -l /tmp/queries/log start
            {bench} -t 7 -f {folder}/simple
            for mode in extended prepared; do {bench} -M $mode -t 3 -f {folder}/bound; done
            {as_postgres}/pg_ctl -w -D /tmp/queries stop"""], "-DSTP_NO_OVERLOAD")[0]
        self.assertRegex(output, r"\n +6 +\d{6,} .* select pg_sleep\(\?\), \?::int;\n")
        self.assertRegex(output, r"\n +7 .* select \? \+ \?, \?, \? as n2;\n")
