"""Each op's gradient against finite differences, and element by element against PyTorch's.

The graphs are those that test the forward pass, with their inputs turned into parameters.
"""

import math
import os
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional

import test_layers
from bench.accuracy import TOLERANCE
from bench.paths import PANTILE
from graph import Graph, expression, given, narrow, randn
from harness import MODES, output_of
from layers import call
from random_graph import random_graph

SEEDS = range(*map(int, os.environ.get("PANTILE_SEEDS", "0..8").split("..")))
# With labels this far away every error is the same, and an update drowns the weight it is added to.
FAR = 2.0**40

OPS = """
op window(x: f32[C, L], w: f32[N, C, K], S: int, D: int, P: int) -> y: f32[N, P] {
  y[n, i] += w[n, c, k] * x[c, S * i + D * k]
}
op flipped(x: f32[L], w: f32[K]) -> y: f32[L - K + 1] { y[i] += x[i + K - 1 - k] * w[k] }
op three_terms(x: f32[L], w: f32[J, K]) -> y: f32[4] { y[i] += x[5 * i + 2 * j + k + 1] * w[j, k] }
op distance(a: f32[M, K], b: f32[N, K]) -> y: f32[M, N] { y[m, n] += square(a[m, k] - b[n, k]) }
op tropical(a: f32[M, K], b: f32[K, N]) -> y: f32[M, N] { y[m, n] max= a[m, k] + tanh(b[k, n]) }
op diagonal(a: f32[N, N]) -> y: f32[N] { y[i] = a[i, i] * a[i, 0] }
op tiled(a: f32[N]) -> y: f32[3 * N + 1] { y[i] = a[i % N] * a[i / 4] }
op doubled(a: f32[N]) -> y: f32[2 * N] { y[i] = exp(a[i / 2]) }
"""


def users_ops():
    for stride, dilation in (1, 1), (2, 1), (2, 4), (3, 2), (1, 3), (5, 1):
        function = partial(functional.conv1d, stride=stride, dilation=dilation)
        template = (
            f"window({{0}}, {{1}}, {stride}, {dilation}, {(22 - 3 * dilation) // stride + 1})"
        )
        yield expression(template, function, randn(3, 23), randn(5, 3, 4))
    yield expression(
        "flipped({0}, {1})", lambda x, w: x.unfold(0, 5, 1) @ w.flip(0), randn(21), randn(5)
    )
    yield expression(
        "three_terms({0}, {1})",
        lambda x, w: (x.as_strided((4, 3, 4), (5, 2, 1), 1) * w).sum((1, 2)),
        randn(26),
        randn(3, 4),
    )
    yield expression(
        "distance({0}, {1})",
        lambda a, b: (a[:, None] - b).square().sum(2),
        randn(7, 9),
        randn(5, 9),
    )
    yield expression(
        "tropical({0}, {1})",
        lambda a, b: (a[..., None] + b.tanh()).amax(1),
        randn(7, 9),
        randn(9, 5),
    )
    yield expression("diagonal({0})", lambda a: a.diagonal() * a[:, 0], randn(6, 6))
    index = torch.arange(16)
    yield expression("tiled({0})", lambda a: a[index % 5] * a[index // 4], randn(5))
    yield expression("doubled({0})", lambda a: a.repeat_interleave(2).exp(), randn(9))


def attend(q, k, v, mask=None, causal=False):
    k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    seen = torch.ones(scores.shape[-2:], dtype=torch.bool)
    if causal:
        seen = seen.tril(k.shape[-2] - q.shape[-2])
    if mask is not None and mask.dtype == torch.bool:
        seen = seen & mask
    elif mask is not None:
        scores = scores + mask
    return (scores.masked_fill(~seen, -1e300).softmax(-1) * seen) @ v


def attention():
    causal = "attention({0}, {1}, {2}, causal=true)", partial(attend, causal=True)
    masked = "attention({0}, {1}, {2}, mask={3})", attend

    def operands(queries, keys):
        return randn(2, 4, queries, 8), randn(2, 2, keys, 8), randn(1, 2, keys, 5)

    x = randn(3, 20, 16)
    yield expression(*causal, x, x, x)
    # More than one block of queries, and a block that sees no key.
    yield expression(*causal, *operands(260, 263))
    yield expression(*causal, *operands(140, 9))
    yield expression(*masked, *operands(131, 17), randn(131, 17))
    mask = torch.rand(4, 7, 17) < 0.5
    mask[:, 3] = False
    yield expression(*masked, *operands(7, 17), given(mask))


def small_maps():
    """Some taps meet only padding."""
    for size, stride, padding, dilation in (1, 1, 1, 1), (2, 2, 1, 1), (2, 3, 4, 2), (1, 2, 3, 3):
        x = randn(3, 5, size, size + 1)
        yield call("conv2d", x, 4, 3, stride=stride, padding=padding, dilation=dilation)
    # The last tap meets only padding, which is narrower than the dilation.
    yield call("conv2d", randn(2, 3, 3, 3), 4, 3, padding=1, dilation=2)


def lookups():
    """Tables with fewer rows than lookups and with far more, where some are looked up twice."""
    tokens = given(torch.tensor([[3, 0, 3], [6, 3, 0]]))
    for rows in 7, 300:
        yield expression("{0}[{1}]", lambda x, i: x[i], randn(rows, 19), tokens)
        yield expression("{0}[:, {1}]", lambda x, i: x[:, i], randn(2, rows, 5), tokens)
    yield expression("{0}[{1}]", lambda x, i: x[i], randn(40), given(torch.tensor([39, 39])))


def other_ops():
    base, x = given(0.5 + torch.rand(4, 9)), randn(4, 9)
    yield expression("{0} ** {1}", torch.pow, base, x)
    yield expression("{0} ** 3", lambda x: x**3, randn(7))
    yield expression("cast(cast({0}, f64) * 2, f32)", lambda x: 2 * x, randn(7))
    yield expression("{0}[::-2]", lambda x: x.flip(0)[::2], randn(7, 3))
    yield expression("{0} % {1}", torch.fmod, given(3 * torch.rand(9)), given(0.5 + torch.rand(9)))
    # Rows with no zero, one and two.
    factors = randn(3, 3)
    mask = given(torch.tensor([[1, 1, 1], [1, 0, 1], [0, 1, 0]]).bool())
    yield expression(
        "prod(where({1}, {0}, {0} - {2}), 1)",
        lambda x, mask, same: x.where(mask, x - same).prod(1),
        factors,
        mask,
        given(factors.data.clone()),
    )


class Case:
    """The sum of a graph's outputs, each element with a random factor."""

    def __init__(self, outputs):
        floats = (y for y in outputs if y.data.is_floating_point() and "dropout" not in y.template)
        self.graph = Graph(list(floats))
        self.factors = torch.randn(sum(y.data.numel() for y in self.graph.outputs)).double()
        self.tensors = {}
        for value, name in self.graph.names.items():
            if not value.operands:
                self.tensors[name] = value.data.clone().requires_grad_(
                    value.data.is_floating_point()
                )
            elif isinstance(value.function, nn.Module):
                for key, tensor in value.function.train().state_dict(keep_vars=True).items():
                    self.tensors[f"{name}_layer.{key}"] = tensor

    @property
    def text(self):
        lines = [OPS, f"model graph(factors: f32[1, {len(self.factors)}]) {{"]
        lines += [f"  {self.graph.spell_as_weight(value)}" for value in self.graph.names]
        parts = ", ".join(f"reshape({self.graph.names[y]}, [-1])" for y in self.graph.outputs)
        return "\n".join([*lines, f"  factors * concat([{parts}])", "}"])

    def evaluate(self):
        results = {}
        for value, name in self.graph.names.items():
            operands = [results[operand] for operand in value.operands]
            results[value] = value.function(*operands) if operands else self.tensors[name]
        return torch.cat([results[y].flatten() for y in self.graph.outputs]) @ self.factors

    def find_slope(self, key, direction, step=1e-8):
        """Returns the central difference along `direction`."""
        tensor, ends = self.tensors[key], []
        start = tensor.detach().clone()
        with torch.no_grad():
            for sign in 1, -1:
                tensor.copy_(start + sign * step * direction)
                ends.append(self.evaluate())
            tensor.copy_(start)
        return float(ends[0] - ends[1]) / (2 * step)

    def differentiate(self, keys, mode, directory):
        """Returns the gradients of `keys` that one step of training goes by."""
        (directory / "graph.pnt").write_text(self.text)
        start = {key: narrow(tensor.detach()).contiguous() for key, tensor in self.tensors.items()}
        save_file(start, directory / "start.safetensors")
        np.save(directory / "factors.npy", self.factors[None].float().numpy())
        np.save(directory / "labels.npy", np.full((1, len(self.factors)), FAR, np.float32))
        frozen = [key for key, x in self.tensors.items() if x.requires_grad and key not in keys]
        output_of(
            *(PANTILE, "train", directory / "graph.pnt", *MODES[mode], "--loss", "mse"),
            *("--input", directory / "factors.npy", "--labels", directory / "labels.npy"),
            *("--weights", directory / "start.safetensors", "-o", directory / "end.safetensors"),
            *("--lr", str(len(self.factors) / 2), *(f"--freeze={key}" for key in frozen)),
        )
        end = load_file(directory / "end.safetensors")
        return [(end[key].double() - start[key]) / FAR for key in keys]


def check_gradients(outputs, mode, directory):
    case = Case(outputs)
    case.evaluate().backward()
    keys = [key for key, x in case.tensors.items() if x.grad is not None and x.grad.any()]
    gradients = case.differentiate(keys, mode, directory)
    # A gradient that cancels, like that of a bias before a norm, is left with its terms' rounding.
    least = max(case.tensors[key].grad.abs().max() for key in keys) / 100
    for key, ours in zip(keys, gradients, strict=True):
        theirs, direction = case.tensors[key].grad, torch.randn_like(ours)
        allowed = TOLERANCE * max(theirs.abs().max(), least)
        assert (ours - theirs).abs().max() <= allowed, key
        slope = case.find_slope(key, direction)
        assert abs((ours * direction).sum() - slope) <= allowed * direction.norm(), key


FAMILIES = [
    family
    for family in test_layers.FAMILIES
    # These hold ties, kinks and values without a gradient, or only repeat others at a larger size.
    if family.__name__
    not in {"activations", "elementwise", "large_values", "not_a_number", "wide_conv2d"}
]


def scalar_functions():
    for name in [*test_layers.ACTIVATIONS, "abs", "square", "exp", "erf", "sin", "cos", "atan"]:
        yield call(name, given(3 * torch.randn(37)))
    for name in "sqrt", "rsqrt", "log", "log1p":
        yield call(name, given(0.1 + torch.rand(37)))
    yield call("gelu", randn(37), approximate="tanh")
    yield call("clamp", randn(37), min=-1, max=0.5)
    yield expression("floor({0}) * {0}", lambda x: x.floor() * x, randn(37))
    yield expression("maximum({0}, {1})", torch.maximum, randn(37), randn(37))
    yield expression("minimum({0}, {1})", torch.minimum, randn(37), randn(2, 1))


@pytest.mark.parametrize(
    "family", [*FAMILIES, scalar_functions, small_maps, lookups, other_ops, users_ops, attention]
)
def test_layer_gradients(family, tmp_path):
    torch.manual_seed(0)
    check_gradients(list(family()), "native", tmp_path)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_gradients(seed, tmp_path):
    check_gradients(random_graph(seed).outputs, "O0" if seed % 4 == 0 else "native", tmp_path)


def test_norm_into_norm(tmp_path):
    """The first scale's gradient nearly cancels, which magnifies the rounding of the variance.

    -O0 adds each channel's 12,096 squares one by one, and so misses the tolerance here.
    """
    check_gradients(random_graph(12).outputs, "native", tmp_path)
