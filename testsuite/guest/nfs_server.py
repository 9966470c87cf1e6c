"""An NFS server in a guest, which exports /export over loopback."""

from harness import Guest, new_folder, on_host

PACKAGES = "nfs-kernel-server nfs-common rpcbind libtirpc3 libwrap0 libevent-core-2.1-7 libkeyutils1".split()

SERVE = """set -e
for package in *.deb; do dpkg-deb --fsys-tarfile $package | tar -x --keep-directory-symlink -C /; done
modprobe -a nfsd nfsv3 nfsv4
useradd --system _rpc || true
mkdir -p /export /mounted /var/lib/nfs/v4recovery /run/rpcbind; touch /var/lib/nfs/{etab,rmtab}
mount -t tmpfs none /export; mount -t nfsd none /proc/fs/nfsd
rpcbind; exportfs -o rw,fsid=0,no_root_squash,no_subtree_check 127.0.0.1:/export; rpc.mountd
rpc.nfsd --grace-time 10 --lease-time 10 2"""


def start_nfs_server(guest: Guest) -> None:
    folder = new_folder()
    # Unpacked in the guest rather than installed, which would start servers on this machine.
    on_host(["apt-get", "download", *PACKAGES], cwd=folder)
    guest.run(f"cd {folder}; ({SERVE}) </dev/null &>/tmp/log || {{ cat /tmp/log; exit 1; }}")
