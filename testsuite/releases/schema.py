#!/usr/bin/python3 -B
"""Lists all that a bundle's meaning depends on, one fact to a line, as Clang reads it from the headers.

    schema.py > VERSION.schema

A release's listing is stored, and each of its lines must stay true. docs/bundle.md gives the rules.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

ROOT = Path(__file__).resolve().parents[2]
SHARED_WITH_KERNEL = ("arena.h", "module.h", "moments.h", "stacks.h", "unwind.h")
STORED = ("bundle.hpp", "stack_query.hpp")
# Of these structures staprun knows only the first fields. A bundle's own code alone reads the others.
KNOWN_FIELDS = {"spile_slot": 2}
# No bundle holds the name of a field, so one that has been renamed is listed as the release called it.
FORMER_NAMES = {("spile_cursor", "frame_pointer"): "bp", ("spile_cursor", "other"): "bx"}
NEVER_STORED = ("SiteKind",)  # a pass answers every question about it

Node = dict[str, Any]


def clang(root: Path, source: str, *options: str) -> str:
    command = ["clang-19", f"-I{root}", *options, "-"]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def includes(root: Path, names: tuple[str, ...]) -> str:
    return "".join(f'#include "{path}"\n' for name in names for path in sorted(root.glob(f"platform/**/{name}"))
                   if "arm64" not in path.parts)  # no release had it


def children(node: Node, kind: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child.get("kind") == kind]


def declarations(node: Node, scope: str = "") -> Iterator[tuple[str, Node]]:
    """Each declaration, with a name that leaves out the namespaces, which no bundle stores."""
    name = scope + node.get("name", "")
    yield name, node
    if node["kind"] in ("NamespaceDecl", "CXXRecordDecl"):
        for child in node.get("inner", []):
            if not child.get("isImplicit"):
                yield from declarations(child, "" if node["kind"] == "NamespaceDecl" else name + "::")


def read_declarations(root: Path) -> list[tuple[str, Node]]:
    # The C headers go into the namespace too, so that the filter keeps their nameless enumerations.
    source = f"namespace spile {{\n{includes(root, SHARED_WITH_KERNEL)}}}\n{includes(root, STORED)}"
    text = clang(root, source, "-xc++", "-std=c++20", "-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang",
                 "-ast-dump-filter=spile")
    return [each for node in json.loads("[" + text.replace("\n}\n{", "\n},{") + "]") for each in declarations(node)]


def type_of(node: Node) -> str:
    written = node["type"].get("desugaredQualType", node["type"]["qualType"])
    return re.sub(r"\b[a-z_]\w*::", "", written)


def value_of(node: Node) -> str:
    if "value" in node:
        return str(node["value"])
    return str(node.get("opcode", "")) + "".join(map(value_of, node.get("inner", [])))


def enumerators(name: str, node: Node) -> Iterator[str]:
    if "fixedUnderlyingType" in node:
        yield f"enum {name} is {type_of({'type': node['fixedUnderlyingType']})}"
    number = -1
    for each in children(node, "EnumConstantDecl"):
        number = int(value_of(each)) if value_of(each) else number + 1
        label = f"{name}::{each['name']}" if "fixedUnderlyingType" in node else each["name"]
        yield f"enumerator {label} = {number}"
        if not value_of(each):
            yield f"unnumbered {label}"


def fields(name: str, node: Node, format_version: int) -> Iterator[str]:
    versions: list[int] = []  # since which each field exists
    since = 1
    for field in children(node, "FieldDecl"):
        if marker := re.fullmatch(r"Since<(\d+)U?>", type_of(field)):
            since = int(marker[1])
            continue
        # A variant's alternatives have lines of their own, as they may grow.
        yield f"field {name} {len(versions)}: {field['name']} is {re.sub('^variant<.*', 'variant', type_of(field))}"
        for index, alternative in enumerate(re.findall(r"[\w:]+(?=[,>])", type_of(field))):
            if type_of(field).startswith("variant<"):
                yield f"alternative {name}::{field['name']} {index}: {alternative}"
        versions.append(since)
    for version in range(1, format_version + 1):
        yield f"struct {name} has {sum(since <= version for since in versions)} fields in version {version}"
    for constant in children(node, "VarDecl"):
        yield f"constant {name}::{constant['name']} = {value_of(constant)}"


def stored_types(root: Path, format_version: int) -> Iterator[str]:
    found = read_declarations(root)
    structures = {name: node for name, node in found if node.get("completeDefinition")}
    aliases = {name: type_of(node) for name, node in found if node["kind"] in ("TypeAliasDecl", "TypedefDecl")}
    reached = ["Bundle"]
    for name in reached:
        if name in aliases:
            yield f"alias {name} is {aliases[name]}"
            used = aliases[name]
        else:
            yield from fields(name, structures[name], format_version)
            used = " ".join(map(type_of, children(structures[name], "FieldDecl")))
        for word in re.findall(r"\w+", used):
            if word not in reached and (word in structures or word in aliases):
                reached.append(word)
    for name, node in found:
        if node["kind"] == "EnumDecl" and name not in NEVER_STORED:
            yield from enumerators(name, node)


def shared_layouts(root: Path) -> Iterator[str]:
    source = includes(root, SHARED_WITH_KERNEL)
    dump = clang(root, source, "-xc", "-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete")
    for name, body, size in re.findall(r"(?ms)^ +0 \| struct (spile_\w+)$(.*?)sizeof=(\d+)", dump):
        if name not in KNOWN_FIELDS:
            yield f"struct {name} has {size} bytes"
        for offset, kind, field in re.findall(r"(?m)^ +(\d+) \|   (\S.*) (\w+)$", body)[:KNOWN_FIELDS.get(name)]:
            yield f"offset {name}.{FORMER_NAMES.get((name, field), field)} = {offset}, {kind}"
    for macro in sorted(re.findall(r"(?m)^#define (SPILE_\w+ [0\"].*)", clang(root, source, "-xc", "-dM", "-E"))):
        yield f"constant {macro.replace(' ', ' = ', 1)}"


def load_time_symbols(root: Path) -> list[str]:
    """Those that staprun fills in as it links a BPF program."""
    text = "".join(path.read_text() for path in root.glob("runtime/host/**/*.cpp"))
    return [f"symbol {name}" for name in sorted(set(re.findall(r'(?:\{|symbol == )"(spile_\w+)"', text)))]


def registers(root: Path) -> Iterator[str]:
    """The numbers of ir::Register, by the machine's own names for them."""
    table = (root / "platform/arch/x86_64/x86_64.cpp").read_text()
    for number, name in enumerate(re.findall(r'\{"(\w+)", \d+\}', table)):
        yield f"enumerator Register::{name} = {number}"


def listing(root: Path = ROOT) -> list[str]:
    text = "".join(path.read_text() for path in root.glob("platform/bundle/bundle_file.*"))
    version = int(re.findall(r"format_version = (\d+)", text)[0])
    versions = [f"version {number} is read" for number in range(1, version + 1)]
    return [*versions, *stored_types(root, version), *shared_layouts(root), *load_time_symbols(root), *registers(root)]


if __name__ == "__main__":
    print("\n".join(listing(*map(Path, sys.argv[1:]))))
