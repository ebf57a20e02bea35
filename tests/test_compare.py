from pathlib import Path

import numpy as np
import pytest
from polygraphy.comparator import RunResults

from support import DIGITS, assay, normal, outputs, report, rules, save_model


def compare(a, b, *arguments, **options):
    np.save("a.npy", a), np.save("b.npy", b)
    return report("compare", "a.npy", "b.npy", *arguments, **options)


def test_the_figures_are_numpys():
    a = normal(50, 20)
    b = a + normal(50, 20, seed=1, scale=0.05)
    (got,) = compare(a, b, "--rtol", 0.1, "--atol", 0.05, "--top-k", 3, status=1)["tensors"]
    x, y = a.astype(float), b.astype(float)
    error = np.abs(y - x)
    ordinal = [np.where(v < 0, -1, 1) * np.abs(v).view(np.int32).astype(np.int64) for v in (a, b)]
    ulps = np.abs(ordinal[0] - ordinal[1])
    expected = {
        "max_abs_error": error.max(),
        "mean_abs_error": error.mean(),
        "max_rel_error": (error / np.abs(x)).max(),
        "mean_rel_error": (error / np.abs(x)).mean(),
        "max_ulps": ulps.max(),
        "mean_ulps": ulps.mean(),
        "error_std": (y - x).std(),
        "cosine": (x * y).sum() / np.linalg.norm(x) / np.linalg.norm(y),
    }
    assert {key: got[key] for key in expected} == pytest.approx(expected, rel=1e-9)
    assert (got["a"]["mean"], got["b"]["std"]) == pytest.approx((x.mean(), y.std()))

    outside = error > 0.05 + 0.1 * np.abs(x)
    assert (got["outliers"]["count"], got["outliers"]["share"]) == (outside.sum(), outside.mean())
    assert tuple(got["outliers"]["worst"][0]["position"]) == np.unravel_index((error * outside).argmax(), a.shape)
    for bin_ in got["histogram"][1:]:
        assert bin_["count"] == ((error >= bin_["low"]) & (error < bin_["high"])).sum()
    assert sum(bin_["count"] for bin_ in got["histogram"]) == a.size

    top = [np.argsort(-v)[:, :3] for v in (a, b)]
    overlap = np.mean([len(set(p) & set(q)) / 3 for p, q in zip(*top, strict=True)])
    assert (got["top_k"]["top_1"], got["top_k"]["overlap"]) == pytest.approx(
        ((a.argmax(1) == b.argmax(1)).mean(), overlap)
    )


@pytest.mark.parametrize(
    ("arguments", "inside", "outside"),
    [
        (["--mode", "strict"], [0.9e-7, 0.9e-10], [1.1e-7, 1.1e-10]),
        (["--mode", "loose"], [0.9e-5, 0.9e-7], [1.1e-5, 1.1e-7]),
        ([], [0.9e-5, 0.9e-7], [1.1e-5, 1.1e-7]),
        (["--rtol", 0, "--atol", 0.5], [0.4, 0.4], [0.6, 0.6]),
    ],
)
def test_each_mode_has_its_tolerances(arguments, inside, outside):
    a = np.array([1.0, 0.0])
    assert compare(a, a + inside, *arguments)["verdict"] == "same"
    assert compare(a, a + outside, *arguments, status=1)["tensors"][0]["outliers"]["count"] == 2


@pytest.mark.parametrize(
    ("b", "words"),
    [
        (normal(20000, seed=1), None),
        (normal(20000)[::-1], None),
        (normal(20000, seed=1) + 0.1, "the mean"),
        (normal(20000, seed=1, scale=1.1), "standard deviation"),
        (np.random.default_rng(0).uniform(-(3**0.5), 3**0.5, 20000).astype(np.float32), "Kolmogorov"),
        (np.where(np.arange(20000) == 7, np.nan, normal(20000)), "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_statistical_compares_distributions_only(b, words):
    findings = compare(normal(20000), b, "--mode", "statistical", status=int(bool(words)))["findings"]
    assert [words in finding["details"][0] for finding in findings] == [True] * bool(words)


def test_statistical_passes_equal_values_that_differ_in_a_last_digit():
    compare(np.full(1000, 0.5), np.full(1000, 0.5 + 1e-9), "--mode", "statistical")
    compare(np.full(1000, 0.5), np.full(1000, 0.6), "--mode", "statistical", status=1)


def test_auto_goes_by_operator():
    np.savez("a.npz", **outputs(DIGITS, "--all-tensors"))
    modes = {each["name"]: each["mode"] for each in report("compare", "a.npz", "a.npz", "--model", DIGITS)["tensors"]}
    assert [modes[name] for name in ("conv2d", "linear")] == ["strict"] * 2
    assert [modes[name] for name in ("relu", "view", "layer_norm", "gelu", "log_probabilities", "image")] == [
        "loose"
    ] * 6
    assert modes["max_pool2d"] == "loose"


@pytest.mark.parametrize(
    ("nodes", "ignores_positions"),
    [
        ("y = MaxPool<kernel_shape = [1, 1]>(x)", False),
        ("y = AveragePool<kernel_shape = [1, 1]>(x)", False),
        ("s = Constant<value_floats = [1.0, 1.0, 1.0, 1.0]>()  y = Resize(x, , s)", False),
        ("y = Dropout(x)", False),
        ("r = Constant<value = float {0}>()  t = Constant<value = bool {1}>()  y = Dropout(x, r, t)", False),
        ("r = RandomNormalLike(x)  y = Concat<axis = 1>(r, x)", False),
        ("y = RandomNormalLike(x)", True),
        ("r = RandomNormalLike(x)  y = Transpose<perm = [0, 1, 3, 2]>(r)", True),
    ],
)
def test_only_random_draws_may_be_in_another_order(nodes, ignores_positions):
    save_model(f"g (float[1, C, 16, 16] x) => (float[1, ?, 16, 16] y) {{ {nodes} }}")
    a = normal(1, 8, 16, 16)
    compare(a, a[:, ::-1], "--model", "model.onnx", status=0 if ignores_positions else 1)


def test_what_a_folder_holds_beside_its_tensors_is_not_called_the_same():
    for folder, seed in (("a", 0), ("b", 1)):
        Path(folder).mkdir()
        np.save(f"{folder}/x.npy", normal(4))
        normal(4, seed=seed).tofile(f"{folder}/y.bin")
    document = report("compare", "a", "b", status=3)
    assert (rules(document), "b/y.bin" in document["findings"][0]["message"]) == (
        [("warning", "passed-over", [])],
        True,
    )


def test_a_finding_names_the_node_where_there_is_a_model():
    save_model("g (float[4] x) => (float[4] y) { [sum] y = Add(x, x) }")
    assert rules(compare(normal(4), normal(4) * 1.000001, "--model", "model.onnx", status=1)) == [
        ("error", "different-values", ["sum"])
    ]


def test_types_and_shapes_are_named_as_such():
    a = np.float32([[1, 2, 3]])
    (finding,) = compare(a, a.astype(np.float16), status=1)["findings"]
    assert (finding["rule"], finding["message"]) == (
        "different-type",
        "the tensor has the type float32 in A, and float16 in B",
    )
    assert compare(a, a.astype(np.float16), "--ignore-types")["verdict"] == "same"
    (finding,) = compare(a, a.T, status=1)["findings"]
    assert (finding["rule"], "[1,3] in A, and [3,1] in B" in finding["message"]) == ("different-shape", True)


@pytest.mark.parametrize(
    ("a", "b", "outliers"),
    [
        ([np.nan, np.inf, -np.inf, 0.0], [np.nan, np.inf, -np.inf, -0.0], 0),
        ([np.nan, np.inf, 1.0, 1.0], [1.0, -np.inf, np.nan, np.inf], 4),
        ([2**62, -(2**63), 5], [2**62 + 1, 2**63 - 1, 5], 2),
        ([True, False], [True, True], 1),
        (["a", "b"], ["a", "c"], 1),
        (np.zeros((0, 3)), np.zeros((0, 3)), 0),
        (1.0, 2.0, 1),
    ],
)
def test_edge_values(a, b, outliers):
    assert compare(np.array(a), np.array(b), status=int(outliers > 0))["tensors"][0]["outliers"]["count"] == outliers
    assay("compare", "a.npy", "b.npy", status=int(outliers > 0))


def test_tensors_are_paired_by_name_across_formats_and_else_in_order():
    tensors = {"p": normal(3), "q": normal(4)}
    np.savez("a.npz", **tensors)
    Path("folder").mkdir()
    for name, array in tensors.items():
        np.save(f"folder/{name}.npy", array)
    results = RunResults()
    results.add([dict(reversed(tensors.items()))], runner_name="trt")
    results.save("results.json")
    for other in ("folder", "results.json"):
        assert report("compare", "a.npz", other)["findings"] == []
    np.savez("b.npz", *tensors.values())
    assert rules(report("compare", "a.npz", "b.npz")) == [("note", "paired-in-order", [])]
    np.savez("b.npz", p=tensors["p"])
    document = report("compare", "a.npz", "b.npz", status=3)
    assert (document["verdict"], document["findings"][0]["tensor"]) == ("incomplete", "q")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--mode", "auto"], "needs --model"), (["--mode", "tight"], "strict, loose"), (["--rtol", "-1"], "from 0")],
)
def test_a_bad_call_is_refused(arguments, words):
    assert words in compare(normal(3), normal(3), *arguments, status=2)["error"]["message"]
