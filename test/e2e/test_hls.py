"""Every kind of layer as hardware, in C simulation, against -O0 and PyTorch.

For a longer campaign: PANTILE_HLS_SEEDS=100..200 ./dev test -k "hls and random"
"""

import os

import numpy as np
import pytest
import torch

import simulation
import test_layers
from graph import Graph, expression, given, randn
from harness import assert_agree, compile_text
from layers import binary, call
from random_graph import random_graph

SEEDS = range(*map(int, os.environ.get("PANTILE_HLS_SEEDS", "0..4").split("..")))
ARCHITECTURES = ["dataflow", "engine"]


def check_graph(graph, architecture, directory, *options, goal="csim", flags=simulation.STRICT):
    project = graph.compile(
        directory, *simulation.target("u250", directory, architecture), *options
    )
    assert simulation.report(project)["architecture"] == architecture
    simulation.assert_passes(project, goal, flags)
    if goal == "csim":
        sizes = [graph.inputs[0].shape[0]] if graph.dynamic else []
        expected = graph.expected()
        assert_agree(
            simulation.run(project, graph.feed(), expected, sizes), expected, graph.output_names
        )


def integers_and_booleans():
    x = randn(5, 7)
    a, b = (given(torch.randint(-9, 10, (5, 7))) for _ in range(2))
    flags = given(torch.rand(5, 7) < 0.5)
    yield binary("*", binary("-", a, b), binary("+", a, b))
    # Products wrap.
    yield binary("*", given(torch.randint(2**62, (5, 7))), a)
    yield call("abs", a)
    yield call("sum", a, axes=[1])
    yield call("min", a, axes=[0])
    yield call("argmax", x, 1)
    yield expression("{0} < {1}", torch.lt, a, b)
    yield expression("{0} and not ({1} > 0)", lambda flags, x: flags & ~(x > 0), flags, x)
    yield expression("where({0}, {1}, {2})", torch.where, flags, a, b)
    yield expression("cast({0}, f32) + cast({1}, f32)", lambda a, f: a.double() + f, a, flags)
    yield expression("cast({0} * 4, i64)", lambda x: (x * 4).long(), x)


def attention():
    q, k, v = randn(2, 5, 4), randn(2, 5, 4), randn(2, 5, 3)
    define = torch.nn.functional.scaled_dot_product_attention
    template = "attention({0}, {1}, {2}, causal=true)"
    yield expression(template, lambda *xs: define(*xs, is_causal=True), q, k, v)
    # Blocks of queries, shared heads, scores that would overflow, and a row that is wholly masked.
    q, k, v = given(torch.randn(4, 48, 4).double() * 64), randn(2, 9, 4), randn(2, 9, 6)
    mask = torch.rand(48, 9) < 0.6
    mask[5] = False
    yield expression(
        "attention({0}, {1}, {2}, mask={3})",
        lambda q, k, v, mask: define(q, k, v, mask, enable_gqa=True),
        q,
        k,
        v,
        given(mask),
    )


FAMILIES = [
    test_layers.linear,
    test_layers.matmul,
    test_layers.conv2d,
    test_layers.conv_transpose2d,
    test_layers.pooling,
    test_layers.resizing,
    test_layers.norms,
    test_layers.activations,
    test_layers.elementwise,
    test_layers.reductions,
    test_layers.data_movement,
    test_layers.large_values,
    test_layers.not_a_number,
    integers_and_booleans,
    attention,
]


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_layers_agree_with_pytorch(family, architecture, tmp_path):
    torch.manual_seed(0)
    # Few DSPs keep the C++ short.
    check_graph(Graph(list(family())), architecture, tmp_path, "--dsp", "2500", "--lut", "900000")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_as_dataflow_never_deadlocks(seed, tmp_path):
    graph = Graph(random_graph(seed).outputs)
    check_graph(graph, "dataflow", tmp_path, "--dsp", "600", goal="concurrent")


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_on_the_engine(seed, tmp_path):
    check_graph(random_graph(seed), "engine", tmp_path, "--dsp", "600", flags=simulation.SANITIZED)


AWKWARD_NAMES = """
model register(int: f32[4], std: f32[4], max_or_nan: f32[4],
               layer: f32[4]) -> (main: f32[4], a_b_data: f32[4]) {
  (int + std) |> a.b: relu |> a_b: tanh |> float: abs |> [0]: square |> __LINE__: sqrt, -max_or_nan
}
"""


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_names_that_mean_something_in_cpp_and_an_unused_input(architecture, tmp_path):
    inputs = list(np.random.default_rng(0).standard_normal((4, 4), np.float32))
    project = compile_text(
        AWKWARD_NAMES, "native", tmp_path, *simulation.target("kv260", tmp_path, architecture)
    )
    simulation.assert_passes(project)
    expected = [np.tanh(np.maximum(inputs[0] + inputs[1], 0)), -inputs[2]]
    assert_agree(simulation.run(project, inputs, expected), expected)
