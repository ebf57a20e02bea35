"""`evaluate`, `quantize`, `convert` and `export` on language models."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from scipy.special import log_softmax

import assay as package
from decoding import FAULTS, decoder, grouped_decoder, prefill_feeds, save_tokenizer, words
from support import WITH_ORT, assay, only, report, rules, verify

QUICK = ["--no-timing", "--no-damage"]
INT4 = ["--mode", "int4-weights", "--samples", "8", "--holdout-samples", "10"]


def test_the_figures_are_those_of_the_two_distributions():
    model, copy = decoder(), decoder({"t1 = Tanh(u1)": "t1 = Softsign(u1)"}, "copy.onnx")
    save_tokenizer()
    Path("a.txt").write_text(words(256))
    passages = np.int64([word[1:] for word in words(256).split()]).reshape(2, 128)
    p, q = (
        log_softmax(
            [package.run(each, inputs=prefill_feeds(row)).samples[0].arrays["logits"][0] for row in passages], -1
        )
        for each in (model, copy)
    )
    whole = report("evaluate", model, copy, "--data", "a.txt", "--no-timing")
    result = whole["models"][1]
    assert (whole["task"], whole["findings"]) == ("language", [])
    assert result["metrics"] == pytest.approx(
        {
            "divergence": (np.exp(p) * (p - q)).sum(-1).mean(),
            "top_token": (p.argmax(-1) == q.argmax(-1)).mean(),
            "perplexity": np.exp(-np.take_along_axis(q[:, :-1], passages[:, 1:, None], -1).mean()),
        },
        rel=1e-3,
    )
    own, other = (report("run", each, "--inputs", "a.txt", "--steps", "31")["samples"][0] for each in (model, copy))
    first = next((i + 1 for i in range(32) if own["tokens"][i] != other["tokens"][i]), None)
    assert whole["models"][0]["continuation"]["tokens"] == 32
    assert result["continuation"]["first_difference"] == first
    assay("evaluate", model, copy, "--data", "a.txt", *QUICK, "--max-drop", "0.0001", status=1)


def test_int4_is_packed_with_the_tied_table_stored_once():
    whole = report("quantize", decoder(), *INT4, "--block-size", "64", "-o", "small.onnx")
    assert (whole["accuracy"]["metric"], whole["meets_budget"], whole["verdict"]) == ("divergence", True, "ok")
    graph = onnx.load("small.onnx").graph
    kinds = {node.name: node.op_type for node in graph.node}
    assert (kinds["embed"], kinds["head"], kinds["up0"]) == ("GatherBlockQuantized", "MatMulNBits", "MatMulNBits")
    assert [list(each.dims) for each in graph.initializer if np.prod(each.dims) > 20000] == [[1024, 1, 32]]
    assert "steps" not in str(rules(verify("small.onnx")))


def test_rounding_that_heeds_the_activations_beats_onnx_runtimes():
    script = """if True:
        import onnx
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
        peer = MatMulNBitsQuantizer(onnx.load("model.onnx"), block_size=32, is_symmetric=False)
        peer.process()
        peer.model.save_model_to_file("peer.onnx")"""
    model = decoder()
    subprocess.run([sys.executable, "-c", script], env=only(**WITH_ORT), check=True, capture_output=True)
    assay("quantize", model, *INT4, "--exclude", "embed", "--no-verify", "-o", "small.onnx")
    ours, theirs = report("evaluate", model, "small.onnx", "peer.onnx", "--seed", "5", "--samples", "8", *QUICK)[
        "models"
    ][1:]
    assert 0 < ours["metrics"]["divergence"] < 0.8 * theirs["metrics"]["divergence"]


def test_layers_get_8_bits_until_the_budget_is_met():
    model = decoder()
    plain = report("quantize", model, *INT4, "--no-verify", "-o", "a.onnx")["accuracy"]["drop"]
    whole = report("quantize", model, *INT4, "--no-verify", "--max-drop", plain / 2, "-o", "b.onnx")
    bits = {
        node.name: each.i for node in onnx.load("b.onnx").graph.node for each in node.attribute if each.name == "bits"
    }
    assert set(bits.values()) == {4, 8}
    assert {bits[name] for name in whole["eight_bits"]} == {8}
    assert ("accuracy" not in str(whole["in_float"]), whole["accuracy"]["drop"] <= plain / 2) == (True, True)


def test_with_no_flag_a_language_model_gets_weights_of_8_bits():
    whole = report("quantize", grouped_decoder(), "--holdout-samples", "4", "-o", "small.onnx")
    assert (whole["mode"], whole["verdict"], whole["accuracy"]["drop"] < 0.002) == ("int8-weights", "ok", True)


@pytest.mark.parametrize("make", [decoder, grouped_decoder])
def test_the_cache_can_be_in_float16_too(make):
    model = make()
    assay("convert", model, "--to", "fp16", "--half-cache", "-o", "half.onnx")
    graph = onnx.load("half.onnx").graph
    caches = [each for each in (*graph.input, *graph.output) if each.name.startswith(("past", "present"))]
    assert {each.type.tensor_type.elem_type for each in caches} == {onnx.TensorProto.FLOAT16}
    assert not [node for node in graph.node if node.op_type == "Cast" and node.input[0].startswith("past")]
    assert verify("half.onnx")["verdict"] == "ok"
    assert report("evaluate", model, "half.onnx", "--samples", "2", *QUICK)["models"][1]["metrics"]["top_token"] > 0.97


def test_a_broken_cache_is_an_error_though_the_figures_of_prefills_are_perfect():
    broken = decoder(FAULTS["a stale row"][0], "broken.onnx")
    found = report("evaluate", decoder(), broken, "--samples", "2", "--max-drop", "0.02", *QUICK, status=1)
    assert found["models"][1]["metrics"]["divergence"] == 0
    assert ("error", "steps-differ", ["stale"]) in rules(found)
    assert ("error", "steps-differ", ["stale"]) in rules(report("quantize", broken, "--samples", "4", status=1))


def test_float16_keeps_the_next_tokens_where_the_scores_are_large_beside_their_gaps():
    model = decoder({"[head] logits = MatMul(h2, head)": "[head] s = MatMul(h2, head)  logits = Add(s, lift)"})
    lifted = onnx.load(model)
    lift = np.where(np.arange(1024) % 2, 1500, 0).astype(np.float32)
    lifted.graph.initializer.append(onnx.numpy_helper.from_array(lift, "lift"))
    onnx.save(lifted, model)
    assay("convert", model, "--to", "fp16", "-o", "half.onnx")
    found = report("evaluate", model, "half.onnx", "--samples", "2", *QUICK)
    assert found["models"][1]["metrics"]["divergence"] < 1e-3


def test_int4_gives_the_same_with_the_engines_optimiser_off():
    assay("quantize", decoder(), "--mode", "int4-weights", "--samples", "4", "--no-verify", "-o", "int4.onnx")
    assert verify("int4.onnx", "--engine", "ort:level=none")["verdict"] == "ok"


def test_a_hugging_face_decoder_is_exported_with_its_cache():
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=64, num_hidden_layers=1, **sizes)).eval()
    exported = package.export(model, torch.tensor([[1, 5, 9]]), "model.onnx", engines="ort")
    assert exported.verdict == "ok"
    assert "past_sequence_length=0" in exported.steps[0].summary
    assert exported.verify.samples[1].endswith("last step")
