"""The driver measures Winograd's algorithm on a layer's weights before it relies on it."""

import pytest
import torch
from safetensors.torch import save_file

from bench.compiler import CompileError
from bench.library import read_manifest
from guarded import run_guarded
from harness import assert_agree, compile_text

MODEL = "model layer(x: f32[1, 64, 26, 26]) { x |> conv: conv2d(64, kernel=3, bias=false) }\n"
# The results fit f32, but the larger numbers between Winograd's transforms do not.
HUGE = 1e36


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


def test_ill_conditioned_weights_fall_back_to_the_direct_algorithm(tmp_path):
    assert not run_layer(HUGE, tmp_path)


def test_asking_for_winograd_with_ill_conditioned_weights_is_an_error(tmp_path):
    message = r"model.pnt:2:\d+: error: with these weights, .* not accurate enough for 'conv'"
    with pytest.raises(CompileError, match=message):
        run_layer(HUGE, tmp_path, 'schedule cpu { "conv": algorithm(winograd=6) }')


def test_single_tile_with_many_channels(tmp_path):
    torch.manual_seed(0)
    x, weight = torch.rand(1, 256, 6, 6), torch.randn(256, 256, 3, 3)
    save_file({"conv.weight": weight}, tmp_path / "weights.safetensors")
    text = MODEL.replace("64", "256").replace("26", "6")
    text += 'schedule cpu { "conv": algorithm(winograd=4) }'
    library = compile_text(text, "native", tmp_path, "--weights", tmp_path / "weights.safetensors")
    [outputs] = run_guarded(library, [[x.numpy()]])
    assert_agree(outputs, [torch.conv2d(x.double(), weight.double()).numpy()])
