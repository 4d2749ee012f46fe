"""The inputs and outputs of a model."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pantile import _core


@dataclass(frozen=True)
class Port:
    """An input or an output. What a model that is not compiled yet leaves unsaid is None."""

    name: str
    dtype: np.dtype[Any] | None
    # A size that varies is its name, or an expression in such names.
    shape: tuple[int | str, ...] | None


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    @classmethod
    def from_manifest(cls, text: str) -> Self:
        manifest = json.loads(text)
        inputs, outputs = (
            tuple(Port(p["name"], _core.get_dtype(p["type"]), tuple(p["shape"])) for p in ports)
            for ports in (manifest["inputs"], manifest["outputs"])
        )
        return cls(inputs, outputs)

    @classmethod
    def from_lists(cls, *lists: list[tuple[Any, ...]]) -> Self:
        inputs, outputs = (
            tuple(
                Port(name, dtype, None if shape is None else tuple(shape))
                for name, dtype, shape in ports
            )
            for ports in lists
        )
        return cls(inputs, outputs)
