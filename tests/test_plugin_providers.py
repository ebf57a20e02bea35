"""ONNX Runtime's plugin providers: WebGPU on a software Vulkan driver, and QNN on its Hexagon emulator."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import (
    ACCELERATORS,
    DIGITS,
    PAD_THEN_POOL,
    QNN,
    TEST_TOOLS,
    WEBGPU,
    assay,
    normal,
    report,
    residual_blocks,
    rules,
    save_model,
    verify,
)

BOTH = pytest.mark.parametrize("engine", [WEBGPU, QNN], ids=["webgpu", "qnn"])
RELU = "g (float[4] x) => (float[4] y) { y = Relu(x) }"


def errors(run):
    return [(rule, nodes) for severity, rule, nodes in rules(run) if severity == "error"]


def departures(run):
    return [finding for finding in run["findings"] if finding["rule"] == "measured-arithmetic"]


def test_engines_says_how_to_get_each_and_which_work(monkeypatch):
    def additions():
        return {each["spec"].partition("=")[2]: each for each in report("engines")["engines"][0]["additions"]}

    missing = additions()
    assert list(missing) == ["webgpu", "qnn", "openvino", "tensorrt-rtx"]
    assert all(not each["available"] and "pip install onnxruntime-" in each["help"] for each in missing.values())
    monkeypatch.setenv("VIRTUAL_ENV", str(ACCELERATORS))
    assert [additions()[name]["available"] for name in ("webgpu", "qnn")] == [True, True]


def test_a_plugin_is_found_by_its_environment_or_its_path():
    library = next(ACCELERATORS.glob("lib/*/site-packages/onnxruntime_qnn/libonnxruntime_providers_qnn.so"))
    for options in (f"provider=QNNExecutionProvider,lib={ACCELERATORS}", f"plugin={library}"):
        assert report("engines", "--engine", f"ort:{options}")["engines"][0]["device"] == "QNN"
    assert "is QNN" in assay("run", DIGITS, "--engine", f"ort:provider=webgpu,plugin={library}", status=2).stderr
    assert "provider-missing" in assay("run", DIGITS, "--engine", "ort:plugin=nowhere.so", status=3).stderr
    assert "not there" in assay("run", DIGITS, "--engine", "ort:provider=qnn,python=nowhere", status=2).stderr


def test_the_vulkan_driver_of_the_active_conda_environment_is_found(monkeypatch):
    monkeypatch.delenv("VK_ICD_FILENAMES")
    monkeypatch.setenv("CONDA_PREFIX", str(TEST_TOOLS.parent))
    assert verify(save_model(RELU), "--engine", WEBGPU)["nodes_judged"] == 1


@pytest.mark.parametrize("provider", ["openvino", "tensorrt-rtx", "cuda", "tensorrt"])
def test_a_provider_without_its_device_or_its_libraries_is_missing(provider):
    where = f"lib={ACCELERATORS}/for-cuda/onnxruntime" if provider in ("cuda", "tensorrt") else f"python={ACCELERATORS}"
    run = verify(DIGITS, "--engine", f"ort:provider={provider},{where}", status=None)
    if run["engine"]["device"]:  # This machine has the device.
        assert errors(run) == []
    else:
        assert (run["verdict"], rules(run)) == ("incomplete", [("warning", "provider-missing", [])])


def test_webgpu_adds_float16_in_16_bits_and_qnn_in_a_wide_accumulator():
    gpu, npu = (report("probe", "--engine", engine)["profile"] for engine in (WEBGPU, QNN))
    assert (gpu["storage"], gpu["accumulator"]) == ("fp32", "fp32")
    assert [gpu["families"][name]["float16"]["accumulator"] for name in ("matmul", "conv")] == ["fp16", "fp16"]
    assert (npu["storage"], npu["accumulator"], npu["families"]) == ("fp16", "fp32", {})
    assert (npu["saturate_at"], npu["integer_kernels"], npu["guard_bits"]) == (131008, True, 3)


def attention(dtype, path="model.onnx", gain=1.0):
    """With a mask of the lowest float, a table, a norm that is spelt out, and a GELU whose Erf QNN takes only fused."""
    name = {np.float32: "float", np.float16: "float16"}[dtype]
    graph = f"""g (int64[1, 24] ids, {name}[1, 1, 24] masked) => ({name}[1, 24, 256] y) {{
        x = Gather(table, ids)  [query] q = MatMul(x, w)  k = Transpose<perm = [0, 2, 1]>(x)  s = MatMul(q, k)
        mask = Mul(masked, lowest)  t = Add(s, mask)  p = Softmax(t)  a = MatMul(p, x)
        square = Mul(a, a)  mean = ReduceMean(square, last)  root = Sqrt(mean)  n = Div(a, root)
        scaled = Div(n, sqrt2)  e = Erf(scaled)  e1 = Add(e, one)  g = Mul(n, e1)  y = Mul(g, half) }}"""
    w = normal(256, 256, seed=1, scale=0.02)
    w[:, 7] *= gain
    weights = {"table": normal(50, 256), "w": w, "lowest": np.finfo(dtype).min, "sqrt2": 2**0.5, "one": 1, "half": 0.5}
    np.savez("in.npz", ids=np.arange(24)[None], masked=(np.arange(24) > 19).astype(dtype)[None, None])
    return save_model(graph, path, last=np.array([-1]), **{key: np.array(x, dtype) for key, x in weights.items()})


@BOTH
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_healthy_model_needs_no_profile_and_a_gain_in_one_channel_is_named(engine, dtype):
    run = verify(attention(dtype), "--inputs", "in.npz", "--engine", engine)
    assert (errors(run), run["unjudged_nodes"]) == ([], [])
    assert departures(run)
    assert all(finding["effects"] and finding["help"] for finding in departures(run))
    wrong = attention(dtype, "wrong.onnx", 1.04)
    run = verify("model.onnx", "--inputs", "in.npz", "--engine", f"{engine},model={wrong}", status=1)
    assert errors(run) == [("wrong-node", ["query"])]


@BOTH
def test_a_faulty_fusion_is_named_and_repaired(engine):
    faulty = f"{engine},lib=bundled"
    assert errors(verify(PAD_THEN_POOL, "--engine", faulty, status=1)) == [("wrong-rewrite", ["pad", "pool"])]
    assay("repair", PAD_THEN_POOL, "--engine", faulty)


def test_quantised_nodes_are_judged_as_the_integer_kernels_that_qnn_runs():
    model = residual_blocks(is_quantised=True)
    for node in model.graph.node:
        node.name = node.output[0]
    onnx.save(model, "model.onnx")
    run = verify("model.onnx", "--engine", QNN)
    assert run["groups_judged"] > 20
    assert any("requantises" in finding["message"] for finding in departures(run))
    # The results span some four steps, and this requantiser may miss by 1/16 of one.
    fine = next(each for each in model.graph.initializer if each.name == "fine")
    model.graph.initializer.append(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(fine) * np.float32(1.05), "off")
    )
    next(node for node in model.graph.node if node.name == "w7").input[1] = "off"
    onnx.save(model, "wrong.onnx")
    ((rule, nodes),) = errors(verify("model.onnx", "--engine", f"{QNN},model=wrong.onnx", status=1))
    assert (rule, "c7f" in nodes, len(nodes)) == ("wrong-node", True, 4)


def test_a_dynamic_file_is_judged_for_qnn_but_not_called_fit_for_it():
    model = save_model("g (float[n, 4] x) => (float[n, 4] y) { y = Relu(x) }")
    run = verify(model, "--engine", QNN)
    assert run["nodes_judged"] == 1
    assert {("warning", "needs-static-shapes"), ("note", "emulated-device")} <= {each[:2] for each in rules(run)}
    assert "would run on the CPU" in assay("lint", model, "--target", QNN, status=1).stdout
    assert "optimize --shape" in assay("repair", model, "--engine", QNN, status=1).stdout
    assert not Path("model.repaired.onnx").exists()


def test_twins_that_the_engine_merges_and_leaves_to_the_cpu_are_exempt():
    graph = "g (float[8] x) => (y) { r = Relu(x)  [a] a = NonZero(r)  [b] b = NonZero(r)  y = Add(a, b) }"
    run = verify(save_model(graph), "--engine", WEBGPU)
    assert {"a", "b"} <= {each["name"] for each in run["exempt_nodes"]}


def test_lint_tells_what_a_provider_leaves_to_the_cpu():
    erf = save_model("g (float[4] x) => (float[4] y) { y = Erf(x) }")
    assert "took no node" in assay("lint", erf, "--target", QNN, status=1).stdout


def test_lint_finds_what_webgpu_refuses_only_as_it_runs():
    model = save_model("g (float[1, 4, 3, 3, 3] x) => (y) { y = Conv<group = 2>(x, w) }", w=normal(4, 2, 1, 1, 1))
    assert "grouped" in assay("lint", model, "--target", WEBGPU, status=1).stdout


@pytest.mark.parametrize(
    ("op", "x", "w", "place", "gain"),
    [
        ("Conv(x, w)", [1, 512, 10, 10], (16, 512, 3, 3), np.s_[:, 301], 0),
        ("Conv(x, w)", [1, 576, 1, 1], (144, 576, 1, 1), np.s_[72], 1.02),
        ("MatMul(x, w)", [1, 8192], (8192, 4), np.s_[:, 2], 1.02),
        ("MatMul(x, w)", [42, 3072], (3072, 64), np.s_[:, 9], 1.02),
        ("MatMul(x, w)", [42, 3072], (3072, 64), np.s_[3071], 0),
        ("Gemm<transA = 1, transB = 1>(x, w)", [2048, 3], (32, 2048), np.s_[5], 1.02),
        ("MatMul(w, x)", [2048, 1], (16, 2048), np.s_[5], 1.02),
        ("Conv<group = 2>(x, w)", [1, 512, 3, 3], (8, 256, 3, 3), np.s_[5], 1.02),
        ("Conv<group = 2>(x, w)", [1, 512, 3, 3], (8, 256, 3, 3), np.s_[:, 100], 0),
        ("ConvTranspose(x, w)", [1, 1024, 2, 2], (1024, 4, 2, 2), np.s_[:, 1], 1.02),
    ],
)
def test_a_16_bit_accumulator_hides_no_small_gain_and_no_lost_term(op, x, w, place, gain):
    graph = f"g (float16{x} x) => (y) {{ [n] y = {op} }}"
    weights = normal(*w, scale=0.02).astype(np.float16)
    assert errors(verify(save_model(graph, w=weights), "--engine", WEBGPU)) == []
    weights[place] *= gain
    run = verify("model.onnx", "--engine", f"{WEBGPU},model={save_model(graph, 'wrong.onnx', w=weights)}", status=1)
    assert errors(run) == [("wrong-node", ["n"])]


@pytest.mark.parametrize(
    ("op", "x", "w"), [("MatMul(x, w)", (256, 1500), (1500, 32)), ("Conv(x, w)", (1, 500, 258), (32, 500, 3))]
)
def test_a_16_bit_sum_of_like_terms_drifts_by_design_and_hides_no_gain(op, x, w):
    graph = f"g (float16{list(x)} x) => (y) {{ [n] y = {op} }}"
    generator = np.random.default_rng(0)
    np.save(
        "x.npy",
        (generator.exponential(1, x) * generator.uniform(1, 4, (256, 1) if len(x) == 2 else 258)).astype(np.float16),
    )
    weights = (generator.lognormal(0, 2, w) / 4000).astype(np.float16)
    run = verify(save_model(graph, w=weights), "--inputs", "x.npy", "--engine", WEBGPU)
    assert ("warning", "lost-precision", ["n"]) in rules(run)
    wrong = save_model(graph, "wrong.onnx", w=weights * np.float16(0.96))
    run = verify("model.onnx", "--inputs", "x.npy", "--engine", f"{WEBGPU},model={wrong}", status=1)
    assert errors(run) == [("wrong-node", ["n"])]


def quantised(body, shape, path="model.onnx", **weights):
    """Each NAME' in the body stands for that tensor after a quantiser, whose scale is the weight NAME_s."""
    for name in dict.fromkeys(re.findall(r"(\w+)'", body)):
        scale = f"{name}_s, zero"
        pair = f"{name}_q = QuantizeLinear({name}, {scale})  {name}_d = DequantizeLinear({name}_q, {scale})\n"
        body = re.sub(rf"^(?=.*\b{name}')", pair, body, count=1, flags=re.MULTILINE).replace(f"{name}'", f"{name}_d")
    weights = {key: np.float32(value) if key.endswith("_s") else value for key, value in weights.items()}
    return save_model(f"g (float{shape} x) => (y) {{ {body} }}", path, zero=np.uint8(128), **weights)


INTEGER_DESIGNS = {
    "silu": ("s = Sigmoid(x') \n r = Mul(x', s')", {"s_s": 1 / 127, "r_s": 0.02}),
    "concat": ("a = Mul(x', x') \n r = Concat<axis = 1>(a', x')", {"a_s": 0.15, "r_s": 0.163}),
    "average": ("r = AveragePool<kernel_shape = [5, 5]>(x')", {"r_s": 0.021}),
    "mean": ("r = ReduceMean(x', axes)", {"r_s": 0.00047, "axes": np.array([2, 3])}),
}


@pytest.mark.parametrize("name", INTEGER_DESIGNS)
def test_an_integer_kernel_of_qnn_is_right_and_a_wrong_scale_in_it_is_not(name):
    body, weights = INTEGER_DESIGNS[name]
    body += "\n y = Identity(r')"
    np.save("x.npy", normal(1, 64, 7, 7, scale=0.15 if name == "mean" else 1))
    flags = quantised(body, [1, 64, 7, 7], x_s=0.03, **weights), "--inputs", "x.npy", "--engine"
    assert errors(verify(*flags, QNN)) == []
    wrong = quantised(body, [1, 64, 7, 7], "wrong.onnx", x_s=0.03, **weights | {"r_s": weights["r_s"] * 1.1})
    assert any(len(nodes) > 2 for _, nodes in errors(verify(*flags, f"{QNN},model={wrong}", status=1)))


def test_a_residual_branch_does_not_loosen_the_product_beside_it():
    body = """a = Relu(x')
        v = DequantizeLinear(w, w_s)
        [product] m = MatMul(a', v)
        r = Add(m', a')
        y = Identity(r')"""
    weights = {"x_s": 0.03, "a_s": 0.03, "m_s": 0.02, "r_s": 0.05, "w": normal(384, 384, scale=30).astype(np.int8)}
    model = quantised(body, [1, 32, 384], w_s=0.001, **weights)
    assert errors(verify(model, "--engine", QNN)) == []
    wrong = quantised(body, [1, 32, 384], "wrong.onnx", w_s=0.00101, **weights)
    ((_, nodes),) = errors(verify(model, "--engine", f"{QNN},model={wrong}", status=1))
    assert "product" in nodes


def test_a_kernel_that_may_skip_a_quantiser_is_still_held_to_half_a_step_alone():
    body = "a = Sigmoid(x') \n [add] r = Add(a', x') \n y = Identity(r')"
    scales = {"x_s": 0.03, "a_s": 0.06}
    model = quantised(body, [1, 4096], r_s=0.05, **scales)
    assert errors(verify(model, "--engine", QNN)) == []
    wrong = quantised(body, [1, 4096], "wrong.onnx", r_s=0.0502, **scales)
    assert any("add" in nodes for _, nodes in errors(verify(model, "--engine", f"{QNN},model={wrong}", status=1)))


def test_a_kernel_that_is_run_again_for_its_reader_may_round_a_tie_the_other_way():
    graph = """g (uint8[2, 21, 2304] x, uint8[2, 12, 64, 21] k) => (y) {
        xd = DequantizeLinear(x, s, z)  a, b, c = Split<axis = 2, num_outputs = 3>(xd)
        aq = QuantizeLinear(a, s, z)  ad = DequantizeLinear(aq, s, z)  r = Reshape(ad, heads)
        rq = QuantizeLinear(r, s, z)  rd = DequantizeLinear(rq, s, z)  t = Transpose<perm = [0, 2, 1, 3]>(rd)
        tq = QuantizeLinear(t, s, z)  td = DequantizeLinear(tq, s, z)
        eighth = DequantizeLinear(most, gs, none)  m = Mul(td, eighth)
        mq = QuantizeLinear(m, ms, mz)  md = DequantizeLinear(mq, ms, mz)  kd = DequantizeLinear(k, s, z)
        [product] p = MatMul(md, kd)  y = QuantizeLinear(p, ys, z) }"""
    weights = {"z": np.uint8(129), "mz": np.uint8(143), "most": np.uint8(255), "none": np.uint8(0)}
    weights |= {"s": np.float32(0.10140535), "gs": np.float32(0.125 / 255), "ms": np.float32(0.008909171)}
    weights["heads"] = np.array([2, 21, 12, 64])
    shapes = {"x": (2, 21, 2304), "k": (2, 12, 64, 21)}
    np.savez("x.npz", **{name: (129 + normal(*shape, scale=20)).astype(np.uint8) for name, shape in shapes.items()})
    flags = save_model(graph, ys=np.float32(0.274), **weights), "--inputs", "x.npz", "--engine"
    assert errors(verify(*flags, QNN)) == []
    wrong = save_model(graph, "wrong.onnx", ys=np.float32(0.274 * 1.02), **weights)
    assert ["product" in nodes for _, nodes in errors(verify(*flags, f"{QNN},model={wrong}", status=1))] == [True]


def test_a_pair_of_quantisers_that_does_not_cancel_may_not_be_skipped():
    graph = """g (float[1, 16, 8, 8] x) => (y) {
        xq = QuantizeLinear(x, s, zero)  xd = DequantizeLinear(xq, s, zero)
        wd = DequantizeLinear(w, w_s)  c = Conv(xd, wd)
        cq = QuantizeLinear(c, s, zero)  cd = DequantizeLinear(cq, s, other)
        [add] r = Add(cd, xd)  y = QuantizeLinear(r, wide, zero) }"""
    scales = {"s": np.float32(0.04), "wide": np.float32(0.06), "w_s": np.float32(0.005)}
    weights = {"w": normal(16, 16, 1, 1, scale=30).astype(np.int8), "zero": np.uint8(128), **scales}
    assert errors(verify(save_model(graph, other=np.uint8(128), **weights), "--engine", QNN)) == []
    ((_, nodes),) = errors(verify(save_model(graph, other=np.uint8(129), **weights), "--engine", QNN, status=1))
    assert "add" in nodes


def test_a_transposed_weight_is_judged_with_its_reader_in_another_cut_out():
    graph = "g (float16[4, 512] x) => (y) { t = Transpose(w)  [product] y = MatMul(x, t) }"
    w = normal(1024, 512, scale=0.05).astype(np.float16)
    run = verify(save_model(graph, w=w), "--tap-budget", 1, "--engine", QNN)
    assert (errors(run), run["unjudged_nodes"]) == ([], [])
    wrong = save_model(graph.replace("y = MatMul(x, t)", "p = MatMul(x, t)  y = Add(p, p)"), "wrong.onnx", w=w)
    run = verify("model.onnx", "--tap-budget", 1, "--engine", f"{QNN},model={wrong}", status=1)
    assert errors(run) == [("wrong-node", ["product"])]


def test_a_quantised_tensor_is_not_tried_with_infinity():
    model = quantised("a = Sigmoid(x') \n y = IsNaN(a')", [1, 64], x_s=0.03, a_s=0.01)
    assert errors(verify(model, "--engine", QNN)) == []


def test_a_bound_on_a_quantised_tensor_is_tried_with_integers_near_it():
    body = "y = Greater(x', bound)"
    np.save("x.npy", normal(1, 64, scale=0.1))
    model = quantised(body, [1, 64], x_s=0.03, bound=np.float32(2))
    assert errors(verify(model, "--inputs", "x.npy", "--engine", QNN)) == []
    wrong = quantised(body, [1, 64], "wrong.onnx", x_s=0.03, bound=np.float32(3))
    run = verify(model, "--inputs", "x.npy", "--engine", f"{QNN},model={wrong}", status=1)
    assert [(rule, nodes[-1]) for rule, nodes in errors(run)] == [("wrong-node", "y")]


def test_an_erf_that_cancels_near_zero_is_a_design():
    model = save_model("g (float16[4096] x) => (y) { y = Erf(x) }")
    run = verify(model, "--range", "-0.3,0.3", "--engine", WEBGPU)
    assert any("Erf" in each["message"] for each in departures(run))


def test_a_gelu_inherits_the_error_of_that_erf_and_hides_no_gain():
    graph = "g (float16[4096] x) => (y) { [gelu] y = Gelu(x) }"
    flags = save_model(graph), "--range", "-0.2,0.2", "--engine"
    assert any("Gelu" in each["message"] for each in departures(verify(*flags, WEBGPU)))
    wrong = save_model(graph.replace("y = Gelu(x)", "g = Gelu(x)  y = Mul(g, k)"), "wrong.onnx", k=np.float16(1.02))
    assert errors(verify("model.onnx", "--engine", f"{WEBGPU},model={wrong}", status=1)) == [("wrong-node", ["gelu"])]


def test_a_cube_by_way_of_a_logarithm_is_a_design():
    np.save("x.npy", np.geomspace(1e-5, 10, 4096, dtype=np.float32))
    model = save_model("g (float[4096] x) => (float[4096] y) <float three = {3}> { y = Pow(x, three) }")
    assert any("Pow" in each["message"] for each in departures(verify(model, "--inputs", "x.npy", "--engine", WEBGPU)))


def test_a_provider_is_measured_once_for_each_setting(tmp_path, monkeypatch):
    def cached_after_verify(engine):
        verify(save_model(RELU), "--engine", engine)
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("assay/profiles/*.toml")}

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    first = cached_after_verify(WEBGPU)
    assert cached_after_verify(WEBGPU) == first
    (path,) = first
    path.write_text("damaged")
    assert (list(cached_after_verify(WEBGPU)), "families" in path.read_text()) == ([path], True)
    assert len(cached_after_verify(f"{WEBGPU},level=basic")) == 2
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null")
    verify("model.onnx", "--engine", WEBGPU)


# The engine, the graph, its input, the right output, and ONNX's words for that.
FAULTS = {
    "noop-reduction": (
        WEBGPU, "(float[2] x) => (float[2] y) { y = ReduceL1<noop_with_empty_axes = 1>(x) }",
        [1, -2], [1, 2], "composite-reduction operators will still perform the non-reduction steps",
    ),
    "noop-sum-of-squares": (
        WEBGPU, "(float[1] x) => (float[1] y) { y = ReduceSumSquare<noop_with_empty_axes = 1>(x) }",
        [-8], [64], "ReduceSumSquare returns the square of the input tensor",
    ),
    "grouped-conv-transpose": (
        WEBGPU, """(float[1,6,1,1] x) => (float[1,3,1,1] y) <float[6,1,1,1] w = {1,2,4,8,16,32}> {
            y = ConvTranspose<group = 3>(x, w) }""",
        np.ones((1, 6, 1, 1)), [3, 12, 48], "number of groups input channels and output channels are divided into",
    ),
    "log-sum-exp-underflows": (
        WEBGPU, "(float[2] x) => (float[1] y) { y = ReduceLogSumExp(x) }",
        [-123, -200], [-123], "computes the log sum exponent of the input tensor's elements",
    ),
    "same-padding-forgets-dilation": (
        WEBGPU, """(float[1,1,3] x) => (float[1,1,n] y) {
            y = AveragePool<kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER">(x) }""",
        [[[1, 2, 5]]], [2, 3, 2], "output_spatial_shape[i] = ceil(input_spatial_shape[i] / strides_spatial_shape[i])",
    ),
    "backward-slice-starts-at-the-end": (
        WEBGPU, """(float[5] x) => (float[2] y) <int64[1] s = {3}, int64[1] e = {1}, int64[1] a = {0},
            int64[1] t = {-1}> { y = Slice(x, s, e, a, t) }""",
        [0, 1, 2, 3, 4], [3, 2], "starts: 1-D tensor of starting indices of corresponding axis in axes",
    ),
    "maximum-starts-from-the-lowest-float": (
        WEBGPU, "(float16[1,2,1] x) => (float16[1,2,1] y) { y = GlobalMaxPool(x) }",
        [[[1], [-np.inf]]], [1, -np.inf], "applies max pooling across the values in the same channel",
    ),
    "acosh-overflows-on-the-way": (
        WEBGPU, "(float[1] x) => (float[1] y) { y = Acosh(x) }",
        [1e35], [np.arccosh(1e35)], "calculates the hyperbolic arccosine of the given input tensor",
    ),
    "negative-index-of-gather": (
        QNN, """(float[2] x) => (float[2] y) <int64[2] z = {-3, -2}> {
            c = Cast<to = 7>(x)  i = Add(c, z)  y = GatherElements(x, i) }""",
        [2, 2], [2, 2], "all index values are expected to be within bounds [-s, s-1]",
    ),
    "log-softmax-of-one-value": (
        QNN, "(float[1] x) => (float[1] y) { y = LogSoftmax(x) }", [1], [0], "Log(Softmax(input, axis=axis))",
    ),
    "edge-padding": (
        QNN, '(float[1,1,1] x) => (float[1,1,2] y) <int64[6] p = {0,0,1,0,0,0}> { y = Pad<mode = "edge">(x, p) }',
        [[[1]]], [1, 1], "edge - pads with the edge values of array",
    ),
    "product-with-uint8-loses-a-bit": (
        QNN, """(uint8[1,2] x) => (uint8[1,1] y) <uint8[2,1] w = {255, 1}, float s = {1}, uint8 z = {0}> {
            a = DequantizeLinear(x, s, z)  b = DequantizeLinear(w, s, z)  p = MatMul(a, b)
            y = QuantizeLinear(p, s, z) }""",
        [[0, 100]], [100], "matrix product that behaves like numpy.matmul",
    ),
    "sign-of-modulus": (
        QNN, "(int8[1] x) => (int8[1] y) <int8[1] m = {-6}> { y = Mod(x, m) }",
        [1], [-5], "the sign of the remainder is the same as that of the Divisor",
    ),
    "root-of-negative": (
        QNN, "(float[1] x) => (float[1] y) { y = Sqrt(x) }", [-1], [np.nan],
        "if x is negative, then it will return NaN",
    ),
    "order-of-equal-values": (
        QNN, "(int32[5] x) => (int64[1] y) <int64[1] k = {1}> { v, y = TopK(x, k) }",
        [1] * 5, [0], "the element with the lower index will appear first",
    ),
    "cast-chain-skips-truncation": (
        QNN, "(float[1] x) => (float[1] y) { i = Cast<to = 6>(x)  y = Cast<to = 1>(i) }",
        [14.25], [14], "casts the elements of a given input tensor to a data type specified by the 'to' argument",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_that_conform_found_shows_in_a_script_without_assay(name):
    engine, graph, x, right, _ = FAULTS[name]
    model = save_model(f"g {graph}")
    dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.load(model).graph.input[0].type.tensor_type.elem_type)
    np.save("x.npy", np.array(x, dtype))
    assay("run", model, "--inputs", "x.npy", "--engine", "reference", "-o", "right.npz")
    np.testing.assert_allclose(np.load("right.npz")["y"].ravel(), right, rtol=1e-6)
    finding = verify(model, "--inputs", "x.npy", "--engine", engine, status=1)["findings"][0]
    script = Path(finding["reproducer"], "reproduce.py")
    done = subprocess.run([ACCELERATORS / "bin/python", script], capture_output=True, text=True, check=False)
    assert (done.returncode, "\nwrong" in f"\n{done.stdout}\n{done.stderr}") == (1, True), done.stdout + done.stderr
