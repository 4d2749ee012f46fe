"""sin, cos and % keep their accuracy over the whole range of f32."""

import numpy as np
import pytest

from guarded import run_guarded
from harness import compile_text, modes

COUNT = 20_000
SPECIAL = np.array([0, 1e-45, 1, -1, 3, 3.4e38, np.inf, -np.inf, np.nan], np.float32)


@pytest.mark.parametrize("mode", modes("O0", "native", "avx2"))
def test_every_exponent(mode, tmp_path):
    x, y = np.random.default_rng(0).integers(0, 2**32, (2, COUNT), np.uint32).view(np.float32)
    x[: SPECIAL.size**2], y[: SPECIAL.size**2] = np.reshape(np.meshgrid(SPECIAL, SPECIAL), (2, -1))
    text = f"model m(x: f32[{COUNT}], y: f32[{COUNT}]) {{ sin(x), cos(x), x % y }}"
    [[sine, cosine, remainder]] = run_guarded(compile_text(text, mode, tmp_path), [[x, y]])
    with np.errstate(invalid="ignore"):
        # The reduced angle is an f32 up to pi, whose last bit is 2.4e-7.
        np.testing.assert_allclose(sine, np.sin(x.astype(np.float64)), rtol=0, atol=5e-7)
        np.testing.assert_allclose(cosine, np.cos(x.astype(np.float64)), rtol=0, atol=5e-7)
        np.testing.assert_array_equal(remainder, x % y)
