"""The tables of the docs. Each replaces what stands between `<!-- make docs: NAME -->` and `<!-- end -->` in a page."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from generating.schema import ROOT, Argument, Rule, Schema, Type, named_types

PAGES = ("reference/flags.md", "reference/json.md", "reference/findings.md", "guides/lint.md")
REGION = re.compile(r"(<!-- make docs: ([a-z ]+) -->\n).*?(<!-- end -->)", re.S)
SCALARS = {"boolean": "boolean", "integer": "integer", "number": "number", "text": "string"}
SHARED_FROM = 3  # A flag or a record that this many commands have is listed among the shared ones.


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines)


def escaped(plain: str) -> str:
    return re.sub(r"([*|<])", r"\\\1", plain)


def flag_row(argument: Argument) -> tuple[str, str, str]:
    placeholder = argument["placeholder"].replace("|", "\\|")
    if argument["flags"]:
        spelt = ", ".join(f"`{flag} {placeholder}`" if placeholder else f"`{flag}`" for flag in argument["flags"])
    else:
        placeholder += "..." if argument["kind"] == "list" else ""
        spelt = f"`{placeholder}`" if argument["required"] else f"`[{placeholder}]`"
    return spelt, f"`{argument['default']}`" if argument["default"] else "", escaped(argument["help"])


def flag_sections(schema: Schema) -> list[str]:
    headings = ("Argument", "Default", "Meaning")
    uses = Counter(flag_row(each) for command in schema["commands"] for each in command["arguments"] if each["flags"])
    shared = [row for row, count in uses.items() if count >= SHARED_FROM]
    sections = []
    for command in schema["commands"]:
        own = [flag_row(each) for each in command["arguments"] if flag_row(each) not in shared]
        others = [f"`{each['flags'][-1]}`" for each in command["arguments"] if flag_row(each) in shared]
        sections += [f"## `{command['name']}`", f"{command['summary']}.", table(headings, own)]
        sections.append(f"[Shared flags](#shared-flags): {', '.join(others)}.")
    return [*sections, "## Shared flags", table(headings, shared)]


def type_text(type: Type) -> str:
    parts = [type_text(part) for part in type["of"]]
    inner = parts and (f"({parts[0]})" if " or " in parts[0] else parts[0])
    match type["kind"]:
        case "record":
            spelt = f"[{type['name']}](#{type['name'].lower()})"
        case "choice":
            spelt = ", ".join(f"`{word}`" if word else "empty" for word in type["words"])
        case "list" | "map" as kind:
            spelt = f"{kind} of {inner}"
        case "union":
            spelt = " or ".join(parts)
        case kind:
            spelt = SCALARS[kind]
    return spelt + (" or null" if type["nullable"] else "") + (", optional" if type["optional"] else "")


def record_sections(record: Type) -> list[str]:
    lead = [record["description"], *(f"It also has the keys of {type_text(base)}." for base in record["of"])]
    rows = [(f"`{key['name']}`", type_text(key["type"]), key["description"]) for key in record["keys"]]
    return [f"### {record['name']}", " ".join(lead).strip(), table(("Key", "Type", "Meaning"), rows)]


def report_sections(schema: Schema) -> list[str]:
    """A record stands under the first command that has it, unless it is shared."""
    reports = {"Errors": [schema["error"]]} | {f"`{each['name']}`": each["reports"] for each in schema["commands"]}
    unplaced = named_types(root for roots in reports.values() for root in roots)
    uses = Counter(name for roots in reports.values() for name in named_types(roots))
    shared = {name: unplaced.pop(name) for name in sorted(uses) if uses[name] >= SHARED_FROM}

    def outside_in(type: Type) -> list[Type]:
        own = [unplaced.pop(type["name"])] if type["name"] in unplaced else []
        parts = (*type["of"], *(key["type"] for key in type["keys"]))
        return own + [each for part in parts for each in outside_in(part)]

    placed = {title: [each for root in roots for each in outside_in(root)] for title, roots in reports.items()}
    sections = []
    for title, types in (placed | {"Shared parts": list(shared.values())}).items():
        sections.append(f"## {title}")
        sections += [section for type in types if type["kind"] == "record" for section in record_sections(type)]
    return sections


def rule_sections(rules: list[Rule]) -> list[str]:
    def rule_table(listed: list[Rule]) -> str:
        rows = [(f"`{rule['name']}`", rule["severity"], meaning_of(rule)) for rule in listed]
        return table(("Rule", "Severity", "Meaning"), rows)

    sections = [rule_table([rule for rule in rules if not rule["leaves_gap"]])]
    if gaps := [rule for rule in rules if rule["leaves_gap"]]:
        sections += ["These leave the work unfinished, so the verdict is `incomplete` and the exit status 3:"]
        sections += [rule_table(gaps)]
    return sections


def meaning_of(rule: Rule) -> str:
    repair = "**`--fix` repairs it.**" if rule["fixable"] else ""
    return " ".join(filter(None, [rule["summary"].removesuffix(".") + ".", rule["explanation"], repair]))


def files(schema: Schema) -> dict[Path, str]:
    regions = {"flags": flag_sections(schema), "reports": report_sections(schema)}
    for family in {rule["family"] for rule in schema["rules"]}:
        regions[f"rules of {family}"] = rule_sections([rule for rule in schema["rules"] if rule["family"] == family])

    def filled(page: str) -> str:
        def fill(region: re.Match[str]) -> str:
            text = "\n\n".join(filter(None, regions.pop(region[2])))
            if not page.startswith("reference/"):  # The links are written as from there.
                text = re.sub(r"\]\((?=\w+\.md)", "](../reference/", text)
            return f"{region[1]}\n{text}\n\n{region[3]}"

        return REGION.sub(fill, (ROOT / "docs" / page).read_text())

    pages = {ROOT / "docs" / page: filled(page) for page in PAGES}
    if regions:
        raise ValueError(f"no page has a place for: {', '.join(regions)}")
    return pages
