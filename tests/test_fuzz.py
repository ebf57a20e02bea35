"""A short, seeded run of each of libFuzzer's targets."""

import re
import subprocess

import pytest

from fuzzing import FUZZER, SEEDS, fuzz


def test_each_target_has_seeds():
    listed = subprocess.run([FUZZER], capture_output=True, text=True, check=False).stdout
    assert set(re.findall(r"--target=(\w+)", listed)) == set(SEEDS)


@pytest.mark.parametrize("target", SEEDS)
def test_nothing_but_refusals(target, tmp_path):
    log, is_clean = fuzz(target, tmp_path, "-seed=1", "-runs=10000", "-reload=0")
    assert is_clean, log[-4000:]
    assert "\tNEW " in log  # Coverage guides it.
