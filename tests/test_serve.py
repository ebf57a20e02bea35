"""The protocol that `assay serve` speaks."""

import json
import re
import subprocess
import urllib.parse
from pathlib import Path

import numpy as np
import pytest

import assay as api
from served import body_of, doubling, served
from support import DIGITS, SERVING_PEERS, TEST_TOOLS, assay, by_peers, normal, outputs, save_model

INFER = "/v2/models/double/infer"
EACH_TYPE = """g (float16[N, 2] h, int64[N] i, bool[N] b, string[N] s) => (float16[N, 2] H, int64[N] I, bool[N] B,
    string[N] S) { H = Identity(h)  I = Neg(i)  B = Not(b)  S = Identity(s) }"""


def test_health_and_metadata():
    with served(doubling(), DIGITS) as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert server.ask("/v2/health/live") == (200, {"live": True})
        assert server.ask("/v2/health/ready") == (200, {"ready": True})
        assert "binary_tensor_data" in server.ask("/v2")[1]["extensions"]
        assert server.ask("/v2/models")[1] == {"models": ["double", "digits"]}
        assert server.ask("/v2/models/digits/versions/1/ready") == (200, {"name": "digits", "ready": True})
        assert server.ask("/v2/models/double")[1]["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, -1]}]
        for path in ("/v2/models/other", "/v2/models/double/versions/2", "/v2/models/double/a/b", "/nothing"):
            status, answer = server.ask(path)
            assert (status, list(answer)) == (404, ["error"])
        assert server.ask(INFER)[0] == 405


@pytest.mark.parametrize("engine", ["ort", "openvino:precision=f32", "reference", "iree"])
def test_each_engine_gives_over_http_what_it_gives_by_itself(engine):
    model = save_model("g (float[N, 8] x) => (float[N, 4] y) { p = MatMul(x, w)  y = Tanh(p) }", w=normal(8, 4))
    np.save("x.npy", x := normal(3, 8, seed=1))
    with served(model, "--engine", engine) as server:
        assert server.infer(x=x) == outputs(model, "--inputs", "x.npy", "--engine", engine)["y"].tolist()


def test_json_keeps_the_id_nested_data_and_what_is_not_finite():
    with served(doubling()) as server:
        x = {"name": "x", "datatype": "FP32", "shape": [2, 2], "data": [[-np.inf, 2.5], [float("inf"), float("nan")]]}
        status, answer = server.ask(INFER, {"id": 'a"NaN', "inputs": [x], "outputs": [{"name": "y"}]})
        assert (status, answer["id"], answer["model_name"]) == (200, 'a"NaN', "double")
        np.testing.assert_array_equal(answer["outputs"][0]["data"], [-np.inf, 5, np.inf, np.nan])
        assert server.infer(x=np.zeros((0, 2), np.float32)) == []


def test_what_does_not_fit_the_model_is_named():
    def entry(**changes):
        return {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [1, 2]} | changes]}

    cases = {
        "not valid JSON": b"{",
        '"inputs" must be a list': {},
        'no input "z"; it has x': entry(name="z"),
        "must be FP32, not FP64": entry(datatype="FP64"),
        "no datatype": entry(datatype="float"),
        "must have the shape [-1,-1], not [2]": entry(shape=[2]),
        "holds 4 values, and its data 2": entry(shape=[2, 2]),
        "too large": entry(shape=[2**40, 2**40]),
        "whole number": entry(shape=[-1, 2]),
        "value number 1 is no FP32": entry(data=[1, "2"]),
        "only 0 follow": entry(parameters={"binary_data_size": 8}),
        "is missing": {"inputs": []},
        "given twice": {"inputs": entry()["inputs"] * 2},
        'no output "z"': entry() | {"outputs": [{"name": "z"}]},
        "nests more than 64 deep": b"[" * 100_000,
    }
    with served(doubling()) as server:
        for words, body in cases.items():
            status, answer = server.ask(INFER, body)
            assert (status, words in answer["error"]) == (400, True), answer
        assert server.ask(INFER, entry(), {"Content-Encoding": "gzip"})[0] == 415
        assert server.double(3) == [[6, 2]]
        assert server.metric("requests_total", 'code="400"') == len(cases)


def test_tritons_client_in_json_and_in_binary():
    with served(save_model(EACH_TYPE, "types.onnx")) as server:
        by_peers(
            """
            import sys, numpy as np, tritonclient.http as triton
            from tritonclient.utils import InferenceServerException, np_to_triton_dtype
            client = triton.InferenceServerClient(sys.argv[1])
            assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("types")
            assert not client.is_model_ready("other")
            config = client.get_model_config("types")
            assert (config["max_batch_size"], config["input"][0]["dims"]) == (8, [2])
            assert client.get_model_repository_index()[0]["state"] == "READY"
            given = {"h": np.float16([[0.1, 2], [3, 4]]), "i": np.int64([2**62 + 1, -5]), "b": np.array([True, False]),
                     "s": np.array(["näme".encode(), b""], object)}
            for binary in (True, False):
                inputs = [triton.InferInput(name, x.shape, np_to_triton_dtype(x.dtype)) for name, x in given.items()]
                for each, x in zip(inputs, given.values()):
                    each.set_data_from_numpy(x, binary_data=binary or x.dtype == np.float16)
                wanted = None if binary else [triton.InferRequestedOutput(name, name == "H") for name in "HIBS"]
                result = client.infer("types", inputs, outputs=wanted)
                assert (result.as_numpy("H") == given["h"]).all() and (result.as_numpy("I") == -given["i"]).all()
                assert result.as_numpy("B").tolist() == [False, True]
                assert result.as_numpy("S")[0] == ("näme".encode() if binary else "näme")
            assert client.get_inference_statistics("types")["model_stats"][0]["inference_count"] == 4  # rows
            try:
                client.infer("types", inputs[:1])
                sys.exit("it was not refused")
            except InferenceServerException as error:
                assert '"i" is missing' in error.message()
            """,
            f"127.0.0.1:{server.port}",
        )


def test_perf_analyzer():
    with served(DIGITS) as server:
        libraries = TEST_TOOLS.parent / "x86_64-conda-linux-gnu/sysroot/lib64"
        loader = [libraries / "ld-linux-x86-64.so.2", "--library-path", f"{libraries}:{TEST_TOOLS.parent}/lib"]
        command = [
            *loader,
            SERVING_PEERS / "analyzer/perf_analyzer/bin/perf_analyzer",
            "-m",
            "digits",
            "-u",
            f"127.0.0.1:{server.port}",
        ]
        flags = ["--concurrency-range", "4", "--request-count", "200", "-b", "2"]
        done = subprocess.run([*command, *flags], capture_output=True, text=True, timeout=100, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        # It takes its first statistics after it has begun to send, so it may miss the first requests.
        rows, requests = map(int, re.findall(r"(?:Inference|Successful request) count: (\d+)", done.stdout))
        assert 0 < rows == 2 * requests <= 400, done.stdout
        assert server.ask("/v2/models/digits/stats")[1]["model_stats"][0]["inference_count"] == 400
        assert server.metric("requests_total") == server.metric("requests_total", 'code="200"') == 200


def test_the_metrics_parse_whatever_a_model_is_called():
    name = 'a "b\\ 模型'
    with served(doubling(f"{name}.onnx")) as server:
        assert server.ask(f"/v2/models/{urllib.parse.quote(name)}/infer", body_of(x=normal(2, 2)))[0] == 200
        Path("metrics.txt").write_text(server.ask("/metrics")[1])
    script = """
        import json
        from prometheus_client.parser import text_string_to_metric_families as parse
        print(json.dumps([each[:3] for family in parse(open("metrics.txt").read()) for each in family.samples]))"""
    samples = json.loads(by_peers(script))
    assert ["assay_requests_total", {"model": name, "code": "200"}, 1] in samples
    assert ["assay_rows_total", {"model": name}, 2] in samples
    assert ["assay_request_seconds_bucket", {"model": name, "le": "+Inf"}, 1] in samples


@pytest.mark.parametrize("by_file", [True, False])
def test_a_token_guards_all_but_the_probes(by_file):
    Path("token.txt").write_bytes("s3cret\r\n".encode("utf-16"))
    flags, variables = (["--token-file", "token.txt"], {}) if by_file else ([], {"ASSAY_TOKEN": "s3cret"})
    with served(doubling(), *flags, **variables) as server:
        assert server.ask("/v2/health/ready")[0] == 200
        for given in ("", "Bearer", "Bearer s3cre", "Bearer s3cret2", "Basic s3cret"):
            assert server.ask(INFER, body_of(x=normal(1, 2)), {"Authorization": given})[0] == 401
        assert server.ask("/metrics")[0] == server.ask("/v2/models/double")[0] == 401
        assert server.ask(INFER, body_of(x=normal(1, 2)), {"Authorization": "bearer s3cret"})[0] == 200
        assert "token_file=" in assay("verify", "double.onnx", "--engine", server.engine, status=3).stdout
        assay("verify", "double.onnx", "--engine", f"{server.engine},token_file=token.txt")


def test_a_page_of_another_site_cannot_reach_it():
    with served(doubling()) as server:
        for headers in ({"Origin": "http://other.example"}, {"Host": "other.example"}):
            assert server.ask(INFER, body_of(x=normal(1, 2)), headers)[0] == 403


def test_an_output_that_is_no_tensor_is_left_out_with_a_warning():
    model = save_model("g (float[N] x) => (seq(float[N]) s, float[N] y) { s = SequenceConstruct(x)  y = Neg(x) }")
    with served(model) as server:
        assert [each["tensor"] for each in server.report["models"][0]["findings"]] == ["s"]
        assert server.infer(x=np.float32([1, 2])) == [-1, -2]


def test_what_keeps_it_from_starting():
    Path("other").mkdir()
    twins = doubling(), doubling("other/double.onnx")
    assert "NAME=" in assay("serve", *twins, status=2).stderr
    assert "no share" in assay("serve", twins[0], "--shadow", "5", status=2).stderr
    assert "missing.onnx" in assay("serve", "missing.onnx", "--port", 0, status=2).stderr
    assert (
        "cannot load"
        in assay(
            "serve", save_model("g (float[1] x) => (float[1] y) { y = custom.No(x) }"), "--port", 0, status=3
        ).stderr
    )
    with served(twins[0], f"second={twins[1]}") as server:
        assert [each["name"] for each in server.report["models"]] == ["double", "second"]
        assert "--port" in assay("serve", twins[0], "--port", server.port, status=2).stderr


def test_from_python():
    with api.serve({"twice": doubling()}, port=0, max_batch=4) as server:
        assert server.data["models"][0]["max_batch"] == 4
        assert api.verify("double.onnx", f"kserve:url={server.url}v2/models/twice/infer").ok
    assert api.verify("double.onnx", f"kserve:url={server.url}").verdict == "incomplete"
