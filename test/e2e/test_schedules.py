"""A schedule changes no result beyond rounding.

For a longer campaign: PANTILE_SCHEDULES=100..600 ./dev test -k random_schedule
"""

import os
import random

import pytest
import torch
from torch.nn import functional

from bench.paths import EXAMPLES
from graph import Graph, expression, randn
from guarded import run_guarded
from harness import assert_agree
from layers import call
from test_attention import define_attention, operands

SEEDS = range(*map(int, os.environ.get("PANTILE_SCHEDULES", "0..6").split("..")))
STRIDED_CONV = (EXAMPLES / "custom_op.pnt").read_text().partition("model ")[0]


def conv():
    x = call("tanh", randn(2, 7, 11, 13))
    y = call("conv2d", x, 19, 3, padding=1, bias=False)
    return y, "batch out_channel row col", "in_channel kernel_row kernel_col"


def custom_op():
    x, w = call("tanh", randn(5, 13, 19)), randn(21, 5, 3, 3)
    template = "{0} |> {label}: strided_conv({1}, 2)"
    y = expression(template, lambda x, w: functional.conv2d(x, w, stride=2), x, w)
    return y, "to row col", "ti i j"


def matmul():
    y = call("linear", call("tanh", randn(23, 29)), 37, bias=False)
    return y, "row out_channel", "in_channel"


def attention():
    template = "{0} |> {label}: attention({1}, {2}, causal=true)"
    qkv = operands(4, 37, 50, 12, batch=(2,))
    y = expression(template, lambda *xs: define_attention(*xs, causal=True), *qkv)
    return y, "batch head query value", "key"


def write_directives(seed, parallel, reductions, only_tiles):
    choices = random.Random(seed)
    loops = parallel + reductions

    def factors(most, *sizes):
        chosen = choices.sample(loops, choices.randint(1, most))
        return ", ".join(f"{loop}={choices.choice(sizes)}" for loop in chosen)

    tile = f"tile({factors(len(loops), 1, 2, 3, 5, 8, 16, 100)})"
    if only_tiles:
        return tile
    directives = [
        tile,
        f"order({', '.join(choices.sample(loops, choices.randint(2, len(loops))))})",
        f"unroll({factors(2, 2, 3, 4)})",
        f"layout({choices.choice(parallel)})",
        f"fuse({choices.choice(['producers', 'none'])})",
    ]
    return ", ".join(choices.sample(directives, choices.randint(2, len(directives))))


class ScheduledGraph(Graph):
    def __init__(self, layer, directives):
        super().__init__([call("relu", layer)])
        self.schedule = f'schedule cpu {{ "{self.names[layer]}_layer": {directives} }}\n'

    @property
    def text(self):
        return STRIDED_CONV + super().text + self.schedule


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("build", [conv, custom_op, matmul, attention])
def test_random_schedule_agrees_with_pytorch(build, seed, tmp_path):
    torch.manual_seed(seed)
    layer, parallel, reductions = build()
    directives = write_directives(seed, parallel.split(), reductions.split(), build is attention)
    graph = ScheduledGraph(layer, directives)
    [outputs] = run_guarded(graph.compile(tmp_path), [graph.feed()], thread_counts=(1, 2))
    assert_agree(outputs, graph.expected(), [graph.schedule])


def pointwise():
    x = call("tanh", randn(2, 12, 11, 13))
    return call("conv2d", x, 70, 1, bias=False), "batch out_channel row col", "in_channel"


@pytest.mark.parametrize("seed", SEEDS[::2])
@pytest.mark.parametrize(
    ("build", "algorithm"),
    [(conv, "direct"), (conv, "winograd, row=2, col=3"), (pointwise, "paired"), (matmul, "direct")],
)
def test_random_choices_agree_with_pytorch(build, algorithm, seed, tmp_path):
    torch.manual_seed(seed)
    choices = random.Random(seed)
    layer, parallel, _ = build()
    steps = {"batch": 1, "row": choices.choice([2, 4, 6]), "col": choices.choice([3, 6])}
    loops = [loop for loop in steps if loop in parallel.split()]
    tasks = ", ".join(f"{loop}={steps[loop]}" for loop in choices.sample(loops, len(loops)))
    registers = f"rows={choices.randint(1, 14)}, vectors={choices.randint(1, 6)}"
    directives = f"algorithm({algorithm}), registers({registers}), tasks({tasks})"
    graph = ScheduledGraph(layer, directives)
    [outputs] = run_guarded(graph.compile(tmp_path), [graph.feed()], thread_counts=(1, 2))
    assert_agree(outputs, graph.expected(), [graph.schedule])
