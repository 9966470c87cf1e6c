"""The options that wrappers and services written for SystemTap pass."""

import contextlib
import http.server
import os
import pty
import re
import shutil
import subprocess
import threading
import unittest

from stap_test import HELLO, ROOT, STAP, STAPRUN, StapTest, boot_image, once, release

# From SystemTap's manual pages, each with a value if it needs one.
STAP_OPTIONS = """-h --help -V --version -p1 -v --vp=1 -k -g -P -u -w -W -b -i --interactive -t -s1 -I. -DA=1
    -BA=1 -ax86_64 --modinfo=a=b -Ga=1 -R. -r6.1 -ma -d/bin/sh --ldd --all-modules -oa -ctrue -x1 -Ea -F -S1
    -T1 --skip-badvars --prologue-searching --suppress-handler-errors --compatible=4.8 --check-version
    --clean-cache --color --colour --disable-cache --poison-cache --privilege=stapdev --unprivileged
    --use-server --use-server-on-error --list-servers --trust-servers --sign-module --remote=a --remote-prefix
    --download-debuginfo --rlimit-as=1 --rlimit-cpu=1 --rlimit-nproc=1 --rlimit-stack=1 --rlimit-fsize=1
    --sysroot=. --sysenv=A=b --suppress-time-limits --runtime=kernel --dyninst --bpf --save-uprobes
    --target-namespaces=1 -q --monitor --example --no-global-var-display""".split()
STAPRUN_OPTIONS = "-v -w -u -ctrue -x1 -N1 -oa -b4095 -L -A -Cnever -M1 -d -D -R -r1:a -S1 -T200".split()


class Options(StapTest):
    def test_each_of_systemtaps_options_is_taken_or_refused_with_a_reason(self):
        # An unknown option stops the reading before anything is done, and is reported only if it is reached.
        for program, options in (STAP, STAP_OPTIONS), (STAPRUN, STAPRUN_OPTIONS):
            for option in options:
                with self.subTest(option):
                    message = self.stap(option, "-Z", program=program, status=1).stderr
                    self.assertRegex(message.splitlines()[0], r"'-?Z'|not supported[:;] \S+")

    def test_the_manual_has_every_option_of_the_help(self):
        manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
        for program in STAP, STAPRUN:
            options = re.findall(r"(?<=[ ,])--?[a-zA-Z][a-z-]*", self.stap("--help", program=program).stdout)
            self.assertGreater(len(options), 8)
            self.assertEqual([option for option in options if not re.search(f"[` ]{option}", manual)], [])

    def test_colours(self):
        for words, variables, start in [
            (["--color"], {}, "\033[01;31mparse error:\033[m "), ([], {"TERM": "xterm"}, "parse error: "),
            (["--color"], {"SYSTEMTAP_COLORS": "error=35"}, "\033[35mparse error:\033[m "),
            (["--color"], {"SYSTEMTAP_COLORS": "error=\a"}, "parse error: "),
        ]:
            message = self.stap(*words, "-e", "probe", status=1, **variables).stderr
            self.assertEqual(message[:len(start)], start)
        self.assertEqual(self.stap("--color", "-e", once('warn("w")')).stderr, "\033[00;33mWARNING:\033[m w\n")
        self.assertIn("not 'red'", self.stap("--color=red", status=1).stderr)

    def test_bulk_files_can_be_merged(self):
        self.assertEqual(self.stap("-b", "-e", HELLO).stdout, "")
        self.stap("-b", "-o", "log", "-e", once("println(2)"))
        merge = ROOT / "packaging/stap-merge"
        self.assertIn("both an input", self.stap("-o", "log_0", "log_0", program=merge, status=1).stderr)
        self.stap("-o", "all", "stpd_cpu0", "log_0", program=merge)
        self.assertEqual((self.folder / "all").read_text(), "hi\n2\n")

    def test_the_version_check_finds_what_changed_meaning(self):
        self.assertEqual(self.stap("--check-version", "-e", HELLO).stderr, "")
        result = self.stap("--check-version", "-p1", "-e", "private global a " + HELLO)
        self.assertIn("read differently with --compatible=2.9", result.stderr)

    def test_the_tapset_is_the_same_for_every_version_of_the_language(self):
        for listing in ("--dump-functions", "--dump-probe-aliases"):
            self.assertEqual(self.stap("-r", release(), "--compatible=1.0", listing).stdout,
                             self.stap("-r", release(), listing).stdout)
        script = 'probe oneshot { private = indent(1); println(private =~ ":$", fp_to_long(long_to_fp(7), 0, 0)) }'
        self.assertEqual(self.stap("--compatible=1.0", "-e", script).stdout, "17\n")

    def test_a_sysroot_holds_the_other_machines_programs(self):
        self.write("a.c", "int only_there(void) { return 1; } int main(void) { return only_there(); }")
        (self.folder / "root/opt/v1").mkdir(parents=True)
        (self.folder / "root/opt/current").symlink_to("/opt/v1")
        self.stap("-g", "a.c", "-o", "root/opt/v1/tool", program="gcc")
        for name in "tool", "/opt/current/tool", "/opt/v*/t*":
            point = f'process("{name}").function("only_*")'
            listing = self.stap("--sysroot=root", "--sysenv=PATH=/opt/current", "-l", point).stdout
            self.assertRegex(listing, r'\Aprocess\("/opt/v1/tool"\)\.function\("only_there@.*a\.c:1"\)\n\Z')
        self.assertIn("not a folder", self.stap("--sysroot=none", "-e", HELLO, status=1).stderr)

    def test_the_check_names_what_a_kernel_lacks(self):
        self.assertNotIn("missing", self.stap("--check", "-r", release()).stdout)
        self.write(f"root/boot/config-{release()}", "CONFIG_TRACEPOINTS=y\nCONFIG_BPF_EVENTS=y\n")
        shutil.copy(boot_image(), self.folder / "root/boot")
        report = self.stap("--check", "-r", release(), "--sysroot=root").stdout
        self.assertRegex(report, r"ok +tracepoints")
        self.assertRegex(report, r"missing kernel functions\n.*without CONFIG_KPROBE_EVENTS")
        for package in f"linux-image-{release()}-dbg", f"linux-headers-{release()}":
            self.assertIn(f"fix: sudo apt-get install {package}\n", report)


class Downloads(StapTest):
    def setUp(self):
        super().setUp()
        self.write("a.c", "int f(int answer) { return answer; } int main(void) { return f(0); }")
        self.stap("-g", "a.c", "-o", "whole", program="gcc")
        self.stap("-g", "whole", "-o", "stripped", program="strip")
        self.may_answer = may_answer = threading.Event()
        whole = (self.folder / "whole").read_bytes()

        class Server(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                may_answer.wait(120)
                self.send_response(200)
                self.end_headers()
                self.wfile.write(whole)

            def log_message(self, *_):
                pass

        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Server))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        self.environment |= {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}", "TERM": "xterm"}
        self.listing = ["-L", 'process("./stripped").function("f")']

    def test_they_can_be_forbidden_without_hiding_the_servers_from_the_command(self):
        self.may_answer.set()
        self.assertNotIn("$answer", self.stap("--download-debuginfo=no", *self.listing).stdout)
        result = self.stap(*self.listing)
        self.assertEqual(("$answer:int" in result.stdout, result.stderr), (True, ""))
        result = self.stap("--download-debuginfo=no", "-e", "probe end { exit() }", "-c", "printenv DEBUGINFOD_URLS")
        self.assertEqual(result.stdout.strip(), self.environment["DEBUGINFOD_URLS"])

    def test_a_terminal_sees_progress_that_is_then_erased(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        with subprocess.Popen(["setsid", "--ctty", STAP, *self.listing], stdin=theirs, stderr=theirs,
                              stdout=subprocess.PIPE, cwd=self.folder, env=self.environment) as stap:
            os.close(theirs)
            seen = b""
            with contextlib.suppress(OSError):  # how a terminal tells that its other end is closed
                while True:
                    seen += os.read(ours, 4096)
                    self.may_answer.set()
            self.assertIn(b"$answer:int", stap.stdout.read())
        self.assertRegex(seen, rb"\A(\r\033\[Kdownloading the debug file \w+: [^\r]*\d+ s)+\r\033\[K\Z")


if __name__ == "__main__":
    unittest.main()
