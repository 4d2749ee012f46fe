"""The prelude's layers, each with the PyTorch code that it must agree with."""

from functools import partial

import torch
from torch import nn
from torch.nn import functional

from bench.twins.twin import seed_weights
from graph import expression, spell_arguments


def convolution(kind):
    return lambda x, channels, kernel, **options: kind(x.shape[1], channels, kernel, **options)


def batch_norm(x, **options):
    return (nn.BatchNorm2d if len(x.shape) == 4 else nn.BatchNorm1d)(x.shape[1], **options)


def instance_norm(x, **options):
    return (nn.InstanceNorm2d if len(x.shape) == 4 else nn.InstanceNorm1d)(x.shape[1], **options)


# Layers with weights: each entry makes the module for an input.
MODULES = {
    "linear": lambda x, features, **options: nn.Linear(x.shape[-1], features, **options),
    "conv1d": convolution(nn.Conv1d),
    "conv2d": convolution(nn.Conv2d),
    "conv_transpose2d": convolution(nn.ConvTranspose2d),
    "batch_norm": batch_norm,
    "instance_norm": instance_norm,
}

ACTIVATIONS = {
    "step": lambda x: (x > 0).to(x.dtype),
    "sign": torch.sign,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "relu": functional.relu,
    "leaky_relu": functional.leaky_relu,
    "relu6": functional.relu6,
    "silu": functional.silu,
}

FUNCTIONS = {
    **ACTIVATIONS,
    "max_pool2d": functional.max_pool2d,
    "avg_pool2d": functional.avg_pool2d,
    "adaptive_avg_pool2d": functional.adaptive_avg_pool2d,
    "global_avg_pool": lambda x: functional.adaptive_avg_pool2d(x, 1),
    "upsample": lambda x, scale, **options: functional.interpolate(x, None, scale, **options),
    "pad": functional.pad,
    "dropout": partial(functional.dropout, training=False),
    "reshape": torch.reshape,
    "flatten": lambda x: x.flatten(1),
    "permute": torch.permute,
    "transpose": lambda x: x.mT,
    "softmax": lambda x, axis=-1: x.softmax(axis),
    "argmax": lambda x, axis: x.argmax(axis),
    "mean": lambda x, axes, keepdims=False: x.mean(axes, keepdims),
    "sum": lambda x, axes, keepdims=False: x.sum(axes, keepdims),
}

OPERATORS = {"+": torch.add, "-": torch.sub, "*": torch.mul, "/": torch.div, "@": torch.matmul}


def call(name, x, *arguments, **keywords):
    """Applies a layer of the prelude. Weights come from PyTorch's global generator."""
    stage = f"{name}({spell_arguments(arguments, keywords)})".removesuffix("()")
    if name in FUNCTIONS:
        return expression(
            f"{{0}} |> {stage}", lambda x: FUNCTIONS[name](x, *arguments, **keywords), x
        )
    module = MODULES[name](x, *arguments, **keywords).eval()
    seed_weights(module, torch.default_generator)
    module.double()
    return expression(f"{{0}} |> {{label}}: {stage}", module, x, weights=module.state_dict())


def binary(operator, lhs, rhs):
    return expression(f"{{0}} {operator} {{1}}", OPERATORS[operator], lhs, rhs)


def concat(parts, axis):
    names = ", ".join(f"{{{index}}}" for index in range(len(parts)))
    return expression(f"concat([{names}], {axis})", lambda *xs: torch.cat(xs, axis), *parts)


def subscript(x, *indices):
    """Each index is an integer or a slice."""

    def spell(index):
        if isinstance(index, int):
            return str(index)
        bounds = [index.start, index.stop] + ([index.step] if index.step else [])
        return ":".join("" if bound is None else str(bound) for bound in bounds)

    return expression(f"{{0}}[{', '.join(map(spell, indices))}]", lambda x: x[indices], x)
