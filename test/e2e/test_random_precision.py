"""Optimised code against -O0 on random models, at each reduced precision.

For a longer campaign: PANTILE_SEEDS=100..600 ./dev test -k random_precision
"""

import os

import numpy as np
import pytest

from bench.accuracy import relative_error
from guarded import run_guarded
from random_graph import random_graph

SEEDS = range(*map(int, os.environ.get("PANTILE_SEEDS", "0..6").split("..")))
# A float that differs in its last bit can round to the next code, which is 1/255 of a range. And
# a CPU may keep a bf16 layer in f32.
TOLERANCE = 0.03


@pytest.mark.parametrize("precision", ["bf16", "calibrated", "int4"])
@pytest.mark.parametrize("seed", SEEDS)
def test_optimised_agrees_with_unoptimised(seed, precision, tmp_path):
    graph = random_graph(seed)
    feed = graph.feed(graph.inputs[0].shape[0] if graph.dynamic else None)
    options = ["--precision", precision.replace("calibrated", "int8")]
    if precision == "calibrated":
        for number, array in enumerate(feed):
            np.save(tmp_path / f"{number}.npy", array[None])
            options += "--calibrate", tmp_path / f"{number}.npy"
    [oracle] = run_guarded(
        graph.compile(tmp_path / "O0", "-O0", *options), [feed], thread_counts=[1]
    )
    [outputs] = run_guarded(graph.compile(tmp_path / "native", *options), [feed])
    for actual, expected in zip(outputs, oracle, strict=True):
        assert relative_error(actual, expected) <= TOLERANCE, graph.text
