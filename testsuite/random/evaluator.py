"""Works out what a script of `begin` probes prints, straight from its text.

It shares nothing with Spile, so it finds what the executors cannot: a fault in the front end or in a pass.
"""

import operator
import re
import statistics
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Callable, Iterator, Optional

from printing import Histogram, printf
from script_reader import Foreach, Node, Reader, Routine

Key = tuple[Any, ...]
Place = tuple[str, Key]  # a variable's name, and its keys if it is an array

THREAD_ID = 4242  # the programs use tid() only as a key
LARGEST = 2**63 - 1


class ScriptError(Exception):
    pass


@dataclass
class Leave(Exception):
    word: str  # break, continue, next or return
    value: Any


def wrap(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def divide(left: int, right: int) -> int:
    if right == 0:
        raise ScriptError("division by 0")
    return int(Fraction(left, right))


def variance(samples: list[int]) -> int:
    return min(int(statistics.variance(map(Fraction, samples))), LARGEST) if len(samples) > 1 else 0


COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
               ">=": operator.ge}
ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "/": divide, "%": lambda a, b: a - divide(a, b) * b,
    "<<": lambda a, b: a << b % 64, ">>": lambda a, b: a >> b % 64, ">>>": lambda a, b: a % 2**64 >> b % 64,
}
EXTRACTORS: dict[str, Callable[[list[int]], int]] = {
    "@count": len, "@sum": lambda samples: wrap(sum(samples)), "@min": min, "@max": max,
    "@avg": lambda samples: divide(wrap(sum(samples)), len(samples)), "@variance": variance,
}


def nodes(part: Any) -> Iterator[Node]:
    if isinstance(part, tuple):
        yield part
    if isinstance(part, (tuple, list, Foreach)):
        for each in vars(part).values() if isinstance(part, Foreach) else part:
            yield from nodes(each)


class Evaluator:
    def __init__(self, text: str, limits: dict[str, int]) -> None:
        self.script = Reader(text).script()
        self.limits = limits
        self.output = ""
        self.errors: list[str] = []  # those that nothing caught
        self.arrays: dict[str, dict[Key, Any]] = {name: {} for name in self.script.globals}  # a scalar's key is ()
        self.global_types: dict[str, str] = {}
        self.routine = Routine(())
        self.locals: dict[str, dict[Key, Any]] = {}
        self.depth = 0
        self.match: Optional[re.Match[str]] = None

    def run(self) -> "Evaluator":
        self.infer_types()
        for name, declaration in self.script.globals.items():
            if declaration.initial:
                self.store((name, ()), self.value(declaration.initial))
        for _, probe in sorted(self.script.probes, key=operator.itemgetter(0)):
            try:
                self.enter(probe, [])
            except ScriptError as error:
                self.errors.append(str(error))
        return self

    # Types matter only for what a variable starts as, and for the order in which operands are evaluated.

    def types_for(self, name: str) -> dict[str, str]:
        return self.global_types if name in self.arrays else self.routine.types

    def is_string(self, node: Node) -> bool:
        match node:
            case ("literal", value):
                return isinstance(value, str)
            case ("variable", name, _):
                return self.types_for(name).get(name) == "string"
            case ("assign", _, inner, _) | ("choice", _, inner, _):
                return self.is_string(inner)
            case ("call", name, _) if name in self.script.functions:
                return self.script.functions[name].types.get("") == "string"
            case ("call", name, _):
                return bool(name.startswith("sprint") or name in ("substr", "matched"))
        return node[:2] == ("binary", ".")

    def infer_types(self) -> None:
        routines = [*self.script.functions.values(), *(probe for _, probe in self.script.probes)]
        for self.routine in routines * 2:
            for node in nodes(self.routine.body):
                match node:
                    case ("assign", "<<<", target, _):
                        self.global_types[target[1]] = "stats"
                    case ("assign", _, target, value) if self.is_string(value):
                        self.types_for(target[1])[target[1]] = "string"
                    case ("leave", "return", value) if self.is_string(value):
                        self.routine.types[""] = "string"

    # Variables.

    def table(self, name: str) -> dict[Key, Any]:
        return self.arrays[name] if name in self.arrays else self.locals.setdefault(name, {})

    def place(self, node: Node) -> Place:
        return node[1], tuple(map(self.value, node[2]))

    def load(self, place: Place) -> Any:
        name, key = place
        return self.table(name).get(key, {"string": "", "stats": []}.get(self.types_for(name).get(name, ""), 0))

    def store(self, place: Place, value: Any) -> Any:
        name, key = place
        table, declaration = self.table(name), self.script.globals.get(name)
        if declaration and declaration.size and key not in table and len(table) == declaration.size:
            if not declaration.wraps:
                raise ScriptError(f"Array overflow, check size limit ({declaration.size})")
            del table[next(iter(table))]
        table[key] = value
        if isinstance(value, str):
            self.types_for(name)[name] = "string"
        return value

    def matching(self, name: str, pattern: list[Node]) -> list[Key]:
        wanted = list(map(self.value, pattern))
        return [key for key in self.table(name) if all(each in (None, part) for each, part in zip(wanted, key))]

    def cut(self, text: str) -> str:
        return text.partition("\0")[0][:self.limits.get("MAXSTRINGLEN", 512) - 1]

    # Statements.

    def enter(self, routine: Routine, arguments: list[Any]) -> Any:
        caller = self.routine, self.locals
        self.routine, self.locals = routine, {name: {(): value} for name, value in zip(routine.parameters, arguments)}
        try:
            self.execute(routine.body)
            return self.load(("", ()))
        except Leave as leave:
            return leave.value
        finally:
            self.routine, self.locals = caller

    def execute(self, node: Node) -> None:
        match node:
            case ("block", statements):
                for statement in statements:
                    self.execute(statement)
            case ("evaluate", expression):
                self.value(expression)
            case ("if", condition, then, otherwise):
                self.execute(then if self.value(condition) else otherwise)
            case ("for", start, condition, step, body):
                self.value(start)
                while self.value(condition) and self.turn(body):
                    self.value(step)
            case ("foreach", loop, body):
                self.foreach(loop, body)
            case ("try", body, message, handler):
                try:
                    self.execute(body)
                except ScriptError as error:
                    if message:
                        self.store(self.place(message), self.cut(str(error)))
                    self.execute(handler)
            case ("delete", target):
                for key in self.matching(*target[1:]):
                    del self.table(target[1])[key]
            case ("leave", word, value):
                raise Leave(word, self.value(value))
            case _:
                raise NotImplementedError(node)

    def turn(self, body: Node) -> bool:
        """Gives whether the loop goes on."""
        try:
            self.execute(body)
        except Leave as leave:
            if leave.word not in ("break", "continue"):
                raise
            return leave.word == "continue"
        return True

    def foreach(self, loop: Foreach, body: Node) -> None:
        if loop.source[0] == "call":
            # Only an element must have samples.
            counts = self.histogram(loop.source, may_be_empty=not loop.source[2][0][2]).counts
            table: dict[Key, Any] = {(index,): count for index, count in enumerate(counts)}
        limit = max(self.value(loop.limit), 0) if loop.limit else None
        wanted = set(self.matching(loop.source[1], loop.pattern)) if loop.pattern else None
        if loop.source[0] == "variable":
            table = self.arrays[loop.source[1]] = self.in_order(self.table(loop.source[1]), loop)
        # An element outside the pattern uses up the limit too.
        for key, value in list(table.items())[:limit]:
            if wanted is not None and key not in wanted:
                continue
            for name, part in [*zip(loop.keys, key), *([(loop.value, value)] if loop.value else [])]:
                self.store((name, ()), part)
            if not self.turn(body):
                break

    @staticmethod
    def in_order(table: dict[Key, Any], loop: Foreach) -> dict[Key, Any]:
        def rank(item: tuple[Key, Any]) -> Any:
            key, value = item
            if isinstance(loop.sort_by, int):
                return key[loop.sort_by]
            return EXTRACTORS[loop.sort_by or "@count"](value) if isinstance(value, list) else value

        return table if loop.sort_by is None else dict(sorted(table.items(), key=rank, reverse=loop.descending))

    # Expressions.

    def value(self, node: Node) -> Any:
        match node:
            case ("literal", value):
                return self.cut(value) if isinstance(value, str) else wrap(value)
            case ("wildcard",):
                return None
            case ("variable", _, _):
                return self.load(self.place(node))
            case ("unary", sign, operand):
                number = self.value(operand)
                return wrap({"-": -number, "+": number, "~": ~number, "!": int(not number)}[sign])
            case ("choice", condition, then, otherwise):
                return self.value(then if self.value(condition) else otherwise)
            case ("binary", "&&", left, right):
                return int(bool(self.value(left) and self.value(right)))
            case ("binary", "||", left, right):
                return int(bool(self.value(left) or self.value(right)))
            case ("binary", "=~" | "!~" as sign, left, (_, pattern)):
                # For the programs' patterns, Python's first match is also POSIX's longest.
                self.match = re.search(pattern.replace("$", r"\Z"), self.value(left), re.DOTALL)
                return int(bool(self.match) == (sign == "=~"))
            case ("binary", sign, left, right) if sign in COMPARISONS and self.is_string(left):
                second = self.value(right)  # SystemTap takes these from the right
                return self.combine(sign, self.value(left), second)
            case ("binary", sign, left, right):
                return self.combine(sign, self.value(left), self.value(right))
            case ("assign", sign, target, source):
                place, value = self.place(target), self.value(source)
                if sign == "<<<":
                    self.store(place, [*self.load(place), value])
                    return value
                return self.store(place, value if sign == "=" else self.combine(sign[:-1], self.load(place), value))
            case ("postfix", sign, target):
                place = self.place(target)
                before = self.load(place)
                self.store(place, self.combine(sign, before, 1))
                return before
            case ("in", name, pattern):
                return int(bool(self.matching(name, pattern)))
            case ("bucket", histogram, which):
                index, counts = self.value(which), self.histogram(histogram).counts
                if not 0 <= index < len(counts):
                    raise ScriptError("histogram index out of range")
                return counts[index]
            case ("call", name, arguments):
                return self.call(name, arguments)
        raise NotImplementedError(node)

    def combine(self, sign: str, left: Any, right: Any) -> Any:
        if sign == ".":
            return self.cut(left + right)
        return int(COMPARISONS[sign](left, right)) if sign in COMPARISONS else wrap(ARITHMETIC[sign](left, right))

    def samples(self, aggregate: Node, may_be_empty: bool) -> list[int]:
        samples: list[int] = self.value(aggregate)
        if not samples and not may_be_empty:
            raise ScriptError("empty aggregate")
        return samples

    def histogram(self, node: Node, may_be_empty: bool = False) -> Histogram:
        samples, shape = self.samples(node[2][0], may_be_empty), list(map(self.value, node[2][1:]))
        return Histogram.linear(samples, *shape) if shape else Histogram.logarithmic(samples)

    def call(self, name: str, arguments: list[Node]) -> Any:
        if name in EXTRACTORS:
            figure = EXTRACTORS[name](self.samples(arguments[0], may_be_empty=name in ("@count", "@sum")))
            if name == "@variance" and figure == LARGEST:
                raise ScriptError("the variance does not fit in 64 bits")
            return figure
        if re.fullmatch("s?print(f|d?(ln)?)", name):
            text = self.text_of(name, arguments)
            if name.startswith("s"):
                return self.cut(text)
            self.output += text
            return 0
        values = list(map(self.value, arguments))
        if name not in self.script.functions:
            return self.call_tapset(name, values)
        function = self.script.functions[name]
        counts = "MAXNESTING" in self.limits or any(node[:2] == ("call", name) for node in nodes(function.body))
        if counts and self.depth == self.limits.get("MAXNESTING", 64):
            raise ScriptError("MAXNESTING exceeded")
        self.depth += counts
        try:
            return self.enter(function, values)
        finally:
            self.depth -= counts

    def text_of(self, name: str, arguments: list[Node]) -> str:
        if arguments and arguments[0][0] == "call" and arguments[0][1].startswith("@hist"):
            return self.histogram(arguments[0]).text()
        # A literal is part of the format, which is never cut.
        values = [each[1] if each[0] == "literal" and self.is_string(each) and not name.endswith("f")
                  else self.value(each) for each in arguments]
        if name.endswith("f"):
            return printf(arguments[0][1], iter(values[1:]))
        delimiter = str(values.pop(0)) if "d" in name else ""
        return delimiter.join(map(str, values)) + ("\n" if name.endswith("ln") else "")

    def call_tapset(self, name: str, values: list[Any]) -> Any:
        match [name, *values]:
            case ["strlen", text]:
                return len(text)
            case ["substr", text, start, count]:
                return text[start:start + count] if start >= 0 and count > 0 else ""
            case ["isinstr", text, part]:
                return int(part in text)
            case ["stringat", text, index] if 0 <= index < len(text):
                return (ord(text[index]) + 128) % 256 - 128
            case ["stringat", _, _]:
                raise ScriptError("Position out of bounds")
            case ["matched", group] if self.match:
                return self.match[group] or ""
            case ["error", message]:
                raise ScriptError(message)
            case ["tid"]:
                return THREAD_ID
            case ["print_char", code]:
                self.output += chr(code)
            case ["log", text]:
                self.output += text + "\n"
            case ["warn", _] | ["exit"]:
                pass
            case ["assert", holds] if holds:
                pass
            case _:
                raise NotImplementedError(name)
        return 0
