"""Winograd's algorithm in each form, and its measurement on a layer's weights."""

import random

import pytest
import torch
from safetensors.torch import save_file

from bench.compiler import CompileError
from bench.library import read_manifest
from guarded import run_guarded
from harness import assert_agree, compile_text, modes

MODEL = "model layer(x: f32[1, 64, 26, 26]) { x |> conv: conv2d(64, kernel=3, bias=false) }\n"
# The results fit f32, but the larger numbers between Winograd's transforms do not.
HUGE = 1e36


def run_layer(scale, directory, schedule="", *options):
    """Holds the layer to the contract, and returns whether its filter was transformed."""
    torch.manual_seed(0)
    x, weight = torch.rand(1, 64, 26, 26), scale * torch.randn(64, 64, 3, 3)
    checkpoint = directory / "weights.safetensors"
    save_file({"conv.weight": weight}, checkpoint)
    library = compile_text(MODEL + schedule, "native", directory, "--weights", checkpoint, *options)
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


def test_external_weights_that_would_change_the_code_get_a_schedule(tmp_path):
    with pytest.raises(CompileError, match="external weights must not change the code") as error:
        run_layer(HUGE, tmp_path, "", "--external-weights")
    schedule = str(error.value).partition("--schedule:\n")[2]
    options = "--weights", tmp_path / "weights.safetensors", "--external-weights"
    library = compile_text(MODEL + schedule, "native", tmp_path, *options)
    assert not any("winograd" in step["schedule"] for step in read_manifest(library)["steps"])


def test_single_tile_with_many_channels(tmp_path):
    torch.manual_seed(0)
    x, weight = torch.rand(1, 256, 6, 6), torch.randn(256, 256, 3, 3)
    save_file({"conv.weight": weight}, tmp_path / "weights.safetensors")
    text = MODEL.replace("64", "256").replace("26", "6")
    text += 'schedule cpu { "conv": algorithm(winograd=4) }'
    library = compile_text(text, "native", tmp_path, "--weights", tmp_path / "weights.safetensors")
    [outputs] = run_guarded(library, [[x.numpy()]])
    assert_agree(outputs, [torch.conv2d(x.double(), weight.double()).numpy()])


def check_convolution(directory, mode, shape, filter_shape, schedule="", declared=None, **options):
    """Holds a convolution to the contract, and requires that it is Winograd's."""
    torch.manual_seed(0)
    x, weight = torch.randn(shape), torch.randn(filter_shape)
    checkpoint = directory / "weights.safetensors"
    save_file({"conv.weight": weight}, checkpoint)
    function = f"conv{len(shape) - 2}d"
    arguments = "".join(f", {name}={value}" for name, value in options.items())
    layer = f"{function}({filter_shape[0]}, kernel={filter_shape[2:]}{arguments}, bias=false)"
    text = f"model layer(x: f32{declared or shape}) {{ x |> conv: {layer} }}\n{schedule}"
    library = compile_text(text, mode, directory, "--weights", checkpoint)
    assert any("winograd" in step["schedule"] for step in read_manifest(library)["steps"])
    [outputs] = run_guarded(library, [[x.numpy()]])
    expected = getattr(torch, function)(x.double(), weight.double(), **options)
    assert_agree(outputs, [expected.numpy()])


@pytest.mark.parametrize("seed", range(16))
def test_random_strides_and_groups(seed, tmp_path):
    draw = random.Random(seed)
    stride = [draw.randint(1, 3), draw.randint(1, 3)]
    taps = [draw.randint(1, 7), draw.randint(stride[1] + 1, 7)]
    groups, inputs, outputs = draw.choice([1, 1, 3]), draw.randint(1, 20), draw.choice([4, 7, 16])
    shape = [draw.randint(1, 2), groups * inputs, draw.randint(7, 30), draw.randint(7, 30)]
    check_convolution(
        tmp_path,
        "native",
        shape,
        [groups * outputs, inputs, *taps],
        f'schedule cpu {{ "conv": algorithm({draw.choice(["winograd", "winograd=2"])}) }}',
        declared=f"[N <= 2, {shape[1]}, {shape[2]}, W <= 30]" if seed % 4 == 0 else None,
        stride=stride,
        padding=[draw.randint(0, 3), 3 if seed % 4 == 0 else draw.randint(0, 3)],
        groups=groups,
    )


@pytest.mark.parametrize("mode", modes("native", "avx2"))
@pytest.mark.parametrize(
    ("shape", "filter_shape", "options"),
    [
        ([1, 3, 97, 110], [64, 3, 7, 7], {"stride": 2, "padding": 3}),
        ([2, 128, 301], [128, 128, 3], {"stride": 2}),
        ([1, 96, 28, 28], [96, 16, 3, 3], {"padding": 1, "groups": 6}),
        ([1, 200, 11, 9], [272, 200, 3, 3], {"padding": 1}),
    ],
    ids=["few channels", "one dimension", "groups", "few tiles"],
)
def test_forms_that_the_planner_chooses(shape, filter_shape, options, mode, tmp_path):
    check_convolution(tmp_path, mode, shape, filter_shape, **options)
