"""Compiles a model for the inputs that it is given.

An ONNX model may leave sizes open, or take them as inputs. Each combination of those that is used
gets code of its own.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from pantile import _core
from pantile.arrays import Array
from pantile.errors import CompileError, InputError, SpecializationError
from pantile.ports import Port, Signature
from pantile.recipe import Recipe

# The shape of each open input, and the bytes of each that decides a shape.
Key: TypeAlias = tuple[tuple[str, tuple[int, ...], bytes | None], ...]


@dataclass(frozen=True)
class Variant:
    executable: _core.Executable
    # The inputs that the code takes. It has the values of the others built in.
    names: tuple[str, ...]


class Specializer:
    """Keeps the variants that were used last. Threads may share it."""

    def __init__(self, recipe: Recipe, error: SpecializationError) -> None:
        self.signature = Signature.from_lists(error.inputs, error.outputs)
        self._recipe = recipe
        self._open = frozenset(error.shapes)
        self._deciding = frozenset(error.values)
        # The one that was used last is last.
        self._variants: dict[Key, Variant] = {}
        self._add_locks()

    def _add_locks(self) -> None:
        self._lock = threading.Lock()
        # Calls that have their code need not wait for this one.
        self._compiling = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            images = {key: (v.executable.image, v.names) for key, v in self._variants.items()}
        return {**vars(self), "_variants": images, "_lock": None, "_compiling": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._add_locks()
        self._variants = {
            key: Variant(_core.link(image[0], image[1], image[2], self._recipe.threads), names)
            for key, (image, names) in state["_variants"].items()
            if image
        }

    def find(self, arrays: Mapping[str, Array]) -> Variant:
        if variant := self._look_up(arrays):
            return variant
        with self._compiling:
            return self._look_up(arrays) or self._compile(arrays)

    def _get_key(self, arrays: Mapping[str, Array]) -> Key:
        deciding = self._deciding
        for port in self.signature.inputs:
            if port.name in self._open or port.name in deciding:
                _check(port, arrays[port.name])
        return tuple(
            (name, array.shape, array.tobytes() if name in deciding else None)
            for name, array in arrays.items()
            if name in self._open or name in deciding
        )

    def _look_up(self, arrays: Mapping[str, Array]) -> Variant | None:
        key = self._get_key(arrays)
        with self._lock:
            if variant := self._variants.pop(key, None):
                self._variants[key] = variant
        return variant

    def _compile(self, arrays: Mapping[str, Array]) -> Variant:
        shapes = {name: arrays[name].shape for name in self._open}
        while True:
            key = self._get_key(arrays)
            constants = {name: arrays[name] for name in self._deciding}
            try:
                executable = self._recipe.load(shapes, constants)
                break
            except SpecializationError as error:
                if self._deciding.issuperset(error.values):
                    raise CompileError(error.message) from None
                self._deciding |= set(error.values)
        variant = Variant(executable, tuple(name for name in arrays if name not in constants))
        with self._lock:
            self._variants[key] = variant
            if len(self._variants) > self._recipe.cache_size:
                del self._variants[next(iter(self._variants))]
        return variant


def _check(port: Port, array: Array) -> None:
    """Refuses what the model does not declare, before any time goes into compiling for it."""
    if (port.dtype is None or array.dtype == port.dtype) and (
        port.shape is None
        or (
            len(port.shape) == array.ndim
            and all(
                isinstance(a, str) or a == b for a, b in zip(port.shape, array.shape, strict=True)
            )
        )
    ):
        return
    shape = "" if port.shape is None else f" {list(port.shape)}"
    raise InputError(
        f"input '{port.name}' must be {port.dtype}{shape}, got {array.dtype} {list(array.shape)}"
    )
