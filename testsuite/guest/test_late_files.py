"""Probes on what does not exist when the script is compiled, and values that SystemTap 5 added."""

from harness import Test, guest, new_folder, workload


class LateFiles(Test):
    def test_a_program_and_a_module_that_come_later(self):
        result = guest.stap("""
            probe process("/opt/later/server").begin { println("begin ", execname()) }
            probe process("/opt/later/server").end { println("end ", execname()) }
            probe kprobe.module("/opt/later/dummy.ko").function("dummy_setup") { hits++ }
            global hits
            probe end { println(hits > 0) }
            """, "-w", command="""
            mkdir -p /opt/later; cp /bin/true /opt/later/server; /opt/later/server; /bin/true; rm -r /opt/later
            modprobe dummy numdummies=0
            for n in 1 2 3 4 5; do sleep 0.5; ip link add later type dummy; ip link delete later; done; rmmod dummy""")
        self.assertEqual(result.stdout, "begin server\nend server\n1\n")


class Values(Test):
    def test_enumerators_and_raw_values_of_a_program(self):
        source = new_folder() / "levels.c"
        source.write_text("""
            enum level { LOW = -1, HIGH = 7 };
            volatile enum level now = HIGH;
            int main(int count, char** words) { return now - 7; }""")
        program = workload(source)
        result = guest.stap(f"""
            probe process("{program}").function("main") {{
              printdln(" ", $LOW, $HIGH, @defined($MIDDLE), @uderef(4, &$now), @uregister(5), probe_type())
            }}
            probe kernel.function("do_exit") {{
              if (execname() == "levels") printdln(" ", $PIDTYPE_SID, probe_type(), is_return())
            }}
            probe kernel.trace("sched_process_exit") {{
              if (execname() == "levels") try {{ print(register("rax")) }} catch {{ println(probe_type()) }}
            }}""", command=[program, "a", "b"])
        self.assertEqual(result.stdout, "-1 7 0 7 3 uprobe\n3 kprobe 0\ntracepoint\n")
