"""Random well-typed programs that end by themselves and print the same on every run.

Each has names of its own and begin probes of its own, so that many can share a script. Nested code is
indented further than its statement, which is all that the shrinker needs to know.
"""

import itertools
import random
from typing import Callable, Optional

from expressions import LONG, STATS, STRING, Expressions, Function, Global, Scope

HISTOGRAMS = ["", "@hist_log({})", "@hist_linear({}, 0, 40, 5)", "@hist_linear({}, -10, 12, 3)"]
CONVERSIONS = {LONG: "%d", STRING: "%s"}


def braces(body: list[str]) -> str:
    return "{\n" + "".join(f"  {line}\n" for statement in body for line in statement.split("\n")) + "}"


class Body(Expressions):
    """Writes the statements of one handler or function."""

    def __init__(self, chance: random.Random, scope: Scope, result: Optional[str] = None) -> None:
        super().__init__(chance, scope)
        self._result = result
        self._loops = 0
        self._serial_numbers = itertools.count()

    def opening(self) -> list[str]:
        names = {LONG: ["m", "n"], STRING: ["s", "t"]}
        for kind in names:
            self.scope.locals[kind][:0] = names[kind]
        kinds = {name: kind for kind in names for name in names[kind]}
        # An assignment to a variable that nothing reads would be elided, and its faults with it.
        use = f"if (strlen(s) < 0) {self.show(kinds)}"
        return [*(f"{name} = {self.literal(kind)};" for name, kind in kinds.items()), use]

    def block(self, depth: int, visible: Optional[dict[str, str]] = None, loop: bool = False) -> str:
        """`visible` gives the types of locals that this block may read."""
        for name, kind in (visible or {}).items():
            self.scope.locals[kind].append(name)
        self._loops += loop
        body = [self.show(visible)] if visible else []
        body += [self.statement(depth) for _ in range(self.chance.randint(1, 2))]
        self._loops -= loop
        for name, kind in (visible or {}).items():
            self.scope.locals[kind].remove(name)
        return braces(body)

    def show(self, values: dict[str, str]) -> str:
        return f'printf("{" ".join(CONVERSIONS[kind] for kind in values.values())}\\n", {", ".join(values)});'

    def fresh(self) -> str:
        return f"v{next(self._serial_numbers)}"

    def statement(self, depth: int) -> str:
        pick = self.chance.choice
        options: list[tuple[int, Callable[[], Optional[str]]]] = [
            (8, lambda: self.assignment(pick([LONG, LONG, STRING]), 2) + ";"),
            (3, self.sample),
            (3, lambda: f"printf({self.format(2)});"),
            (3, lambda: f"{pick(['print', 'println'])}({self.values(2)});"),
            (1, lambda: f'{pick(["printd", "printdln"])}(", ", {self.values(1, least=2)});'),
            (2, self.deletion),
            (2, lambda: f"if ({self.of(LONG, 1)} & 1) {self.departure()};"),
        ]
        if depth > 0:
            below = depth - 1
            options += [
                (2, lambda: f"if ({self.of(LONG)}) {self.block(below)}"),
                (2, lambda: f"if ({self.of(LONG)}) {self.block(below)} else {self.block(below)}"),
                (4, lambda: self.counted_loop(below)),
                (6, lambda: self.foreach(below)),
                (1, lambda: self.histogram(below)),
                (2, lambda: self.guarded(self.block(below), self.block(below))),
            ]
        return self.choose(options)

    def guarded(self, block: str, handler: Optional[str] = None) -> str:
        if handler:
            return f"try {block} catch {self.chance.choice(['', '(t) '])}{handler}"
        return f'try {block} catch (t) {{ println("caught ", t) }}'

    def departure(self) -> str:
        ways = [f"error({self.of(STRING, 1)})", f"warn({self.of(STRING, 0)})"]
        ways += ["break", "continue"] * 2 if self._loops else []
        ways += [f"return {self.of(self._result, 1)}"] * 2 if self._result else []
        return "next" if self.chance.random() < 0.03 else self.chance.choice(ways)

    def sample(self) -> Optional[str]:
        aggregate = self.element(STATS, 1, to_change=True)
        return aggregate and f"{aggregate} <<< {self.of(LONG, 1)};"

    def deletion(self) -> Optional[str]:
        variable = self.some_global(lambda each: True, to_change=True)
        if variable and variable.per_thread:
            return f"delete {self.indexed(variable, 1)};"
        if not variable or not variable.keys or self.chance.random() < 0.15:
            return f"delete {self.chance.choice([variable.name if variable else 'n', 'm', 's'])};"
        return f"delete {variable.name}{self.keys(variable, 1, self.chance.random() < 0.4)};"

    def counted_loop(self, depth: int) -> str:
        counter, turns = self.fresh(), self.chance.randint(0, 5)
        block = self.block(depth, {counter: LONG}, loop=True)
        if self.chance.random() < 0.6:
            return f"for ({counter} = 0; {counter} < {turns}; {counter}++) {block}"
        return f"while (({counter} = ({counter} + 1) % {turns + 1}) && {self.of(LONG, 1)}) {block}"

    def limit(self) -> str:
        return f" limit {self.small(5)}" if self.chance.random() < 0.3 else ""

    def foreach(self, depth: int) -> Optional[str]:
        array = self.some_global(lambda each: each.keys and not each.per_thread, to_change=True)  # it sorts
        if not array:
            return None
        self.scope.iterated.add(array.name)
        visible = {self.fresh(): kind for kind in array.keys}
        keys = list(visible)
        source = array.name + (self.keys(array, 0, wildcards=True) if self.chance.random() < 0.2 else "")
        order, direction = self.chance.random(), self.chance.choice("+-")
        if order < 0.35:
            keys[self.chance.randrange(len(keys))] += direction
        elif order < 0.75:
            statistics = ["", " @count", " @sum", " @min", " @max", " @avg"] if array.type == STATS else [""]
            source += self.chance.choice(statistics) + direction
        binding = ""
        if array.type != STATS and self.chance.random() < 0.5:
            value = self.fresh()
            visible[value], binding = array.type, f"{value} = "
        head = f"foreach ({binding}[{', '.join(keys)}] in {source}{self.limit()})"
        block = self.block(depth, visible, loop=True)
        self.scope.iterated.remove(array.name)
        return f"{head} {block}"

    def histogram(self, depth: int) -> Optional[str]:
        variable = self.some_global(lambda each: each.histogram, to_change=True)
        if not variable:
            return None
        histogram = variable.histogram.format(self.indexed(variable, 0))
        if self.chance.random() < 0.5:
            return self.chance.choice(["print({});", "s = sprint({});"]).format(histogram)
        bucket = self.fresh()
        self.scope.iterated.add(variable.name)
        block = self.block(depth, {bucket: LONG}, loop=True)
        self.scope.iterated.remove(variable.name)
        return f"foreach ({bucket} in {histogram} limit {self.small(12)}) {block}"

    def fill(self, variable: Global) -> str:
        counter = self.fresh()
        keys = [f"{counter} % {self.chance.randint(2, 5)}" if kind == LONG
                else f'substr({self.literal(STRING)}, 0, {counter})' for kind in variable.keys]
        if variable.per_thread:
            keys[0] = "tid()"
        target = variable.name + (f"[{', '.join(keys)}]" if keys else "")
        value = f"({counter} * {self.literal(LONG)} + {self.literal(LONG)}) % {self.chance.choice([3, 97])}"
        store = {LONG: f"= {value}", STRING: f"= sprint({value})", STATS: f"<<< {value}"}[variable.type]
        turns = self.chance.randint(1, 8)
        return f"for ({counter} = 0; {counter} < {turns}; {counter}++) try {{ {target} {store} }} catch {{}}"

    def dump(self, variable: Global) -> str:
        if variable.per_thread:
            indices = ["[" + ", ".join(["tid()", *[str(n)] * len(variable.keys[1:])]) + "]" for n in range(3)]
            return " ".join(f"println({each} in {variable.name}, {variable.name}{each});" for each in indices)
        keys = {self.fresh(): kind for kind in variable.keys}
        index = f"[{', '.join(keys)}]" if keys else ""
        element = variable.name + index
        values = {element: variable.type}
        if variable.type == STATS:
            values = {f"@count({element})": LONG, f"@sum({element})": LONG}
        return (f"foreach ({index} in {variable.name}) " if keys else "") + self.show(keys | values)


class Program:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._chance = random.Random(seed)
        self._globals: list[Global] = []
        self._functions: list[Function] = []

    def text(self) -> str:
        """Short handlers and arrays of threads are compiled in ways of their own, so each gets a share."""
        if self._seed % 5 != 0:
            return self.with_one_handler()
        declare = self._global if self._seed % 10 == 0 else self._thread_array
        parts = [declare() for _ in range(self._chance.randint(1, 3))]
        for turn in range(4):
            writer = Body(self._chance, self._scope())
            body = writer.opening()
            if turn == 0:
                body += [f'println("program {self._seed}");', *map(writer.fill, self._globals)]
            elif turn == 3:
                body += map(writer.dump, self._globals)
            else:
                body += [writer.statement(self._chance.choice([0, 0, 1])) for _ in range(3)]
                body.append(writer.show({"m": LONG, "n": LONG, "s": STRING}))
            parts.append(f"probe begin({self._seed}) {braces(body)}")
        return "\n".join(parts) + "\n"

    def with_one_handler(self, statements: int = 4, depth: int = 2) -> str:
        parts = [self._global() for _ in range(self._chance.randint(2, 4))]
        parts += [self._function() for _ in range(self._chance.randint(0, 2))]
        return "\n".join([*parts, self._handler(statements, depth)]) + "\n"

    def _scope(self) -> Scope:
        return Scope(self._globals, self._functions, {LONG: [], STRING: []})

    def _global(self) -> str:
        pick = self._chance.choice
        keys = [pick([LONG, STRING]) for _ in range(pick([0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 9]))]
        variable = Global(f"g{self._seed}_{len(self._globals)}", pick([LONG, LONG, STRING, STATS]), keys)
        self._globals.append(variable)
        if variable.type == STATS:
            variable.histogram, variable.variance_shift = pick(HISTOGRAMS), pick([0, 0, 3, 20])
        if keys:
            return f"global {variable.name}{pick(['', '', '', '%', '[3]', '[8]', '%[1]', '%[4]'])}"
        initial = {LONG: ["", " = -5", " = 0x7fffffffffffffff"], STRING: ["", ' = "start"'], STATS: [""]}
        return f"global {variable.name}{pick(initial[variable.type])}"

    def _thread_array(self) -> str:
        name, kind = f"g{self._seed}_{len(self._globals)}", self._chance.choice([LONG, LONG, STRING])
        self._globals.append(Global(name, kind, [LONG] * self._chance.randint(1, 3), per_thread=True))
        return f"global {name}"

    def _function(self) -> str:
        """Its first parameter bounds its recursion, unless it is one that runs into MAXNESTING."""
        pick = self._chance.choice
        parameters = {f"p{i}": pick([LONG, STRING]) for i in range(self._chance.randint(0, 3))}
        scope = self._scope()
        name = f"f{self._seed}_{len(self._functions)}"
        function = Function(name, pick([LONG, STRING]), list(parameters.values()), scope.arrays)
        for parameter, kind in {"depth": LONG, **parameters}.items():
            scope.locals[kind].append(parameter)
        writer = Body(self._chance, scope, function.type)
        body = writer.opening() + [writer.statement(1) for _ in range(self._chance.randint(0, 2))]
        if self._chance.random() < 0.5:
            arguments = ", ".join(["depth - 1", *(writer.of(kind, 1) for kind in function.parameters)])
            update = "m +=" if function.type == LONG else "s .="
            body.append(f"if (depth {pick(['>'] * 5 + ['!='])} 0) {update} {name}({arguments});")
        body.append(f"return {'m ^' if function.type == LONG else 's .'} {writer.of(function.type)};")
        self._functions.append(function)
        signature = ", ".join(["depth:long", *(f"{each}:{kind}" for each, kind in parameters.items())])
        return f"function {name}:{function.type}({signature}) {braces(body)}"

    def _handler(self, statements: int, depth: int) -> str:
        writer = Body(self._chance, self._scope())
        body = [f'println("program {self._seed}");', *writer.opening(), *map(writer.fill, self._globals)]
        body += [writer.guarded(writer.block(depth)) for _ in range(statements)]
        body += [writer.show({"m": LONG, "n": LONG, "s": STRING}), *map(writer.dump, self._globals)]
        body.append(writer.statement(0))  # where a fault is not caught
        return f"probe begin({self._seed}) {braces(body)}"


def huge_program(lines: int) -> str:
    """Has a handler of at least so many lines, all of which run."""
    text = Program(0).with_one_handler(statements=lines // 5, depth=1).replace(") next;", ") m++;")
    assert text[text.index("probe begin"):].count("\n") >= lines
    return text


def variance_program() -> str:
    """Takes the variance of samples of every size and spread, up to those for which it no longer fits."""
    chance = random.Random(0)
    calls = []
    for spread in (1, 2, 8, 20, 30, 31, 32, 33, 34, 48, 62):
        for middle in (0, -1, 2**32, 2**63 - 1, -2**63, chance.getrandbits(63)):
            start = min(max(middle - 2**spread // 2, -2**63), 2**63 - 2**spread)
            calls.append(f"show({start % 2**64}, {2**spread - 1}, {chance.choice([2, 3, 7, 300])});")
    return f"""global samples, noise = 1
function show:long(start:long, mask:long, count:long) {{
  delete samples;
  while (count--) samples <<< start + (((noise = noise * 6364136223846793005 + 1) >>> 2 ^ noise >>> 40) & mask);
  try {{ println(@variance(samples)) }} catch (message) {{ println(message) }}
}}
probe begin {braces(calls)}
"""
