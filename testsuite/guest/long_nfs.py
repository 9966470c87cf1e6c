"""The aliases of NFS and Sun RPC, in a guest that mounts its own export over loopback."""

from harness import Guest
from nfs_server import start_nfs_server
from subsystems import Event, EventTest, script_of

WORK = """set -e
head -c 4096 /dev/zero >/export/old
mount.nfs 127.0.0.1:EXPORT /mounted -o vers=VERSION,nolock,rsize=65536,wsize=32768
dd if=/dev/zero of=/mounted/new bs=700 count=1 seek=2 conv=fsync status=none
echo "= ino $(stat -c %i /mounted/new)"; echo "= old $(stat -c %i /mounted/old)"
dd if=/mounted/old of=/dev/null bs=4097 count=1 status=none
perl -e 'open F, "</mounted/old"; sysseek F, 77, 0; flock F, 1; fcntl F, 6, $lock = pack("ssx4qqix4", 0, 0, 10, 20, 0)'
mv /mounted/new /mounted/newer; rm /mounted/newer /export/old; mkdir /mounted/folder; rmdir /mounted/folder
test ! -e /mounted/absent
umount /mounted"""

SERVER = "server_ip, prot, version"
REQUEST = 'substr(client_ip, 0, 10), proto, version, uid'


def events(version):
    server, request = f"127.0.0.1 6 {version}", f"127.0.0.1: 6 {version} 0"
    every_version = [
        ("nfs.fop.open", "file_name, ino, i_size", "old {old} 4096"),
        ("nfs.fop.write_iter", "file_name, ino, count, pos", "new {ino} 700 1400"),
        ("nfs.fop.open", 'NFS_I($inode)->vfs_inode->i_ino, NFS_SERVER($inode)->wsize', "{old} 32768"),
        ("nfs.fop.write_iter.return", "retstr", "700"),
        ("nfs.fop.read_iter", "file_name, count, pos", "old 4097 0"),
        ("nfs.fop.fsync", "ino, ndirty", "{ino} 1"),
        ("nfs.fop.llseek", "offset, whence_str", "77 SEEK_SET"),
        ("nfs.fop.release", "ino, mode & 3", "{ino} 3"),
        ("nfs.aop.write_begin", "ino, page_index, offset, to, wsize, wpages", "{ino} 0 1400 2100 32768 8"),
        ("nfs.aop.write_end", "ino, size", "{ino} 700"),
        ("nfs.aop.writepages", "ino, i_size", "{ino} 2100"),
        ("nfs.aop.readahead", "ino, nr_pages, rsize, rpages", "{old} 1 65536 16"),
        ("nfs.proc.lookup", f"{SERVER}, filename, name_len", f"{server} newer 5"),
        ("nfs.proc.read_setup", f"{SERVER}, count, offset", f"{server} 4096 0"),
        ("nfs.proc.read_done", "status >= 0, count", "1 4096"),
        ("nfs.proc.write_setup", f"{SERVER}, offset + count", f"{server} 2100"),
        ("nfs.proc.write_done", "name, status >= 0", f"nfs.proc{version}.write_done 1"),
        ("nfs.proc.rename_setup", "old_name, new_name, new_filelen, old_fh == new_fh", "new newer 5 1"),
        ("nfs.proc.rename_done", "status >= 0, old_fh == new_fh", "1 1"),
        ("nfs.proc.remove", "filename, filelen", "newer 5"),
        ("nfs.proc.release", 'filename, @cast(NFS_PROTO($filp->f_inode), "nfs_rpc_ops", "nfs")->version',
         f"old {version}"),
        ("nfsd.proc.read", f"{REQUEST}, offset, size, vlen", f"{request} 0 4096 1"),
        ("nfsd.proc.write", f"{REQUEST}, offset + size", f"{request} 2100"),
        ("nfsd.proc.lookup.return", "retstr", "2(NFSERR_NOENT)"),
        ("nfsd.proc.rename", "filename, tname", "new newer"),
        ("nfsd.proc.remove", "filename", "newer"),
        ("nfsd.dispatch", "prog, version, addr_from_rqst_str($rqstp) == client_ip", f"100003 {version} 1"),
        ("nfsd.lookup", "filename, ip_ntop(addr_from_rqst($rqstp)), nfsderror(htonl(2))",
         "newer 127.0.0.1 2(NFSERR_NOENT)"),
        ("nfsd.read", "offset, size", "0 4096"),
        ("nfsd.read", r'fh =~ "^[0-9]+:( [0-9a-f]{8}){6}$", strtol(fh, 10) == $fhp->fh_handle->fh_size', "1 1"),
        ("nfs.fop.lock", "fl_type, fl_start, fl_end, kernel_string(s_id) == sprintf(\"0:%d\", MINOR(dev))",
         "0 10 29 1"),
        ("nfs.fop.read_iter.return", "size, units", "4096 bytes"),
        ("nfs.aop.write_begin", "pos, count", "1400 700"),
        ("nfs.proc.read_setup", "__inode_ino(inode), get_ip_from_client(client), get_prot_from_client(client)",
         "{old} 127.0.0.1 6"),
        ("nfs.proc.read_done", "get_ip($task), get_prot($task)", "127.0.0.1 6"),
        ("nfs.proc.lookup.return", "version", str(version)),
        ("sunrpc.clnt.shutdown_client", "vers_from_prog($clnt->cl_program, vers), vers_from_prog(0, 0), "
         "tasks_from_clnt($clnt), clones_from_clnt($clnt) > 0", f"{version} 0 0 1"),
        ("nfsd.write", "offset + size, d_name(@cast(file, \"file\", \"kernel\")->f_path->dentry)", "2100 new"),
        ("nfsd.unlink", "filename", "folder"),
        ("nfsd.rename", "filename, tname", "new newer"),
        ("nfsd.close", "filename", "old"),
        ("sunrpc.clnt.create_client", "servername, progname, prog, vers, prot", f"127.0.0.1 nfs 100003 {version} 6"),
        ("sunrpc.clnt.shutdown_client", "progname, vers, port, tasks", f"nfs {version} 2049 0"),
        ("sunrpc.sched.execute", "prog, vers, prot", f"100003 {version} 6"),
        ("sunrpc.svc.send", "sv_name, sv_nrthreads, ip_ntop(peer_ip), rq_prog, rq_vers, rq_prot",
         f"nfsd 2 127.0.0.1 100003 {version} 6"),
    ]
    # The procedures' numbers are those of RFC 1813.
    version_3 = [
        ("nfs.proc.open", "filename, flag & 3", "new 2"),
        ("nfs.proc3.create", "filename, mode & 0777", f"new {0o666}"),  # before the umask is applied
        ("nfsd.createv3", "filename, nfs3_cmode(createmode), iap_mode & 0777", f"new NFS3_CREATE_UNCHECKED {0o644}"),
        ("nfsd.create", "filename, type", f"folder {0o40000}"),
        ("sunrpc.clnt.call_sync", "procname, proc, port", "MKDIR 9 2049"),
        ("sunrpc.clnt.call_sync", "proc_from_msg($msg), prog_from_clnt($clnt), vers_from_clnt($clnt), "
         "prot_from_clnt($clnt), port_from_clnt($clnt), port_from_xprt($clnt->cl_xprt), xid_from_clnt($clnt) == xid",
         "9 100003 3 6 2049 2049 1"),
    ]
    return [Event(alias, "1", values, expected)
            for alias, values, expected in every_version + (version_3 if version == 3 else [])]


class Nfs(EventTest):
    def test_versions_3_and_4(self):
        guest = Guest()
        self.addCleanup(guest.stop)
        start_nfs_server(guest)
        for version, export in ((3, "/export"), (4, "/")):
            work = WORK.replace("EXPORT", export).replace("VERSION", str(version))
            self.check(events(version), guest.stap(script_of(events(version)), "-w", command=["sh", "-c", work]))
