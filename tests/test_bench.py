"""`assay bench`. The times come from engines that sleep, so only their lower bounds are tight."""

import csv
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

import assay as library
from support import CHIP, DIGITS, PAD_THEN_POOL, ROOT, TIMED, assay, normal, only, report, rules, save_model
from viewing import NASTY, box, details

QUICK = ["--seconds", 0.2, "--rounds", 2]
F32 = "openvino:precision=f32"


def relu(path="model.onnx"):
    return save_model("g (float[n, 64] x) => (float[n, 64] y) { [act] y = Relu(x) }", path)


def engines(*specs):
    return [word for spec in specs for word in ("--engine", spec)]


def bench(*arguments, **options):
    return report("bench", *arguments, **options)["runs"]


def errors(run):
    return [rule for severity, rule, _ in rules(run) if severity == "error"]


@pytest.fixture(params=["plugin", "python"])
def sleeper(request):
    """The same engine in each of the two workers."""
    Path("sleeper.py").write_text(
        "import time\n"
        "class Sleeper:\n"
        "    def __init__(self, delay, stall=0, every=10**9, load=0):\n"
        "        self.delay, self.stall, self.every, self.loading = map(float, (delay, stall, every, load))\n"
        "    def load(self, model):\n"
        "        time.sleep(self.loading / 1000)\n"
        "        runs = iter(range(1, 10**9))\n"
        "        def run(feeds):\n"
        "            time.sleep((self.delay if next(runs) % self.every else self.stall) / 1000)\n"
        "            return [each.clip(0) for each in feeds.values()]\n"
        "        return run\n"
    )
    return TIMED if request.param == "plugin" else "python:class=sleeper.py:Sleeper"


def test_a_known_delay_with_rare_stalls_gives_the_known_percentiles(sleeper):
    engine = f"{sleeper},delay=2,stall=100,every=40,load=150"
    (run,) = bench(relu(), "--engine", engine, "--seconds", 2, "--rounds", 4, "--shape", "n=3")
    times = run["latency_ms"]
    assert 2 <= times["p50"] <= times["p90"] < 50 < 100 <= times["p99"] <= times["max"]
    assert run["throughput"] == pytest.approx(3 * 1000 / times["mean"], rel=0.05)
    assert (run["load_ms"] >= 150, run["first_result_ms"] >= 2, run["cpu_cores"] < 0.5) == (True, True, True)
    assert (run["verdict"], len(run["series"]["p50"]), len(run["series"]["load_ms"])) == ("ok", 4, 2)
    assert run["spread"]["p50"] == [min(run["series"]["p50"]), max(run["series"]["p50"])]


def test_the_server_scenario_times_from_when_a_request_was_due(sleeper):
    # Half of the time goes to stalls, so a closed loop sees one slow run in a hundred, and arrivals see many.
    arguments = [relu(), "--engine", f"{sleeper},delay=1,stall=400,every=100", "--seconds", 3, "--rounds", 2]
    assert bench(*arguments)[0]["latency_ms"]["p90"] < 100
    (run,) = bench(*arguments, "--rate", 100)
    assert run["latency_ms"]["p90"] > 100
    assert run["runs"] + run["backlog"] == pytest.approx(100 * run["runs"] / run["throughput"], rel=0.25)


def test_a_queue_grows_from_round_to_round_and_such_a_row_is_not_ranked():
    slow, quick = bench(
        relu(), *engines(f"{TIMED},delay=20", f"{TIMED},delay=1"), "--rate", 100, "--seconds", 2, "--rounds", 4
    )
    assert "overloaded" in [rule for _, rule, _ in rules(slow)]
    assert slow["series"]["p50"] == sorted(slow["series"]["p50"])
    assert (slow["latency_ms"]["max"] > 700, slow["standing"], quick["standing"]) == (True, "", "fastest")


def test_warm_up_is_detected_and_left_out():
    (run,) = bench(relu(), "--engine", f"{TIMED},delay=10,warm=12", "--seconds", 0.5, "--rounds", 1)
    assert (run["first_result_ms"] > 50, run["warm_up_runs"] >= 7, run["latency_ms"]["p50"] < 25) == (True, True, True)


def test_equal_engines_tie_and_a_fast_wrong_one_does_not_win():
    specs = [f"{TIMED},delay={rest}" for rest in ("10", "10.0", "40", "1,wrong=1", "1,wrong=5")]
    runs = bench(relu(), *engines(*specs), "--seconds", 0.6, "--rounds", 6, status=1)
    assert [(run["verdict"], run["standing"], errors(run)) for run in runs] == [
        ("ok", "tie", []),
        ("ok", "tie", []),
        ("ok", "slower", []),
        ("wrong", "", ["wrong-node"]),
        ("wrong", "", ["outputs-drift"]),
    ]


def test_a_real_fault_of_a_fusion_is_found_in_the_row_that_has_it():
    specs = ["ort:lib=bundled", "ort:lib=bundled,disable=Pad_Fusion"]
    assert [run["verdict"] for run in bench(PAD_THEN_POOL, *engines(*specs), *QUICK, status=1)] == ["wrong", "ok"]
    assert bench(PAD_THEN_POOL, *QUICK, "--no-verify")[0]["verdict"] == "not-verified"


@pytest.mark.parametrize(
    "engine",
    [
        "ort:threads=2,pin=on,spin=off,arena=exact",
        "ort:arena=off",
        "openvino",
        f"{F32},hint=latency,inputs=copied,pin=off",
        "tvm:threads=1",
        "iree:threads=1",
    ],
)
def test_each_engine_is_timed_and_verified(engine):
    (run,) = bench(relu(), "--engine", engine, *QUICK)
    assert (run["verdict"], run["runs"] > 10, run["peak_memory_bytes"] > 10**7) == ("ok", True, True)
    assert run["engine"]["precision"] == report("engines", "--engine", engine)["engines"][0]["precision"]


def test_sweeps_time_every_combination():
    model = save_model("g (float[n, seq] x) => (float[n, seq] y) { y = Relu(x) }")
    sweeps = ["--batch", "1,4", "--threads", "1,2", "--streams", "1,2", "--sweep", "seq=8,16"]
    runs = bench(model, *sweeps, "--seconds", 0.05, "--rounds", 1)
    assert {(run["shapes"], run["batch"], run["spec"], run["streams"]) for run in runs} == {
        (f"x float32[{n},{seq}]", n, f"ort:threads={threads}", streams)
        for n in (1, 4)
        for seq in (8, 16)
        for threads in (1, 2)
        for streams in (1, 2)
    }


def test_offline_runs_several_requests_at_once():
    whole = report("bench", DIGITS, *engines("ort", F32, f"{F32},hint=throughput"), "--scenario", "offline", *QUICK)
    cores = whole["machines"][0]["cores"]
    assert (whole["ranked_by"], [run["streams"] for run in whole["runs"][:2]]) == ("throughput", [cores] * 2)
    assert [run["verdict"] for run in whole["runs"]] == ["ok"] * 3
    run = whole["runs"][0]
    assert run["throughput"] / run["batch"] * run["latency_ms"]["mean"] / 1000 == pytest.approx(cores, rel=0.3)


def test_models_are_timed_alone_and_together():
    wide = save_model(
        "g (float[1, 2048] x) => (float[1, 4096] y) { y = MatMul(x, w) }", "wide.onnx", w=normal(2048, 4096)
    )
    whole = report("bench", DIGITS, "--with", wide, *QUICK)
    assert [(Path(run["model"]).stem, run["together"], run["slowdown"] is not None) for run in whole["runs"]] == [
        ("digits", False, False),
        ("wide", False, False),
        ("digits", True, True),
        ("wide", True, True),
    ]
    (party,) = whole["parties"]
    assert whole["runs"][0]["peak_memory_bytes"] + 3e7 < party["bytes_together"] < party["bytes_apart"]


def test_the_baseline_fails_on_a_real_regression_alone():
    def call(*more, **options):
        return bench(relu(), "--engine", f"{TIMED},delay=20", "--seconds", 0.6, "--rounds", 6, *more, **options)[0]

    call("--json-file", "old.json")
    assert errors(call("--baseline", "old.json", "--max-slowdown", 50)) == []
    old = json.loads(Path("old.json").read_text())
    old["runs"][0]["series"]["p50"] = [5, 5.1, 4.9] * 2
    Path("fast.json").write_text(json.dumps(old), encoding="utf-16")
    (finding,) = [each for each in call("--baseline", "fast.json", status=1)["findings"] if each["severity"] == "error"]
    assert (finding["rule"], finding["details"][0].startswith("p50 went from 5 ms to ")) == ("regression", True)

    old["runs"][0]["series"]["p50"] = [2, 50, 5, 40, 9, 30]
    Path("noisy.json").write_text(json.dumps(old))
    assert errors(call("--baseline", "noisy.json", "--max-slowdown", 50)) == []
    assert ("warning", "no-baseline", []) in rules(call("--baseline", "old.json", "--batch", 2, status=3))


def two_blocks():
    graph = """g (float[1, 16, 32, 32] x) => (float[1, 16, 32, 32] y) {
        [conv1] a = Conv<pads = [1, 1, 1, 1]>(x, w1)
        [norm] b = BatchNormalization(a, scale, bias, bias, scale)
        [relu1] c = Relu(b)
        d = Conv(c, w2)
        [relu2] y = Relu(d)
    }"""
    return save_model(
        graph, w1=normal(16, 16, 3, 3), w2=normal(16, 16, 1, 1), scale=np.full(16, 2, np.float32), bias=normal(16)
    )


@pytest.mark.parametrize("engine", ["ort", F32])
def test_the_profile_says_what_was_fused_and_is_a_trace_and_an_overlay(engine, view):
    assay("bench", two_blocks(), "--engine", engine, *QUICK, "--trace", "trace.json", "--json-file", "report.json")
    steps = json.loads(Path("report.json").read_text())["runs"][0]["profile"]
    assert [step["nodes"] for step in steps if step["nodes"]] == [["conv1", "norm", "relu1"], ["d", "relu2"]]
    events = [each for each in json.loads(Path("trace.json").read_text())["traceEvents"] if each["ph"] == "X"]
    assert [each["dur"] for each in events] == pytest.approx([1000 * step["ms"] for step in steps])
    assert events[1]["ts"] == events[0]["dur"]

    page = view("model.onnx", "report.json")
    expect(box(page, "conv1").locator(".tag")).to_contain_text(" ms")
    expect(box(page, "relu1").locator(".tag")).to_have_text("fused")
    box(page, "relu1").click()
    expect(details(page)).to_contain_text("fused into conv1")


def test_an_engine_without_a_profiler_says_so():
    assert ("warning", "no-profile", []) in rules(bench(relu(), "--engine", TIMED, *QUICK, "--profile")[0])


def test_the_report_is_text_csv_markdown_and_a_page_with_a_plot(visit):
    name = NASTY.replace("\0", "") + "|"
    model = onnx.load(relu())
    model.graph.node[0].name = name
    onnx.save(model, "=1+<i>.onnx")
    files = ["--csv", "a.csv", "--markdown", "a.md", "--html", "a.html", "--json-file", "a.json"]
    done = assay(
        "bench", "=1+<i>.onnx", *engines("ort", f"{TIMED},delay=5", "tensorrt"), *QUICK, "--profile", *files, status=3
    )
    assert ("not run" in done.stdout, "\x1b" in done.stdout) == (True, False)
    runs = json.loads(Path("a.json").read_text())["runs"]
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert [row["p50_ms"] and float(row["p50_ms"]) for row in rows] == [
        *(pytest.approx(run["latency_ms"]["p50"], rel=1e-5) for run in runs[:2]),
        "",
    ]
    assert rows[0]["model"] == "'=1+<i>.onnx"
    assert "| ort | float32 | ok |" in Path("a.md").read_text()
    page = visit("a.html", is_drawn=False)
    fast, slow = (each.bounding_box() for each in page.locator(".point circle").all())
    assert (fast["x"] > slow["x"], fast["y"] > slow["y"], page.locator("img, i").count()) == (True, True, 0)


def test_a_board_is_timed_there_and_described(board):
    whole = report(
        "bench", DIGITS, "--engine", f"ort:{board},worker={ROOT}/.venv/lib/assay/assay-worker,lib=bundled", *QUICK
    )
    assert [(machine["host"], machine["cores"] > 0) for machine in whole["machines"]] == [("board", True)]


def test_settings_that_spoil_the_result_are_warned_of():
    whole = report("bench", relu(), "--threads", 300, "--seconds", 0.05, "--rounds", 1, env=only(OMP_NUM_THREADS="1"))
    said = [
        each["message"] for each in whole["findings"] + whole["runs"][0]["findings"] if each["rule"] == "spoiled-timing"
    ]
    assert [any(words in each for each in said) for words in ("OMP_NUM_THREADS", "300 threads")] == [True, True]


def test_an_engine_that_hangs_is_a_finding_and_the_others_are_timed():
    specs = engines(f"{TIMED},stall=100000,every=30", "ort")
    hung, other = bench(relu(), *specs, *QUICK, "--run-timeout", 2, status=1)
    assert (errors(hung), hung["latency_ms"]["p50"], other["verdict"]) == (["engine-hang"], None, "ok")


def test_python_has_the_report_typed():
    found = library.bench(onnx.load(relu()), batch=[1, 2], seconds=0.1, rounds=1, verify=False)
    assert [(run.batch, run.latency_ms.p50 > 0) for run in found.runs] == [(1, True), (2, True)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--batch", "4"], "fixed batch of 1"),
        (["--batch", "1,x"], "whole numbers"),
        (["--streams", "0"], "whole numbers"),
        (["--scenario", "server"], "--rate"),
        (["--scenario", "offline", "--rate", "5"], "--rate"),
        (["--scenario", "other"], "single, offline or server"),
        (["--rate", "1e12"], "up to"),
        (["--sweep", "seq"], "seq=16,64,256"),
        (["--rounds", "0"], "--rounds"),
        (["--seconds", "1e30"], "--seconds"),
        (["--engine", "reference"], "cannot be timed"),
        (["--engine", CHIP], "cannot be timed"),
        (["--engine", "ort:pin=on"], "threads=4,pin=on"),
        (["--engine", "openvino:hint=fast"], "latency or throughput"),
        (["--baseline", DIGITS], "no report of `assay bench`"),
        (["--csv", "nowhere/a.csv"], "cannot write"),
    ],
)
def test_a_bad_call_is_explained(arguments, words):
    assert words in assay("bench", PAD_THEN_POOL, *arguments, status=2).stderr
