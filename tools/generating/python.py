"""The Python package's functions, their options and their reports."""

from __future__ import annotations

import json
import keyword
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from generating.schema import NOTICE, ROOT, Argument, Command, Schema, Type, named_types, without_links

PACKAGE = ROOT / "python/assay"

# The flags that a function also takes by position, after the command's own positional arguments.
BY_POSITION = {
    "verify": ("engine", "inputs"),
    "inspect": ("inputs",),
    "lint": ("target",),
    "diff": ("inputs",),
    "run": ("engine", "inputs"),
    "conform": ("engine",),
    "probe": ("engine", "output"),
    "optimize": ("output",),
    "convert": ("output",),
    "quantize": ("data", "output"),
    "evaluate": ("data",),
    "repair": ("engine", "inputs"),
    "bench": ("engine", "inputs"),
    "advise": ("engine", "inputs"),
    "package": ("for_", "output"),
    "engines": ("engine",),
}
RENAMED = {("verify", "more"): "compiled", ("compare", "a"): "expected", ("compare", "b"): "actual"}

# Where hand-written code takes more than the program does.
OWN_TYPES = {
    ("verify", "compiled"): "Location",
    ("compare", "expected"): "Tensors",
    ("compare", "actual"): "Tensors",
    ("quantize", "data"): "Data",
    ("quantize", "holdout"): "Data",
    **{(command, "data"): "Data" for command in ("evaluate", "repair", "advise")},
    **{(command, "metric"): "Metric" for command in ("evaluate", "repair", "advise", "convert")},
}
FURTHER_TYPES = {("quantize", "metric"): "Metric", ("view", "report"): "Report | Sequence[Report | Location]"}

# These return while the program goes on serving, so their functions are written by hand, with generated options.
SERVERS = ("serve", "view")

# Users index these records as dicts.
DICTS = ("Machine", "ModelSummary")

# `assay.export` makes these records itself, and may leave out these keys.
DEFAULTED = {"Finding": ("severity", "nodes", "details", "help"), "Source": ("node", "module", "file", "line")}

SCALARS = {"boolean": "bool", "integer": "int", "number": "float", "text": "str"}


def defined_in(module: str) -> list[str]:
    return re.findall(r"^(?:def|class) (\w+)", (PACKAGE / module).read_text(), re.M)


def docstring(text: str) -> str:
    sentence = without_links(text).removesuffix(".") + "."
    return "\n".join(textwrap.wrap(f'"""{sentence}"""', 116, initial_indent="    ", subsequent_indent="    "))


def annotation(type: Type) -> str:
    parts = [annotation(part) for part in type["of"]]
    match type["kind"]:
        case "list":
            spelt = f"list[{parts[0]}]"
        case "map":
            spelt = f"dict[str, {parts[0]}]"
        case "union":
            spelt = " | ".join(parts)
        case kind:
            spelt = "dict[str, Any]" if type["name"] in DICTS else type["name"] or SCALARS[kind]
    return f"{spelt} | None" if type["nullable"] else spelt


def field(type: Type, is_defaulted: bool) -> str:
    """A key that is missing reads as an empty value of its type, or else as None."""
    spelt = annotation(type)
    empty = {"text": '""', "boolean": "False", "list": "field(default_factory=list)"}
    if is_defaulted:
        empty |= {"integer": "0", "choice": json.dumps(type["words"][-1] if type["words"] else "")}
    elif not type["optional"]:
        return spelt
    if type["kind"] in empty and not type["nullable"]:
        return f"{spelt} = {empty[type['kind']]}"
    return f"{spelt.removesuffix(' | None')} | None = None"


def declaration(type: Type, is_report: bool) -> str:
    name = type["name"]
    if type["kind"] == "choice":
        return f"{name} = Literal{json.dumps(type['words'])}"
    bases = [base["name"] for base in type["of"]] or (["Report"] if is_report else [])
    if f"{name}Base" in defined_in("_report.py"):
        bases = [f"_report.{name}Base"]
    lines = [f"@dataclass(kw_only=True{', repr=False' if is_report else ''})", f"class {name}({', '.join(bases)}):"]
    lines += [docstring(type["description"])] if type["description"] else []
    for key in type["keys"]:
        lines.append(f"    {key['name']}: {field(key['type'], key['name'] in DEFAULTED.get(name, ()))}")
        lines.append(docstring(key["description"]))
    return "\n".join(lines)


def reports_module(commands: list[Command]) -> str:
    functions = [command for command in commands if command["name"] not in SERVERS]
    roots = [command["reports"][0] for command in functions]
    roots += [report for command in functions for report in command["reports"] if report["name"] == "ManyReport"]
    types = [type for name, type in named_types(roots).items() if name not in (*DICTS, "Failure", "Cause")]
    types.sort(key=lambda type: type["kind"] != "choice")
    imports = """
from dataclasses import dataclass, field
from typing import Any, Literal
from assay import _report
from assay._report import Report as Report
"""
    return imports + "\n".join(declaration(type, type in roots) for type in types)


def parameters_of(command: Command) -> dict[str, Argument]:
    """By their names in Python. `--no-verify` is `verify`, and `--for` is `for_`."""
    parameters = {}
    for argument in command["arguments"]:
        name = RENAMED.get((command["name"], argument["name"]), argument["name"]).removeprefix("no-").replace("-", "_")
        # The package itself reads the report through --json-file.
        if argument["role"] != "shell-only" and name != "json_file":
            parameters[f"{name}_" if keyword.iskeyword(name) else name] = argument
    return parameters


def leading_of(command: Command) -> list[str]:
    """The parameters that come before the keyword arguments."""
    own = [name for name, each in parameters_of(command).items() if not each["flags"] and name != "compiled"]
    return [*own, *BY_POSITION.get(command["name"], ())]


def value_type(argument: Argument) -> str:
    placeholder, kind, role = argument["placeholder"], argument["kind"], argument["role"]
    if role in ("shapes", "ranges", "tensors"):
        return {"shapes": "Shapes", "ranges": "Ranges", "tensors": "Inputs"}[role]
    if role == "model" and placeholder != "FILE":
        return "Model | Sequence[Model]" if kind == "list" else "Model"
    if kind == "path" or placeholder == "PATH":
        return "Location | Sequence[Location]" if kind == "list" else "Location"
    if placeholder == "LIST":
        return "float | Sequence[float] | str"
    if "|" in placeholder:
        return f"Literal{json.dumps(placeholder.split('|'))}"
    if kind == "text" and placeholder in ("N", "PERCENT", "SHARE", "SIDE", "SIZE", "TIME"):
        return "float | str"
    return {"text": "str", "list": "Names", "integer": "int", "number": "float", "switch": "bool"}[kind]


def parameter_type(command: Command, name: str) -> str:
    argument, place = parameters_of(command)[name], (command["name"], name)
    types = [
        OWN_TYPES.get(place) or value_type(argument),
        FURTHER_TYPES.get(place),
        not argument["required"] and "None",
    ]
    return " | ".join(each for each in types if each)


def form_of(argument: Argument) -> str:
    """How `_call.py` must spell the value."""
    if argument["name"].startswith("no-"):
        return "negated"
    if argument["placeholder"] == "LIST" and argument["kind"] == "text":
        return "numbers"
    return argument["role"] if argument["role"] in ("model", "tensors", "shapes", "ranges") else ""


def options_module(commands: list[Command]) -> str:
    lines = [
        "from collections.abc import Sequence",
        "from typing import Literal, TypedDict",
        "from assay._call import Command, Names, Ranges, Shapes",
        "from assay._files import Inputs, Location, Model",
        "from assay._report import Report",
        "from assay.quantizing import Data, Metric",
    ]
    for command in commands:
        name, parameters, leading = command["name"], parameters_of(command), leading_of(command)
        positional = tuple(key for key, argument in parameters.items() if not argument["flags"])
        forms = {key: form_of(argument) for key, argument in parameters.items() if form_of(argument)}
        lines.append(f"{name.upper()} = Command({name!r}, {positional}, {forms})")
        lines.append(f"class {name.title()}Options(TypedDict, total=False):")
        for key, argument in parameters.items():
            if key not in leading:
                lines.append(f"    {key}: {parameter_type(command, key)}")
                lines.append(docstring(("If False: " if form_of(argument) == "negated" else "") + argument["help"]))
    return "\n".join(lines)


def function(command: Command) -> str:
    name, leading = command["name"], leading_of(command)
    report = f"reports.{command['reports'][0]['name']}"
    parameters = [
        f"{key}: {parameter_type(command, key)}{'' if parameters_of(command)[key]['required'] else ' = None'}"
        for key in leading
    ]
    parameters.append(f"**options: Unpack[_options.{name.title()}Options]")
    given = "{" + "".join(f"{key!r}: {key}, " for key in leading) + "**options}"
    if name in defined_in("_custom.py"):
        call = f"_custom.{name}({given})"
    else:
        call = f"_options.{name.upper()}.run({report}, {given})"
    return f"def {name}({', '.join(parameters)}) -> {report}:\n{docstring(command['summary'])}\n    return {call}"


def commands_module(commands: list[Command]) -> str:
    imports = """
from typing import TYPE_CHECKING, Literal
from assay import _custom, _options, reports
from assay._call import Names
from assay._files import Inputs, Location, Model, Tensors
from assay.quantizing import Data
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Unpack
"""
    return imports + "\n".join(function(command) for command in commands if command["name"] not in SERVERS)


def tidied(path: Path, source: str) -> str:
    """With its imports in order, and formatted."""
    for action in (["check", "--select", "I", "--fix-only"], ["format"]):
        command = [sys.executable, "-m", "ruff", *action, "--quiet", "--stdin-filename", str(path)]
        source = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True, cwd=ROOT).stdout
    return source


def files(schema: Schema) -> dict[Path, str]:
    commands = [command for command in schema["commands"] if command["name"] != "completion"]
    modules = {
        "commands.py": ("A function for each command. See docs/reference/python.md.", commands_module(commands)),
        "_options.py": ("The keyword arguments of each command, which are its flags.", options_module(commands)),
        "reports.py": ("The commands' reports, whose members are the keys of their JSON.", reports_module(commands)),
    }
    return {
        PACKAGE / name: tidied(
            PACKAGE / name, f'"""{title}\n\n{NOTICE}\n"""\nfrom __future__ import annotations\n{body}'
        )
        for name, (title, body) in modules.items()
    }
