"""The exceptions that pantile raises."""

from dataclasses import dataclass
from typing import Any


class Error(Exception):
    """The base class of the others."""


class CompileError(Error):
    """The compiler refuses a model, its weights or an option. The text is its diagnostic."""


class InputError(Error, ValueError):
    """A call's inputs do not suit the model. The model's state is as it was."""


@dataclass(eq=False)
class SpecializationError(CompileError):
    """An ONNX model needs the `shapes` or the `values` of some inputs. It stays in the package."""

    message: str
    # Each is a name, a dtype and a shape.
    inputs: list[tuple[Any, ...]]
    outputs: list[tuple[Any, ...]]
    shapes: list[str]
    values: list[str]
