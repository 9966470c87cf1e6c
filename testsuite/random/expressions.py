"""Random well-typed expressions."""

import random
from dataclasses import dataclass, field
from typing import Callable, Optional, Sequence

LONG, STRING, STATS = "long", "string", "stats"

EDGES = [
    "0", "1", "(-1)", "2", "63", "64", "65", "255", "(-128)", "4096", "0x7fffffff", "0x80000000",
    "0xffffffff", "0x100000000", "(-2147483648)", "1000000007", "9223372036854775807",
    "0x8000000000000000", "0x8000000000000001", "0xdeadbeefcafef00d",
]
TEXTS = [
    "", "a", "b", "ab", "abc", "ABC", "a b", "42", "-17", "0x1f", "1234567", "12345678", "123456789",
    "tab\\t", "\\377\\200", "100%", "aaaaaaaaaaaaaaaab", "aaaaaaaaaaaaaaaac", "hello, world",
    "0123456789" * 13,
]
PATTERNS = ["a", "^a", "b$", "^$", "(a+)(b?)", "[0-9]+", "^(-?)([0-9]*)$", "(ab|c)*", "a{2,3}", "[^a-z](.)"]
ARITHMETIC = ["+", "-", "*", "&", "|", "^", "<<", ">>", ">>>", "&&", "||"]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
ASSIGNMENTS = ["=", "=", "+=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "|=", "^="]


@dataclass
class Global:
    name: str
    type: str
    keys: list[str]
    histogram: str = ""  # with {} for the aggregate
    variance_shift: int = 0
    per_thread: bool = False  # its first key is always tid(), and it is never iterated


@dataclass
class Function:
    name: str
    type: str
    parameters: list[str]
    arrays: set[str] = field(default_factory=set)  # those that it uses, also through its calls


@dataclass
class Scope:
    """What the code at one place may use."""

    globals: list[Global]
    functions: list[Function]
    locals: dict[str, list[str]]  # by type
    iterated: set[str] = field(default_factory=set)  # arrays that must not change here
    arrays: set[str] = field(default_factory=set)  # those used so far


class Expressions:
    def __init__(self, chance: random.Random, scope: Scope) -> None:
        self.chance = chance
        self.scope = scope

    def choose(self, options: Sequence[tuple[int, Callable[[], Optional[str]]]]) -> str:
        """Follows the weights, and tries again when an option has nothing to work on."""
        while True:
            text = self.chance.choices(options, [weight for weight, _ in options])[0][1]()
            if text is not None:
                return text

    def of(self, kind: str, depth: int = 2) -> str:
        if depth <= 0:
            return self.chance.choice([self.literal(kind), *self.scope.locals[kind]])
        below = depth - 1
        common: list[tuple[int, Callable[[], Optional[str]]]] = [
            (4, lambda: self.of(kind, 0)),
            (4, lambda: self.element(kind, below)),
            (1, lambda: f"({self.of(LONG, below)} ? {self.of(kind, below)} : {self.of(kind, below)})"),
            (1, lambda: f"({self.assignment(kind, below)})"),
            (2, lambda: self.call(kind, below)),
        ]
        return self.choose(common + (self._numbers(below) if kind == LONG else self._strings(below)))

    def _numbers(self, depth: int) -> list[tuple[int, Callable[[], Optional[str]]]]:
        pick = self.chance.choice
        return [
            (8, lambda: self.binary(LONG, ARITHMETIC, depth)),
            (2, lambda: self.binary(LONG, ["/", "%"], depth)),
            (3, lambda: self.binary(pick([LONG, STRING]), COMPARISONS, depth)),
            (1, lambda: f"({pick('-~!')}{self.of(LONG, depth)})"),
            (1, lambda: "(" + pick(["{}++", "{}--", "++{}", "--{}"]).format(self.target(LONG, depth)) + ")"),
            (2, lambda: self.membership(depth)),
            (2, lambda: self.statistic(depth)),
            (1, lambda: f"strlen({self.of(STRING, depth)})"),
            (1, lambda: f"stringat({self.of(STRING, depth)}, {self.small(3)})"),
            (1, lambda: f"isinstr({self.of(STRING, depth)}, {self.of(STRING, 0)})"),
            (1, lambda: f'({self.of(STRING, depth)} {pick(["=~", "!~"])} "{pick(PATTERNS)}")'),
        ]

    def _strings(self, depth: int) -> list[tuple[int, Callable[[], Optional[str]]]]:
        pattern = self.chance.choice(PATTERNS)
        group = self.chance.randint(0, pattern.count("("))
        return [
            (4, lambda: self.binary(STRING, ["."], depth)),
            (4, lambda: f"sprintf({self.format(depth)})"),
            (1, lambda: f"{self.chance.choice(['sprint', 'sprintln'])}({self.values(depth)})"),
            (2, lambda: f"substr({self.of(STRING, depth)}, {self.small(10)}, {self.of(LONG, 0)})"),
            (1, lambda: f'({self.of(STRING, depth)} =~ "{pattern}" ? matched({group}) : "none")'),
        ]

    def literal(self, kind: str) -> str:
        if kind == STRING:
            return f'"{self.chance.choice(TEXTS)}"'
        return self.chance.choice(EDGES) if self.chance.random() < 0.4 else f"({self.chance.randint(-9, 40)})"

    def small(self, bound: int) -> str:
        """Lies between -bound and bound, and is mostly not negative."""
        if self.chance.random() < 0.5:
            return str(self.chance.randrange(bound))
        return f"({self.of(LONG, 0)} % {bound})"

    def binary(self, kind: str, operators: list[str], depth: int) -> str:
        return f"({self.of(kind, depth)} {self.chance.choice(operators)} {self.of(kind, depth)})"

    def some_global(self, wanted: Callable[[Global], object], to_change: bool = False) -> Optional[Global]:
        barred = self.scope.iterated if to_change else set()
        candidates = [each for each in self.scope.globals if wanted(each) and each.name not in barred]
        if not candidates:
            return None
        chosen = self.chance.choice(candidates)
        if chosen.keys:
            self.scope.arrays.add(chosen.name)
        return chosen

    def keys(self, array: Global, depth: int, wildcards: bool = False) -> str:
        def key(kind: str) -> str:
            if wildcards and not array.per_thread and self.chance.random() < max(0.5, 1 - 1 / len(array.keys)):
                return "*"
            if self.chance.random() < 0.3 / len(array.keys):
                return self.of(kind, depth)
            # Few different keys, so that later statements meet the same elements.
            return self.small(4) if kind == LONG else self.chance.choice(['""', '"a"', self.of(STRING, 0)])

        keys = list(map(key, array.keys))
        return "[" + ", ".join(["tid()", *keys[1:]] if array.per_thread else keys) + "]"

    def indexed(self, variable: Global, depth: int) -> str:
        return variable.name + (self.keys(variable, depth) if variable.keys else "")

    def element(self, kind: str, depth: int, to_change: bool = False) -> Optional[str]:
        variable = self.some_global(lambda each: each.type == kind, to_change)
        return self.indexed(variable, depth) if variable else None

    def target(self, kind: str, depth: int) -> str:
        element = self.element(kind, depth, to_change=True) if self.chance.random() < 0.6 else None
        # Loop counters and the like come later in the list, and are only read.
        return element or self.chance.choice(self.scope.locals[kind][:2])

    def assignment(self, kind: str, depth: int) -> str:
        operator = self.chance.choice(ASSIGNMENTS if kind == LONG else ["=", "=", ".="])
        return f"{self.target(kind, depth)} {operator} {self.of(kind, depth)}"

    def membership(self, depth: int) -> Optional[str]:
        array = self.some_global(lambda each: each.keys)
        return f"({self.keys(array, depth, self.chance.random() < 0.3)} in {array.name})" if array else None

    def statistic(self, depth: int) -> Optional[str]:
        variable = self.some_global(lambda each: each.type == STATS)
        if not variable:
            return None
        aggregate = self.indexed(variable, depth)
        forms = [f"@{name}({aggregate})" for name in ("count", "count", "sum", "min", "max", "avg")]
        forms.append(f"@variance({aggregate}, {variable.variance_shift})")
        if variable.histogram:
            forms.append(f"{variable.histogram.format(aggregate)}[{self.small(70)}]")
        return self.chance.choice(forms)

    def call(self, kind: str, depth: int) -> Optional[str]:
        scope = self.scope
        usable = [each for each in scope.functions if each.type == kind and not each.arrays & scope.iterated]
        if not usable:
            return None
        function = self.chance.choice(usable)
        scope.arrays |= function.arrays
        arguments = [self.of(parameter, depth) for parameter in function.parameters]
        return f"{function.name}({', '.join([self.small(4), *arguments])})"

    def values(self, depth: int, least: int = 1) -> str:
        count = self.chance.randint(least, 3)
        return ", ".join(self.of(self.chance.choice([LONG, STRING]), depth) for _ in range(count))

    def format(self, depth: int) -> str:
        """The arguments of a printf."""
        pick = self.chance.choice
        text, arguments = "", []
        for _ in range(self.chance.randint(1, 3)):
            conversion = pick("dddiuoxXpcsssb")
            flag = pick(["", "", "", "-", "0", "#", "+", " "])
            width = pick(["", "", "1", "2", "4", "8"] + ([] if conversion == "b" else ["25", "*"]))
            precision = "" if conversion == "b" else pick(["", "", "", ".1", ".3", ".24", ".*"])
            text += pick(["", "|", " ", "%%", "x="]) + f"%{flag}{width}{precision}{conversion}"
            arguments += [self.small(pick([12, 600])) for size in (width, precision) if "*" in size]
            arguments.append(self.of(STRING if conversion == "s" else LONG, depth))
        return ", ".join([f'"{text}\\n"', *arguments])
