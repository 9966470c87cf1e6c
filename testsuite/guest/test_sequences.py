"""Strings and lists read as their contents. long_languages.py has Rust's and Go's."""

from harness import Test, guest, workload

OWNER = "an owner whose name is not short"


def check_sequences(test, program, function):
    result = guest.stap(f"""
        probe process("{program}").function("{function}") {{
          printdln("|", $name . "!", $name == "first", $order->owner, $order->owner->text, $words[0], $words[1])
          printdln("|", $words->length, $order->sizes->length, $order->sizes[19], isinstr($$parms, "name=\\"first\\""))
          printdln("|", $words$, $order$, $order$$)
          try {{ println($order->sizes[20]) }} catch (message) {{ println(message) }}
        }}""", command=[program])
    sizes = ", ".join(str(-size) for size in range(16))
    test.assertEqual(result.stdout.splitlines(), [
        f'first!|1|{OWNER}|{OWNER}|a"b|', "2|20|-19|1",
        f'["a\\"b", ""]|{{.owner="{OWNER}", .sizes=[...]}}|{{.owner="{OWNER}", .sizes=[{sizes}, ...]}}',
        "the index is outside $order"])


class Sequences(Test):
    def test_those_of_cxx(self):
        check_sequences(self, workload("sequences.cpp", "-std=c++17", "-O0", compiler="g++"), "take")
