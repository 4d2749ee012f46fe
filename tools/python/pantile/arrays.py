"""Turns what callers pass into arrays that compiled code can read."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pantile import _core
from pantile.errors import InputError

Array: TypeAlias = NDArray[Any]


def to_array(value: Any, name: str, dtype: np.dtype[Any] | None = None) -> Array:
    """Returns a dense array, which shares the memory of `value` if that is dense too.

    Python's numbers and lists have no element type of their own, and take `dtype`.
    """
    if isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
    elif hasattr(value, "__dlpack__"):
        array = _from_dlpack(value, name)
    elif hasattr(value, "__array__") or dtype is None:
        array = np.asarray(value)
    else:
        array = _from_numbers(value, name, dtype)
    return np.require(array, array.dtype.newbyteorder("="), ["C", "ALIGNED"])


def _from_dlpack(value: Any, name: str) -> Array:
    # PyTorch shares no tensor that is part of a gradient's graph.
    array = _core.from_dlpack(value.detach() if hasattr(value, "detach") else value)
    if array is None:
        raise InputError(
            f"{name} must be a dense tensor in main memory, of an element type that pantile "
            f"supports, got {getattr(value, 'dtype', '?')} on {getattr(value, 'device', '?')}"
        )
    return array


def _from_numbers(value: Any, name: str, dtype: np.dtype[Any]) -> Array:
    try:
        found = np.asarray(value)
        allowed = {"b": "b", "i": "biu", "u": "biu"}.get(dtype.kind, "biuf")
        if found.size == 0 or found.dtype.kind in allowed:
            return np.asarray(value, dtype)
    except (OverflowError, ValueError) as error:
        raise InputError(f"{name} must hold {dtype}: {error}") from None
    raise InputError(f"{name} must hold {dtype}, got a {type(value).__name__} of {found.dtype}")
