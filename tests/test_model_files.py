"""Reading and writing lose nothing."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper, printer

from support import DIGITS, HELPERS, node_cases, normal, outputs, save_model, verify


def resave(*arguments):
    subprocess.run([HELPERS / "resave", *arguments], check=True)


def everything():
    """A model with each kind of content, and with fields that no ONNX defines yet."""
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21, "custom" : 3], producer_name: "p",
        model_version: 7, doc_string: "about", metadata_props: ["key" : "value"]>
    g (float[N, ?, 3] x, seq(map(int64, float[2])) table, optional(bool) flag, float[1] default = {0.0}) => (float[] y)
      <float[N] stale, string[2] words = {"a", ""}> {
      [named] y, , z = custom.Unknown<i = 0, f = 0.0, s = "", is = [1, 2], fs = [0.5], ss = ["x"], t = int8[2] {-1, 2},
          body = inner (float a) => (float b) <float c = {1.0}> { b = Sum(a, c, x) }>(x, , default)
    }
    <domain: "custom", opset_import: ["" : 21], doc_string: "fn", overload: "2">
    F <p, q: float = 1.5> (v) => (r) <float v> { r = LeakyRelu<alpha: float = @q>(v) }""")
    graph, node = model.graph, model.graph.node[0]
    for dtype in set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED, TensorProto.STRING}:
        values = np.array([1, 0, 1]).astype(helper.tensor_dtype_to_np_dtype(dtype))
        graph.initializer.extend(
            [numpy_helper.from_array(values, f"raw{dtype}"), helper.make_tensor(f"listed{dtype}", dtype, [3], values)]
        )
    parts = numpy_helper.from_array(normal(2), "sparse"), numpy_helper.from_array(np.array([1, 4]))
    graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    node.attribute.extend(
        helper.make_attribute(*pair)
        for pair in (("ts", parts), ("tp", graph.input[1].type), ("gs", [onnx.load(DIGITS).graph]))
    )
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    graph.quantization_annotation.add(tensor_name="x")
    model.training_info.add().algorithm.name = "training"
    for message in (graph, node, graph.input[0], graph.initializer[0], model.functions[0]):
        message.doc_string = "doc"
        message.metadata_props.add(key="k", value="v")
    for message in (
        model,
        graph,
        node,
        node.attribute[0],
        graph.output[0],
        graph.initializer[0],
        model.opset_import[0],
    ):
        message.MergeFromString(b"\xfa\x3e\x06future")
    return model


def test_a_model_is_written_back_byte_for_byte():
    for model in (everything(), *(case.model for case in node_cases()[::3])):
        Path("in.onnx").write_bytes(model.SerializeToString())
        resave("in.onnx", "out.onnx")
        assert Path("out.onnx").read_bytes() == model.SerializeToString(), model.graph.name


def meaning(graph):
    """What the text format must keep."""

    def value_of(attribute):
        value = helper.get_attribute_value(attribute)
        if attribute.type == attribute.GRAPH:
            return meaning(value)
        return tensor_of(value) if attribute.type == attribute.TENSOR else repr(value)

    def tensor_of(tensor):
        return tensor.data_type, repr(numpy_helper.to_array(tensor).tolist())

    nodes = [
        (n.name, n.op_type, [*n.input], [*n.output], {a.name: value_of(a) for a in n.attribute}) for n in graph.node
    ]
    return (
        nodes,
        {t.name: tensor_of(t) for t in graph.initializer},
        [(v.name, v.type) for v in (*graph.input, *graph.output)],
    )


def test_the_text_format_keeps_the_graph_and_every_number():
    edges = np.float32([0.1, -0.0, 1e-45, 3.4028235e38, np.inf, -np.inf, np.nan, 16777216])
    typed = {f"w{name}": normal(3).astype(name) for name in ("float16", "float64", "int8", "bool")}
    odd = onnx.load(
        save_model('g (float "a b") => (float "/y:0") { "/y:0" = Elu<alpha = 1.0>("a b") }', e=edges, **typed)
    )
    odd.graph.input[0].type.tensor_type.shape.dim.add(dim_param="past + 1")
    odd.graph.node[0].name = 'float "\\'
    odd.doc_string = "two\nlines"
    odd.functions.append(everything().functions[0])
    odd.functions[0].ClearField("metadata_props")
    for model in (odd, onnx.load(DIGITS), *(case.model for case in node_cases()[::9])):
        onnx.save(model, "in.onnx")
        resave("in.onnx", "model.onnxtxt")
        resave("model.onnxtxt", "out.onnx")
        again = onnx.load("out.onnx")
        assert meaning(again.graph) == meaning(model.graph), model.graph.name
        assert (again.doc_string, [*map(printer.to_text, again.functions)]) == (
            model.doc_string,
            [*map(printer.to_text, model.functions)],
        )


@pytest.mark.parametrize("name", ["a/b", "map", "inf_a", "seq"])
def test_the_text_format_takes_names_that_its_parser_reads_as_something_else(name):
    model = onnx.load(
        save_model("""g (bool c) => (float y) { y = If(c) <
          then_branch = a () => (float t) { t = Constant<value = float {1}>() },
          else_branch = b () => (float e) { e = Constant<value = float {1}>() }> }""")
    )
    branch = model.graph.node[0].attribute[0].g
    branch.name = branch.node[0].attribute[0].t.name = branch.node[0].output[0] = branch.output[0].name = name
    branch.output[0].ClearField("type")
    onnx.save(model, "in.onnx")
    resave("in.onnx", "model.onnxtxt")
    assert outputs("model.onnxtxt", "--engine", "reference")["y"] == 1


def test_external_data_goes_out_and_comes_back():
    resave(DIGITS, "split.onnx", "external")
    assert Path("split.onnx").stat().st_size < Path("split.onnx.data").stat().st_size
    assert meaning(onnx.load("split.onnx").graph) == meaning(onnx.load(DIGITS).graph)
    assert verify("split.onnx")["verdict"] == "ok"
    resave("split.onnx", "joined.onnx")
    assert Path("joined.onnx").read_bytes() == DIGITS.read_bytes()


def test_a_model_in_hugging_faces_cache_where_each_file_is_a_link():
    for folder in ("blobs", "snapshot"):
        Path(folder).mkdir()
    onnx.save(onnx.load(DIGITS), "model.onnx", save_as_external_data=True, location="model.onnx_data")
    for name, blob in (("model.onnx", "blobs/1a"), ("model.onnx_data", "blobs/2b")):
        Path(name).rename(blob)
        Path("snapshot", name).symlink_to(f"../{blob}")
    assert verify("snapshot/model.onnx")["verdict"] == "ok"


def test_a_sparse_weight_counts_as_its_dense_form():
    model = onnx.load(save_model("g (float[2, 3] x) => (float[2, 3] y) { y = Add(x, w) }"))
    parts = numpy_helper.from_array(np.float32([5, 7]), "w"), numpy_helper.from_array(np.array([[0, 1], [1, 2]]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    onnx.save(model, "model.onnx")
    assert outputs("model.onnx", "--engine", "reference", "--range", "0,0")["y"].tolist() == [[0, 5, 0], [0, 0, 7]]
    assert verify("model.onnx")["verdict"] == "ok"


def delimited(number, size):
    """The tag and length of a protobuf field."""
    length = TensorProto(dims=[size]).SerializeToString()[1:]
    return bytes([number << 3 | 2]) + length


@pytest.mark.parametrize("step", ["read", "write"])
def test_weights_over_two_gigabytes(step):
    # One file with the weight at its end, most of it a hole. Protobuf's own parser could not read it.
    count = 2**29 + 1000
    head = save_model("g (int64 i) => (float y) { y = Gather(w, i) }").read_bytes()
    tensor = TensorProto(name="w", dims=[count], data_type=TensorProto.FLOAT).SerializeToString() + delimited(
        9, 4 * count
    )
    graph = delimited(5, len(tensor) + 4 * count) + tensor
    with Path("model.onnx").open("wb") as file:
        file.write(head + delimited(7, len(graph) + 4 * count) + graph)
        file.seek(4 * count - 4, 1)
        file.write(np.float32(42).tobytes())
    np.save("last.npy", np.int64(count - 1))
    try:
        if step == "write":
            Path("model.onnx").rename("model.onnx.old")
            resave("model.onnx.old", "model.onnx")
            assert Path("model.onnx.data").stat().st_size == 4 * count
        assert outputs("model.onnx", "--engine", "reference", "--inputs", "last.npy")["y"] == 42
    finally:
        for path in Path().glob("model.onnx*"):
            path.unlink()
