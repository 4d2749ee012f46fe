"""Reshapes that merge and split several dynamic sizes, in any order."""

import numpy as np
import pytest

from guarded import run_guarded
from harness import assert_agree, compile_text, modes

RESULTS = {
    "flatten(x, 0)": lambda x: x.ravel(),
    "reshape(x, [W, H, 3, N])": lambda x: x.reshape(x.shape[::-1]),
    "reshape(permute(x, [0, 2, 3, 1]), [-1, 3])": lambda x: np.moveaxis(x, 1, -1).reshape(-1, 3),
    "flatten(pad(x, [1, 1]))": lambda x: np.pad(x, [(0, 0)] * 3 + [(1, 1)]).reshape(len(x), -1),
    "reshape(flatten(x, 0), [N, -1, W])": lambda x: x.reshape(len(x), -1, x.shape[-1]),
}


@pytest.mark.parametrize("mode", modes("O0", "native"))
def test_reshapes_agree_with_numpy(mode, tmp_path):
    body = ", ".join(f"2 * {result}" for result in RESULTS)
    text = f"model m(x: f32[N <= 4, 3, H <= 5, W <= 19]) {{ {body} }}"
    draw = np.random.default_rng(0).standard_normal
    feeds = [[draw(shape, np.float32)] for shape in [(4, 3, 5, 19), (1, 3, 1, 1), (3, 3, 2, 7)]]
    results = run_guarded(compile_text(text, mode, tmp_path), feeds)
    for outputs, [x] in zip(results, feeds, strict=True):
        assert_agree(outputs, [2 * function(x) for function in RESULTS.values()], list(RESULTS))
