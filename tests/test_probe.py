"""`assay probe`, and the same measurement unasked. A known design is a warning, and anything else stays an error."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
import tomllib

from support import CHIP, DIGITS, ROOT, assay, normal, outputs, report, rules, save_model, verify

CHIP_FAULTS = re.findall(
    r'"([a-z-]+)"', (ROOT / "examples/chip/plugin.c").read_text().split("kFaults[] =")[1].split(";")[0]
)
DESIGNED = f"python:class={ROOT / 'tests/helpers/designs.py'}:Designed"
WARNING = ("warning", "measured-arithmetic", [])
FORMATS = [("fp32", "fp32"), ("fp32", "tf32"), ("fp32", "fp16"), ("fp32", "bf16"), ("fp16", "fp16"), ("fp16", "bf16")]
FORMATS += [("bf16", "bf16")]


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def probe(engine, status=0):
    return report("probe", "--engine", engine, "-o", "measured.toml", status=status)


def recovered_from_sim(content):
    Path("given.toml").write_text(content)
    found = probe("sim:profile=given.toml")["profile"]
    written = tomllib.loads(Path("measured.toml").read_text())
    assert {key: found[key] for key in written.keys() - {"format", "families"}} == {
        key: value for key, value in written.items() if key not in ("format", "families")
    }
    given, measured = (
        outputs(DIGITS, "--engine", f"sim:profile={name}.toml", "--all-tensors") for name in ("given", "measured")
    )
    assert len(given) > 10
    for name, tensor in given.items():
        np.testing.assert_array_equal(measured[name], tensor, err_msg=name)
    return found


@pytest.mark.parametrize(("storage", "factors"), FORMATS)
@pytest.mark.parametrize("accumulator", ["fp32", "fp16", "bf16"])
def test_each_profile_that_sim_imitates_is_recovered(storage, factors, accumulator):
    for rounding, flushes in itertools.product(["nearest", "toward-zero"], [False, True]):
        given = {"storage": storage, "factors": factors, "accumulator": accumulator, "rounding": rounding}
        lines = [f'{key} = "{value}"' for key, value in given.items()] + [f"flush_to_zero = {str(flushes).lower()}"]
        found = recovered_from_sim("\n".join(lines))
        assert {key: found[key] for key in (*given, "flush_to_zero")} == given | {"flush_to_zero": flushes}
        assert (found["requantize"], found["operators"]) == ("float", {})


@pytest.mark.parametrize("limit", [65504, 131008])
def test_saturation_is_recovered(limit):
    assert recovered_from_sim(f'storage = "fp16"\nsaturate_at = {limit}')["saturate_at"] == limit


def test_one_family_in_one_type_is_recovered():
    tables = '[families.conv.float32]\nstorage = "fp16"\n[families.matmul.float32]\nfactors = "tf32"\n'
    found = recovered_from_sim(tables + '[families.reduce.float16]\naccumulator = "fp16"')
    assert (found["storage"], found["factors"], found["accumulator"]) == ("fp32",) * 3
    assert {name: list(types) for name, types in found["families"].items()} == {
        "conv": ["float32"],
        "matmul": ["float32"],
        "reduce": ["float16"],
    }


def test_an_engine_that_keeps_to_the_models_types_has_no_departure():
    found = probe("ort")
    assert (found["findings"], found["profile"]["families"], found["profile"]["operators"]) == ([], {}, {})
    assert sum(kernel["right"] for kernel in found["kernels"]) == len(found["kernels"]) > 80


def convolution(channels, gain=1.0, path="model.onnx"):
    w = normal(8, channels, 3, 3, seed=1)
    w[3] *= gain
    graph = (
        f"g (float[1, {channels}, 20, 20] x) => (float[1, 8, 20, 20] y) {{ [c] y = Conv<pads = [1, 1, 1, 1]>(x, w) }}"
    )
    # As after a Relu, with a few large values among small ones.
    np.save("x.npy", np.maximum(normal(1, channels, 20, 20), 0) ** 5)
    return save_model(graph, path, w=w)


@pytest.mark.parametrize("tile", [2, 4, 6])
def test_winograd_is_one_warning_and_hides_no_gain(tile):
    engine = f"{DESIGNED},tile={tile}"
    for channels in (2, 16, 128):
        run = verify(convolution(channels), "--inputs", "x.npy", "--engine", engine)
        assert rules(run) == [WARNING]
    assert "Winograd" in run["findings"][0]["message"]
    assert run["findings"][0]["effects"][0]["output"] == "y"
    wrong = convolution(128, 1.005, "wrong.onnx")
    run = verify("model.onnx", "--inputs", "x.npy", "--engine", f"{engine},model={wrong}", status=1)
    assert rules(run) == [("error", "wrong-node", ["c"]), WARNING]


SIGMOID = "g (float[4096] x) => (float[4096] y) { [s] y = Sigmoid(x) }"


@pytest.mark.parametrize(("options", "is_design"), [("table=16", True), ("table=4", False), ("gain=1.00005", False)])
def test_a_fine_table_is_a_design_but_a_coarse_one_or_a_gain_as_small_is_not(options, is_design):
    run = verify(save_model(SIGMOID), "--engine", f"{DESIGNED},{options}", status=0 if is_design else 1)
    assert rules(run) == [WARNING if is_design else ("error", "wrong-node", ["s"])]
    found = probe(f"{DESIGNED},{options}", status=0 if is_design else 1)
    assert ("Sigmoid" in found["profile"]["operators"]) == is_design
    assert found["findings"][0]["rule"] == ("measured-arithmetic" if is_design else "unknown-arithmetic")


def test_a_design_that_the_model_does_not_meet_is_not_reported():
    assert rules(verify(convolution(2), "--engine", f"{DESIGNED},table=16")) == []


@pytest.mark.parametrize("declared", ["precision=fp32", "profile=fp32"])
def test_a_declared_precision_stays_binding(declared):
    run = verify(save_model(SIGMOID), "--engine", f"{DESIGNED},table=16,log=loads,{declared}", status=1)
    assert rules(run) == [("error", "wrong-node", ["s"])]
    assert "probe" not in Path("loads").read_text()


def test_a_requantiser_that_rounds_twice():
    graph = """g (int8[256, 16] x) => (int8[256, 64] y) {
        xd = DequantizeLinear(x, sx, z)  wd = DequantizeLinear(w, sw, z)
        [product] sums = MatMul(xd, wd)  y = QuantizeLinear(sums, sy, z) }"""
    scales = {name: np.array(value, np.float32) for name, value in {"sx": 0.1, "sw": 0.02, "sy": 0.017}.items()}
    model = save_model(graph, w=np.round(normal(16, 64, scale=5)).astype(np.int8), z=np.array(0, np.int8), **scales)
    np.save("x.npy", np.round(normal(256, 16, scale=12)).astype(np.int8))
    engine = f"{DESIGNED},requantize=twice"
    assert probe(engine)["profile"]["requantize"] == "double-rounding"
    assert rules(verify(model, "--inputs", "x.npy", "--engine", engine)) == [WARNING]
    Path("finer.toml").write_text('requantize = "fixed-point"')
    verify(model, "--inputs", "x.npy", "--engine", f"{engine},profile=finer.toml", status=1)


def test_a_qlinear_product_may_round_twice_too():
    graph = "g (int8[256, 16] x) => (int8[256, 64] y) { y = QLinearMatMul(x, sx, z, w, sw, z, sy, z) }"
    scales = {name: np.array(value, np.float32) for name, value in {"sx": 0.1, "sw": 0.02, "sy": 0.017}.items()}
    x, w = np.round(normal(256, 16, scale=12)), np.round(normal(16, 64, scale=5))
    model = save_model(graph, w=w.astype(np.int8), z=np.array(0, np.int8), **scales)
    mantissa, exponent = np.frexp(0.1 * 0.02 / 0.017)
    steps = np.floor(np.floor(x @ w * mantissa + 0.5) * 2.0**exponent + 0.5)
    for requantize, offset, status in (("double-rounding", 0, 0), ("double-rounding", 1, 1), ("fixed-point", 0, 1)):
        np.savez("dump.npz", x=x.astype(np.int8), y=np.clip(steps + offset, -128, 127).astype(np.int8))
        Path("chip.toml").write_text(f'requantize = "{requantize}"')
        verify(model, "--engine", "dump:path=dump.npz,profile=chip.toml", status=status)


HAS_MOODS = """
import os, assay, numpy as np

class Chip(assay.Kernels):
    operators = ["Relu", "Neg", "Tanh", "MatMul"]

    def compute(self, node, inputs):
        mood, x = os.environ["MOOD"], inputs[0]
        if len(inputs) == 2:
            factors = [each.astype(np.float16 if mood == "half" else x.dtype).astype(float) for each in inputs]
            return [(factors[0] @ factors[1] * (1.0005 if mood == "gain" else 1)).astype(x.dtype)]
        if node.op != "Tanh":
            return None
        if mood == "crash":
            os._exit(9)
        return [np.tanh(x.astype(float)).astype(x.dtype)[: None if mood != "raise" else 1 / 0]]
"""


def test_an_earlier_measurement_excuses_no_new_fault_of_a_class(monkeypatch):
    Path("chip.py").write_text(HAS_MOODS)
    model = save_model("g (float[8, 64] x) => (float[8, 64] y) { [m] y = MatMul(x, w) }", w=normal(64, 64))
    monkeypatch.setenv("MOOD", "half")
    finding = verify(model, "--engine", "python:class=chip.py:Chip")["findings"][0]
    assert "rounds float32 factors to float16" in finding["message"]
    monkeypatch.setenv("MOOD", "gain")
    assert ("error", "wrong-node", ["m"]) in rules(verify(model, "--engine", "python:class=chip.py:Chip", status=1))


@pytest.mark.parametrize(("mood", "rule", "status"), [("crash", "engine-crash", 1), ("raise", "model-refused", 3)])
def test_a_kernel_that_fails_is_told(monkeypatch, mood, rule, status):
    Path("chip.py").write_text(HAS_MOODS)
    monkeypatch.setenv("MOOD", mood)
    (finding,) = (each for each in probe("python:class=chip.py:Chip", status)["findings"] if each["rule"] == rule)
    assert "Tanh in float32" in finding["message"]


FAILS_IN_COMPANY = """
import os, assay, onnx
from onnx.reference import ReferenceEvaluator

class Chip(assay.Runtime):
    def load(self, model):
        nodes = [node.op_type for node in onnx.load_from_string(model).graph.node]
        if "Tanh" in nodes and "Conv" in nodes:
            os._exit(9)
        session = ReferenceEvaluator(model)
        return lambda feeds: session.run(None, feeds)
"""


def test_a_crash_that_needs_two_kernels_in_one_graph_is_told():
    Path("chip.py").write_text(FAILS_IN_COMPANY)
    found = probe("python:class=chip.py:Chip", status=1)
    (finding,) = (each for each in found["findings"] if each["rule"] == "engine-crash")
    assert any("only in one graph with" in line for line in finding["details"])


def wrong_cells(engine):
    done = report("conform", "--engine", engine, "--rounds", 30, "--reproducers", "", status=1)
    return {(cell["op"], cell["type"]) for cell in done["cells"] if cell["status"] == "wrong"}


@pytest.mark.parametrize("fault", CHIP_FAULTS)
def test_no_fault_of_the_example_chip_is_absorbed(fault):
    faulty = f"{CHIP},faults={fault}"
    found = probe(faulty, status=None)
    assert [each for each in found["findings"] if each["severity"] == "warning"] == []
    assert wrong_cells(f"{faulty},profile=measured.toml") == wrong_cells(faulty) != set()


def test_those_are_all_its_faults():
    assert len(CHIP_FAULTS) == 8


def test_what_runs_nothing_gives_no_profile():
    assert rules(probe("ort:provider=azure", status=3)) == [("warning", "nothing-ran", [])]
    assert not Path("measured.toml").exists()
    assert "runs no model" in assay("probe", "--engine", "dump:path=x.npz", status=2).stderr
