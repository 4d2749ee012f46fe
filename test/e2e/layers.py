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


def layer_norm(x, affine=True, **options):
    return nn.LayerNorm(x.shape[-1], elementwise_affine=affine, **options)


def rms_norm(x, affine=True, eps=2.0**-23):
    return nn.RMSNorm(x.shape[-1], eps, affine)


def upsample(x, scale=None, size=None, **options):
    return functional.interpolate(x, size, scale, **options)


def reduction(function):
    return lambda x, axes=None, keepdims=False: function(x, axes, keepdims)


# Layers with weights: each entry makes the module for an input.
MODULES = {
    "linear": lambda x, features, **options: nn.Linear(x.shape[-1], features, **options),
    "conv1d": convolution(nn.Conv1d),
    "conv2d": convolution(nn.Conv2d),
    "conv3d": convolution(nn.Conv3d),
    "conv_transpose1d": convolution(nn.ConvTranspose1d),
    "conv_transpose2d": convolution(nn.ConvTranspose2d),
    "embedding": lambda tokens, count, features: nn.Embedding(count, features),
    "batch_norm": batch_norm,
    "instance_norm": instance_norm,
    "group_norm": lambda x, groups, **options: nn.GroupNorm(groups, x.shape[1], **options),
    "layer_norm": layer_norm,
    "rms_norm": rms_norm,
}


def same_names(library, names):
    return {name: getattr(library, name) for name in names.split()}


ACTIVATIONS = {
    **same_names(functional, "relu relu6 leaky_relu elu silu hardsigmoid hardswish"),
    **same_names(functional, "softplus mish gelu"),
    **same_names(torch, "sigmoid tanh sign"),
    "step": lambda x: (x > 0).to(x.dtype),
}

FUNCTIONS = {
    **ACTIVATIONS,
    **same_names(functional, "max_pool1d max_pool2d avg_pool1d avg_pool2d adaptive_avg_pool2d"),
    **same_names(functional, "pad pixel_shuffle"),
    **same_names(torch, "abs floor ceil round sqrt rsqrt square exp log log1p erf sin cos atan"),
    **same_names(torch, "clamp reshape squeeze unsqueeze permute broadcast_to narrow tril triu"),
    "global_avg_pool": lambda x: functional.adaptive_avg_pool2d(x, 1),
    "global_max_pool": lambda x: functional.adaptive_max_pool2d(x, 1),
    "upsample": upsample,
    "dropout": partial(functional.dropout, training=False),
    "flatten": lambda x, start=1, end=-1: x.flatten(start, end),
    "transpose": lambda x, first=-2, second=-1: x.transpose(first, second),
    "split_heads": lambda x, heads: torch.stack(x.chunk(heads, -1), -3),
    "merge_heads": lambda x: torch.cat(x.unbind(-3), -1),
    "softmax": lambda x, axis=-1: x.softmax(axis),
    "log_softmax": lambda x, axis=-1: x.log_softmax(axis),
    "argmax": reduction(torch.argmax),
    "argmin": reduction(torch.argmin),
    "mean": reduction(torch.mean),
    "sum": reduction(torch.sum),
    "prod": reduction(torch.prod),
    "max": reduction(torch.amax),
    "min": reduction(torch.amin),
}

OPERATORS = {"+": torch.add, "-": torch.sub, "*": torch.mul, "/": torch.div, "@": torch.matmul}


def apply(template, module, *operands):
    """Seeds `module` from PyTorch's global generator, and applies it."""
    seed_weights(module, torch.default_generator)
    module.eval().double()
    return expression(template, module, *operands, weights=module.state_dict())


def call(name, x, *arguments, **keywords):
    """Applies a function of the prelude whose only tensor is `x`."""
    stage = f"{name}({spell_arguments(arguments, keywords)})".removesuffix("()")
    if name in FUNCTIONS:
        return expression(
            f"{{0}} |> {stage}", lambda x: FUNCTIONS[name](x, *arguments, **keywords), x
        )
    return apply(f"{{0}} |> {{label}}: {stage}", MODULES[name](x, *arguments, **keywords), x)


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
