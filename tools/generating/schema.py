"""What `assay schema` prints. src/assay/cli/schema.cpp and src/assay/io/datum.cpp are the other end."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, TypedDict

ROOT = Path(__file__).resolve().parents[2]
NOTICE = "`make docs` writes this file from the declarations in src/assay/cli/. Do not edit it."


class Type(TypedDict):
    kind: Literal["boolean", "integer", "number", "text", "choice", "union", "list", "map", "record"]
    name: str  # of a record or a choice
    description: str
    nullable: bool
    optional: bool
    words: list[str]
    of: list[Type]  # the type of the items, the alternatives, or a record's base
    keys: list[Key]


class Key(TypedDict):
    name: str
    description: str
    type: Type


class Argument(TypedDict):
    name: str
    flags: list[str]
    required: bool
    placeholder: str
    kind: Literal["text", "path", "list", "integer", "number", "switch"]
    role: str
    default: str
    help: str


class Command(TypedDict):
    name: str
    summary: str
    arguments: list[Argument]
    reports: list[Type]


class Rule(TypedDict):
    name: str
    family: str
    leaves_gap: bool
    fixable: bool
    severity: str
    summary: str
    explanation: str


class Schema(TypedDict):
    commands: list[Command]
    error: Type
    rules: list[Rule]


def load(program: Path) -> Schema:
    schema: Schema = json.loads(subprocess.run([program, "schema"], capture_output=True, check=True).stdout)
    return schema


def parts_of(type: Type) -> Iterator[Type]:
    """It and all that it holds, each after its own parts."""
    for part in (*type["of"], *(key["type"] for key in type["keys"])):
        yield from parts_of(part)
    yield type


def named_types(roots: Iterable[Type]) -> dict[str, Type]:
    """The records and choices in these types, each after those that it uses."""
    found: dict[str, Type] = {}
    for part in (part for root in roots for part in parts_of(root) if part["name"]):
        plain = part | {"nullable": False, "optional": False}
        if found.setdefault(part["name"], plain) != plain:
            raise ValueError(f"two different types are both called {part['name']}")
    return found


def all_reports(schema: Schema) -> list[Type]:
    return [report for command in schema["commands"] for report in command["reports"]]


def without_links(markdown: str) -> str:
    return re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", markdown)
