"""The accuracy contract."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# The largest error that f32 results may have, as a share of their largest value.
TOLERANCE = 1e-4


def relative_error(actual: Array, expected: Array) -> float:
    """Returns the largest error as a share of the largest finite value expected.

    Shapes, integers, NaNs and infinities must match exactly, or the error is infinite.
    """
    if actual.shape != expected.shape:
        return np.inf
    if expected.dtype.kind != "f":
        return 0.0 if np.array_equal(actual, expected) else np.inf
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    error = float(np.abs(actual[finite] - expected[finite]).max(initial=0))
    scale = float(np.abs(expected[finite]).max(initial=0))
    if error == 0:
        return 0.0
    return error / scale if scale > 0 and np.isfinite(error) else np.inf
