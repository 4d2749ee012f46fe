"""Turns a PyTorch module into ONNX, with PyTorch's own exporter."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch

from pantile.errors import CompileError
from pantile.recipe import Shape

# Protobuf holds 2 GiB, of which the graph needs a little.
MOST_WEIGHT_BYTES = 2**31 - 2**24


def export(module: torch.nn.Module, examples: Any, shapes: Mapping[str, Shape]) -> bytes:
    """Returns `module` in evaluation mode. The sizes that `shapes` changes are left open."""
    if (
        sum(tensor.nbytes for tensor in (*module.parameters(), *module.buffers()))
        > MOST_WEIGHT_BYTES
    ):
        raise CompileError("a module above 2 GiB must be exported to a file first")
    if isinstance(examples, Mapping):
        args, kwargs = (), dict(examples)
    else:
        args, kwargs = tuple(examples) if isinstance(examples, tuple | list) else (examples,), {}
    named = inspect.signature(module.forward).bind(*args, **kwargs).arguments
    dynamic = {name: _find_open_axes(value, shapes.get(name)) for name, value in named.items()}

    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        program = torch.onnx.export(
            module,
            args,
            kwargs=kwargs,
            dynamic_shapes=dynamic if any(dynamic.values()) else None,
            dynamo=True,
            verbose=False,
        )
    except torch.onnx.OnnxExporterError as error:
        raise CompileError(
            f"PyTorch cannot export the module: {error.__cause__ or error}"
        ) from error
    finally:
        for part, training in modes:
            part.training = training
    assert program
    return bytes(program.model_proto.SerializeToString())


def _find_open_axes(example: Any, shape: Shape | None) -> dict[int, Any] | None:
    if shape is None:
        return None
    return {
        axis: torch.export.Dim.DYNAMIC
        for axis, (actual, (size, is_bound)) in enumerate(zip(example.shape, shape, strict=False))
        if is_bound or size != actual
    }
