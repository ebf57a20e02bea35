"""Models that keep a state, run as their applications do; and text and sound as inputs."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import assay as package
from decoding import (
    FAULTS,
    OFFSET,
    RARER_FAULTS,
    WINDOW,
    decoder,
    grouped_decoder,
    prefill_feeds,
    rolling,
    save_tokenizer,
    save_wav,
    words,
)
from support import ACCELERATORS, WITH_ORT, assay, normal, only, outputs, report, rules, save_model, verify

NEWEST = f"ort:python={ACCELERATORS}"
SUMMING = (
    "g (float[n, 4] x, float[n, 4] {0}) => (float[n, 4] y, float[n, 4] {1}) {{ {1} = Add(x, {0})  y = Tanh({1}) }}"
)


def logits_of(model, tokens):
    return package.run(model, inputs=prefill_feeds(tokens)).samples[0].arrays["logits"][0]


def test_run_continues_a_prompt_as_whole_prefills_would():
    model = decoder()
    save_tokenizer()
    [sample] = report("run", model, "--prompt", "w5 w9 w7", "--steps", "3")["samples"]
    tokens = [5, 9, 7]
    for _ in range(4):
        tokens.append(int(logits_of(model, tokens)[-1].argmax()))
    assert (sample["prompt"] + sample["tokens"], sample["text"]) == (tokens, " ".join(f"w{each}" for each in tokens))
    assert "4 outputs for the next step" in assay("run", model).stdout


@pytest.mark.parametrize("engine", ["ort", "openvino:precision=f32"])
@pytest.mark.parametrize("changes", [{}, rolling(WINDOW - 1)], ids=["growing", "rolling"])
def test_a_decoder_is_verified_on_a_prefill_steps_a_padded_batch_and_past_its_window(engine, changes):
    whole = report("verify", decoder(changes), "--engine", engine)
    [run] = whole["runs"]
    assert (run["verdict"], run["nodes_judged"], rules(run)) == ("ok", whole["nodes"], [])
    kinds = [name.rpartition(", ")[2] for name in whole["samples"]]
    assert kinds == ["prefill", "last step", "prefill", "step", "prefill", "last step"]
    assert ("padded batch" in whole["samples"][2], "longer than" in whole["samples"][5]) == (True, True)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_models_cache_is_named_at_its_node(fault):
    changes, node = FAULTS[fault]
    [(severity, rule, nodes)] = rules(verify(decoder(changes), status=1))
    assert (severity, rule) == ("error", "steps-differ")
    # A row that was cut from the cache is first missed where it would be read.
    assert nodes == ["softmax0", node] if "window" in fault else nodes[0] == node


@pytest.mark.parametrize("run", RARER_FAULTS)
def test_a_cache_fault_that_one_text_does_not_show_is_found_by_verify_and_diff(run):
    [finding] = verify(decoder(RARER_FAULTS[run]), status=1)["findings"]
    assert (finding["rule"], bool(finding["nodes"])) == ("steps-differ", True)
    assert f"first seen on {run.replace('a batch', 'a padded batch')}" in finding["details"]
    assay("diff", decoder(path="right.onnx"), "model.onnx", status=1)


@pytest.mark.parametrize("is_faulty", [False, True])
def test_large_scores_and_a_16_bit_cache_hide_no_fault_and_make_none(is_faulty):
    changes = OFFSET | (FAULTS["a stale row"][0] if is_faulty else {})
    assay("convert", decoder(changes), "--to", "fp16", "--half-cache", "-o", "half.onnx")
    found = [rule for _, rule, _ in rules(verify("half.onnx", status=int(is_faulty)))]
    assert found.count("steps-differ") == is_faulty


def test_diff_takes_two_decoders_past_a_limit_that_only_the_second_has():
    unlimited = {"both = And(causal, near)": "both = Identity(causal)", "[window] near = Less(back, window)": ""}
    assay("diff", decoder(unlimited, "a.onnx"), decoder(path="b.onnx"), status=1)


def test_a_fault_of_the_engine_in_steps_alone_is_no_fault_of_the_model():
    wrong = decoder(FAULTS["positions that ignore the past"][0], "wrong.onnx")
    found = rules(verify(decoder(), "--engine", f"ort:model={wrong}", status=1))
    assert found == [("error", "wrong-node", ["positions"])]


def dynamically_quantised(model):
    script = "import sys, onnxruntime.quantization as q; q.quantize_dynamic(*sys.argv[1:], reduce_range=True)"
    subprocess.run([sys.executable, "-c", script, model, "q.onnx"], env=only(**WITH_ORT), check=True)
    return "q.onnx"


def test_dynamic_quantisation_is_no_fault_of_the_cache_and_hides_none():
    assert "steps" not in str([rule for _, rule, _ in rules(verify(dynamically_quantised(decoder())))])
    changes, node = FAULTS["a stale row"]
    assert ("error", "steps-differ", [node]) in rules(verify(dynamically_quantised(decoder(changes)), status=1))


def merged(changes):
    """Optimum's form: one branch for the prefill, and one for the steps."""
    model, first = onnx.load(decoder(changes)), onnx.load(decoder())
    branches = {}
    for name, each in (("then_branch", model), ("else_branch", first)):
        given = {value.name for value in (*each.graph.input, *each.graph.initializer)}
        for node in each.graph.node:
            node.name = node.name and f"{name}/{node.name}"
            for names in (node.input, node.output):
                names[:] = [own if own in given else f"{name}/{own}" for own in names]
        results = [onnx.helper.make_value_info(f"{name}/{value.name}", value.type) for value in each.graph.output]
        branches[name] = onnx.helper.make_graph(each.graph.node, name, [], results)
    choice = onnx.helper.make_node("If", ["use_cache_branch"], [each.name for each in model.graph.output], **branches)
    model.graph.ClearField("node")
    model.graph.node.append(choice)
    model.graph.input.append(onnx.helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1]))
    onnx.save(model, "merged.onnx")
    return "merged.onnx"


def test_a_merged_decoder_takes_both_branches():
    whole = report("verify", merged({}))
    assert (whole["runs"][0]["nodes_judged"], rules(whole["runs"][0])) == (whole["nodes"], [])
    [(_, rule, [node])] = rules(verify(merged({"p1 = Softmax(m1)": "p1 = Softmax<axis = 1>(m1)"}), status=1))
    assert (rule, node.endswith("then_branch/softmax1")) == ("steps-differ", True)


def test_the_branch_for_steps_is_judged_on_a_step_and_not_on_the_empty_cache_of_the_prefill():
    wrong = Path(merged({"t1 = Tanh(u1)": "t1 = Softsign(u1)"})).rename("wrong.onnx")
    [finding] = verify(merged({}), "--engine", f"ort:model={wrong}", status=1)["findings"]
    assert finding["details"][-1].endswith("last step")
    assert not any("values of assay's own" in line for line in finding["details"])


def test_the_branch_for_steps_gets_a_real_step_though_the_engine_refuses_the_model():
    in_float64 = "wider = Cast<to = 11>(u1)  grown = Sinh(wider)  undone = Asinh(grown)  same = Cast<to = 1>(undone)"
    lacking = {"t1 = Tanh(u1)": f"{in_float64}  t1 = Tanh(same)"}
    wrong = Path(merged(lacking | {"t0 = Tanh(u0)": "t0 = Softsign(u0)"})).rename("wrong.onnx")
    findings = verify(merged(lacking), "--engine", f"ort:model={wrong}", status=1)["findings"]
    assert "model-refused" in [each["rule"] for each in findings]
    [finding] = [each for each in findings if each["rule"] == "wrong-node"]
    assert not any("values of assay's own" in line for line in finding["details"])


@pytest.mark.parametrize(
    "attributes", ["", ", local_window_size = 16", ", local_window_size = 16, sliding_window_cache = 1"]
)
def test_a_decoder_as_genai_writes_it_needs_no_flag(attributes):
    whole = report("verify", grouped_decoder(attributes), "--engine", NEWEST)
    assert (whole["runs"][0]["nodes_judged"], rules(whole["runs"][0])) == (whole["nodes"], [])
    assert any("longer than" in name for name in whole["samples"]) == bool(attributes)


def test_a_decoder_reads_what_the_encoder_beside_it_gives():
    model = onnx.load(
        decoder({"h0 = Add(embedded, placed)": "e = ReduceMean(encoded, second)  h0 = Sum(embedded, placed, e)"})
    )
    model.graph.input.append(onnx.helper.make_tensor_value_info("encoded", onnx.TensorProto.FLOAT, ["batch", "n", 64]))
    onnx.save(model, "decoder_model_merged.onnx")
    assert rules(verify("decoder_model_merged.onnx")) == [("note", "scenario", [])]
    table = normal(96, 64, scale=3)
    save_model(
        "g (int64[b, n] input_ids) => (float[b, n, 64] y) { y = Gather(t, input_ids) }", "encoder_model.onnx", t=table
    )
    save_tokenizer()
    [sample] = report("run", "decoder_model_merged.onnx", "--prompt", "w5 w6", "-o", "steps.npz")["samples"]
    feeds = prefill_feeds(sample["prompt"] + sample["tokens"][:-1]) | {"encoded": table[None, 5:7]}
    whole = package.run("decoder_model_merged.onnx", inputs=feeds).samples[0].arrays["logits"]
    np.testing.assert_allclose(np.load("steps.npz")["logits"][0, 0], whole[0, -1], atol=1e-3)


@pytest.mark.parametrize(
    ("names", "flags"), [(("state", "stateN"), []), (("h0", "hn"), []), (("a", "b"), ["--carry", "b=a"])]
)
def test_a_recurrent_state_is_carried_over_the_chunks_of_a_sound(names, flags):
    model, sound = save_model(SUMMING.format(*names)), np.arange(22) / 64
    save_wav("a.wav", sound)
    np.testing.assert_allclose(
        outputs(model, "--inputs", "a.wav", *flags)[names[1]][0], np.append(sound, [0, 0]).reshape(-1, 4).sum(0)
    )
    assert report("verify", model, *flags)["samples"][:2] == ["seed 0, first step", "seed 0, last step"]


def test_a_folder_of_chunks_is_one_stream_and_whole_inputs_are_one_run():
    model = save_model(SUMMING.format("state", "stateN"))
    Path("chunks").mkdir()
    for i in range(3):
        np.save(f"chunks/{i}.npy", np.full((1, 4), i + 1, np.float32))
    assert outputs(model, "--inputs", "chunks")["stateN"][0, 0] == 6
    np.savez("whole.npz", x=np.ones((1, 4), np.float32), state=np.ones((1, 4), np.float32))
    assert outputs(model, "--inputs", "whole.npz")["stateN"][0, 0] == 2
    assert report("verify", model, "--carry", "none")["samples"][0] == "seed 0"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--carry", "logit=x"], 'did you mean "logits"'),
        (["--carry", "logits=input_ids"], "the output is float32"),
        (["--prompt", "w1", "--tokenizer", "model.onnx"], "tokenizer.json"),
        (["--prompt", "w1", "--steps", "300"], "at most 256 tokens"),
        (["--inputs", "empty.txt"], "holds no text"),
        (["--inputs", "a.wav"], "a sound is for an encoder"),
    ],
)
def test_a_bad_scenario_gets_a_clear_error(flags, complaint):
    save_tokenizer()
    Path("empty.txt").write_text("\n")
    save_wav("a.wav", np.zeros(9))
    assert complaint in assay("verify", decoder(), *flags, status=2).stderr


@pytest.mark.parametrize("saved", [b"w5 w6\nw7\n", b"\xef\xbb\xbfw5 w6\r\n\r\nw7", "w5 w6\r\nw7".encode("utf-16")])
def test_each_line_of_a_text_is_a_sample_for_an_encoder(saved):
    graph = "g (int64[b, n] input_ids, int64[b, n] mask) => (int64[b, n] y) { y = Mul(input_ids, mask) }"
    model = save_model(graph)
    save_tokenizer()
    Path("a.txt").write_bytes(saved)
    assert [each.arrays["y"].tolist() for each in package.run(model, inputs="a.txt").samples] == [[[5, 6]], [[7]]]
    assert outputs(model, "--prompt", words(3))["y"].shape == (1, 3)
    assert "assay sees none" in assay("run", model, "--steps", "2", status=2).stderr


def test_utf16_without_its_mark_is_refused():
    save_tokenizer()
    Path("prompt.txt").write_text(words(5), encoding="utf-16-le")
    assert "UTF-16 without a byte order mark" in assay("run", decoder(), "--inputs", "prompt.txt", status=2).stderr


def test_a_sound_gets_the_features_that_hugging_face_makes():
    from transformers import Wav2Vec2FeatureExtractor, WhisperFeatureExtractor

    def tones(rate):
        time = np.arange(rate) / rate
        return np.round(32768 * np.hanning(rate) * (0.3 * np.sin(2800 * time) + 0.1 * np.sin(9000 * time**2))) / 32768

    for extractor, shape in ((WhisperFeatureExtractor(), "1, 80, 3000"), (Wav2Vec2FeatureExtractor(), "1, n")):
        model = save_model(f"g (float[{shape}] x) => (float[{shape}] y) {{ y = Identity(x) }}")
        extractor.save_pretrained(".")
        [wanted] = extractor(tones(16000), sampling_rate=16000, return_tensors="np").values()
        np.testing.assert_allclose(outputs(model, "--inputs", save_wav("a.wav", tones(16000)))["y"], wanted, atol=2e-4)
    stereo = save_wav("b.wav", tones(44100), 44100, channels=2)
    np.testing.assert_allclose(outputs(model, "--inputs", stereo)["y"], wanted, atol=2e-3)
    Path("preprocessor_config.json").write_text(json.dumps({"feature_extractor_type": "Other", "feature_size": 128}))
    assert '"Other"' in assay("run", model, "--inputs", stereo, status=2).stderr


@pytest.mark.parametrize("make", [decoder, grouped_decoder])
def test_bench_times_generation(make):
    flags = ["--steps", "8", "--seconds", "0.1", "--rounds", "2", "--engine", "ort", "--batch", "1,2"]
    runs = report("bench", make(), *flags)["runs"]
    assert [(run["verdict"], run["batch"], run["runs"] % 8) for run in runs] == [("ok", 1, 0), ("ok", 2, 0)]
    assert all(run["first_token_ms"] > 0 and run["tokens_per_s"] == run["throughput"] for run in runs)
