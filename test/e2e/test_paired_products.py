"""Winograd's inner product adds inputs to weights, so their scales must not matter."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from bench.paths import PANTILE
from guarded import run_guarded
from harness import HOST_FLAGS, assert_agree, compile_text, output_of

MODEL = "model layer(x: f32[40, SIZE]) { x |> fc: linear(144, bias=false) }"
ZEN = ("--cpu", "znver4")
pytestmark = pytest.mark.skipif(not {"avx512_bf16", "sse4a"} <= HOST_FLAGS, reason="needs Zen 4")


@pytest.mark.parametrize("scaled", ["nothing", "rows", "features", "outputs", "zeros"])
@pytest.mark.parametrize("size", [256, 192, 77])
def test_each_row_and_column_keeps_its_accuracy(scaled, size, tmp_path):
    generator = np.random.default_rng(0)
    x, weight = generator.standard_normal((40, size)), generator.standard_normal((144, size))
    scales = 10 ** generator.uniform(-6, 6, 256)
    if scaled == "rows":
        x *= scales[:40, None]
    if scaled == "features":
        x, weight = x * scales[:size], weight / scales[:size]
    if scaled == "outputs":
        weight *= scales[:144, None]
    if scaled == "zeros":
        x[3], weight[5], weight[:, 7] = 0, 0, 0
    x, weight = x.astype(np.float32), weight.astype(np.float32)
    save_file({"fc.weight": weight}, tmp_path / "weights.safetensors")
    library = compile_text(
        MODEL.replace("SIZE", str(size)),
        "native",
        tmp_path,
        "--weights",
        tmp_path / "weights.safetensors",
        *ZEN,
    )
    assert "nn.matmul" not in output_of(
        PANTILE, "compile", tmp_path / "model.pnt", *ZEN, "--emit", "layout"
    )

    [[y]] = run_guarded(library, [[x]])
    expected = x.astype(np.float64) @ weight.T.astype(np.float64)
    parts = (y.T, expected.T) if scaled == "outputs" else (y, expected)
    assert_agree(*map(list, parts))
