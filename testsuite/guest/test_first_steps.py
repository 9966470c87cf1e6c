"""The smallest things that a new user tries."""

import re
import shlex

from harness import ROOT, STAP, Test, guest, new_folder, on_host, release


class FirstSteps(Test):
    def test_an_ordinary_user_needs_no_kernel_files(self):
        # The guest's changes of mode vanish with it. They let the user reach a build in a private folder.
        way_in = shlex.join(map(str, {*STAP.parents, ROOT, *ROOT.parents}))
        result = guest.run(["unshare", "--mount", "bash", "-ec", f"""
            for folder in /boot /lib/modules /usr/lib/debug /usr/src /sys/kernel; do
              [ ! -d $folder ] || mount -t tmpfs none $folder
            done
            find {way_in} -maxdepth 0 ! -perm -o+x -exec chmod o+x {{}} +
            cd /
            exec setpriv --reuid=65534 --regid=65534 --clear-groups env -i "$@"
            """, "bash", STAP, "-e", 'probe begin { println("hi"); exit() }'])
        self.assertEqual((result.stdout, result.stderr), ("hi\n", ""))

    def test_a_local_variable_at_a_line(self):
        # Lines move between kernels, so ask which ones have vfs_read's `ret`. At the last that runs,
        # it is the size of the file, which no argument holds.
        listing = on_host([STAP, "-r", release(), "-L", 'kernel.statement("vfs_read@fs/read_write.c:*")'])
        lines = sorted(set(re.findall(r'read_write\.c:(\d+)"\).* \$ret:', listing.stdout)), key=int)
        self.assertTrue(lines, listing.stdout)
        points = ", ".join(f'kernel.statement("*@fs/read_write.c:{line}")' for line in lines)
        data = new_folder() / "data"
        data.write_bytes(bytes(1234))
        reader = ["dd", f"if={data}", "of=/dev/null", "bs=4321", "count=1"]
        result = guest.stap(f"""
            global inside, last
            probe kernel.function("vfs_read") {{ if (pid() == target()) inside = $count == 4321 }}
            probe {points} {{ if (pid() == target() && inside) last = $ret }}
            probe end {{ println(last) }}""", command=reader)
        self.assertEqual(result.stdout, "1234\n")
