"""The functions that make a `Model`."""

import operator
import os
from collections.abc import Mapping, Sequence
from typing import Literal

from pantile import _core
from pantile.arrays import Array, to_array
from pantile.errors import CompileError
from pantile.model import Model
from pantile.recipe import RANDOM_WEIGHTS, FilePath, Recipe, ShapeLike, parse_shape

MOST_THREADS = 4096


def compile(
    model: FilePath,
    *,
    weights: FilePath | Mapping[str, object] | None = None,
    shapes: Mapping[str, ShapeLike] | None = None,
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
        model: A `.pnt` file.
        weights: A checkpoint's file or folder, tensors by key, or "random".
        shapes: Inputs' shapes, as `(1, 128)` or with a bound as `(1, "<=512")`.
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
    recipe = Recipe(
        path=os.path.abspath(model),
        threads=_check_threads(threads),
        name=name,
        weights=_get_weights(weights),
        shapes={key: parse_shape(key, shape) for key, shape in (shapes or {}).items()},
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
