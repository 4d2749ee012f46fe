"""Optimised code against -O0, and -O0 against PyTorch, on random models.

For a longer campaign: PANTILE_SEEDS=100..600 ./dev test -k random_graph
"""

import os
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from guarded import run_guarded
from harness import MODES, assert_agree, modes
from random_graph import random_graph

SEEDS = range(*map(int, os.environ.get("PANTILE_SEEDS", "0..30").split("..")))


@contextmanager
def showing(graph):
    try:
        yield
    except Exception as error:
        error.add_note(graph.text)
        raise


@pytest.fixture(scope="module", params=SEEDS, ids="seed{}".format)
def case(request, tmp_path_factory):
    graph = random_graph(request.param)
    # Largest first, so that the smaller batches run in an arena full of stale values.
    bound = graph.inputs[0].shape[0]
    batches = sorted({1, bound - 1, bound}, reverse=True) if graph.dynamic else [None]
    feeds = [graph.feed(batch) for batch in batches]
    with showing(graph):
        library = graph.compile(tmp_path_factory.mktemp(f"seed{request.param}-O0-"), "-O0")
        oracle = run_guarded(library, feeds, thread_counts=[1])
    return SimpleNamespace(graph=graph, batches=batches, feeds=feeds, oracle=oracle)


def test_unoptimised_agrees_with_pytorch(case):
    with showing(case.graph):
        for batch, outputs in zip(case.batches, case.oracle, strict=True):
            assert_agree(outputs, case.graph.expected(batch), case.graph.output_names)


@pytest.mark.parametrize("mode", modes("avx512", "avx2"))
def test_optimised_agrees_with_unoptimised(case, mode, tmp_path):
    with showing(case.graph):
        results = run_guarded(case.graph.compile(tmp_path, *MODES[mode]), case.feeds)
        for outputs, oracle in zip(results, case.oracle, strict=True):
            assert_agree(outputs, oracle, case.graph.output_names)
