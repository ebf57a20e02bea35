"""What is accepted, or is only a warning, hides no other finding."""

from pathlib import Path

import numpy as np
import pytest

from support import CLASSES, assay, normal, report, rules, save_model, verify

KNOWN = ["--accepted", "known.toml"]


def accept(rule, *nodes):
    with Path("known.toml").open("a") as file:
        file.write(f"[[finding]]\nrule = '{rule}'\nnodes = {list(nodes)}\n")


def errors(document):
    return [
        (each["rule"], each["nodes"] or each["tensor"]) for each in document["findings"] if each["severity"] == "error"
    ]


def save_samples(*arrays):
    Path("samples").mkdir()
    for index, array in enumerate(arrays):
        np.savez(f"samples/{index}.npz", x=array)
    return ["--inputs", "samples"]


def saboteur(**options):
    return ["--engine", ",".join([f"{CLASSES}:Saboteur", *(f"{key}={value}" for key, value in options.items())])]


def with_one_large_sample():
    return save_samples(normal(2, 8), normal(2, 8, seed=1) + 6, normal(2, 8, seed=2))


def chain():
    nodes = "n = Neg(x)  a = Abs(n)  y = Exp(a)  z = Tanh(x)"
    return save_model(f"g (float[2, 8] x) => (float[2, 8] y, float[2, 8] z) {{ {nodes} }}", unread=normal(1))


@pytest.mark.parametrize("output", ["y", "z"], ids=["after it", "beside it"])
def test_an_accepted_rewrite_hides_no_wrong_output(output):
    call = [chain(), *with_one_large_sample(), *KNOWN]
    accept("wrong-rewrite", "n", "a")
    assert rules(verify(*call, *saboteur(fuses="Neg-Abs"))) == [("note", "wrong-rewrite", ["n", "a"])]
    assert errors(verify(*call, *saboteur(fuses="Neg-Abs", late=output), status=1)) == [("wrong-output", output)]


def test_a_wrong_rewrite_accounts_only_for_the_outputs_after_it():
    run = verify(chain(), *with_one_large_sample(), *saboteur(fuses="Neg-Abs", late="z"), status=1)
    assert errors(run) == [("wrong-rewrite", ["n", "a"]), ("wrong-output", "z")]


@pytest.mark.parametrize(("known", "new"), [(["n", "a"], ["a", "y"]), (["a", "y"], ["n", "a"])])
def test_an_accepted_rewrite_hides_no_other_that_shares_a_node(known, new):
    accept("wrong-rewrite", *known)
    run = verify(chain(), *KNOWN, *saboteur(fuses="Neg-Abs+Abs-Exp"), status=1)
    assert errors(run) == [("wrong-rewrite", new)]


def test_an_accepted_output_of_a_node_hides_no_other():
    graph = "g (float[2, 8] x) => (float[2, 4] y, float[2, 4] z) {{ {} }}"
    save_model(graph.format("[split] y, z = Split<axis = 1, num_outputs = 2>(x)"))
    save_model(graph.format("p, z = Split<axis = 1, num_outputs = 2>(x)  y = Neg(p)"), "one.onnx")
    save_model(graph.format("p, q = Split<axis = 1, num_outputs = 2>(x)  y = Neg(p)  z = Neg(q)"), "both.onnx")
    verify("model.onnx", "--engine", "ort:model=one.onnx", *KNOWN, "--accept-new")
    run = verify("model.onnx", "--engine", "ort:model=both.onnx", *KNOWN, status=1)
    assert [each["tensor"] for each in run["findings"] if each["severity"] == "error"] == ["z"]


def test_a_warning_hides_no_error_of_its_rule():
    model = save_model("g (float[1, N, 2] x) => (float[1, 1, 2] y) { y = ReduceSum(x, axes) }", axes=np.array([1]))
    both = save_samples(*(np.full((1, length, 2), 0.1, np.float32) for length in (200_000, 4_000_000)))
    assert rules(verify(model, "--inputs", "samples/0.npz")) == [("warning", "lost-precision", ["y"])]
    assert errors(verify(model, *both, status=1)) == [("lost-precision", ["y"])]
    verify(model, "--inputs", "samples/0.npz", *KNOWN, "--accept-new")
    assert errors(verify(model, *both, *KNOWN, status=1)) == [("lost-precision", ["y"])]


def accept_diff(a, b, *flags):
    report("diff", a, b, *flags, *KNOWN, "--accept-new")
    return report("diff", a, b, *flags, *KNOWN)


def test_diff_goes_on_to_later_samples():
    graph = "g (float[N, 8] x) => (float[N, 8] y, float[N, 8] z) {{ y = {}(x)  z = {}(x) }}"
    a, b, c = (
        save_model(graph.format(*ops), f"{''.join(ops)}.onnx")
        for ops in [("Tanh", "Relu"), ("Sin", "Relu"), ("Sin", "Abs")]
    )
    samples = save_samples(abs(normal(1, 8)), normal(1, 8))
    assert rules(accept_diff(a, b, *samples)) == [("note", "models-part", ["y"])]
    assert errors(report("diff", a, c, *samples, *KNOWN, status=1)) == [("models-part", ["z"])]


@pytest.mark.parametrize("is_chain", [False, True], ids=["side by side", "in a row"])
def test_diff_goes_past_any_number_of_accepted_differences(is_chain):
    def model(changed):
        nodes = [f"m{i} = MatMul(y{i * is_chain}, w{i})  y{i + 1} = Tanh(m{i})" for i in range(12)]
        ends = ", ".join(f"float[4, 8] y{i + 1}" for i in range(11 * is_chain, 12))
        weights = {f"w{i}": normal(8, 8, seed=i, scale=0.5 if i < changed else 0.4) for i in range(12)}
        return save_model(f"g (float[4, 8] y0) => ({ends}) {{ {' '.join(nodes)} }}", f"{changed}.onnx", **weights)

    assert len(accept_diff(model(0), model(10))["findings"]) == 10
    assert errors(report("diff", model(0), model(11), *KNOWN, status=1)) == [("models-part", ["m10"])]


def test_diff_sees_a_small_difference_after_a_large_accepted_one():
    graph = "g (float[4, 64] x) => (float[4, 64] y) {{ a = {}(x)  y = Mul(a, k) }}"
    a = save_model(graph.format("Tanh"), "a.onnx", k=np.float32(3))
    accept_diff(a, save_model(graph.format("Sin"), "b.onnx", k=np.float32(3)))
    c = save_model(graph.format("Sin"), "c.onnx", k=np.float32(3 * (1 + 100 * 2.0**-24)))
    assert errors(report("diff", a, c, *KNOWN, status=1)) == [("models-part", ["y"])]


def test_diff_goes_past_an_accepted_difference_of_shape():
    graph = "g (float[4, 8] x) => (float[?, ?] y, float[4, 8] z) {{ y = {}  z = {}(x) }}"
    a = save_model(graph.format("Neg(x)", "Tanh"), "a.onnx")
    accept_diff(a, save_model(graph.format("Concat<axis = 0>(x, x)", "Tanh"), "b.onnx"))
    c = save_model(graph.format("Concat<axis = 0>(x, x)", "Sin"), "c.onnx")
    assert errors(report("diff", a, c, *KNOWN, status=1)) == [("models-part", ["z"])]


@pytest.mark.parametrize("beyond", ["custom.Mine(x)", "Bernoulli(x)"])
def test_an_output_that_diff_cannot_compare_hides_no_other(beyond):
    graph = f"g (float[4, 8] x) => (float[4, 8] y, float[4, 8] z) {{{{ y = {beyond}  {{}} }}}}"
    a = save_model(graph.format("z = Tanh(x)"), "a.onnx")
    same = save_model(graph.format("t = Tanh(x)  z = Identity(t)"), "same.onnx")
    flags = ["--range", "0.1,0.9"]
    assert [each["tensor"] for each in report("diff", a, same, *flags, status=3)["findings"]] == ["y"]
    assert accept_diff(a, same, *flags)["verdict"] == "incomplete"
    other = save_model(graph.format("z = Sin(x)"), "other.onnx")
    assert errors(report("diff", a, other, *flags, *KNOWN, status=1)) == [("models-part", ["z"])]


def test_models_that_take_other_inputs_are_not_the_same_once_that_is_accepted():
    a = save_model("g (float[4] x) => (float[4] y) { y = Tanh(x) }", "a.onnx")
    b = save_model("g (float[5] x) => (float[5] y) { y = Sin(x) }", "b.onnx")
    Path("known.toml").write_text("[[finding]]\nrule = 'different-interface'\ntensor = 'x'\n")
    assert "could not be compared" in assay("diff", a, b, *KNOWN, status=3).stdout


def test_an_accepted_change_of_one_input_hides_no_other_change_of_the_interface():
    graph = "g (float[2] x, float[2] k) => (float[2] y, float[2] z) { y = Neg(x)  z = Neg(k) }"
    save_model(graph, "a.onnx")
    first = graph.replace("float[2] x", "float[3] x")
    call = ["diff", "a.onnx", "b.onnx", *KNOWN]
    save_model(first, "b.onnx")
    assay(*call, "--accept-new")
    for old, new, tensor in (("float[2] k", "float[3] k", "k"), (", float[2] z", "", "z")):
        save_model(first.replace(old, new), "b.onnx")
        assert errors(report(*call, status=1)) == [("different-interface", tensor)]
