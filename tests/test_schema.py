"""What is generated from the declarations of flags, reports and rules."""

import copy
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import assay as package
from generate import generated_files
from generating.schema import load
from support import ASSAY, DIGITS, PAD_THEN_POOL, ROOT, assay, normal, report

SCALARS = {"boolean": bool, "integer": int, "number": float, "text": str}


@pytest.fixture(scope="module")
def schema():
    return load(ASSAY)


def command_in(schema, name):
    return next(command for command in schema["commands"] if command["name"] == name)


def changed_files(schema):
    return {
        str(path.relative_to(ROOT)): text for path, text in generated_files(schema).items() if path.read_text() != text
    }


def test_no_generated_file_is_stale(schema):
    assert list(changed_files(schema)) == [], "run `make docs`"


def test_a_new_flag_key_or_rule_reaches_each_place_that_lists_them(schema):
    more = copy.deepcopy(schema)
    verify = command_in(more, "verify")
    seed = next(argument for argument in verify["arguments"] if argument["name"] == "seed")
    verify["arguments"].append(seed | {"name": "new-flag", "flags": ["--new-flag"]})
    keys = command_in(more, "run")["reports"][0]["keys"]
    keys.append(keys[0] | {"name": "new_key"})
    more["rules"].append(more["rules"][0] | {"name": "new-rule"})
    assert {path: re.findall(r"new[-_](?:flag|key|rule)", text) for path, text in changed_files(more).items()} == {
        "python/assay/_options.py": ["new_flag"],
        "python/assay/reports.py": ["new_key"],
        "web/src/report_types.ts": ["new_key"],
        "docs/reference/flags.md": ["new-flag"],
        "docs/reference/json.md": ["new_key"],
        "docs/reference/findings.md": ["new-rule"],
    }


def keys_of(record):
    inherited = keys_of(record["of"][0]) if record["of"] else {}
    return inherited | {key["name"]: key["type"] for key in record["keys"]}


def assert_fits(value, type, place):
    if value is None:
        assert type["nullable"], place
    elif type["kind"] == "record":
        keys = keys_of(type)
        assert {name for name, each in keys.items() if not each["optional"]} <= set(value) <= set(keys), place
        for name, member in value.items():
            assert_fits(member, keys[name], f"{place}.{name}")
    elif type["kind"] in ("list", "map"):
        assert isinstance(value, list if type["kind"] == "list" else dict), place
        for item in value if type["kind"] == "list" else value.values():
            assert_fits(item, type["of"][0], f"{place}[]")
    elif type["kind"] == "choice":
        assert value in type["words"], place
    else:
        assert value.__class__ in [SCALARS[each["kind"]] for each in type["of"] or [type]], place


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("VerifyReport", ["verify", PAD_THEN_POOL]),
        ("ManyReport", ["verify", PAD_THEN_POOL, "absent.onnx"]),
        ("ErrorReport", ["verify", "absent.onnx"]),
        ("InspectReport", ["inspect", DIGITS, "--node", "conv2d", "--tensor", "image"]),
        ("LintReport", ["lint", DIGITS, "--target", "tensorrt:8.6"]),
        ("RulesReport", ["lint", "--rules"]),
        ("DiffReport", ["diff", DIGITS, PAD_THEN_POOL]),
        ("CompareReport", ["compare", "a.npz", "b.npz"]),
        ("RunReport", ["run", DIGITS]),
        ("ConformReport", ["conform", "--op", "Relu", "--rounds", 1]),
        ("OptimizeReport", ["optimize", DIGITS]),
        ("RepairReport", ["repair", PAD_THEN_POOL]),
        ("PassesReport", ["optimize", "--list"]),
        ("ConvertReport", ["convert", DIGITS, "--to", "fp16"]),
        (
            "QuantizeReport",
            ["quantize", DIGITS, "--data", "images.npy", "--max-drop", "50%", "--no-verify", "--sensitivity"],
        ),
        ("EvaluateReport", ["evaluate", DIGITS, DIGITS, "--data", "images.npy", "--no-timing"]),
        ("BenchReport", ["bench", DIGITS, "--seconds", 0.1, "--rounds", 2, "--profile"]),
        ("AdviseReport", ["advise", DIGITS, "--hardware", "arm"]),
        ("PackageReport", ["package", DIGITS, "--for", "triton"]),
        ("EnginesReport", ["engines", "--engine", "ort", "--engine", "ort:lib=/nowhere.so"]),
        ("ViewReport", ["view", DIGITS, "-o", "page.html"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_report_fits_its_declared_type(schema, name, call):
    np.savez("a.npz", x=normal(2, 8), y=normal(3))
    np.savez("b.npz", x=normal(2, 8) + np.float32([np.inf, *[0.1] * 7]), y=normal(4))
    np.save("images.npy", normal(16, 1, 8, 8))
    types = {each["name"]: each for each in (schema["error"], *command_in(schema, call[0])["reports"])}
    printed = report(*call, status=None)
    del printed["format"]
    assert_fits(printed, types[name], name)


def test_any_rule_is_explained(schema):
    assert len(schema["rules"]) > 90
    for rule in schema["rules"]:
        [explained] = report("lint", "--explain", rule["name"])["rules"]
        assert (explained["name"], explained["severity"]) == (rule["name"], rule["severity"])
        assert explained["summary"]
        assert "](" not in explained["summary"] + explained["explanation"]
    assert "These nodes were trusted, and not judged." in assay("lint", "--explain", "trusted-node").stdout
    assert "incomplete" in assay("lint", "--explain", "node-not-judged").stdout
    assert 'did you mean "wrong-node"?' in assay("lint", "--explain", "wrong-nodes", status=2).stderr


def test_the_functions_keep_the_order_of_their_parameters():
    released = {
        "verify": "model engine inputs",
        "verify_many": "models engine inputs",
        "inspect": "model inputs",
        "lint": "model target",
        "view": "model other",
        "diff": "a b inputs",
        "compare": "expected actual",
        "run": "model engine inputs",
        "conform": "engine",
        "optimize": "model output",
        "convert": "model output",
        "quantize": "model data output",
        "bench": "model engine inputs",
        "advise": "model engine inputs",
        "package": "model for_ output",
        "engines": "engine",
    }
    for name, parameters in released.items():
        assert list(inspect.signature(getattr(package, name)).parameters) == [*parameters.split(), "options"]


def test_python_spells_each_form_of_value():
    model = DIGITS.read_bytes()
    timed = package.bench(model, "ort", with_=[model], batch=[1, 2], seconds=0.05, rounds=1, verify=False)
    assert {(run.batch, run.verdict) for run in timed.runs} == {(1, "not-verified"), (2, "not-verified")}
    assert {Path(run.model).name for run in timed.runs} == {"model.onnx", "other 1.onnx"}
    assert timed.machines[0]["cores"] > 0
    assert package.inspect(model, from_="conv2d", output=Path("part.onnx")).inputs[0].name == "conv2d"
    assert package.package(model, "triton", "packed", verify=False).verdict == "not-verified"
    many = package.verify_many([model, "absent.onnx"], shape={"batch": 2}, range={"image": (0, 1)})
    assert (many.verdict, [run.verdict for run in many.runs]) == ("incomplete", ["ok"])
    assert (many.models[0]["inputs"][0]["shape"][0], many.models[1]["error"]["cause"]) == (2, "bad-input")
    assert package.verify_many([model]).verdict == "ok"
