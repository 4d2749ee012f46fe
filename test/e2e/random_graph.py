"""Writes random models, with the awkward sizes that tiles and vectors do not divide."""

import math
import random

import torch

from graph import Graph, expression, randn
from layers import ACTIVATIONS, binary, call, concat, subscript

# A copy of each value is disturbed at every step by more than rounding would. A step that
# magnifies this past the limit, as the norm of a nearly constant image does, has no right answer
# in f32 and is left out.
NOISE = 2e-6
MAX_DRIFT = 2e-5

CONTINUOUS = [name for name in ACTIVATIONS if name not in ("step", "sign")]


def disturb(data):
    return data + (2 * torch.rand_like(data) - 1) * NOISE * data.abs().max()


def divisors(number):
    return [factor for factor in range(1, number + 1) if number % factor == 0]


class Writer:
    """Each step gives a new value from `x`. One whose arguments PyTorch refuses is dropped."""

    lengths = (5, 14)
    max_size = 70
    # These keep a graph quick under -O0.
    max_elements = 200_000
    max_products = 100_000_000

    def __init__(self, seed):
        torch.manual_seed(seed)
        self.random = random.Random(seed)
        self.dynamic = self.chance(0.25)
        self.batch = self.random.randint(2, 7) if self.dynamic else self.pick(1, 1, 1, 2, 3)
        # The first axis that a step may change.
        self.first = 1 if self.dynamic else 0
        self.disturbed = {}
        self.values = []

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def size(self):
        return self.random.randint(1, self.pick(4, 20, self.max_size, self.max_size))

    def channels(self):
        return self.pick(8, 16, 32, 48, 64) if self.chance(0.3) else self.size()

    def axis(self, x):
        return self.random.randrange(self.first, len(x.shape))

    def per_axis(self, *choices):
        """Usually one number, and sometimes another for columns than for rows."""
        return (
            [self.pick(*choices), self.pick(*choices)] if self.chance(0.15) else self.pick(*choices)
        )

    def groups_and_channels(self, x):
        groups = self.pick(1, 1, 1, self.pick(*divisors(x.shape[1])))
        return groups, groups * max(1, self.channels() // groups)

    def conv2d(self, x):
        groups, channels = self.groups_and_channels(x)
        return call(
            "conv2d",
            x,
            channels,
            self.per_axis(1, 1, 2, 3, 3, 4, 5, 7),
            stride=self.per_axis(1, 1, 1, 2, 2, 3),
            padding=self.per_axis(0, 0, 1, 1, 2, 3),
            dilation=self.per_axis(1, 1, 1, 1, 2, 3),
            groups=groups,
            bias=self.chance(0.5),
        )

    def plain_conv(self, x):
        """The shapes that real networks use, which have the most special algorithms."""
        kernel = self.pick(1, 3, 3, 3, 5)
        return call("conv2d", x, self.channels(), kernel, padding=self.pick(0, *[kernel // 2] * 3))

    def depthwise(self, x):
        kernel, channels = self.pick(3, 3, 5), x.shape[1]
        options = {"stride": self.pick(1, 1, 2), "padding": kernel // 2, "groups": channels}
        return call("conv2d", x, channels * self.pick(1, 1, 1, 2), kernel, **options)

    def conv1d(self, x):
        groups, channels = self.groups_and_channels(x)
        options = {name: self.pick(1, 1, 2, 3) for name in ("stride", "dilation")}
        options |= {"padding": self.pick(0, 1, 2), "groups": groups}
        return call("conv1d", x, channels, self.pick(1, 2, 3, 5), **options)

    def conv_transpose(self, x):
        groups, channels = self.groups_and_channels(x)
        stride = self.pick(1, 2, 2, 3)
        options = {"stride": stride, "padding": self.pick(0, 1), "groups": groups}
        options["output_padding"] = self.random.randrange(stride)
        return call("conv_transpose2d", x, channels, self.pick(1, 2, 3, 4), **options)

    def pool(self, x):
        options = {"stride": self.per_axis(1, 2, 2, 3), "padding": self.pick(0, 0, 1)}
        if self.chance(0.4):
            return call("avg_pool2d", x, self.per_axis(2, 3), **options)
        options |= {"dilation": self.pick(1, 1, 1, 2), "ceil_mode": self.chance(0.3)}
        return call("max_pool2d", x, self.per_axis(2, 3), **options)

    def upsample(self, x):
        return call("upsample", x, self.pick(2, 3))

    def pad(self, x):
        border = [self.random.randint(0, 3) for _ in range(4)]
        if self.chance(0.4):
            return call("pad", x, border, mode="reflect")
        return call("pad", x, border, value=self.pick(0, 0, 0.5))

    def batch_norm(self, x):
        return call("batch_norm", x)

    def instance_norm(self, x):
        return call("instance_norm", x, affine=self.chance(0.5))

    def linear(self, x):
        return call("linear", x, self.channels(), bias=self.chance(0.7))

    def matmul(self, x):
        others = [y for y in self.values if y.shape[:-2] == x.shape[:-2] and len(y.shape) > 2]
        other = self.pick(*others)
        return binary("@", x, other if other.shape[-2] == x.shape[-1] else call("transpose", other))

    def activation(self, x):
        return call("relu" if self.chance(0.4) else self.pick(*CONTINUOUS), x)

    def softmax(self, x):
        return call("softmax", x, axis=self.axis(x))

    def reduce(self, x):
        axes = sorted({self.axis(x), self.axis(x)})
        return call(self.pick("mean", "sum"), x, axes=axes, keepdims=self.chance(0.6))

    def combine(self, x):
        """Joins `x` with an earlier value that broadcasts against it, or with a new input."""
        others = [
            y
            for y in self.values
            if len(y.shape) == len(x.shape)
            and all(a == b or 1 in (a, b) for a, b in zip(x.shape, y.shape, strict=True))
            and y is not x
        ]
        other = self.pick(*others) if others else self.pick(x, randn(*x.shape))
        return binary(self.pick("+", "+", "-", "*"), x, other)

    def residual(self, x):
        kernel = self.pick(1, 3, 3)
        inner = self.activation(call("conv2d", x, self.channels(), kernel, padding=kernel // 2))
        if self.chance(0.4):
            inner = call("conv2d", inner, inner.shape[1], 3, padding=1, groups=inner.shape[1])
        kernel = self.pick(1, 3)
        return binary("+", x, call("conv2d", inner, x.shape[1], kernel, padding=kernel // 2))

    def concat(self, x):
        axis = self.pick(1, self.axis(x))

        def others(value):
            return len(value.shape), value.shape[:axis], value.shape[axis + 1 :]

        fitting = [y for y in self.values if others(y) == others(x)]
        parts = [x, *self.random.choices(fitting, k=self.pick(1, 1, 2))]
        self.random.shuffle(parts)
        return concat(parts, axis)

    def permute(self, x):
        order = list(range(len(x.shape)))
        order[self.first :] = self.random.sample(order[self.first :], len(order) - self.first)
        return call("permute", x, order)

    def reshape(self, x):
        sizes, rest = [], math.prod(x.shape[1:])
        for _ in range(self.pick(0, 1, 2, 2)):
            sizes.append(self.pick(*(size for size in divisors(rest) if size <= self.max_size)))
            rest //= sizes[-1]
        sizes.append(rest)
        template = f"reshape({{0}}, [{{0}}.shape[0], {', '.join(map(str, sizes))}])"
        return expression(template, lambda x: x.reshape(len(x), *sizes), x)

    def slice(self, x):
        axis = self.axis(x)
        start, stop = sorted(self.random.sample(range(x.shape[axis] + 1), 2))
        index = self.pick(slice(start, stop), slice(start, stop), slice(start, stop, 2), start)
        return subscript(x, *[slice(None)] * axis, index)

    def choose_step(self, x):
        steps = {self.activation: 4, self.combine: 3, self.concat: 2, self.linear: 2}
        steps |= dict.fromkeys([self.batch_norm, self.softmax, self.reduce], 1)
        steps |= dict.fromkeys([self.permute, self.reshape, self.slice], 1.5)
        if len(x.shape) == 3:
            steps |= {self.conv1d: 4, self.matmul: 3}
        if len(x.shape) == 4:
            steps |= {self.conv2d: 6, self.plain_conv: 5, self.depthwise: 3, self.residual: 2}
            steps |= {self.pool: 4, self.conv_transpose: 1.5, self.batch_norm: 2, self.matmul: 1}
            steps |= dict.fromkeys([self.upsample, self.pad, self.instance_norm], 1)
        return self.random.choices(list(steps), list(steps.values()))[0]

    def is_sound(self, value):
        """Whether `value`, with the new values that it is made from, may join the graph."""
        if value in self.disturbed:
            return True
        count = value.data.numel()
        terms = max((w[0].numel() for w in value.weights.values() if w.ndim), default=1)
        if not (2 <= len(value.shape) <= 4 and 0 < count <= self.max_elements):
            return False
        if count * terms > self.max_products or not all(map(self.is_sound, value.operands)):
            return False
        scale = value.data.abs().max()
        with torch.no_grad():
            operands = [self.disturbed[operand] for operand in value.operands]
            disturbed = value.function(*operands) if operands else value.data
        if not (1e-3 < scale < 1e4 and (disturbed - value.data).abs().max() <= MAX_DRIFT * scale):
            return False
        self.disturbed[value] = disturb(disturbed)
        return True

    def add(self, value):
        if self.is_sound(value):
            self.values.append(value)

    def write(self):
        while not self.values:
            self.add(randn(self.batch, self.channels(), self.size(), self.size()))
        length = self.random.randint(*self.lengths)
        while len(self.values) < length:
            x = self.values[-1] if self.chance(0.7) else self.pick(*self.values)
            step = self.choose_step(x)
            try:
                value = step(x)
            except (RuntimeError, ValueError):
                continue
            self.add(value)
        used = Graph([y for x in self.values for y in x.operands]).names
        outputs = [x for x in self.values[1:] if x not in used or self.chance(0.1)]
        return Graph(outputs, self.dynamic)


def random_graph(seed):
    return Writer(seed).write()
