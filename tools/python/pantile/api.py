"""The functions that make a `Model`."""

import operator
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pantile import _core
from pantile.arrays import Array, to_array
from pantile.errors import CompileError
from pantile.model import Model
from pantile.recipe import RANDOM_WEIGHTS, FilePath, Recipe, Shape, ShapeLike, parse_shape

if TYPE_CHECKING:
    import onnx
    import torch

MOST_THREADS = 4096


def compile(
    model: "FilePath | bytes | onnx.ModelProto | torch.nn.Module",
    example_inputs: object = None,
    *,
    weights: FilePath | Mapping[str, object] | None = None,
    shapes: Mapping[str, ShapeLike] | None = None,
    state: Mapping[str, str | None] | None = None,
    cache_size: int = 16,
    threads: int = 0,
    precision: Literal["f32", "bf16", "int8", "int4"] = "f32",
    calibrate: object = None,
    schedule: FilePath | Sequence[FilePath] = (),
    optimize: bool = True,
    target: Literal["cpu", "hls"] = "cpu",
    cpu: str = "native",
    device: str | None = None,
    output: FilePath | None = None,
    name: str = "",
) -> Model:
    """Compiles a model into this process.

    Args:
        model: A `.pnt` or `.onnx` file, an ONNX model or its bytes, or a PyTorch module.
        example_inputs: For a module: a tensor, or a tuple or dict of the arguments of `forward`.
        weights: A checkpoint's file or folder, tensors by key, or "random".
        shapes: Inputs' shapes, as `(1, 128)` or with a bound as `(1, "<=512")`.
        state: For an ONNX model, each input that is state, with the output that follows it,
            or with None if each run appends to it.
        cache_size: How many variants to keep of a model that is compiled on first use.
        threads: How many threads a run takes. 0 is one for each core.
        precision: The type that products are computed in.
        calibrate: For int8, a batch of sample inputs, a `.npy` file of one, or a folder of images.
            For several inputs, a dict of those.
        schedule: Files of `schedule` blocks.
        optimize: False gives plain loops, as `-O0` does.
        target: With "hls", the model runs in C simulation.
        cpu: The instruction set to compile for.
        device: The FPGA, for the target "hls".
        output: A directory to write the library or the HLS project to, and to load it from.
        name: The name of the files and symbols there.

    Raises:
        CompileError: With the compiler's diagnostics.
    """
    _check_choice("precision", precision, [each.name for each in _core.Precision])
    _check_choice("target", target, ["cpu", "hls"])
    if (target == "hls") != (device is not None):
        raise ValueError("target='hls' and device= go together")
    schedules = [schedule] if isinstance(schedule, str | os.PathLike) else schedule
    if cache_size < 1:
        raise ValueError(f"cache_size must be positive, got {cache_size}")
    parsed = {key: parse_shape(key, shape) for key, shape in (shapes or {}).items()}
    path, contents = _get_source(model, example_inputs, parsed)
    recipe = Recipe(
        path=path,
        contents=contents,
        states=tuple((before, after or "") for before, after in (state or {}).items()),
        cache_size=cache_size,
        threads=_check_threads(threads),
        name=name,
        weights=_get_weights(weights),
        shapes=parsed,
        schedules=tuple(map(os.path.abspath, schedules)),
        optimize=optimize,
        precision=precision,
        samples=_get_samples(calibrate),
        target=target,
        cpu=cpu,
        device=device or "",
    )
    if output is None:
        return Model(recipe)
    recipe.write(os.path.abspath(output))
    return load(output, threads=threads)


def load(directory: FilePath, *, threads: int = 0) -> Model:
    """Loads a directory that `pantile compile` or `compile(output=...)` wrote."""
    if not os.path.isdir(directory):
        raise CompileError(f"'{directory}' is not a directory; pantile.compile takes a model")
    return Model(Recipe(os.path.abspath(directory), _check_threads(threads)))


def _get_source(
    model: Any, examples: object, shapes: Mapping[str, Shape]
) -> tuple[str, bytes | None]:
    """Returns the model's path, if it has one, and its bytes, if it is ONNX."""
    # Whoever has a module has imported PyTorch already.
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        if examples is None:
            raise TypeError("a PyTorch module needs example inputs")
        from pantile.torch_export import export

        return "", export(model, examples, shapes)
    if examples is not None:
        raise TypeError("only a PyTorch module takes example inputs")
    if isinstance(model, bytes | bytearray | memoryview):
        return "", bytes(model)
    if hasattr(model, "SerializeToString"):
        return "", model.SerializeToString()
    path = Path(model).absolute()
    # The file may be gone by the first use. If it cannot be read now, the compiler says why.
    if path.suffix.lower() == ".onnx" and path.is_file() and os.access(path, os.R_OK):
        return str(path), path.read_bytes()
    return str(path), None


def _check_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, got {value!r}")


def _check_threads(threads: int) -> int:
    if not 0 <= operator.index(threads) <= MOST_THREADS:
        raise ValueError(f"threads must be from 0 to {MOST_THREADS}, got {threads}")
    return int(threads)


def _get_weights(weights: FilePath | Mapping[str, object] | None) -> str | dict[str, Array]:
    if weights is None:
        return ""
    if isinstance(weights, Mapping):
        return {key: to_array(tensor, f"weight '{key}'") for key, tensor in weights.items()}
    return RANDOM_WEIGHTS if weights == RANDOM_WEIGHTS else os.path.abspath(weights)


def _get_samples(calibrate: object) -> dict[str, str | Array]:
    if calibrate is None:
        return {}
    return {
        name: os.path.abspath(samples)
        if isinstance(samples, str | os.PathLike)
        else to_array(samples, "calibrate")
        for name, samples in (
            calibrate if isinstance(calibrate, Mapping) else {"": calibrate}
        ).items()
    }
