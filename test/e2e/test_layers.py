"""Each layer of the prelude against PyTorch.

A compile costs far more than a layer, so each family of cases is one model with many outputs.
"""

import math

import pytest
import torch

from graph import Graph, expression, given, randn
from guarded import run_guarded
from harness import MODES, assert_agree, modes
from layers import ACTIVATIONS, binary, call, concat, subscript

ALL = slice(None)


def linear():
    yield call("linear", randn(37), 5)
    yield call("linear", randn(1, 1), 1)
    yield call("linear", randn(1, 300), 131)
    yield call("linear", randn(7, 33), 65, bias=False)
    yield call("linear", randn(2, 3, 5, 17), 16)
    yield call("linear", randn(67, 1100), 70)


def matmul():
    yield binary("@", randn(13, 29), randn(29, 71))
    yield binary("@", randn(50, 64), randn(64, 1))
    yield binary("@", randn(3, 9, 20), randn(3, 20, 18))
    yield binary("@", randn(2, 1, 7, 5), randn(3, 5, 33))
    x = randn(19, 40)
    yield binary("@", x, call("transpose", x))
    yield binary("@", call("transpose", x), x)


def conv1d():
    x = randn(2, 6, 41)
    yield call("conv1d", x, 17, 3)
    yield call("conv1d", x, 4, 5, stride=2, padding=2, bias=False)
    yield call("conv1d", x, 9, 3, dilation=4, padding=4, groups=3)
    yield call("conv1d", x, 6, 7, padding=3, groups=6)
    yield call("conv1d", x, 3, 41)


def conv2d():
    x = randn(2, 6, 13, 17)
    yield call("conv2d", x, 5, 1)
    yield call("conv2d", x, 33, 1, stride=2, padding=1)
    yield call("conv2d", x, 7, 3, bias=False)
    yield call("conv2d", x, 16, 2, stride=3)
    yield call("conv2d", x, 19, 7, stride=2, padding=3)
    yield call("conv2d", x, 8, 3, padding=2, dilation=2)
    yield call("conv2d", x, 8, [1, 5], stride=[2, 1], padding=[0, 2])
    yield call("conv2d", x, 3, [13, 17])
    yield call("conv2d", randn(1, 9, 1, 1), 4, 3, padding=1)


def grouped_conv2d():
    x = randn(1, 36, 15, 14)
    yield call("conv2d", x, 10, 3, padding=1, groups=2)
    yield call("conv2d", x, 51, 1, groups=3)
    yield call("conv2d", x, 36, 3, padding=1, groups=36)
    yield call("conv2d", x, 36, 5, stride=2, padding=2, groups=36, bias=False)
    yield call("conv2d", x, 36, 3, padding=2, dilation=2, groups=36)
    yield call("conv2d", x, 72, 3, groups=36)


def wide_conv2d():
    """Wide enough for Winograd to pay, on maps that its tiles do not divide."""
    x = randn(1, 64, 23, 30)
    yield call("conv2d", x, 64, 3, padding=1)
    yield call("conv2d", x, 50, 3)
    yield call("conv2d", x, 48, 5, padding=2)
    yield call("conv2d", x, 80, 3, stride=2, padding=1)
    yield call("conv2d", randn(3, 131, 7, 7), 96, 3, padding=1)


def conv_transpose2d():
    x = randn(2, 6, 5, 8)
    yield call("conv_transpose2d", x, 7, 3)
    yield call("conv_transpose2d", x, 17, 4, stride=2, padding=1, bias=False)
    yield call("conv_transpose2d", x, 3, 3, stride=2, padding=1, output_padding=1)
    yield call("conv_transpose2d", x, 4, 2, stride=3)
    yield call("conv_transpose2d", x, 9, 3, stride=2, groups=3)
    yield call("conv_transpose2d", x, 5, 3, stride=2, padding=1, dilation=2)
    yield call("conv_transpose2d", x, 5, [2, 3], stride=[1, 2], padding=[0, 1])


def pooling():
    x = randn(2, 19, 12, 15)
    yield call("max_pool2d", x, 2)
    yield call("max_pool2d", x, 3, stride=2, ceil_mode=True)
    # The last window would start in the padding, so PyTorch leaves it out.
    yield call("max_pool2d", x, 2, padding=1, ceil_mode=True)
    yield call("max_pool2d", x, [2, 3], stride=1, dilation=2)
    # Padding with zeros would win every window.
    yield call("max_pool2d", given(-1 - torch.rand(1, 3, 7, 7)), 3, stride=2, padding=1)
    yield call("avg_pool2d", x, 2)
    yield call("avg_pool2d", x, 3, stride=2, padding=1)
    yield call("adaptive_avg_pool2d", x, 1)
    yield call("adaptive_avg_pool2d", x, 3)
    yield call("adaptive_avg_pool2d", x, [5, 4])
    yield call("global_avg_pool", x)


def resizing():
    x = randn(2, 5, 6, 7)
    yield call("upsample", x, 2)
    yield call("upsample", x, 3, mode="nearest")
    yield call("pad", x, [1, 2, 0, 3])
    yield call("pad", x, [2, 0, 1, 1], value=-1.5)
    yield call("pad", x, [3, 1])
    yield call("pad", x, [6, 1, 2, 5], mode="reflect")


def norms():
    x = randn(2, 19, 6, 7)
    yield call("batch_norm", x)
    yield call("batch_norm", randn(3, 21))
    yield call("batch_norm", randn(2, 5, 9))
    yield call("batch_norm", call("conv2d", x, 12, 3))
    yield call("batch_norm", call("conv_transpose2d", x, 4, 2, stride=2))
    yield call("batch_norm", call("linear", randn(3, 21), 10))
    # Folding must leave the convolution's other reader alone.
    shared = call("conv2d", x, 8, 1)
    yield binary("+", shared, call("batch_norm", shared))
    yield call("instance_norm", x)
    yield call("instance_norm", x, affine=True)


def activations():
    x = given(torch.linspace(-8, 8, 129))
    for name in ACTIVATIONS:
        yield call(name, x)
    yield call("leaky_relu", x, 0.2)
    yield call("dropout", x)


def arithmetic():
    x = randn(3, 5, 18)
    yield binary("+", x, randn(18))
    yield binary("-", randn(5, 1), x)
    yield binary("*", randn(3, 1, 18), randn(1, 5, 1))
    yield binary("/", x, given(1 + torch.rand(3, 5, 18)))
    yield expression("2 * -{0} + 0.5 - {0} / 3", lambda x: 2 * -x + 0.5 - x / 3, x)


def reductions():
    x = randn(3, 21, 5, 34)
    yield call("softmax", x)
    yield call("softmax", x, axis=1)
    yield call("softmax", x, axis=0)
    yield call("argmax", x, 1)
    yield call("argmax", x, -1)
    # A tie goes to the first.
    yield call("argmax", given(torch.randint(3, (6, 40))), 1)
    yield call("mean", x, axes=[2, 3])
    yield call("mean", x, axes=[1], keepdims=True)
    yield call("sum", x, axes=[0, -1])


def data_movement():
    x = randn(2, 6, 5, 7)
    yield x
    yield call("reshape", x, [4, 15, 7])
    yield call("reshape", x, [-1, 10])
    yield call("flatten", x)
    yield call("transpose", x)
    yield call("permute", x, [0, 2, 3, 1])
    yield call("reshape", call("permute", x, [3, 1, 0, 2]), [21, 20])
    yield subscript(x, -1)
    yield subscript(x, ALL, slice(1, 4), 2)
    yield subscript(x, ALL, ALL, slice(None, -1), slice(1, None, 2))
    yield concat([x, randn(2, 13, 5, 7)], 1)
    yield concat([x, call("relu", x), x], -1)
    yield from [call("tanh", x)] * 2


def large_values():
    x = given(torch.tensor([-1e30, -1e4, -100, -20, 0, 20, 100, 1e4, 1e30]))
    yield call("sigmoid", x)
    yield call("tanh", x)
    yield call("silu", subscript(x, slice(0, 6)))
    yield call("softmax", given(1e4 + torch.randn(3, 37)))
    yield call("softmax", given(-1e4 + torch.randn(3, 37)))
    yield call("softmax", given(torch.tensor([[0.5, -math.inf, 1.5]])))
    # The mean of squares less the square of the mean would be off by about 1e-3.
    yield call("instance_norm", given(100 + torch.randn(1, 5, 6, 6)))


def not_a_number():
    data = torch.randn(1, 18, 6, 6)
    data[0, 3, 2, 2] = data[0, 17, 5, 5] = math.nan
    x = given(data)
    for name in ("relu", "relu6", "leaky_relu", "sigmoid", "tanh", "softmax"):
        yield call(name, x)
    yield call("max_pool2d", x, 2)
    yield call("relu", call("conv2d", x, 5, 1))


FAMILIES = [
    linear,
    matmul,
    conv1d,
    conv2d,
    grouped_conv2d,
    wide_conv2d,
    conv_transpose2d,
    pooling,
    resizing,
    norms,
    activations,
    arithmetic,
    reductions,
    data_movement,
    large_values,
    not_a_number,
]


@pytest.mark.parametrize("mode", modes("O0", "native", "avx2"))
@pytest.mark.parametrize("family", FAMILIES)
def test_layers_agree_with_pytorch(family, mode, tmp_path):
    torch.manual_seed(0)
    graph = Graph(list(family()))
    [outputs] = run_guarded(graph.compile(tmp_path, *MODES[mode]), [graph.feed()])
    assert_agree(outputs, graph.expected(), graph.output_names)
