import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from plants import eligible_faults, plant
from support import DIGITS, PAD_THEN_POOL, assay, normal, only, outputs, report, rules, save_model, verify

NETWORK = """g (float[batch, 3, 16, 16] image) => (float[batch, 16, 64] y)
    <int64[3] rows = {0, 16, 64}, float root2 = {1.4142135}, float one = {1}> {
  [conv1] a = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(image, w1)
  [relu] b = Relu(a)
  [conv2] c = Conv<pads = [1, 1, 1, 1]>(b, w2)
  [reshape] d = Reshape(c, rows)
  [norm] e = LayerNormalization(d, gamma)
  [up] f = MatMul(e, w3)
  [gelu] g = Gelu(f)
  [down] h = MatMul(g, w4)
  [div] i = Div(h, root2)
  [erf] j = Erf(i)
  [add] k = Add(j, one)
  [mul] y = Mul(h, k)
}"""


@pytest.fixture
def network():
    sizes = {"w1": (16, 3, 3, 3), "w2": (16, 16, 3, 3), "w3": (64, 256), "w4": (256, 64), "gamma": (64,)}
    return save_model(
        NETWORK, **{name: normal(*size, scale=0.5 if name == "gamma" else 0.1) for name, size in sizes.items()}
    )


@pytest.mark.parametrize("inputs", [[], ["--range", "1,1"], ["--range", "image:0,255", "--shape", "batch=3"]])
def test_a_healthy_model_raises_no_alarm(network, inputs):
    run = verify(network, *inputs)
    assert (run["verdict"], run["findings"], run["nodes_judged"], run["unjudged_nodes"]) == ("ok", [], 12, [])
    assert (run["engine"]["name"], run["engine"]["version"]) == ("ort", "1.30.0")
    assert list(Path().iterdir()) == [Path("model.onnx")]


@pytest.mark.parametrize("budget", [0, 64])
@pytest.mark.parametrize(
    "nodes",
    [["conv1"], ["conv2"], ["norm"], ["up"], ["gelu"], ["erf"], ["conv1", "conv2"], ["norm", "down"]],
    ids="+".join,
)
def test_a_planted_fault_is_reported_at_its_node_and_no_other(network, nodes, budget):
    planted = plant(network, *(fault for fault in eligible_faults(network) if fault.node in nodes))
    run = verify(network, "--engine", f"ort:model={planted}", "--tap-budget", budget, status=1)
    assert run["verdict"] == "wrong"
    assert sorted(rules(run)) == [("error", "wrong-node", [node]) for node in sorted(nodes)]


def test_a_real_fusion_bug_shows_in_the_deployed_model_though_each_node_is_right():
    run = verify(PAD_THEN_POOL, status=1)
    assert rules(run) == [("error", "wrong-rewrite", ["pad", "pool"])]
    assert (run["nodes_judged"], run["deployed"], run["findings"][0]["optimizers"]) == (3, "wrong", ["Pad_Fusion"])


def test_a_folder_of_the_users_is_not_replaced_by_a_reproducer():
    Path("assay-out/pad").mkdir(parents=True)
    Path("assay-out/pad/notes.txt").write_text("mine")
    for _ in range(2):
        assert verify(PAD_THEN_POOL, status=1)["findings"][0]["reproducer"] == "assay-out/pad-2"
    assert sorted(path.name for path in Path("assay-out").iterdir()) == ["pad", "pad-2"]
    assert Path("assay-out/pad/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("workaround", ["level=none", "disable=Pad_Fusion", "disable=Other+Pad_Fusion,threads=1"])
def test_the_engines_options_reach_it(workaround):
    assert verify(PAD_THEN_POOL, "--engine", f"ort:{workaround}")["verdict"] == "ok"


def test_a_wrong_nodes_reproducer_is_that_node(network):
    planted = plant(network, next(fault for fault in eligible_faults(network) if fault.node == "conv2"))
    folder = Path(verify(network, "--engine", f"ort:model={planted}", status=1)["findings"][0]["reproducer"])
    assert [node.name for node in onnx.load(folder / "model.onnx").graph.node] == ["conv2"]
    assert verify(folder / "model.onnx", "--inputs", folder / "test_data_set_0")["verdict"] == "ok"


def test_a_wrong_engine_outranks_a_missing_one():
    engines = ["--engine", "reference", "--engine", "ort:lib=/nowhere.so", "--engine", "ort"]
    runs = report("verify", *engines, PAD_THEN_POOL, status=1)["runs"]
    assert [run["verdict"] for run in runs] == ["ok", "incomplete", "wrong"]


def test_a_node_that_the_reference_lacks_is_listed_and_the_rest_are_judged():
    save_model("g (float[4, 4] x) => (float[4, 4] y) { a = Exp(x) [odd] b = com.microsoft.Inverse(a) y = Tanh(b) }")
    model = onnx.load("model.onnx")
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, "model.onnx")
    run = verify("model.onnx", status=3)
    assert (run["verdict"], run["nodes_judged"]) == ("incomplete", 2)
    assert rules(run) == [("warning", "node-not-judged", ["odd"])]
    assert "Inverse" in run["unjudged_nodes"][0]["reason"]


def test_values_that_are_not_tensors_do_not_cross_a_cut():
    save_model("""g (float[4, 8] x) => (float[4, 8] y) {
        a = Exp(x)  s = SequenceConstruct(a)  b = Neg(a)  c = ConcatFromSequence<axis = 0>(s)  y = Add(b, c) }""")
    assert verify("model.onnx", "--tap-budget", 0)["nodes_judged"] == 5


def test_the_nodes_in_a_models_functions_are_judged_one_by_one():
    source = """g (int64[64] ids) => (float[64] y) {
          [embed] x = custom.Embed(ids, table) [block] y = custom.Block<k = 0.5>(x) }
        <domain: "custom", opset_import: ["" : 20]> Embed (i, t) => (r) { r = Gather(t, i) }
        <domain: "custom", opset_import: ["" : 20, "custom" : 1]> Block <k> (v) => (r) {
          [one] s = custom.Leak<slope: float = @k>(v)  [two] r = custom.Leak(s) }
        <domain: "custom", opset_import: ["" : 20]> Leak <slope: float = 0.25> (v, top) => (r) {
          [clip] s = Clip(v, , top)  r = LeakyRelu<alpha: float = @slope>(s) }"""
    save_model(source, table=normal(1000))
    assert verify("model.onnx")["nodes_judged"] == 5
    assert len(set(outputs("model.onnx", "--engine", "reference")["y"])) > 2
    save_model(source.replace("0.25", "0.2501"), "faulty.onnx", table=normal(1000))
    run = verify("model.onnx", "--engine", "ort:model=faulty.onnx", status=1)
    assert rules(run) == [("error", "wrong-node", ["block/two/r"])]


def test_a_long_sum_of_equal_terms_is_a_warning_and_no_error():
    save_model("g (float[1, 200000, 2] x) => (float[] y) <int64[1] axes = {1}> { y = ReduceSum(x, axes) }")
    assert rules(verify("model.onnx", "--range", "0.1,0.1")) == [("warning", "lost-precision", ["y"])]


@pytest.mark.parametrize("seed", [0, 1, 11])
def test_the_quantised_state_of_an_lstm_is_no_lost_precision(seed):
    """The layer amplifies the rounding of its state, so that a few values need all the samples."""
    draw = np.random.default_rng(seed).integers
    weights = {"w": draw(-64, 64, (1, 10, 256), np.int8), "r": draw(-64, 64, (1, 64, 256), np.int8)}
    source = """<ir_version: 10, opset_import: ["" : 20, "com.microsoft" : 1]>
        g (float[24, 4, 10] x) => (float[24, 1, 4, 64] y)
        <float[1] ws = {0.02}, float[1] rs = {0.015}, int8[1] z = {0}>
        { y = com.microsoft.DynamicQuantizeLSTM<hidden_size = 64>(x, w, r, "", "", "", "", "", ws, z, rs, z) }"""
    model = onnx.parser.parse_model(source)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(model, "model.onnx")
    assert rules(verify("model.onnx")) == []


def test_overflow_is_the_models_fault():
    save_model("g (float[64] x) => (float[64] y) { big = Exp(x) y = Reciprocal(big) }")
    assert rules(verify("model.onnx", "--range", "80,100")) == [("warning", "overflow", ["big"])]


def test_nodes_out_of_order_are_sorted_with_a_warning():
    save_model("g (float[4] x) => (float[4] y) { y = Neg(a) a = Exp(x) }")
    assert rules(verify("model.onnx")) == [("warning", "unsorted-nodes", ["y"])]


def test_a_weight_that_is_also_an_input_may_be_fed():
    save_model("g (float[2] x, float[2] w) => (float[2] y) { y = Mul(x, w) }", w=np.ones(2, np.float32))
    np.savez("in.npz", x=np.float32([1, 2]), w=np.float32([3, 4]))
    assert outputs("model.onnx", "--inputs", "in.npz", "--engine", "reference")["y"].tolist() == [3, 8]
    assert verify("model.onnx", "--inputs", "in.npz")["verdict"] == verify("model.onnx")["verdict"] == "ok"


def test_outputs_that_no_node_computes():
    save_model(
        "g (float[0, 2] x) => (float[0, 2] x, float[2] w, float k) { k = Constant<value_float = 2.0>() }", w=normal(2)
    )
    assert verify("model.onnx")["verdict"] == "ok"


def test_one_seed_gives_one_report_on_any_number_of_threads():
    def timeless(*arguments):
        document = report("verify", DIGITS, "--shape", "batch=300", "--engine", "ort:threads=1", *arguments)
        del document["runs"][0]["seconds"]
        return json.dumps(document)

    assert timeless("--threads", 1) == timeless("--threads", 2) != timeless("--seed", 1)


def test_a_models_names_stay_text():
    name = "../../\x1b[2Jevil\n$(touch x)"
    for path, op in (("model.onnx", "Exp"), ("other.onnx", "Neg")):
        model = onnx.load(save_model(f"g (float[4] x) => (float[4] y) {{ y = {op}(x) }}"))
        model.graph.node[0].name = name
        onnx.save(model, f"{path}.named")
    arguments = ["model.onnx.named", "--engine", "ort:model=other.onnx.named"]
    assert r"../../\x1b[2Jevil\x0a$(touch x) (Exp) is wrong" in assay("verify", *arguments, status=1).stdout
    finding = verify(*arguments, status=1)["findings"][0]
    assert (finding["nodes"], finding["reproducer"]) == ([name], "assay-out/2Jevil_touch_x_")


def test_a_finding_outlives_a_reproducer_that_cannot_be_written():
    Path("file").touch()
    finding = verify(PAD_THEN_POOL, "--reproducers", "file/below", status=1)["findings"][0]
    assert "reproducer" not in finding
    assert "no reproducer was written" in finding["details"][-1]


def test_a_conv_that_adds_place_by_place_is_right_and_a_small_gain_in_it_is_not():
    # A filter that takes differences, on a flat signal: in that order the running sum grows, and then cancels.
    w = np.abs(normal(32, 256, 1)) * np.float32([1, 0, -1]) + normal(32, 256, 3, seed=1, scale=0.01)
    graph = "g (float[1, 256, 40] x) => (float[1, 32, 38] y) { [conv] y = Conv(x, w) }"
    model = save_model(graph, w=w)
    x = 1 + normal(1, 256, 40, seed=2, scale=0.001)
    y = np.zeros((1, 32, 38), np.float32)
    for place in range(3):
        for channel in range(256):
            y += w[None, :, channel, place, None] * x[:, None, channel, place : place + 38]
    np.savez("right.npz", x=x, y=y)
    np.savez("wrong.npz", x=x, y=y + np.float32(0.01))
    assert "wrong-node" not in str(rules(verify(model, "--engine", "dump:path=right.npz")))
    assert rules(verify(model, "--engine", "dump:path=wrong.npz", status=1)) == [("error", "wrong-node", ["conv"])]


@pytest.mark.parametrize(("error", "status"), [(2e-6, 0), (1e-4, 1)])
def test_softplus_may_cancel_at_the_size_of_its_input_and_no_further(error, status):
    x = np.linspace(-30, -15, 64, dtype=np.float32)
    np.savez("dump.npz", x=x, y=(np.log1p(np.exp(x)) - error).astype(np.float32))
    model = save_model("g (float[64] x) => (float[64] y) { y = Softplus(x) }")
    assert verify(model, "--engine", "dump:path=dump.npz", status=status)["nodes_judged"] == 1


def test_a_long_chain_that_forks_and_joins_is_judged_from_its_end_alone():
    steps = " ".join(f"a{i} = Tanh(h{i})  h{i + 1} = Add(h{i}, a{i})" for i in range(40))
    model = save_model(f"g (float[4, 8] x) => (float[4, 8] h40) {{ h0 = MatMul(x, w) {steps} }}", w=normal(8, 8))
    np.savez("in.npz", x=normal(4, 8, seed=1))
    outputs(model, "--inputs", "in.npz")
    assert verify(model, "--inputs", "in.npz", "--engine", "dump:path=outputs.npz")["nodes_judged"] == 81


def test_shrink_of_unsigned_integers_follows_the_operators_text():
    model = save_model("g (uint8[4] x) => (uint8[4] y) { y = Shrink<lambd = 1.5, bias = 1.0>(x) }")
    np.savez("in.npz", x=np.uint8([0, 1, 2, 200]))
    assert outputs(model, "--inputs", "in.npz", "--engine", "reference")["y"].tolist() == [0, 0, 1, 199]


@pytest.mark.parametrize("node", ["GroupNormalization<num_groups = 2>(x, s, s)", 'Gelu<approximate = "tanh">(x)'])
def test_float32_where_onnx_puts_it_into_float64_is_right(node):
    model = save_model(f"g (double[2, 4, 9] x) => (double[2, 4, 9] y) {{ y = {node} }}", opset=21, s=np.ones(4))
    assert rules(verify(model)) == []


def test_a_large_model_gets_its_second_worker_with_no_other_program_on_the_path():
    nodes = " ".join(f"v{i + 1} = Sin(v{i})" for i in range(100))
    run = verify(save_model(f"g (float[8] v0) => (float[8] v100) {{ {nodes} }}"), env=only(PATH="/nowhere"))
    assert (run["nodes_judged"], run["groups_judged"] > 4) == (100, True)
