"""What users stored with an earlier release still runs. command_line/test_releases.py has what needs no kernel."""

from harness import BIN, STAPRUN, Test, guest, shell_code
from stored_releases import PROGRAM_FOLDER, for_any_kernel, stored


class Releases(Test):
    def test_the_language_in_the_kernel(self):
        for path in stored("in_kernel/*.ko"):
            with self.subTest(path=path):
                result = guest.run([STAPRUN, "-v", for_any_kernel(path)])
                self.assertEqual(result.stdout_bytes, path.with_suffix(".out").read_bytes())
                self.assertIn("BPF, triggered", result.stderr)

    def test_shared_globals_and_stacks(self):
        program = PROGRAM_FOLDER / "known_calls"
        for path in stored("events/*.ko"):
            with self.subTest(path=path):
                guest.run(["install", "-D", path.parent / program.name, program])
                result = guest.run([STAPRUN, "-c", program, for_any_kernel(path)])
                self.assertEqual((result.stdout, result.stderr), (path.with_suffix(".out").read_text(), ""))

    def test_what_stap_onboot_installed_is_listed_and_starts(self):
        for state in stored("onboot/*"):
            result = guest.run(["unshare", "-m", "bash", "-ec", f"""
                mkdir -p /var/lib/spile/onboot /usr/lib/spile-onboot /var/log/spile
                for folder in /var/lib/spile/onboot /usr/lib/spile-onboot /var/log/spile; do
                  mount -t tmpfs none $folder
                done
                {shell_code(["cp", "-r", state, "/var/lib/spile/onboot"])}
                {shell_code([BIN / "stap-onboot", "--list"])}
                cp /var/lib/spile/onboot/*/payload/* /usr/lib/spile-onboot
                {shell_code(["ln", "-s", STAPRUN, "/usr/lib/spile-onboot"])}
                /usr/lib/spile-onboot/start
                # The log is written only once a boot has left its initramfs, so this asks for the output.
                {shell_code([STAPRUN, "-A", "greeting"])}"""])
            listed = f"{state.name}: --time-limit 60 -o /var/log/spile/greeting.log greeting.ko label=two words"
            self.assertEqual(result.stdout.splitlines(), [listed, "two words"])
