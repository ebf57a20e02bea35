"""`assay.export`, on real modules with each trap."""

import copy
from pathlib import Path

import onnx
import pytest
import torch
from torch import nn

import assay
from support import CHIP

BATCH = {"x": {0: "batch"}}
either_exporter = pytest.mark.parametrize("dynamo", [True, False], ids=["dynamo", "torchscript"])


class Forward(nn.Module):
    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, layer)
        self.eval()

    def forward(self, x):
        return self.function(self, x)


def block():
    norm = nn.BatchNorm2d(4)
    norm.running_var.uniform_(0.5, 2)
    return nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), norm, nn.ReLU(inplace=True))


def network():
    torch.manual_seed(0)
    return nn.Sequential(block(), block(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(4, 3))


def export(model, *args, **options):
    return assay.export(model, args or torch.randn(2, 4, 8, 8), "model.onnx", raises=False, **options)


def rules(report):
    return [(each.severity, each.rule) for each in report.findings]


@either_exporter
def test_a_transformer_is_right_at_other_sizes_and_has_its_shapes_in_symbols(dynamo):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.places = nn.Embedding(50, 16), nn.Embedding(64, 16)
            self.project, self.norm = nn.Linear(16, 48), nn.LayerNorm(16)

        def forward(self, ids, mask=None):
            x = self.words(ids) + self.places(torch.arange(ids.shape[1]))
            q, k, v = self.project(x).view(*ids.shape, 3, 2, 8).permute(2, 0, 3, 1, 4).unbind()
            mixed = nn.functional.scaled_dot_product_attention(q, k, v, mask[:, None, None].bool())
            return {"hidden": self.norm(x + mixed.transpose(1, 2).flatten(2)), "first": x[:, 0]}

    ids, axes = torch.randint(50, (2, 5)), {0: "batch", 1: "seq"}
    report = export(
        Model().eval(),
        ids,
        kwargs={"mask": torch.ones_like(ids)},
        dynamic_axes={"ids": axes, "mask": axes},
        dynamo=dynamo,
    )
    assert (report.verdict, rules(report)) == ("ok", [])
    assert "batch=3, batch=1, seq=6, seq=1" in report.steps[0].summary
    content = assay.inspect("model.onnx")
    assert (content.outputs[0].shape, content.unknown_shapes) == (["batch", "seq", 16], [])


@either_exporter
def test_training_mode_is_caught_and_the_module_is_left_as_it_was(dynamo):
    model = network()
    model[0].eval()
    model.calls = []
    model.register_forward_hook(lambda module, *_: module.calls.append(1))
    state, modes, random = (
        copy.deepcopy(model.state_dict()),
        [each.training for each in model.modules()],
        torch.get_rng_state(),
    )
    with pytest.warns(assay.ExportWarning, match=r"(?s)training mode.*1\.1, 4"):
        report = assay.export(model, torch.ones(2, 4, 8, 8), "model.onnx", dynamo=dynamo)
    assert (report.verdict, rules(report)) == ("ok", [("warning", "training-mode")])
    assert [each.training for each in model.modules()] == modes
    assert all(torch.equal(tensor, state[name]) for name, tensor in model.state_dict().items())
    assert (model.calls, len(model._forward_hooks)) == ([], 1)
    assert torch.equal(torch.get_rng_state(), random)
    assert {path.name for path in Path().iterdir()} <= {"model.onnx", "model.onnx.data"}


@either_exporter
def test_dropout_that_eval_does_not_reach_is_an_error(dynamo):
    report = export(Forward(lambda _, x: nn.functional.dropout(x)), dynamo=dynamo)
    assert ("error", "training-leftover") in rules(report)


def test_a_mode_that_changes_nothing_is_no_finding():
    assert rules(export(nn.Linear(8, 2), dynamo=False)) == []


@either_exporter
def test_a_batch_size_that_became_a_number_is_caught(dynamo):
    model = Forward(lambda _, x: torch.stack([row * 2 for row in x]))
    report = export(model, dynamic_axes={"x": [0]}, dynamo=dynamo)
    assert rules(report)[0] == ("error", "frozen-axis" if dynamo else "baked-branch")


def test_a_size_that_is_wrong_in_silence_is_caught():
    report = export(Forward(lambda _, x: x / len(x)), dynamic_axes=BATCH, dynamo=False)
    assert rules(report) == [("error", "frozen-axis")]
    assert "wrong at batch=3" in report.findings[0].message


def test_an_example_of_one_is_checked_at_two():
    model = Forward(lambda self, x: self.layer(x, x, x)[0], layer=nn.MultiheadAttention(8, 2, batch_first=True))
    assert "the example, batch=2" in export(model, torch.randn(1, 5, 8), dynamic_shapes=BATCH).steps[0].summary
    report = export(Forward(lambda _, x: x.view(len(x), 40)), torch.randn(1, 5, 8), dynamic_shapes=BATCH, dynamo=False)
    assert rules(report) == [("error", "frozen-axis"), ("error", "lost-dynamic-axis")]
    assert "2 or more" in report.findings[0].help


def by_value(_, x):
    if x.sum() > 0:
        return x * 2
    return x - 1


@either_exporter
def test_a_branch_on_values_is_caught_at_its_line(dynamo):
    report = export(Forward(by_value), torch.ones(3), dynamo=dynamo)
    assert rules(report) == [("error", "baked-branch")]
    assert report.findings[0].sources[0].line == by_value.__code__.co_firstlineno + 1


def test_a_branch_that_no_input_turned_is_a_warning():
    report = export(Forward(lambda _, x: x * 2 if x.max() < 1e9 else x), dynamo=False)
    assert (report.verdict, rules(report)) == ("ok", [("warning", "baked-branch")])


@either_exporter
def test_a_branch_on_a_size_is_caught(dynamo):
    model = Forward(lambda _, x: x.relu() if x.shape[0] < 7 else x.tanh())
    assert rules(export(model, dynamic_axes=BATCH, dynamo=dynamo)) == [("error", "baked-branch")]


def test_a_limit_that_the_user_gave_is_kept_to():
    model = Forward(lambda _, x: x.relu() if x.shape[0] < 7 else x.tanh())
    assert export(model, dynamic_shapes=({0: torch.export.Dim("batch", max=6)},)).ok


def test_another_opset_than_was_asked_for_is_caught():
    model = Forward(lambda self, x: self.norm(x).abs().mean(-1), norm=nn.LayerNorm(8))
    with pytest.raises(assay.ExportError, match="opset 9 was asked for") as caught:
        assay.export(model, torch.randn(2, 8), "model.onnx", opset_version=9)
    assert rules(caught.value.report) == [("error", "wrong-opset")]


def test_an_opset_that_pytorch_will_not_write_is_converted_to():
    model = Forward(lambda self, x: nn.functional.gelu(self.norm(x)).mean(-1), norm=nn.LayerNorm(8))
    report = export(model, dynamic_axes=BATCH, opset_version=11)
    assert (report.verdict, report.opset) == ("ok", 11)


def test_a_target_chooses_the_opset():
    assert export(network().eval(), target="tensorrt:8.6", dynamo=False).opset == 17
    report = export(network().eval(), target="ort:1.17")
    assert (report.ok, report.opset, onnx.load("model.onnx").ir_version) == (True, 20, 9)


@either_exporter
@pytest.mark.parametrize("gain", [1.5, 1.001])
def test_an_exporters_fault_is_traced_to_its_module(dynamo, gain, monkeypatch):
    real = torch.onnx.export

    def faulty(model, args, path, **options):
        """It folds one BatchNorm wrongly."""
        wrong = copy.deepcopy(model)
        wrong[1][1].weight.data[2] *= gain
        return real(wrong, args, path, **options)

    model = nn.Sequential(*network()[:2], block(), nn.Conv2d(4, 2, 1)).eval()
    assert export(model, dynamo=dynamo).ok
    monkeypatch.setattr(torch.onnx, "export", faulty)
    (finding,) = export(model, dynamo=dynamo).findings
    assert (finding.rule, len(finding.nodes)) == ("export-differs", 1)
    assert finding.sources[0].module in ("1.0", "1.1")


def test_a_file_that_cannot_run_is_traced_to_its_module_without_metadata(monkeypatch):
    real = torch.onnx.export

    def faulty(model, args, path, **options):
        """It gives the second Conv a bias of another length, as onnxscript 0.5.6 does in ResNet-50."""
        real(model, args, path, **options)
        file = onnx.load(path)
        [node for node in file.graph.node if node.op_type == "Conv"][1].input[2] = "5.bias"
        for node in file.graph.node:
            node.name = ""
        onnx.save(file, path)

    monkeypatch.setattr(torch.onnx, "export", faulty)
    report = export(network().eval(), dynamo=False)
    assert rules(report)[:2] == [("error", "export-differs"), ("error", "shape-conflict")]
    assert "in 1.0 (Conv2d)" in report.findings[0].message


def test_a_fault_between_two_submodules_is_laid_on_their_parent():
    def swish(self, x):
        y = self.first(x)
        return self.second(y * torch.sigmoid(y))

    model = nn.Sequential(nn.Linear(8, 8), Forward(swish, first=nn.Linear(8, 8), second=nn.Linear(8, 8))).eval()
    from onnxscript import opset18

    report = export(model, custom_translation_table={torch.ops.aten.sigmoid.default: lambda x: opset18.HardSigmoid(x)})  # noqa: PLW0108
    assert "in 1 (Forward), before it calls 1.second" in report.findings[0].message
    assert report.findings[0].sources[0].line == swish.__code__.co_firstlineno + 2


def test_rounding_that_a_tolerance_would_fail_is_no_fault():
    layer = nn.Linear(4096, 8)
    model = Forward(lambda self, x: self.layer(x + 1000) - self.layer(x * 0 + 1000), layer=layer)
    report = export(model, torch.randn(2, 4096), dynamo=False)
    assert report.ok
    assert float(report.steps[0].summary.split()[-1]) > 1e-4


def test_one_report_says_at_which_step_the_results_part():
    model = Forward(lambda _, x: nn.functional.max_pool2d(nn.functional.pad(x, (1, 1, 1, 1)), 3, 1))
    report = export(model, -torch.rand(1, 2, 6, 6), engines=["reference", "ort", CHIP])
    assert [step.verdict for step in report.steps] == ["ok", "ok", "ok", "wrong", "ok"]
    assert report.parts_at == "ONNX to ort"
    assert "Pad_Fusion" in str(report)


def test_a_failed_export_leaves_the_older_file():
    Path("model.onnx").write_text("older")
    with pytest.raises(assay.ExportError, match="could not export"):
        assay.export(Forward(lambda _, x: torch.linalg.eigvalsh(x)), torch.eye(3), "model.onnx", dynamo=False)
    assert [path.read_text() for path in Path().iterdir()] == ["older"]
    with pytest.raises(ValueError, match='"image", which is none of'):
        export(network(), dynamic_axes={"image": [0]})


def test_the_users_precision_of_products_is_left_as_it_was():
    torch.set_float32_matmul_precision("medium")
    try:
        assert assay.export(nn.Linear(64, 64).eval(), torch.randn(64, 64), "model.onnx").ok
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
