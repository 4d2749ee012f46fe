"""Calls a library that pantile wrote, through its C interface."""

import ctypes
import functools
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from bench.accuracy import Array

DTYPES = {"f32": np.float32, "i32": np.int32, "i64": np.int64, "bool": np.bool_}


class StatusError(Exception):
    """The library returned a status other than OK."""


class Options(ctypes.Structure):
    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("threads", ctypes.c_int),
        ("parallel_for", ctypes.c_void_p),
        ("parallel_for_context", ctypes.c_void_p),
        ("weights_path", ctypes.c_char_p),
    )


def read_manifest(directory: Path) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads((directory / "manifest.json").read_text())
    return manifest


class Model:
    """One instance of the model in `directory`. Zero `threads` means every usable core."""

    def __init__(self, directory: Path, threads: int = 0, weights: Path | None = None) -> None:
        self.manifest = read_manifest(directory)
        self._library = ctypes.CDLL(f"{directory.absolute()}/lib{self.manifest['name']}.so")
        self._handle = ctypes.c_void_p()
        options = Options(ctypes.sizeof(Options), threads, weights_path=weights and bytes(weights))
        self.check(self._function("create")(ctypes.byref(options), ctypes.byref(self._handle)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._function("destroy")(self._handle)
        # The weights are in the library, so it is too large to leave loaded.
        ctypes.CDLL(None).dlclose(ctypes.c_void_p(self._library._handle))

    def _function(self, suffix: str) -> Any:
        return self._library[f"{self.manifest['name']}_{suffix}"]

    def check(self, status: int) -> None:
        if status != 0:
            describe = self._function("status_message")
            describe.restype = ctypes.c_char_p
            raise StatusError(describe(status).decode())

    def find_sizes(self, inputs: Sequence[Array]) -> list[int]:
        """Checks `inputs` against the signature, and returns the dynamic sizes that they have."""
        sizes: dict[int | str, int] = {}
        for array, declared in zip(inputs, self.manifest["inputs"], strict=True):
            shape = tuple(
                sizes.setdefault(size, actual) if isinstance(size, str) else size
                for size, actual in zip(declared["shape"], array.shape, strict=True)
            )
            dense = array.flags.c_contiguous
            if not dense or shape != array.shape or array.dtype != DTYPES[declared["type"]]:
                raise ValueError(f"expected a dense {declared}, got {array.dtype}{array.shape}")
        return [sizes[size["name"]] for size in self.manifest["sizes"]]

    def allocate_outputs(self, sizes: Sequence[int]) -> list[Array]:
        outputs: list[Array] = []
        for index, declared in enumerate(self.manifest["outputs"]):
            shape = (ctypes.c_int64 * len(declared["shape"]))()
            self._function("output_shape")(index, *map(ctypes.c_int64, sizes), shape)
            outputs.append(np.empty(list(shape), DTYPES[declared["type"]]))
        return outputs

    def bind(self, buffers: Sequence[Array], sizes: Sequence[int]) -> Callable[[], int]:
        """Returns a call that runs the model and gives its status.

        `buffers` holds the inputs and then the outputs, and must outlive the call.
        """
        pointers = (ctypes.c_void_p * len(buffers))(*(array.ctypes.data for array in buffers))
        packed_sizes = (ctypes.c_int64 * len(sizes))(*sizes)
        return functools.partial(self._function("run_packed"), self._handle, pointers, packed_sizes)

    def run(self, *inputs: Array) -> list[Array]:
        sizes = self.find_sizes(inputs)
        outputs = self.allocate_outputs(sizes)
        self.check(self.bind([*inputs, *outputs], sizes)())
        return outputs

    def reset(self) -> None:
        self._function("reset")(self._handle)
