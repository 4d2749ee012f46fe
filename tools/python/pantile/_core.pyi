"""The native module. `Module.cpp` defines it."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

VERSION: str

class Target(enum.Enum):
    cpu = 0
    hls = 1

class Precision(enum.Enum):
    f32 = 0
    bf16 = 1
    int8 = 2
    int4 = 3

class Options:
    model: str
    name: str
    weights: str
    schedules: Sequence[str]
    optimize: bool
    target: Target
    cpu: str
    device: str
    precision: Precision
    states: Sequence[tuple[str, str]]
    def set_contents(self, contents: bytes, /) -> None: ...
    def set_constants(self, arrays: dict[str, NDArray[Any]], /) -> None: ...
    def add_samples(self, file: str, /) -> None: ...
    def set_shape(self, name: str, shape: Sequence[tuple[int, bool]], /) -> None: ...

class Executable:
    @property
    def manifest(self) -> str: ...
    @property
    def image(self) -> tuple[str, bytes, NDArray[Any]] | None: ...
    def run(self, inputs: tuple[NDArray[Any], ...], /) -> list[NDArray[Any]]: ...
    def reset(self) -> None: ...

class Dispatcher:
    def _select(self, executable: Executable, /) -> None: ...
    def __call__(self, /, *inputs: object, **named: object) -> Any:
        """Runs the model. Returns its output, or a tuple if it has several."""

    @overload
    def run(self, input_feed: Mapping[str, object], /) -> list[NDArray[Any]]:
        """Runs the model on inputs by name, and returns all its outputs."""

    @overload
    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, object]
    ) -> list[NDArray[Any]]:
        """Returns the named outputs, or with None all, as ONNX Runtime's session does."""

class TrainOptions:
    rate: float
    rate_decay: float
    batch: int
    epochs: int
    seed: int
    shuffle: bool
    validation: float
    output: str
    resume: bool
    threads: int
    def set_objective(
        self, cross_entropy: bool, adam: bool, momentum: float, decay: float, frozen: list[str], /
    ) -> None: ...

class Trainer:
    def __init__(
        self,
        options: Options,
        training: TrainOptions,
        inputs: list[NDArray[Any]],
        labels: NDArray[Any],
        /,
    ) -> None: ...
    def step(self) -> float: ...
    def save(self) -> None: ...
    def get_weights(self) -> dict[str, NDArray[Any]]: ...
    def get_history(
        self, first: int, /
    ) -> list[tuple[float, float | None, float | None, float | None]]: ...
    def count_epochs(self) -> int: ...

def get_input_names(options: Options, /) -> list[str]: ...
def load(options: Options, threads: int, /) -> Executable: ...
def link(manifest: str, code: bytes, weights: NDArray[Any], threads: int, /) -> Executable: ...
def write(options: Options, directory: str, /) -> None: ...
def write_safetensors(path: str, arrays: dict[str, NDArray[Any]], /) -> None: ...
def from_dlpack(source: object, /) -> NDArray[Any] | None: ...
def get_dtype(name: str, /) -> np.dtype[Any]: ...
