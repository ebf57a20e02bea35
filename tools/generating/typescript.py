"""The viewer's types of the reports."""

from __future__ import annotations

import json
from pathlib import Path

from generating.schema import NOTICE, ROOT, Schema, Type, all_reports, named_types, without_links

SCALARS = {"boolean": "boolean", "integer": "number", "number": "number", "text": "string"}


def annotation(type: Type) -> str:
    parts = [annotation(part) for part in type["of"]]
    match type["kind"]:
        case "list":
            spelt = f"({parts[0]})[]" if "|" in parts[0] else f"{parts[0]}[]"
        case "map":
            spelt = f"Record<string, {parts[0]}>"
        case "union":
            spelt = " | ".join(parts)
        case kind:
            spelt = type["name"] or SCALARS[kind]
    return f"{spelt} | null" if type["nullable"] else spelt


def declaration(type: Type) -> str:
    if type["kind"] == "choice":
        return f"export type {type['name']} = {' | '.join(map(json.dumps, type['words']))};"
    lines = [f"/** {type['description']} */"] if type["description"] else []
    lines.append(f"export interface {type['name']}{''.join(' extends ' + base['name'] for base in type['of'])} {{")
    for key in type["keys"]:
        lines.append(f"  /** {without_links(key['description'])} */")
        lines.append(f"  {key['name']}{'?' if key['type']['optional'] else ''}: {annotation(key['type'])};")
    return "\n".join([*lines, "}"])


def files(schema: Schema) -> dict[Path, str]:
    declarations = map(declaration, named_types([schema["error"], *all_reports(schema)]).values())
    return {ROOT / "web/src/report_types.ts": "\n\n".join([f"// {NOTICE}", *declarations]) + "\n"}
