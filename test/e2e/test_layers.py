"""Each layer of the prelude against PyTorch.

A compile costs far more than a layer, so each family of cases is one model with many outputs.
"""

import math

import pytest
import torch
from torch import nn

from graph import Graph, expression, given, randn
from guarded import run_guarded
from harness import MODES, assert_agree, modes
from layers import ACTIVATIONS, apply, binary, call, concat, subscript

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


def conv1d_and_conv3d():
    x = randn(2, 6, 41)
    yield call("conv1d", x, 17, 3)
    yield call("conv1d", x, 4, 5, stride=2, padding=2, bias=False)
    yield call("conv1d", x, 9, 3, dilation=4, padding=4, groups=3)
    yield call("conv1d", x, 6, 7, padding=3, groups=6)
    yield call("conv1d", x, 3, 41)
    yield call("conv_transpose1d", x, 5, 5, stride=3, padding=2, output_padding=1)
    volume = randn(2, 4, 5, 6, 7)
    yield call("conv3d", volume, 9, 3, padding=1)
    yield call("conv3d", volume, 6, [1, 3, 2], stride=[2, 1, 2], groups=2)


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
    yield call("conv2d", x, 4, [3, 5], padding="same", dilation=2)
    yield call("conv2d", x, 4, 2, padding="valid")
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
    yield call("avg_pool2d", x, 3, stride=2, padding=1, ceil_mode=True)
    yield call("avg_pool2d", x, 3, stride=2, padding=1, count_include_pad=False)
    yield call("global_avg_pool", x)
    yield call("global_max_pool", x)
    yield call("max_pool1d", randn(2, 5, 23), 3, stride=2, padding=1)
    yield call("avg_pool1d", randn(2, 5, 23), 4, ceil_mode=True)


def resizing():
    x = randn(2, 5, 6, 7)
    yield call("upsample", x, 2)
    yield call("upsample", x, 3, mode="nearest")
    yield call("upsample", x, 1.5)
    yield call("upsample", x, size=[4, 11])
    yield call("upsample", x, 2, mode="bilinear")
    yield call("upsample", x, size=[9, 5], mode="bilinear", align_corners=True)
    yield call("upsample", randn(1, 3, 10), 3, mode="linear")
    yield call("pixel_shuffle", randn(2, 18, 4, 5), 3)
    yield call("pad", x, [2, 1, 0, 3], mode="replicate")
    yield call("pad", x, [2, 1, 0, 3], mode="circular")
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
    yield call("batch_norm", x, eps=0.1, affine=False)
    yield call("group_norm", randn(2, 12, 5, 3), 4)
    yield call("layer_norm", randn(3, 5, 50))
    yield call("layer_norm", x, eps=0.1, bias=False)
    yield call("rms_norm", randn(4, 70))


def activations():
    x = given(torch.linspace(-8, 8, 129))
    for name in ACTIVATIONS:
        yield call(name, x)
    yield call("leaky_relu", x, 0.2)
    yield call("elu", x, 0.5)
    yield call("gelu", x, approximate="tanh")
    yield call("dropout", x)


def elementwise():
    # Steps of an eighth include the ties of rounding.
    x, y = given(torch.linspace(-8, 8, 129)), randn(129)
    for name in ("abs", "floor", "ceil", "round", "square", "exp", "erf", "sin", "cos", "atan"):
        yield call(name, x)
    positive = given(torch.logspace(-2, 3, 37))
    for name in ("sqrt", "rsqrt", "log", "log1p"):
        yield call(name, positive)
    yield call("log1p", given(1e-7 * torch.rand(20)))
    yield call("clamp", x, min=-1, max=2.5)
    yield expression("maximum({0}, {1})", torch.maximum, x, y)
    yield expression("minimum({0}, {1})", torch.minimum, x, y)
    yield expression("where({0} < {1}, {0}, 3)", lambda x, y: x.where(x < y, 3), x, y)
    yield expression("cast({0}, i64)", torch.Tensor.long, x)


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
    yield call("argmax", given(torch.randint(3, (6, 40)).float()), 1)
    yield call("mean", x, axes=[2, 3])
    yield call("mean", x, axes=[1], keepdims=True)
    yield call("sum", x, axes=[0, -1])
    yield call("sum", call("abs", x))
    yield call("prod", x, axes=2)
    yield call("max", x, axes=[1, 3])
    yield call("min", x, axes=-1, keepdims=True)
    yield call("argmin", x, 2, keepdims=True)
    yield call("log_softmax", x, axis=1)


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
    yield call("flatten", x, 0, 2)
    yield call("transpose", x, 0, 2)
    yield call("squeeze", randn(3, 1, 4, 1), 1)
    yield call("unsqueeze", x, -2)
    yield call("broadcast_to", randn(3, 1), [2, 3, 5])
    yield call("narrow", x, 3, 2, 4)
    yield expression("stack([{0}, -{0}], 2)", lambda x: torch.stack([x, -x], 2), x)
    yield expression("split({0}, 3, axis=1)[2]", lambda x: x.chunk(3, 1)[2], x)
    yield expression("split({0}, [2, 5], axis=-1)[1]", lambda x: x.split([2, 5], -1)[1], x)


def generated_tensors():
    x = randn(4, 5)
    yield expression("{0} + full([4, 1], 2.5) * ones([5]) + zeros([5])", lambda x: x + 2.5, x)
    yield expression("{0} * cast(arange(3, 13, 2), f32)", lambda x: x * torch.arange(3, 13, 2), x)
    yield expression("where(causal_mask(4, 5), {0}, 0)", lambda x: x.tril(1), x)
    yield call("tril", x)
    yield call("triu", x, 2)


def rotate(x, positions):
    """Rotary embedding, as a product of complex numbers."""
    pairs = torch.complex(*x.chunk(2, -1))
    count = pairs.shape[-1]
    frequencies = 10000 ** -(torch.arange(count, dtype=x.dtype) / count)
    turned = pairs * torch.exp(1j * positions[:, None] * frequencies)
    return torch.cat([turned.real, turned.imag], -1)


class JoinedLstmCell(nn.LSTMCell):
    def forward(self, x, h, c):
        return torch.cat(super().forward(x, (h, c)), 1)


def sequences():
    yield call("embedding", given(torch.tensor([[0, 49, 7], [7, 3, 21]])), 50, 19)
    yield call("split_heads", randn(2, 7, 24), 3)
    yield call("merge_heads", randn(3, 7, 8))
    yield expression("rotary({0}, {1})", rotate, randn(3, 7, 12), given(torch.arange(5, 12)))
    x, h, c = randn(3, 10), randn(3, 17), randn(3, 17)
    yield apply("{0} |> {label}: gru_cell({1})", nn.GRUCell(10, 17), x, h)
    lstm = "{0} |> {label}: lstm_cell({1}, {2}) |> concat(1)"
    yield apply(lstm, JoinedLstmCell(10, 17), x, h, c)


def large_values():
    x = given(torch.tensor([-1e30, -1e4, -100, -20, 0, 20, 100, 1e4, 1e30]))
    yield call("sigmoid", x)
    yield call("tanh", x)
    moderate = subscript(x, slice(0, 7))
    for name in ("silu", "softplus", "mish", "elu"):
        yield call(name, moderate)
    yield call("gelu", moderate, approximate="tanh")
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
    conv1d_and_conv3d,
    conv2d,
    grouped_conv2d,
    wide_conv2d,
    conv_transpose2d,
    pooling,
    resizing,
    norms,
    activations,
    elementwise,
    arithmetic,
    reductions,
    data_movement,
    generated_tensors,
    sequences,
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
