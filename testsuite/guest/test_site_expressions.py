"""Expressions whose meaning depends on the site: @entry, @defined and automatic casts."""

from harness import Test, guest, workload


def trace(script, *options):
    program = workload("nested_calls.c", "-O0", "-pthread")
    return guest.stap(script.replace("PROGRAM", f'process("{program}")'), *options, command=[program]).stdout


class SiteExpressions(Test):
    def test_entries_pair_with_their_returns_in_each_thread(self):
        output = trace("""
            global seen
            probe PROGRAM.function("sum").return {
              seen[@entry($depth), @entry(sprint($list != 0)), $return, @entry(tid()) == tid(), $depth]++
            }
            probe end { foreach (n = [d+, l, r, t, i] in seen) printdln(" ", d, l, r, t, i, n) }""")
        self.assertEqual(output, "0 1 321 1 0 2\n1 1 320 1 1 2\n2 1 300 1 2 2\n3 0 0 1 3 2\n")

    def test_each_site_takes_its_own_branch_also_in_a_function(self):
        output = trace("""
            function amount() { return @defined($size) ? $size : @defined($length) ? $length : -1 }
            probe taking = PROGRAM.function("take_*") { unused = $no_such_variable }
            probe taking { printdln(" ", ppfunc(), amount(), @defined($size)) }""")
        self.assertEqual(output, "take_size 7 1\ntake_length 9 0\ntake_nothing -1 0\n")

    def test_types_follow_pointers_through_variables_and_functions(self):
        output = trace("""
            global head
            function following(node) { return node->next }
            probe PROGRAM.function("sum") {
              if ($depth != 0 || tid() != pid()) next
              head = $list
              for (p = $list; p; p = p->next) printf("%d %s,", p->value, @enumname(p->colour))
              println(following(head)->value, " ", @enum("green"))
            }""")
        self.assertEqual(output, "1 red,20 green,300 red,20 5\n")

    def test_skip_badvars_reads_zero(self):
        output = trace("""
            probe PROGRAM.function("sum") {
              if ($depth == 3 && tid() == pid()) printdln(" ", $missing, $list->value, $depth)
            }""", "--skip-badvars")
        self.assertEqual(output, "0 0 3\n")
