"""The driver measures Winograd's algorithm on a layer's weights before it relies on it."""

import pytest
import torch
from safetensors.torch import save_file

from bench.library import read_manifest
from guarded import run_guarded
from harness import assert_agree, compile_text

MODEL = "model layer(x: f32[1, 64, 26, 26]) { x |> conv: conv2d(64, kernel=3, bias=false) }\n"


def run_layer(scale, directory, schedule=""):
    """Holds the layer to the contract, and returns whether its filter was transformed."""
    torch.manual_seed(0)
    x, weight = torch.rand(1, 64, 26, 26), scale * torch.randn(64, 64, 3, 3)
    checkpoint = directory / "weights.safetensors"
    save_file({"conv.weight": weight}, checkpoint)
    library = compile_text(MODEL + schedule, "native", directory, "--weights", checkpoint)
    [outputs] = run_guarded(library, [[x.numpy()]])
    assert_agree(outputs, [torch.conv2d(x.double(), weight.double()).numpy()])
    return read_manifest(library)["weights_bytes"] > 1.5 * weight.nbytes


@pytest.mark.parametrize("scale", [1, 0])
def test_ordinary_weights_keep_winograd(scale, tmp_path):
    assert run_layer(scale, tmp_path)
