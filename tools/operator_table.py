"""Writes the table in docs/reference/operators.md, from the reference's own list and ONNX's schemas."""

from __future__ import annotations

import subprocess
from collections import defaultdict
from pathlib import Path

import onnx

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "reference" / "operators.md"
MARK = "<!-- `make docs` writes what follows. -->\n"
OLDEST_OPSET = 7

JUDGED_BY = {
    "compute": "its own rule",
    "elementwise": "its formula",
    "move": "equality",
    "steps": "samples of rounding",
    "random": "distribution",
}


def own_rules(describe: Path) -> dict[str, tuple[int, str]]:
    """For each operator of the reference, its oldest opset and its kind."""
    listing = subprocess.run([describe], capture_output=True, text=True, check=True).stdout
    return {name: (int(since), kind) for name, since, kind in map(str.split, listing.splitlines())}


def standard_versions() -> dict[str, list[onnx.defs.OpSchema]]:
    """Each operator's schemas, from the one that holds in the oldest opset on."""
    versions = defaultdict(list)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda schema: schema.since_version):
        if not schema.domain:
            if schema.since_version <= OLDEST_OPSET:
                versions[schema.name] = [schema]
            else:
                versions[schema.name].append(schema)
    return dict(sorted(versions.items()))


def judged_by(schema: onnx.defs.OpSchema, rules: dict[str, tuple[int, str]]) -> str:
    since, kind = rules.get(schema.name, (0, ""))
    if kind and since <= max(schema.since_version, OLDEST_OPSET):
        return JUDGED_BY[kind]
    has_body = schema.has_function or schema.has_context_dependent_function  # type: ignore[attr-defined]
    return "its function body" if has_body else "**nothing**"


def table(describe: Path) -> str:
    rules, versions = own_rules(describe), standard_versions()
    lines = ["", "| Operator | Versions | Judged by |", "| --- | --- | --- |"]
    for name, schemas in versions.items():
        ways = " or ".join(sorted({judged_by(schema, rules) for schema in schemas}))
        lines.append(f"| {name} | {', '.join(str(schema.since_version) for schema in schemas)} | {ways} |")
    others = sorted(rules.keys() - versions.keys())
    for name in others:
        since, kind = rules[name]
        origin = f"from {since}" if name.startswith("ai.onnx") else "ONNX Runtime's"
        lines.append(f"| {name} | {origin} | {JUDGED_BY[kind]} |")
    return "\n".join(lines) + "\n"


def page(describe: Path) -> str:
    return PAGE.read_text().partition(MARK)[0] + MARK + table(describe)


if __name__ == "__main__":
    PAGE.write_text(page(ROOT / "build/tests/describe"))
