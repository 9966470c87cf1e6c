"""Reads the part of the script language that the evaluator runs, as docs/language.md describes it."""

import re
from dataclasses import dataclass, field
from typing import Any, Callable, Optional, TypeVar

Item = TypeVar("Item")
Node = tuple[Any, ...]  # its kind, and then its parts. Strings hold one character for each byte.

TOKEN = re.compile(r'\s+|#.*|//.*|("(?:\\.|[^"\\])*"|@?\w+|%[()]|<<<|>>>|<<=|>>=|[-+*/%&|^.<>=!]=|[=!]~|'
                   r'&&|\|\||\+\+|--|<<|>>|\S)')
ESCAPES = {"n": "\n", "t": "\t"}
ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "&=", "|=", "^=", ".=", "<<<"}
# From the loosest binding to the tightest.
LEVELS = [{"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"in"}, {"==", "!=", "<", "<=", ">", ">=", "=~", "!~"},
          {"<<", ">>", ">>>"}, {"."}, {"+", "-"}, {"*", "/", "%"}]


@dataclass
class Declaration:
    initial: Optional[Node] = None
    size: int = 0
    wraps: bool = False


@dataclass
class Routine:
    body: Node
    parameters: list[str] = field(default_factory=list)
    types: dict[str, str] = field(default_factory=dict)  # of locals, and under "" of the result


@dataclass
class Script:
    globals: dict[str, Declaration] = field(default_factory=dict)
    functions: dict[str, Routine] = field(default_factory=dict)
    probes: list[tuple[int, Routine]] = field(default_factory=list)  # `begin` probes, with their sequence numbers


@dataclass
class Foreach:
    keys: list[str]
    source: Node  # a variable or a histogram
    value: Optional[str] = None
    pattern: Optional[list[Node]] = None
    limit: Optional[Node] = None
    sort_by: Any = None  # a key's index, or an extractor's name, or "" for the value
    descending: bool = False


def unescape(literal: str) -> str:
    def one(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 8)) if escape[1][0] in "01234567" else ESCAPES.get(escape[1], escape[1])

    return re.sub(r"\\([0-7]{1,3}|.)", one, literal[1:-1])


class Reader:
    def __init__(self, text: str) -> None:
        self._ahead: list[str] = ["<end>", *reversed([token for token in TOKEN.findall(text) if token])]
        self._macros: dict[str, tuple[list[str], list[str]]] = {}

    def peek(self) -> str:
        while self._ahead[-1] in self._macros:
            parameters, body = self._macros[self._ahead.pop()]
            arguments = dict(zip(parameters, self._macro_arguments() if parameters else []))
            self._ahead += reversed([each for token in body for each in arguments.get(token, [token])])
        return self._ahead[-1]

    def _macro_arguments(self) -> list[list[str]]:
        arguments: list[list[str]] = [[]]
        depth = 0
        self.expect("(")
        while (token := self._ahead.pop()) != ")" or depth:
            depth += (token == "(") - (token == ")")
            arguments.append([]) if token == "," and not depth else arguments[-1].append(token)
        return arguments

    def take(self) -> str:
        self.peek()
        return self._ahead.pop()

    def accept(self, *tokens: str) -> str:
        return self.take() if self.peek() in tokens else ""

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise SyntaxError(f"expected {token} before {self._ahead[:-9:-1]}")

    def items(self, read: Callable[[], Item], closer: str) -> list[Item]:
        found = []
        while not self.accept(closer):
            found.append(read())
            self.accept(",", ";")
        return found

    def parenthesised(self) -> Node:
        self.expect("(")
        inner = self.expression()
        self.expect(")")
        return inner

    def script(self) -> Script:
        script = Script()
        while not self.accept("<end>"):
            if self.accept("@define"):
                name = "@" + self.take()
                parameters = self.items(lambda: "@" + self.take(), ")") if self.accept("(") else []
                self._macros[name] = parameters, list(iter(self._ahead.pop, "%)"))[1:]
            elif self.accept("global", ","):
                name, wraps = self.take(), bool(self.accept("%"))
                size = self.items(self.expression, "]")[0][1] if self.accept("[") else 0
                script.globals[name] = Declaration(self.unary() if self.accept("=") else None, size, wraps)
            elif self.accept("function"):
                name, types = self.take(), dict[str, str]()
                self.typed("", types)
                self.expect("(")
                parameters = self.items(lambda: self.typed(self.take(), types), ")")
                script.functions[name] = Routine(self.statement(), parameters, types)
            else:
                self.expect("probe")
                if not self.accept("oneshot"):
                    self.expect("begin")
                sequence = self.parenthesised()[1] if self.peek() == "(" else 0
                script.probes.append((sequence, Routine(self.statement())))
        return script

    def typed(self, name: str, types: dict[str, str]) -> str:
        if self.accept(":"):
            types[name] = self.take()
        return name

    def statement(self) -> Node:
        if self.accept("{"):
            return "block", self.items(self.statement, "}")
        if self.accept(";"):
            return "block", []
        if self.accept("if"):
            condition, then = self.parenthesised(), self.statement()
            self.accept(";")
            return "if", condition, then, self.statement() if self.accept("else") else ("block", [])
        if self.accept("while"):
            return "for", ("literal", 0), self.parenthesised(), ("literal", 0), self.statement()
        if self.accept("for"):
            self.expect("(")
            return "for", *self.items(self.expression, ")"), self.statement()
        if self.accept("foreach"):
            return "foreach", self.foreach(), self.statement()
        if self.accept("try"):
            body = self.statement()
            self.expect("catch")
            return "try", body, self.parenthesised() if self.peek() == "(" else None, self.statement()
        if word := self.accept("break", "continue", "next"):
            return "leave", word, ("literal", 0)
        if self.accept("return"):
            return "leave", "return", self.expression()
        return self.accept("delete") or "evaluate", self.expression()

    def foreach(self) -> Foreach:
        loop = Foreach([], ())

        def sorted_by(what: Any) -> None:
            if direction := self.accept("+", "-"):
                loop.sort_by, loop.descending = what, direction == "-"

        def key() -> None:
            loop.keys.append(self.take())
            sorted_by(len(loop.keys) - 1)

        self.expect("(")
        if self._ahead[-2] == "=":
            loop.value, _ = self.take(), self.take()
        self.items(key, "]") if self.accept("[") else key()
        self.expect("in")
        loop.source = self.primary()
        if self.accept("["):
            loop.pattern = self.items(self.key, "]")
        sorted_by(self.take() if self.peek().startswith("@") else "")
        loop.limit = self.expression() if self.accept("limit") else None
        self.expect(")")
        return loop

    def key(self) -> Node:
        return ("wildcard",) if self.accept("*") else self.expression()

    def expression(self) -> Node:
        left = self.binary(0)
        if self.accept("?"):
            then = self.expression()
            self.expect(":")
            return "choice", left, then, self.expression()
        operator = self.accept(*ASSIGNMENTS)
        return ("assign", operator, left, self.expression()) if operator else left

    def binary(self, level: int) -> Node:
        if level == len(LEVELS):
            return self.unary()
        if LEVELS[level] == {"in"} and self.accept("["):
            keys = self.items(self.key, "]")
            self.expect("in")
            return "in", self.take(), keys
        left = self.binary(level + 1)
        while operator := self.accept(*LEVELS[level]):
            if operator == "in":
                left = "in", self.take(), [left]
            else:
                right = self.binary(level + 1)
                # SystemTap joins two literals as it compiles, so the result is not cut either.
                is_joined = operator == "." and left[0] == right[0] == "literal"
                left = ("literal", left[1] + right[1]) if is_joined else ("binary", operator, left, right)
        return left

    def unary(self) -> Node:
        if operator := self.accept("-", "+", "!", "~"):
            return "unary", operator, self.unary()
        if operator := self.accept("++", "--"):
            return "assign", operator[0] + "=", self.unary(), ("literal", 1)
        node = self.primary()
        if self.accept("["):
            keys = self.items(self.key, "]")
            node = ("variable", node[1], keys) if node[0] == "variable" else ("bucket", node, keys[0])
        operator = self.accept("++", "--")
        return ("postfix", operator[0], node) if operator else node

    def primary(self) -> Node:
        if self.peek() == "(":
            return self.parenthesised()
        token = self.take()
        if token[0] == '"':
            return "literal", unescape(token)
        if token[0].isdigit():
            return "literal", int(token, 0)
        return ("call", token, self.items(self.expression, ")")) if self.accept("(") else ("variable", token, [])
