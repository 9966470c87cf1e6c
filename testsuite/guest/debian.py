"""A real Debian system with systemd and sshd, in a folder, for the long tests. Making one takes root."""

import functools
import shlex
import shutil
import socket
import time
from pathlib import Path
from typing import Optional

from harness import BIN, Command, Result, kernel_file, new_folder, on_host, shell_code
from whole_machine import BOOT_TIMEOUT, Machine, make_disk

SUITE = "bookworm"
PACKAGES = (
    "systemd,systemd-sysv,udev,kmod,e2fsprogs,zstd,initramfs-tools,dracut-core,openssh-server,procps,"
    "libbpf1,libncursesw6,libdw1"
)
NETWORK = "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\n"  # as QEMU's user network expects


def bootstrap(suite: str, tree: Path, *options: str) -> None:
    """The mirror is the one that apt uses."""
    wanted = ["Origin: Debian", f"Codename: {SUITE}"]
    mirror = on_host(["apt-get", "indextargets", "--format", "$(REPO_URI)", *wanted]).stdout.split()[0]
    on_host(["unshare", "--mount", "debootstrap", "--variant=minbase", *options, suite, tree, mirror], timeout=3600)


@functools.cache
def base_tree() -> Path:
    """Kept in the build folder, as it takes minutes to make."""
    tree = BIN.parent / "debian"
    if not tree.exists():
        partial = tree.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        bootstrap(SUITE, partial, f"--include={PACKAGES}")
        shutil.rmtree(partial / "var/cache/apt")
        partial.rename(tree)
    return tree


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return int(holder.getsockname()[1])


class Debian:
    """A copy of the tree with one kernel and Spile's runtime, but no compiler."""

    def __init__(self, release: str) -> None:
        self.release = release
        self._folder = new_folder()
        self.root = self._folder / "root"
        self.image = self.root / f"boot/initrd.img-{release}"
        self.port = free_port()
        on_host(["cp", "-a", base_tree(), self.root])
        (self.root / "usr/lib/modules").mkdir(exist_ok=True)
        on_host(["cp", "-a", kernel_file("/lib/modules/{}", release), self.root / "usr/lib/modules"])
        shutil.copy(kernel_file("/boot/config-{}", release), self.root / "boot")
        on_host(["cmake", "--install", BIN.parent, "--component", "runtime", "--prefix", self.root / "usr"])
        self.write("etc/fstab", "/dev/nvme0n1 / ext4 defaults 0 0\n")
        self.write("etc/initramfs-tools/conf.d/small", "MODULES=list\nCOMPRESSLEVEL=1\nRESUME=none\n")
        self.write("etc/dracut.conf.d/small.conf", 'omit_dracutmodules+=" kernel-modules "\n')
        self.write("etc/systemd/network/guest.network", NETWORK)
        self.inside("systemctl enable systemd-networkd")
        self.inside("systemctl mask getty.target apt-daily.timer apt-daily-upgrade.timer e2scrub_reap")
        self._admit_ssh()

    def write(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def inside(self, command: Command, status: Optional[int] = 0) -> Result:
        """Runs a command on this machine, with the tree as its root. It must not load probes."""
        root, code = shlex.quote(str(self.root)), shlex.quote(shell_code(command))
        enter = f"mount -t proc proc {root}/proc && exec chroot {root} /usr/bin/env -u TMPDIR sh -c {code}"
        return on_host(["unshare", "--mount", "sh", "-c", enter], status, timeout=BOOT_TIMEOUT)

    def boot(self, arguments: str = "") -> Machine:
        """The guest's only link is its sshd's port, on this machine's loopback."""
        self.disk = make_disk(self.root, "2G")
        network = f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-:22"
        patient = f"systemd.default_timeout_start_sec={BOOT_TIMEOUT:.0f} {arguments}"
        self.machine = Machine(self.image, self.disk, patient, ["-nic", network], self.release)
        return self.machine

    def await_boot(self) -> str:
        """Gives systemd's verdict on the system."""
        deadline = time.monotonic() + BOOT_TIMEOUT
        while self.machine.is_running() and time.monotonic() < deadline:
            if state := self.ssh("systemctl is-system-running --wait", status=None).stdout.strip():
                return state
            time.sleep(2)
        raise AssertionError(f"the machine did not come up\n{self.machine.console()[-6000:]}")

    def ssh(self, command: Command, status: Optional[int] = 0) -> Result:
        client = ["ssh", "-F", str(self._folder / "ssh_config"), self.name, shell_code(command)]
        return on_host(client, status, timeout=BOOT_TIMEOUT)

    def power_off(self) -> None:
        self.ssh("systemctl poweroff", status=None)
        self.machine.await_power_off()

    def _admit_ssh(self) -> None:
        key, known = self._folder / "key", self._folder / "known_hosts"
        on_host(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
        self.write("root/.ssh/authorized_keys", key.with_suffix(".pub").read_text())
        self.name = f"guest{self.port}"
        known.write_text(f"{self.name} {(self.root / 'etc/ssh/ssh_host_ed25519_key.pub').read_text()}")
        self.ssh_config = (
            f"Host {self.name}\nHostName 127.0.0.1\nPort {self.port}\nUser root\nHostKeyAlias {self.name}\n"
            f"IdentityFile {key}\nIdentityAgent none\nUserKnownHostsFile {known}\nBatchMode yes\n"
            "KexAlgorithms curve25519-sha256\nConnectTimeout 60\n"
        )
        (self._folder / "ssh_config").write_text(self.ssh_config)
