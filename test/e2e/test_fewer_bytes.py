"""Skipped rows, narrow weights and shared buffers save traffic, and change no result."""

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from bench.library import read_manifest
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


@pytest.mark.parametrize("mode", modes("native", "avx2"))
@pytest.mark.parametrize(
    ("dtype", "odd_one", "is_narrow"),
    [
        (torch.bfloat16, 2**100, True),
        (torch.float16, 3 * 2**-24, True),
        (torch.bfloat16, 1 + 2**-23, False),
        (torch.float16, 3 * 2**-25, False),
        (torch.float16, 2**16, False),
    ],
)
def test_weights_stay_narrow_only_if_all_are_exact(dtype, odd_one, is_narrow, mode, tmp_path):
    torch.manual_seed(0)
    weight = torch.randn(1000, 1001).to(dtype).float().numpy()
    weight[-1, -1] = odd_one
    save_file({"fc.weight": weight}, tmp_path / "weights.safetensors")
    library = compile_text(MODEL, mode, tmp_path, "--weights", tmp_path / "weights.safetensors")
    assert (read_manifest(library)["weights_bytes"] < 0.6 * weight.nbytes) == is_narrow
    [[last_column]] = run_guarded(library, [[np.float32(np.arange(1001) == 1000)[None]]])
    np.testing.assert_array_equal(last_column[0], weight[:, -1])


DENSE_BLOCK = """
model block(x: f32[2, 24, 9, 9]) -> (two, four) {
  a = x |> a: conv2d(20, kernel=3, padding=1)
  two = concat([x, a], 1)
  b = relu(two) |> b: conv2d(16, kernel=1)
  c = concat([x, a, b], 1) |> c: conv2d(5, kernel=3, padding=1)
  (two, concat([x, a, b, c], 1))
}
"""


def test_concatenations_that_grow(tmp_path):
    x = np.random.default_rng(0).standard_normal((2, 24, 9, 9), np.float32)
    [plain], [optimised] = (
        run_guarded(compile_text(DENSE_BLOCK, mode, tmp_path, "--weights", "random"), [[x]])
        for mode in ("O0", "native")
    )
    assert "in_place" in output_of(PANTILE, "compile", tmp_path / "model.pnt", "--emit", "layout")
    assert_agree(optimised, plain)


LONG_REDUCTIONS = """
model layers(x: f32[70, 4099], image: f32[1, 333, 15, 13]) -> (product, window) {
  (x |> fc: linear(203), image |> conv: conv2d(90, kernel=3, dilation=2))
}
"""


@pytest.mark.parametrize("mode", modes("native", "avx2"))
def test_reductions_that_are_cut_to_fit_the_cache(mode, tmp_path):
    generator = np.random.default_rng(0)
    feed = [generator.standard_normal(s, np.float32) for s in [(70, 4099), (1, 333, 15, 13)]]
    [plain], [optimised] = (
        run_guarded(
            compile_text(LONG_REDUCTIONS, each, tmp_path, "--weights", "random"), [feed], [2]
        )
        for each in ("O0", mode)
    )
    steps = read_manifest(tmp_path / "out")["steps"]
    assert any("loops(" in step["schedule"] for step in steps)
    assert_agree(optimised, plain)
