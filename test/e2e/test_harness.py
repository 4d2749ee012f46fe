"""The checks that the other tests rest on must be able to fail."""

import ctypes
import math

import numpy as np
import pytest

from bench.accuracy import relative_error
from guarded import ChildError, guard, in_child
from random_graph import random_graph


@pytest.mark.parametrize(("edge", "offset"), [("start", -1), ("end", 20)])
def test_guard_page_catches_a_read_one_byte_outside(edge, offset):
    array = guard(np.arange(5, dtype=np.float32), edge, writable=True)
    assert in_child(ctypes.string_at, array.ctypes.data, 20) == array.tobytes()
    with pytest.raises(ChildError, match="SIGSEGV"):
        in_child(ctypes.string_at, array.ctypes.data + offset, 1)


def test_inputs_cannot_be_written():
    array = guard(np.zeros(5, np.float32), "end", writable=False)
    with pytest.raises(ChildError, match="SIGSEGV"):
        in_child(array.fill, 1)


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        ([1.5, -4.0], [1.0, -4.0], 0.125),
        ([math.nan, 2.0], [math.nan, 2.0], 0),
        ([math.nan, 2.0], [1.0, 2.0], math.inf),
        ([0.0, 2.0], [math.nan, 2.0], math.inf),
        ([1e-9], [0.0], math.inf),
        ([[1.0]], [1.0], math.inf),
        ([100001], [100000], math.inf),
    ],
)
def test_relative_error(actual, expected, error):
    assert relative_error(np.array(actual), np.array(expected)) == error


def test_a_seed_always_gives_the_same_graph():
    first, second = random_graph(3), random_graph(3)
    assert first.text == second.text != random_graph(4).text
    np.testing.assert_equal(first.expected(), second.expected())
