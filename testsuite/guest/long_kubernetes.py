"""Real containers: a cluster of one node, and nginx under crun."""

import json
import re
import shutil
import sys

from conda import conda_prefix
from harness import BIN, ROOT, STAP, Guest, Test, guest, new_folder, on_host, shell_code, workload
from unpacked import unpacked

sys.path.append(str(ROOT / "tools/stap-image"))

import stap_image  # noqa: E402

LONG = 1800
COUNTING = """
    global calls, served
    probe syscall.lseek { if (fildes == -7) calls++ }
    probe process("/app").function("serve") { served += $request }
    probe timer.ms(100) { if (!ticks++) println("began") }
    global ticks
    probe end { printdln(" ", calls, served) }"""


def pod(name, requests):
    container = {"name": "app", "image": "localhost/app:1", "imagePullPolicy": "Never", "args": [str(requests)]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
            "spec": {"nodeName": "node", "hostNetwork": True, "containers": [container]}}


class Cluster(Test):
    @classmethod
    def setUpClass(cls):
        # With time counted in instructions, the kubelet's housekeeping cannot take the whole of a slow machine.
        cls.node = Guest("--icount", "--memory", 4096)
        cls.addClassCleanup(cls.node.stop)
        programs = conda_prefix("kubernetes-server=1.34", "kubernetes-node=1.34", "kubernetes-client=1.34", "etcd")
        debian = unpacked("containerd", "runc")
        folder = new_folder()
        (folder / "app.tar").write_bytes(stap_image.image(workload("pod_app.c"), "localhost/app:1", "app"))
        on_host([BIN / "stap-image", folder / "spile.tar"])
        pods = {"apiVersion": "v1", "kind": "List", "items": [pod("chosen", 10), pod("twin", 1000)]}
        (folder / "pods.json").write_text(json.dumps(pods))
        cls.settings = f"""set -e; export HOME=/dev/shm PATH={programs}/bin:{debian}/usr/bin:{debian}/usr/sbin:$PATH
            export KUBECONFIG=/dev/shm/cluster/user.conf SPILE_NAMESPACE=spile
            admin() {{ kubectl --kubeconfig=/dev/shm/cluster/admin.conf "$@"; }}\n"""
        cls.node.run(cls.settings + f"""
            {ROOT}/testsuite/guest/start-cluster {folder}/*.tar
            admin create --validate=false -f {ROOT}/packaging/kubernetes.yaml -f {folder}/pods.json
            admin wait --for=condition=Ready --timeout=5m pod/chosen pod/twin""", timeout=LONG)

    def trace(self, ending):
        stap = shell_code([STAP, "--remote", "k8s://pod/chosen", "-e", COUNTING])
        return self.node.run(self.settings + f"""
            mkfifo /dev/shm/output; {stap} >/dev/shm/output &
            exec </dev/shm/output; rm /dev/shm/output; read -r began
            pkill -USR1 -x app; sleep 3
            {ending}
            admin get pods --all-namespaces --output=name""", timeout=LONG).stdout

    def test_one_pod_is_counted_beside_its_twin_and_no_pod_is_left(self):
        self.assertEqual(self.trace("kill -TERM $!; cat; wait $!"), "10 45\npod/chosen\npod/twin\n")

    def test_no_pod_is_left_after_kill_9(self):
        ending = "kill -KILL $!; admin wait --for=delete --timeout=5m pods -n spile -l spile-run >&2"
        self.assertEqual(self.trace(ending), "pod/chosen\npod/twin\n")


class Nginx(Test):
    CONFIGURATION = """daemon off; master_process off; error_log stderr; pid /nginx.pid; user root; events {}
        http { access_log off; server { listen 127.0.0.1:8080; location / { return 200 hello; } } }"""
    SCRIPT = """
        global requests, stacks, ticks
        probe timer.ms(100) { if (!ticks++) system("touch began") }
        probe process.function("ngx_http_process_request") { requests++ }
        probe process.library("libc.so.6").function("writev") { stacks[sprint_ubacktrace()]++ }
        probe end { println(requests); foreach (count = stack in stacks) printf("%d\\n%s\\n", count, stack) }"""

    def make_bundle(self, nginx):
        folder = new_folder()
        for name, contents in stap_image.root_files(nginx, "nginx").items():
            (folder / "rootfs" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "rootfs" / name).write_bytes(contents)
            (folder / "rootfs" / name).chmod(0o755)
        for name in ("etc", "var/lib/nginx", "var/log/nginx"):
            (folder / "rootfs" / name).mkdir(parents=True)
        for name in ("passwd", "group"):
            shutil.copy(f"/etc/{name}", folder / "rootfs/etc")
        (folder / "rootfs/nginx.conf").write_text(self.CONFIGURATION)
        (folder / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.0", "root": {"path": "rootfs"},
            "process": {"args": ["/nginx", "-c", "/nginx.conf"], "cwd": "/", "user": {"uid": 0, "gid": 0}},
            "mounts": [{"destination": "/proc", "type": "proc"}, {"destination": "/dev", "type": "tmpfs"}],
            "linux": {"namespaces": [{"type": "pid"}, {"type": "mount"}]}}))
        return folder

    def test_its_own_code_and_its_libc_with_named_stacks(self):
        debian = unpacked("nginx", "crun", "libyajl2")
        folder = self.make_bundle(debian / "usr/sbin/nginx")
        crun = f"LD_LIBRARY_PATH={debian}/usr/lib/x86_64-linux-gnu {debian}/usr/bin/crun"
        fetch = "curl -sf http://127.0.0.1:8080/ >/dev/null"
        self.addCleanup(guest.stop)
        guest.run(f"""set -e; mount -t tmpfs none /run; cp -r {folder} /run/web
            {crun} run -d -b /run/web --pid-file /run/web.pid web </dev/null &>/run/web.log
            until {fetch}; do kill -0 $(cat /run/web.pid) || {{ cat /run/web.log; exit 1; }}; sleep 1; done""")
        for choice in "-x $(cat /run/web.pid)", "--container web":
            with self.subTest(choice):
                output = guest.run(f"""{shell_code([STAP, "-e", self.SCRIPT])} {choice} &
                    until [ -e began ]; do kill -0 $! || exit; sleep 0.5; done
                    for _ in 1 2 3; do {fetch}; done; kill $!; wait $!""", timeout=LONG).stdout
                self.assertEqual(output.split()[:2], ["3", "3"])
                names = ["writev", "ngx_writev", "ngx_http_core_run_phases", "ngx_single_process_cycle", "main"]
                self.assertEqual([name for name in re.findall(r"(?m)^(\w+)\+0x", output) if name in names], names)
