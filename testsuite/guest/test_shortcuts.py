"""Short handlers do the usual cases in place. Each unusual case beside those must still give the right answer."""

import collections
import random
import re

from harness import STAPRUN, Test, bundle, guest, new_folder, parallel_guest, shell_code, workload
from processors import PROCESSOR

# Emulation makes handlers slow enough to look like an overload.
BUSY = "-DSTP_NO_OVERLOAD"
# The command passes a number in `offset`, and what to do with it in `whence`.
STEP = "probe step = syscall.lseek { if (fildes != -7) next }\n"


def steps(pairs):
    listing = new_folder() / "steps"
    listing.write_text("".join(f"{number} {action}\n" for number, action in pairs))
    return ["perl", "-ane", f"syscall({PROCESSOR.lseek}, -7, $F[0] + 0, $F[1] + 0)", listing]


class Loads(Test):
    def test_zeros_and_faults_are_told_apart(self):
        result = guest.stap("""
            probe kernel.function("vfs_read") {
              if (pid() != target() || $count != 3) next
              printdln(" ", task_current()->ptrace, $file->f_inode->i_size, $file->f_inode->i_rdev)
            }
            probe kernel.function("vfs_read") {
              if (pid() != target() || $count != 3) next
              try { println(task_current()->vfork_done->done) } catch { println("null") }
            }
            probe kernel.function("vfs_read") {
              if (pid() != target() || $count != 3) next
              try { println(kernel_long(0xffff800000001000 - $count + 3)) } catch { println("wild") }
            }""", command="dd if=/dev/zero of=/dev/null bs=3 count=1".split())
        self.assertEqual(result.stdout, f"0 0 {1 << 20 | 5}\nnull\nwild\n")

    def test_a_user_address_is_not_the_kernels(self):
        result = guest.stap(f"""
            probe process("{workload("crowd.c")}").function("main") {{
              try {{ println(kernel_long($argv)) }} catch {{ println("refused") }}
            }}
            probe process("{workload("crowd.c")}").function("main") {{
              try {{
                println(@choose_defined(task_current()->robust_list->futex_offset,
                                        task_current()->futex->robust_list->futex_offset))
              }} catch {{ println("refused") }}
            }}""", command=[workload("crowd.c"), "calls", 1, 1])
        self.assertEqual(result.stdout, "refused\nrefused\n")

    def test_names_of_every_length_through_an_argument(self):
        names = ["abcdefghijklmnop"[:length] for length in range(1, 17)]
        result = guest.stap("""
            probe kernel.trace("sched_process_exit") {
              if ($p->real_parent->tgid == target()) printdln(" ", kernel_string($p->comm), task_execname($p))
            }""", command=["bash", "-c", f"for name in {' '.join(names)}; do (printf $name >/proc/self/comm); done; :"])
        self.assertEqual(result.stdout.splitlines(), [f"{name[:15]} {name[:15]}" for name in names])


class Arrays(Test):
    SCRIPT = STEP + """
        global held[SIZE]
        probe step { if (whence == 0) held[offset] += offset + 1 }
        probe step { if (whence == 1) delete held[offset] }
        probe step { if (whence == 2) printdln(" ", offset in held, held[offset]) }
        probe end, error { for (key = 0; key < 40; key++) if (key in held) printdln(":", key, held[key]) }"""

    def test_keys_that_come_and_go_match_a_dictionary(self):
        chance, model, pairs, expected = random.Random(1), {}, [], []
        while len(pairs) < 3000:
            key, action = chance.randrange(40), chance.randrange(3)
            if action == 0 and key not in model and len(model) == 12:
                continue
            pairs.append((key, action))
            if action == 0:
                model[key] = model.get(key, 0) + key + 1
            elif action == 1:
                model.pop(key, None)
            else:
                expected.append(f"{int(key in model)} {model.get(key, 0)}")
        result = guest.stap(self.SCRIPT.replace("SIZE", "12"), BUSY, command=steps(pairs))
        self.assertEqual(result.stdout.splitlines(), expected + [f"{key}:{model[key]}" for key in sorted(model)])

    def test_a_deleted_key_needs_room_to_come_back(self):
        pairs = [(1, 0), (2, 0), (1, 1), (3, 0), (1, 2), (1, 0)]
        result = guest.stap(self.SCRIPT.replace("SIZE", "2"), command=steps(pairs), status=1)
        self.assertEqual(result.stdout, "0 0\n2:3\n3:4\n")
        self.assertIn("Array overflow, check size limit (2)", result.stderr)

    def test_the_buckets_on_both_sides_of_every_power_of_two(self):
        numbers = [0, *(sign * ((1 << bit) + near) for bit in range(62) for near in (-1, 0, 1) for sign in (1, -1))]
        result = guest.stap(STEP + """
            global all, by_key
            probe step { all <<< offset }
            probe step { by_key[whence] <<< offset }
            probe end {
              foreach (bucket in @hist_log(all))
                printdln(" ", bucket, @hist_log(all)[bucket], @hist_log(by_key[0])[bucket])
            }""", BUSY, command=steps((number, 0) for number in numbers))
        # The bucket of 0 is in the middle of 128.
        counts = collections.Counter(64 + number.bit_length() * (1 if number > 0 else -1) for number in numbers)
        self.assertEqual(result.stdout.splitlines(), [f"{at} {counts[at]} {counts[at]}" for at in range(128)])


class Output(Test):
    def test_single_lines_arrive_whole_or_are_counted(self):
        # The reader starts only when the workload is over, so the buffer must overflow.
        command = shell_code([workload("busy_readers.c"), 2, 60000]) + "; touch fired"
        script = bundle("""probe kernel.function("vfs_read") {
                             if ($count == 1 && execname() == "busy_readers") printf("%s %60d\\n", execname(), $count)
                           }""", BUSY)
        result = parallel_guest.run(f"""
            set -o pipefail
            {shell_code([STAPRUN, "-b", 1, "-c", command, script])} |
              {{ until [ -e fired ]; do sleep 0.2; done; uniq -c; }}""")
        arrived, *line = result.stdout.split()
        lost = sum(map(int, re.findall(r"lost the output of (\d+) hits", result.stderr)))
        self.assertEqual((line, int(arrived) + lost), (["busy_readers", "1"], 120000))
        self.assertGreater(lost, 0)
