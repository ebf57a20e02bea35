"""Dumps whose tensors are known by nothing but their values."""

from pathlib import Path

import numpy as np
import pytest
import tomllib

from support import normal, outputs, rules, save_model, verify

BLOCKS = 4
BODY = "".join(
    f"""[conv{i}] c{i} = Conv<pads = [1, 1, 1, 1]>(h{i}, v{i})  r{i} = Relu(c{i})
        [mix{i}] m{i} = Conv(r{i}, w{i})  s{i} = Add(m{i}, h{i})  h{i + 1} = Relu(s{i}) """
    for i in range(BLOCKS)
)
GRAPH = f"g (float[1, 24, 12, 12] h0) => (float[1, 24, 12, 12] h{BLOCKS}) {{ {BODY} }}"
SAVED = ["r0", "h1", "r1", "m1", "h2", "r2", "h3", "m3", "h4"]


def weights():
    made = {f"v{i}": normal(24, 24, 3, 3, seed=i, scale=0.1) for i in range(BLOCKS)}
    return made | {f"w{i}": normal(24, 24, 1, 1, seed=9 + i, scale=0.3) for i in range(BLOCKS)}


def rounded(array, step):
    return (np.rint(array / step) * step).astype(np.float32)


def tensors_of(fault=None, graph=GRAPH, in_8_bits=""):
    """What a chip computes. In 8 bits, each weight and each result is rounded."""
    np.save("x.npy", normal(1, 24, 12, 12))
    save_model(GRAPH, **weights())
    own = weights()
    if fault:
        own["v1"] = fault(own["v1"])
    for name, array in own.items() if in_8_bits else ():
        own[name] = rounded(array, abs(array).max((1, 2, 3) if in_8_bits == "channel" else None, keepdims=True) / 127)
    tensors = outputs(save_model(graph, "chip.onnx", **own), "--inputs", "x.npy", "--all-tensors")
    if not in_8_bits:
        return tensors
    for name in sorted(tensors.keys() - {"h0"}):
        pair = (
            f"{name}_q = QuantizeLinear({name}_f, {name}_s, zero)  {name} = DequantizeLinear({name}_q, {name}_s, zero)"
        )
        before, _, after = graph.partition(f" {name} = ")
        graph = f"{before} {name}_f = {after.replace(')', f')  {pair}', 1)}"
        own |= {f"{name}_s": np.float32(1.3 * abs(tensors[name]).max() / 127), "zero": np.int8(0)}
    return outputs(save_model(graph, "chip.onnx", **own), "--inputs", "x.npy", "--all-tensors", "--engine", "reference")


def save_shuffled(arrays, ending=".bin", change=lambda a: a[0].transpose(1, 2, 0)):
    """Gives the tensor in each file. By default they are channels-last, with no batch axis."""
    Path("dump").mkdir()
    names = np.random.default_rng(0).permutation(list(arrays))
    files = {f"layer_{i:03}{ending}": str(name) for i, name in enumerate(names)}
    for file, name in files.items():
        array = np.ascontiguousarray(change(arrays[name]))
        np.save(f"dump/{file}", array) if ending == ".npy" else array.tofile(f"dump/{file}")
    return files


def on_dump(options="", **keywords):
    return verify("model.onnx", "--inputs", "x.npy", "--engine", f"dump:path=dump{options}", **keywords)


def matched():
    found = tomllib.loads(Path("assay-out/suggested_mapping.toml").read_text())["tensors"]
    return {entry["file"]: name for name, entry in found.items()}


def errors(run):
    return [nodes for severity, _, nodes in rules(run) if severity == "error"]


FORMS = {
    "channels-last": lambda a: a[0].transpose(1, 2, 0),
    "float16": lambda a: a.astype(np.float16),
    "padded channels": lambda a: np.pad(a[0].transpose(1, 2, 0), [(0, 0), (0, 0), (0, 8)], constant_values=9),
    "padded rows": lambda a: np.pad(a, [(0, 0), (0, 0), (0, 0), (0, 4)]),
    "blocks": lambda a: a.reshape(1, 3, 8, 12, 12).transpose(0, 1, 3, 4, 2),
}


@pytest.mark.parametrize("ending", [".bin", ".npy"])
@pytest.mark.parametrize("form", FORMS)
def test_each_tensor_is_found_in_each_form(form, ending):
    tensors = tensors_of()
    files = save_shuffled({name: tensors[name] for name in SAVED}, ending, FORMS[form])
    run = on_dump()
    assert (matched(), run["nodes_judged"]) == (files, 5 * BLOCKS)
    assert run["engine"]["precision"] == ("float16" if form == "float16" else "float32")
    assert on_dump(",mapping=assay-out/suggested_mapping.toml")["findings"] == []


def test_a_declared_precision_stays_binding():
    tensors = tensors_of()
    save_shuffled({name: tensors[name] for name in SAVED}, change=FORMS["float16"])
    assert errors(on_dump(",precision=fp32", status=1))


def with_gain(gain):
    return lambda w: w * np.where(np.arange(24) == 5, gain, 1).astype(np.float32)[:, None, None, None]


FAULTS = {"small": with_gain(1.001), "channel": with_gain(3), "mirrored": lambda w: w[..., ::-1], "wrecked": np.flipud}


@pytest.mark.parametrize("fault", FAULTS)
def test_matching_goes_on_after_a_fault(fault):
    tensors = tensors_of(FAULTS[fault])
    files = save_shuffled({name: tensors[name] for name in SAVED})
    assert errors(on_dump(status=1)) == [["conv1", "r1"]]
    assert matched() == files


@pytest.mark.parametrize("form", ["channels-last", "float16"])
def test_a_wrecked_tensor_and_its_relu_each_find_their_place(form):
    tensors = tensors_of(FAULTS["wrecked"])
    files = save_shuffled({name: tensors[name] for name in [*SAVED, "c1"]}, change=FORMS[form])
    assert (errors(on_dump(status=1)), matched()) == ([["conv1"]], files)


def test_the_scale_of_a_saturating_activation_follows_from_its_ends():
    save_model("g (float[1, 256] x) => (y) { a = MatMul(x, w)  y = HardSigmoid(a) }", w=normal(256, 256, scale=0.2))
    np.save("x.npy", normal(1, 256))
    a = outputs("model.onnx", "--inputs", "x.npy", "--all-tensors")["a"]
    np.savez("dump.npz", y=np.rint(255 * np.clip(0.5 + 0.2 * (1.05 * a), 0, 1)).astype(np.uint8))
    verify("model.onnx", "--inputs", "x.npy", "--engine", "dump:path=dump.npz")
    form = tomllib.loads(Path("assay-out/suggested_mapping.toml").read_text())["tensors"]["y"]
    assert (form["scale"], form["zero_point"]) == (pytest.approx(1 / 255, 1e-4), 0)


def test_a_tensor_that_only_looks_like_one_of_the_models_is_no_fault():
    tensors = tensors_of()
    save_shuffled({name: tensors[name] for name in SAVED} | {"own": tensors["m2"] + 0.1 * normal(24, 1, 1)})
    run = on_dump()
    (unused,) = (each for each in run["findings"] if each["rule"] == "dump-unused")
    assert ('from "m2"' in unused["details"][0], unused["severity"], "m2" in matched().values()) == (
        True,
        "warning",
        False,
    )


OUTPUT_FORMS = {
    "transposed": lambda a: a.transpose(0, 2, 3, 1),
    "reshaped": lambda a: a.reshape(1, 12, 24, 12),
    "wider": lambda a: np.pad(a, [(0, 0), (0, 0), (0, 0), (0, 1)]),
}


@pytest.mark.parametrize("in_8_bits", ["", "channel"])
@pytest.mark.parametrize("form", OUTPUT_FORMS)
def test_an_output_that_alone_has_another_form_is_no_pass(form, in_8_bits):
    tensors = tensors_of(in_8_bits=in_8_bits)
    save_shuffled({name: tensors[name] for name in SAVED} | {"h4": OUTPUT_FORMS[form](tensors["h4"])}, ".npy", np.array)
    assert "dump-layout" in [rule for _, rule, _ in rules(on_dump(status=3))]


def test_a_tensor_of_the_wrong_shape_in_8_bits_is_a_fault():
    tensors = tensors_of(in_8_bits="channel")
    np.savez("dump.npz", **{name: tensors[name] for name in SAVED} | {"m1": tensors["m1"][..., 1:]})
    assert errors(verify("model.onnx", "--inputs", "x.npy", "--engine", "dump:path=dump.npz", status=1)) == [["mix1"]]


def test_one_tensor_in_16_bits_does_not_loosen_the_others():
    tensors = tensors_of(with_gain(1.0001))
    save_shuffled({name: tensors[name] for name in SAVED} | {"h4": tensors["h4"].astype(np.float16)})
    assert ["conv1", "r1"] in errors(on_dump(status=1))


def test_no_scale_is_estimated_for_a_model_with_quantisers():
    graph = """g (float[4, 64] x) => (y) {
        q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)  y = MatMul(d, w) }"""
    save_model(graph, s=np.float32(0.03), z=np.int8(0), w=normal(64, 64))
    np.save("x.npy", normal(4, 64))
    y = outputs("model.onnx", "--inputs", "x.npy")["y"]
    np.savez("dump.npz", y=np.rint(y / abs(y).max() * 127).astype(np.int8))
    run = verify("model.onnx", "--inputs", "x.npy", "--engine", "dump:path=dump.npz", status=3)
    assert "dump-layout" in [rule for _, rule, _ in rules(run)]


@pytest.mark.parametrize(
    ("ending", "unseen"),
    [
        ("[last] t = Conv(h4, w0)  y = ArgMax<axis = 1>(t)", "last"),
        (
            "y = If(yes) <then_branch = a () => (p) { p = Neg(h4) }, else_branch = b () => (n) { [last] n = Abs(h4) }>",
            "last",
        ),
    ],
    ids=["decision", "branch"],
)
def test_what_8_bits_do_not_show_is_not_judged(ending, unseen):
    tensors = tensors_of(in_8_bits="channel")
    tail = f"g (float[1, 24, 12, 12] h4) => (y) {{ {ending} }}"
    np.save("h4.npy", tensors["h4"])
    last = outputs(save_model(tail, "tail.onnx", yes=np.array(True), **weights()), "--inputs", "h4.npy")
    save_model(f"g (float[1, 24, 12, 12] h0) => (y) {{ {BODY} {ending} }}", yes=np.array(True), **weights())
    np.savez("dump.npz", **{name: tensors[name] for name in SAVED} | last)
    run = verify("model.onnx", "--inputs", "x.npy", "--engine", "dump:path=dump.npz", status=3)
    assert unseen in [node["name"].split("/")[-1] for node in run["unjudged_nodes"]]


def test_one_layer_that_a_float_chip_quantises_is_a_fault():
    tensors = tensors_of()
    np.savez(
        "dump.npz",
        **{name: tensors[name] for name in SAVED} | {"h4": rounded(tensors["h4"], tensors["h4"].max() / 255)},
    )
    assert errors(verify("model.onnx", "--inputs", "x.npy", "--engine", "dump:path=dump.npz", status=1))


def test_a_last_tensor_that_is_like_nothing_is_no_pass():
    tensors = tensors_of()
    save_shuffled({name: tensors[name] for name in SAVED} | {"h4": normal(1, 24, 12, 12, seed=99)})
    assert [node["name"] for node in on_dump(status=3)["unjudged_nodes"]] == ["s3", "h4"]


@pytest.mark.parametrize("saved_as", ["{}_q", "{}"], ids=["integers", "floats"])
@pytest.mark.parametrize("scales", ["channel", "tensor"])
@pytest.mark.parametrize("fault", [None, "channel", "mirrored", "padding"])
def test_a_fault_is_told_from_the_noise_of_8_bits(fault, scales, saved_as):
    graph = GRAPH.replace("c1 = Conv<pads = [1, 1, 1, 1]>", "c1 = Conv<pads = [1, 0, 1, 2]>")
    tensors = tensors_of(FAULTS.get(fault), graph if fault == "padding" else GRAPH, scales)
    files = save_shuffled({name: tensors[saved_as.format(name)] for name in SAVED})
    run = on_dump(status=int(bool(fault)))
    assert ["conv1" in nodes for nodes in errors(run)] == ([True] if fault else [])
    assert matched().items() <= files.items()
    (warning,) = (each for each in run["findings"] if each["rule"] == "quantized-dump")
    if not fault:
        assert (matched(), warning["details"][0].endswith(scales)) == (files, True)
        again = on_dump(",mapping=assay-out/suggested_mapping.toml")
        assert [each["details"][-1] for each in again["findings"]] == [warning["details"][-1]]


@pytest.mark.parametrize("wreck", [np.nan, 0])
def test_the_tensor_before_a_last_reshape_does_not_pass_for_a_wrecked_output(wreck):
    saved = {name: array for name, array in tensors_of().items() if name in SAVED}
    graph = GRAPH.replace(f"float[1, 24, 12, 12] h{BLOCKS}", "float[1, 3456] y")[:-1] + "[flat] y = Flatten(h4) }"
    save_model(graph, **weights())
    save_shuffled(saved | {"y": np.full_like(saved["h4"], wreck)}, change=lambda a: a)
    assert "flat" in [each["name"] for each in on_dump(status=3)["unjudged_nodes"]]


def test_a_stray_relu_does_not_pass_for_the_range_of_8_bits():
    tensors = tensors_of(in_8_bits="channel")
    save_model(GRAPH.replace(f"12] h{BLOCKS}", "12] m3").partition("s3 =")[0] + "}", **weights())
    saved = {name: tensors[name] for name in SAVED[:-1]} | {"m3": np.maximum(tensors["m3"], 0)}
    lowest = {name: array.min() for name, array in saved.items()}
    save_shuffled({n: np.rint((a - lowest[n]) * 255 / np.ptp(a)).astype(np.uint8) for n, a in saved.items()})
    (unjudged,) = (each for each in on_dump(status=3)["unjudged_nodes"] if each["name"] == "mix3")
    assert "cuts off" in unjudged["reason"]
