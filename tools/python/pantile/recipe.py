"""All that is needed to compile a model, now or in another process."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from tempfile import NamedTemporaryFile
from typing import TypeAlias

import numpy as np

from pantile import _core
from pantile.arrays import Array

FilePath: TypeAlias = str | os.PathLike[str]
# "1x<=512", or (1, "<=512").
ShapeLike: TypeAlias = str | Sequence[int | str]
# Each size, and whether it is only a bound.
Shape: TypeAlias = tuple[tuple[int, bool], ...]

RANDOM_WEIGHTS = "random"


def parse_shape(name: str, shape: ShapeLike) -> Shape:
    sizes = []
    for size in shape.split("x") if isinstance(shape, str) else shape:
        match = re.fullmatch(r"(<=)?([1-9][0-9]{0,17})", str(size))
        if not match:
            raise ValueError(
                f"the shape of '{name}' has the size {size!r}; "
                "expected a positive integer, or a bound such as '<=512'"
            )
        sizes.append((int(match[2]), bool(match[1])))
    return tuple(sizes)


@dataclass(frozen=True)
class Recipe:
    """The arguments of `pantile.compile`. Paths are absolute."""

    path: str
    threads: int
    # An ONNX model itself. Then `path` only names it, and gives the folder of its external data.
    contents: bytes | None = field(default=None, repr=False)
    name: str = ""
    weights: str | dict[str, Array] = ""
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    schedules: tuple[str, ...] = ()
    states: tuple[tuple[str, str], ...] = ()
    cache_size: int = 1
    optimize: bool = True
    precision: str = "f32"
    # Sample inputs by name. Those under "" are for the first input.
    samples: Mapping[str, str | Array] = field(default_factory=dict)
    target: str = "cpu"
    cpu: str = "native"
    device: str = ""

    @contextmanager
    def options(self) -> Iterator[_core.Options]:
        options = _core.Options()
        options.model = self.path
        if self.contents is not None:
            options.set_contents(self.contents)
        options.states = self.states
        options.name = self.name
        options.schedules = self.schedules
        options.optimize = self.optimize
        options.target = _core.Target[self.target]
        options.cpu = self.cpu
        options.device = self.device
        for name, shape in self.shapes.items():
            options.set_shape(name, shape)
        options.precision = _core.Precision[self.precision]
        # The compiler reads tensors from files.
        with ExitStack() as stack:

            def make_file(suffix: str) -> str:
                return stack.enter_context(NamedTemporaryFile(suffix=suffix)).name

            if isinstance(self.weights, str):
                options.weights = self.weights
            else:
                options.weights = make_file(".safetensors")
                _core.write_safetensors(options.weights, self.weights)
            for name, samples in self.samples.items():
                file = samples if isinstance(samples, str) else make_file(".npy")
                if not isinstance(samples, str):
                    np.save(file, samples)
                options.add_samples(f"{name}={file}" if name else file)
            yield options

    def load(
        self,
        shapes: Mapping[str, Sequence[int]] | None = None,
        constants: dict[str, Array] | None = None,
    ) -> _core.Executable:
        """`shapes` and `constants` are for the inputs that the recipe leaves open."""
        with self.options() as options:
            for name, shape in (shapes or {}).items():
                options.set_shape(name, [(size, False) for size in shape])
            options.set_constants(constants or {})
            return _core.load(options, self.threads)

    def write(self, directory: str) -> None:
        with self.options() as options:
            _core.write(options, directory)
