"""A large matrix after a ReLU is read only where the input is not zero."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from bench.paths import PANTILE
from guarded import run_guarded
from harness import MODES, assert_agree, compile_text, modes, output_of

MODEL = "model layer(x: f32[1, 1001]) { x |> relu |> fc: linear(1000, bias=false) }"


@pytest.mark.parametrize("mode", modes("native", "avx2"))
def test_any_share_of_zeros(mode, tmp_path):
    generator = np.random.default_rng(0)
    weight = generator.standard_normal((1000, 1001), np.float32)
    save_file({"fc.weight": weight}, tmp_path / "weights.safetensors")
    library = compile_text(MODEL, mode, tmp_path, "--weights", tmp_path / "weights.safetensors")
    plan = output_of(PANTILE, "compile", tmp_path / "model.pnt", *MODES[mode], "--emit", "layout")
    assert "sparse = true" in plan

    x = generator.standard_normal((1, 1001), np.float32)
    last = np.float32(np.arange(1001) == 1000)[None]
    feeds = [x, abs(x), last, -abs(x), np.where(last, np.float32("nan"), x)]
    *finite, [of_zeros], [of_nan] = run_guarded(library, [[feed] for feed in feeds])
    for outputs, feed in zip(finite, feeds, strict=False):
        assert_agree(outputs, [np.maximum(feed, 0).astype(np.float64) @ weight.T])
    assert not of_zeros.any()
    assert np.isnan(of_nan).all()
