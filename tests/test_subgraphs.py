"""The nodes inside If, Loop and Scan are judged like any other, also where the inputs do not make them run."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from support import assay, normal, report, rules, save_model, verify

BRANCHES = """g (float[N, 8] x, bool c) => (float[N, 8] y) {
  [pick] y = If(c) <then_branch = t () => (float[N, 8] o) { [first] a = Abs(x) [then] o = %s(a) },
                    else_branch = e () => (float[N, 8] p) { [else] p = %s(x) }>
}"""
LOOP = """g (float[2, 8] x, int64 n) => (float[2, 8] y) <bool yes = {1}> {
  [loop] y = Loop(n, yes, x) <body = b (int64 i, bool c, float[2, 8] v) => (bool co, float[2, 8] vo) {
    [goes_on] co = Identity(c)  %s
  }>
}"""
SCAN = """g (float[3] z, float[5, 3] x) => (float[3] f, float[5, 3] y) {
  [scan] f, y = Scan(z, x) <num_scan_inputs = 1, body = b (float[3] s, float[3] e) => (float[3] so, float[3] eo) {
    [step] so = %s(s, e)  [out] eo = Tanh(so)
  }>
}"""
PAD_THEN_POOL = """g (float[1, 2, 4, 4] x, bool c) => (float[1, 2, 4, 4] y) {
  y = If(c) <then_branch = t () => (float[1, 2, 4, 4] r) { r = Tanh(x) },
             else_branch = e () => (float[1, 2, 4, 4] m) <int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
    [before] s = Sub(x, nine)  [pad] p = Pad(s, pads)  [pool] m = MaxPool<kernel_shape = [3, 3]>(p)
  }>
}"""


def inputs(**arrays):
    np.savez("inputs.npz", **arrays)
    return ["--inputs", "inputs.npz"]


def against(right, wrong, *arguments, status=1, **weights):
    """Judges an engine that runs the second graph for the first."""
    model, other = save_model(right, **weights), save_model(wrong, "other.onnx", **weights)
    return verify(model, "--engine", f"ort:model={other}", *arguments, status=status)


@pytest.mark.parametrize("condition", [True, False])
@pytest.mark.parametrize(("wrong", "culprit"), [(("Neg", "Tanh"), "then"), (("Sqrt", "Sin"), "else")])
def test_a_fault_in_either_branch_is_named_at_its_node(condition, wrong, culprit):
    given = inputs(x=normal(2, 8), c=np.bool_(condition))
    run = against(BRANCHES % ("Sqrt", "Tanh"), BRANCHES % wrong, *given)
    assert rules(run) == [("error", "wrong-node", [culprit])]
    is_taken = condition == (culprit == "then")
    assert any("did not take this branch" in line for line in run["findings"][0]["details"]) != is_taken


@pytest.mark.parametrize("engine", ["ort", "openvino:precision=f32", "sim"])
def test_a_healthy_model_has_all_its_nodes_counted_and_says_which_were_exercised(engine):
    call = [save_model(BRANCHES % ("Sqrt", "Tanh")), "--engine", engine, *inputs(x=normal(2, 8), c=np.bool_(True))]
    document = report("verify", *call)
    (run,) = document["runs"]
    assert (document["nodes"], run["nodes_judged"], run["exercised_nodes"], rules(run)) == (4, 4, ["else"], [])
    assert "left 1 node idle" in assay("verify", *call).stdout


@pytest.mark.parametrize("condition", [True, False])
def test_a_fusion_in_a_branch_is_shrunk_and_explained(condition):
    model = save_model(PAD_THEN_POOL, nine=np.float32(9))
    run = verify(model, *inputs(x=normal(1, 2, 4, 4), c=np.bool_(condition)), status=1)
    assert rules(run) == [("error", "wrong-rewrite", ["pad", "pool"])]
    (finding,) = run["findings"]
    assert finding["optimizers"] == ["Pad_Fusion"]
    assert len(onnx.load(Path(finding["reproducer"], "model.onnx")).graph.node) == 2
    assert verify(model, "--inputs", "inputs.npz", "--engine", finding["workaround"])["findings"] == []


@pytest.mark.parametrize("rounds", [0, 1, 5])
def test_a_fault_from_the_second_round_on_is_found_however_many_run(rounds):
    given = inputs(x=normal(2, 8), n=np.int64(rounds))
    run = against(LOOP % "[step] vo = Tanh(v)", LOOP % "[step] vo = Tanh(x)", *given)
    assert rules(run) == [("error", "wrong-node", ["step"])]
    assert rules(verify("model.onnx", *given)) == []


def test_a_fault_in_one_round_in_the_middle_is_named_at_its_node():
    body = "[is_it] e = Equal(i, %s)  f = Cast<to = 1>(e)  vo = Add(v, f)"
    weights = {"four": np.int64(4), "never": np.int64(-1)}
    run = against(LOOP % (body % "four"), LOOP % (body % "never"), *inputs(x=normal(2, 8), n=np.int64(9)), **weights)
    assert rules(run) == [("error", "wrong-node", ["is_it"])]


def test_a_fault_in_a_scan_is_named_at_its_node():
    assert rules(against(SCAN % "Add", SCAN % "Sub")) == [("error", "wrong-node", ["step"])]


def test_a_fault_of_the_scan_itself_is_named_there():
    backwards = (SCAN % "Add").replace("num_scan_inputs = 1", "num_scan_inputs = 1, scan_input_directions = [1]")
    assert {node for _, _, nodes in rules(against(SCAN % "Add", backwards)) for node in nodes} == {"scan"}


def test_a_branch_in_a_loop_is_judged_though_no_round_takes_it():
    body = """late = Greater(i, many)  vo = If(late) <then_branch = t () => (float[2, 8] o) { [deep] o = %s(v) },
                                                    else_branch = e () => (float[2, 8] p) { p = Tanh(v) }>"""
    given = inputs(x=normal(2, 8), n=np.int64(4))
    run = against(LOOP % (body % "Neg"), LOOP % (body % "Abs"), *given, many=np.int64(1000))
    assert rules(run) == [("error", "wrong-node", ["deep"])]


GUARDED = """g (float[2, %s] x) => (float[?] y) <int64[1] one = {1}> {
  s = Shape<start = 1>(x)  c = Equal(s, one)
  y = If(c) <then_branch = t () => (float[?] o) { [squeeze] o = Squeeze(x, one) },
             else_branch = e () => (float[?] p) { [sum] p = ReduceSum<keepdims = 0>(x, one) }>
}"""


def test_a_branch_that_needs_other_sizes_gets_them():
    run = verify(save_model(GUARDED % "N"), *inputs(x=normal(2, 6)))
    assert (run["nodes_judged"], run["exercised_nodes"]) == (5, ["squeeze"])


def test_a_branch_that_no_input_can_take_is_exempt():
    run = verify(save_model((GUARDED % "6").replace("Squeeze(x, one)", "ReduceMax<keepdims = 0>(x, one)")))
    assert [(each["name"], each["reason"]) for each in run["exempt_nodes"]] == [
        ("squeeze", "no input can make its branch or loop run")
    ]


def test_a_branch_that_cannot_run_is_not_judged():
    graph = """g (float[N] x, bool c) => (float[?] y) <int64[1] far = {1000}> {
      y = If(c) <then_branch = t () => (float[?] o) { o = Neg(x) },
        else_branch = e () => (float[?] p) { [beyond] p = Gather(x, far) }>
    }"""
    run = verify(save_model(graph), *inputs(x=normal(4), c=np.bool_(True)), status=3)
    assert rules(run) == [("warning", "node-not-judged", ["beyond"])]


def test_a_dump_says_nothing_of_the_branch_that_did_not_run():
    call = [save_model(BRANCHES % ("Sqrt", "Tanh")), *inputs(x=normal(2, 8), c=np.bool_(True))]
    assay("run", *call, "--all-tensors", "-o", "dump")
    run = verify(*call, "--engine", "dump:path=dump", status=3)
    assert (run["nodes_judged"], rules(run)) == (3, [("warning", "node-not-judged", ["else"])])


def test_a_branch_that_reads_an_outer_constant_in_its_short_form_is_judged():
    graph = """g (float[2, 8] x, bool c) => (float[2, 8] y) { k = Constant<value_float = 3.0>()
      y = If(c) <then_branch = t () => (float[2, 8] o) { [then] o = %s(x, k) },
                 else_branch = e () => (float[2, 8] p) { p = Neg(x) }> }"""
    given = inputs(x=normal(2, 8), c=np.array(False))
    assert against(graph % "Add", graph % "Add", *given, status=0)["verdict"] == "ok"
    wrong = [["then"]]
    assert [nodes for _, _, nodes in rules(against(graph % "Add", graph % "Mul", *given))] == wrong
    assert [nodes for _, _, nodes in rules(report("diff", "model.onnx", "other.onnx", *given, status=1))] == wrong


@pytest.mark.parametrize("wrong", ["LessOrEqual(i, fifty)", "Less(i, fifty_one)"])
def test_a_loops_bound_is_tried_though_no_round_meets_it(wrong):
    right = LOOP.replace("Identity(c)", "Less(i, fifty)") % "vo = Neg(v)"
    given = inputs(x=normal(2, 8), n=np.int64(3))
    bounds = {"fifty": np.int64(50), "fifty_one": np.int64(51)}
    found = rules(against(right, right.replace("Less(i, fifty)", wrong), *given, **bounds))
    assert found == [("error", "wrong-node", ["goes_on"])]
    found = rules(report("diff", "model.onnx", "other.onnx", *given, status=1))
    assert found == [("error", "models-part", ["goes_on"])]
    save_model(right.replace("Less(i, fifty)", "LessOrEqual(i, fifty)"), "other.onnx", fifty=np.int64(49))
    assert report("diff", "model.onnx", "other.onnx", *given)["verdict"] == "same"


def test_flips_in_a_long_quantised_branch_are_no_alarm_and_hide_no_fault():
    layer = """q{0}, s{0}, z{0} = DynamicQuantizeLinear(h{0})  m{0} = MatMulInteger(q{0}, w{0}, z{0})
      f{0} = Cast<to = 1>(m{0})  k{0} = Mul(s{0}, step)  p{0} = Mul(f{0}, k{0})  [act{0}] h{1} = Tanh(p{0}) """
    body = "".join(layer.format(i, i + 1) for i in range(12))
    graph = f"""g (float[64, 96] h0, bool c) => (float[64, 96] y) {{ y = If(c) <
      then_branch = t () => (float[64, 96] h12) {{ {body} }}, else_branch = e () => (float[64, 96] p) {{ p = Neg(h0) }}>
    }}"""
    weights = {f"w{i}": np.int8(np.clip(normal(96, 96, seed=i, scale=16), -63, 63)) for i in range(12)}
    weights["step"] = np.float32(0.008)
    assert verify(save_model(graph, **weights))["verdict"] == "ok"
    found = rules(against(graph, graph.replace("h7 = Tanh", "h7 = Erf"), **weights))
    assert found == [("error", "wrong-node", ["act6"])]
