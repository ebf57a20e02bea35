"""`assay conform`"""

import json
import subprocess
import sys
import xml.etree.ElementTree as ET
from pathlib import Path

import onnx
import pytest

from support import CHIP, CLASSES, DIGITS, WITH_ORT, assay, normal, report, save_model

# Each fault of the example chip, with the operators and the type in which it shows.
FAULTS = {
    "flush": {"Add float32", "Mul float32"},
    "int-as-float": {"Add int32"},
    "matmul-tail": {"MatMul float32"},
    "conv-edge": {"Conv float32"},
    "pool-zeros": {"MaxPool float32"},
    "sigmoid-table": {"Sigmoid float32"},
    "softmax-no-max": {"Softmax float32"},
    "rounds-away": {"QuantizeLinear float32"},
}


def conform(engine, *arguments, status=0):
    return report("conform", "--engine", engine, *arguments, status=status)


def cells(done, status):
    return {f"{cell['op']} {cell['type']}" for cell in done["cells"] if cell["status"] == status}


@pytest.mark.parametrize("seed", range(3))
def test_the_example_chip_has_no_fault_when_they_are_off(seed):
    done = conform(CHIP, "--rounds", 150, "--seed", seed)
    assert done["findings"] == []
    assert len(cells(done, "right") | cells(done, "open")) == 10


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_of_the_example_chip_is_found_and_nothing_else(fault):
    done = conform(f"{CHIP},faults={fault}", "--rounds", 100, status=1)
    assert cells(done, "wrong") == FAULTS[fault]
    # A pool meets its padding through `pads`, and through `ceil_mode`.
    assert len(done["findings"]) <= (2 if fault == "pool-zeros" else 1)


def test_a_failure_is_shrunk_and_its_reproducer_holds():
    (finding,) = conform(f"{CHIP},faults=flush", "--rounds", 20, status=1)["findings"]
    assert finding["explanations"][0]["kind"] == "flushed-subnormals"
    folder = Path(finding["reproducer"])
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    assert list(onnx.load_tensor(folder / "test_data_set_0/output_0.pb").dims) in ([], [1])


def test_flushing_that_is_declared_is_no_fault():
    Path("chip.toml").write_text("flush_to_zero = true")
    done = conform(f"{CHIP},faults=flush,profile=chip.toml", "--rounds", 50)
    assert done["findings"] == []
    assert FAULTS["flush"] <= cells(done, "right")


@pytest.mark.parametrize("engine", ["reference", "sim"])
def test_nearly_every_operator_has_valid_cases_in_each_type_which_an_honest_engine_passes(engine):
    done = conform(engine, "--rounds", 13)
    assert cells(done, "not-tried") | cells(done, "unsupported") == set()
    assert len(cells(done, "right")) > 0.9 * len(done["cells"]) > 1000
    assert done["without_cases"] == ["CausalConvWithState", "ImageDecoder", "LinearAttention"]


@pytest.mark.parametrize("precision", ["tf32", "bf16", "fp16,ftz=on"])
def test_an_honest_engine_of_lower_precision_passes(precision):
    done = conform(f"sim:precision={precision}", "--type", "float32", "--rounds", 26, status=None)
    assert done["findings"] == []
    assert len(cells(done, "right")) > 0.9 * len(done["cells"]) > 150


def test_no_case_is_spent_on_an_opset_that_the_engine_refuses_unless_the_row_has_no_other():
    done = conform("ort", "--op", "Gemm,Expm1", "--type", "float32", "--rounds", 8)
    assert {cell["op"]: cell["cases"]["unsupported"] for cell in done["cells"]} == {"Expm1": 8, "Gemm": 0}


def test_what_onnx_leaves_open_is_no_fault():
    done = conform(
        "ort", "--op", "Cast,Div,ReduceMax", "--type", "float32,int32", "--opset", 18, "--rounds", 60, status=None
    )
    reasons = " ".join(cell["open"] for cell in done["cells"])
    assert "the integers overflow" in reasons
    assert "makes of NaN" in reasons
    assert [finding["message"] for finding in done["findings"] if "empty" not in finding["message"]] == []


def test_a_fusion_fault_comes_with_its_optimiser_and_a_script():
    done = conform("ort", "--op", "Pad+Window", "--type", "float32", "--rounds", 30, status=1)
    (finding,) = [each for each in done["findings"] if each["nodes"] == ["Pad", "MaxPool"]]
    assert (finding["rule"], finding["optimizers"]) == ("wrong-rewrite", ["Pad_Fusion"])
    script = Path(finding["reproducer"], "reproduce.py")
    assert subprocess.run([sys.executable, script], env=WITH_ORT, check=False).returncode == 1


def test_one_cause_in_many_operators_is_one_fault():
    done = conform(
        "openvino:precision=f32", "--op", "Abs,Exp,Transpose,Neg", "--type", "float64", "--rounds", 1, status=1
    )
    assert (len(cells(done, "wrong")), len(done["findings"])) == (4, 1)
    assert done["findings"][0]["explanations"][0]["text"] == "float64 is computed in float32"


def test_a_crash_a_hang_and_printing_cost_one_case_each():
    done = conform(f"{CLASSES}:Moody,moods=on", "--type", "float32", "--rounds", 13, "--run-timeout", 2, status=1)
    assert [finding["rule"] for finding in done["findings"]] == ["engine-crash", "engine-hang"]
    counts = {cell["op"]: (cell["cases"]["right"], cell["cases"]["crashed"]) for cell in done["cells"]}
    assert (counts["Add"], counts["Mul"], counts["Sub"]) == ((17, 0), (16, 1), (16, 1))


def test_a_crash_that_an_earlier_case_caused_is_not_laid_on_the_next():
    done = conform(f"{CLASSES}:Spiteful", "--type", "float32", "--rounds", 2, status=1)
    assert (cells(done, "crashed"), cells(done, "right")) == ({"Abs float32"}, {"Neg float32"})
    assert done["findings"][0]["message"].startswith("after a case of Abs in float32, the engine crashed")


def test_a_run_that_is_resumed_ends_as_one_that_was_not_stopped():
    engine = f"{CHIP},faults=all"
    whole = conform(engine, "--rounds", 40, status=1)
    assert conform(engine, "--rounds", 40, "--seed", 1, status=1)["findings"] != whole["findings"]
    for rounds in (3, 20, 40):
        resumed = conform(engine, "--rounds", rounds, "--state", "state.json", status=1)
    assert resumed | {"seconds": 0} == whole | {"seconds": 0}
    assert "another run" in assay("conform", "--engine", CHIP, "--state", "state.json", status=2).stderr


@pytest.mark.parametrize("content", ["{", "[1]", '{"format": 2}', '{"format": 1}'])
def test_a_file_that_is_no_state_is_left_alone(content):
    Path("state.json").write_text(content)
    assert "--state another file" in assay("conform", "--engine", CHIP, "--state", "state.json", status=2).stderr
    assert Path("state.json").read_text() == content


def test_a_budget_that_ends_before_each_cell_was_tried_leaves_it_incomplete():
    assert conform("sim", "--budget", 0, status=3)["cases"] == 0


def test_the_matrix_is_also_text_junit_and_html():
    Path("odd.py").write_text(
        "class Odd:\n  name, operators = '<script>', ['Relu', 'Abs']\n"
        "  def compute(self, node, inputs): return [abs(inputs[0])] if inputs[0].dtype == 'float32' else None"
    )
    call = ["--type", "float32,int8", "--rounds", 2, "--junit", "m.xml", "--html", "m.html"]
    printed = assay("conform", "--engine", "python:class=odd.py:Odd", *call, status=1).stdout
    assert [line.split() for line in printed.splitlines()[2:5]] == [
        ["f32", "i8"],
        ["Abs", "ok", "-"],
        ["Relu", "WRONG", "-"],
    ]
    suite = ET.parse("m.xml").getroot()[0]
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("5", "1", "2")
    assert [case.get("classname") for case in suite if case.find("failure") is not None] == ["Relu"]
    page = Path("m.html").read_text()
    assert "<script>" not in page
    assert '<a href="#fault-1">' in page
    assert '<pre id="fault-1">' in page


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--op", "Convolution"], "no cases for"),
        (["--type", "float"], "float32, float16"),
        (["--op", "Sin", "--type", "int8"], "no operator is left"),
        (["--engine", "dump:path=x"], "its own models"),
        (["--html", "nowhere/m.html"], "cannot write"),
    ],
)
def test_a_bad_call_is_explained(arguments, words):
    assert words in assay("conform", *arguments, status=2).stderr


def test_a_missing_engine_leaves_it_unfinished():
    done = json.loads(assay("conform", "--engine", "tensorrt", "--json", status=3).stdout)
    assert (done["verdict"], done["findings"][0]["rule"]) == ("incomplete", "engine-missing")


@pytest.mark.parametrize(("fault", "count"), [("", 0), ("channels", 1), ("columns", 1), ("channels+columns", 2)])
def test_each_fault_at_the_edge_of_a_tile_is_listed_once(fault, count):
    flags = "--type", "float32", "--rounds", 400
    assert len(conform(f"{CLASSES}:Tiled,fault={fault}", *flags, status=min(count, 1))["findings"]) == count


def test_the_cases_may_be_a_models_own_nodes():
    graph = "g (float[N, 72, 4, 4] x) => (y) { [wide] a = Conv(x, v)  b = Relu(a)  [narrow] y = Conv(b, w) }"
    flags = "--like", save_model(graph, v=normal(8, 72, 1, 1), w=normal(8, 8, 3, 3)), "--shape", "N=3", "--rounds", 1
    assert cells(conform("ort", *flags), "right") == {
        "Conv float32",
        "Relu float32",
        "Conv+Relu float32",
        "Relu+Conv float32",
    }
    (finding,) = conform(f"{CLASSES}:Tiled,fault=channels", *flags, status=1)["findings"]
    assert (finding["nodes"], "[3,72,4,4]" in finding["details"][0]) == (["wide"], True)
    assert "--like" in assay("conform", "--shape", "N=3", status=2).stderr


@pytest.mark.parametrize(
    ("node", "left_out"), [("Conv<strides = [2, 2]>(a, w)", []), ("RandomNormalLike(a)", ["RandomNormalLike"])]
)
def test_a_models_node_that_was_not_run_is_no_pass(node, left_out):
    model = save_model(f"g (float[1, 8, 4, 4] x) => (y) {{ a = Conv(x, w)  y = {node} }}", w=normal(8, 8, 1, 1))
    done = conform(f"{CLASSES}:Tiled", "--like", model, "--rounds", 1, status=3)
    assert (done["without_cases"], len(done["findings"])) == (left_out, 1 - len(left_out))


def test_a_runtime_is_told_the_type_and_the_shape_of_each_tap():
    assert report("verify", DIGITS, "--engine", f"{CLASSES}:Strict,profile=fp32")["runs"][0]["nodes_judged"] == 11
