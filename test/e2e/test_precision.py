"""Reduced precision, against `-O0`, against NumPy and against f32."""

import re

import numpy as np
import pytest
from safetensors.numpy import save_file

from bench.library import Model, read_manifest
from bench.paths import EXAMPLES
from harness import HOST_FLAGS, assert_agree, compile_text, modes, pantile

# Sizes that no tile or group of terms divides, signed and unsigned activations, padding with a
# zero point, and each op that works on codes.
CNN = """
model cnn(image: f32[N <= 3, 3, 19, 21]) -> (logits: f32[N, 7], features: f32[N, 40, 5, 6]) {
  x = image |> stem: conv2d(22, kernel=5, stride=2, padding=2) |> bn: batch_norm |> relu
  x = x |> max_pool2d(3, stride=1, padding=1)
  y = x |> expand: conv2d(64, kernel=1) |> relu6
    |> depthwise: conv2d(64, kernel=3, padding=1, groups=64)
    |> grouped: conv2d(64, kernel=3, padding=2, dilation=2, groups=2) |> relu
    |> project: conv2d(22, kernel=1)
  x = x + y
  x = relu((x |> main: conv2d(40, kernel=3, stride=2, padding=1))
           + (x |> side: conv2d(40, kernel=1, stride=2)))
  z = concat([x |> left: conv2d(2, kernel=1), x |> right: conv2d(67, kernel=1)], axis=1)
  z = z |> last: conv2d(70, kernel=1) |> relu |> avg_pool2d(2) |> mean(axes=[2, 3])
  z |> fc: linear(7), x |> head: conv2d(40, kernel=1)
}
"""
MLP = """
model mlp(x: f32[N <= 13, 96]) -> y: f32[N, 5] {
  x |> fc1: linear(160) |> relu |> fc2: linear(77) |> relu |> fc3: linear(5)
}
"""
LINEAR = "model one(x: f32[N <= 9, {0}]) {{ x |> fc: linear({1}) }}"


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def run(text, inputs, directory, *options, mode="native", weights=None):
    directory = directory / f"run{len(list(directory.iterdir()))}"
    directory.mkdir()
    source = "random"
    if weights:
        save_file(weights, source := directory / "weights.safetensors")
    with Model(compile_text(text, mode, directory, "--weights", source, *options)) as model:
        return model.run(*inputs)


def calibrated(samples, directory):
    np.save(directory / "samples.npy", samples)
    return "--precision", "int8", "--calibrate", directory / "samples.npy"


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    """The options, an input, and what f32 and int8 at `-O0` give for it."""
    directory = tmp_path_factory.mktemp("cnn")
    options = calibrated(normal(20, 3, 19, 21), directory)
    inputs = [normal(2, 3, 19, 21, seed=1)]
    exact = run(CNN, inputs, directory)
    return options, inputs, exact, run(CNN, inputs, directory, *options, mode="O0")


def test_int8_is_close_to_f32(cnn):
    _, _, exact, rounded = cnn
    # Each of a dozen roundings to 8 bits adds about 1%.
    assert all(1e-4 < distance(a, b) < 0.04 for a, b in zip(rounded, exact, strict=True))


@pytest.mark.parametrize("mode", modes("native", "avx512", "avx2"))
def test_int8_has_the_same_bits_on_every_cpu(cnn, mode, tmp_path):
    options, inputs, _, expected = cnn
    np.testing.assert_equal(run(CNN, inputs, tmp_path, *options, mode=mode), expected)


@pytest.mark.parametrize(("cpu", "flag"), [("alderlake", "avx_vnni"), ("x86-64-v2", "sse4_2")])
def test_int8_has_the_same_bits_with_other_dot_instructions(cnn, cpu, flag, tmp_path):
    if flag not in HOST_FLAGS:
        pytest.skip(f"this CPU lacks {flag}")
    options, inputs, _, expected = cnn
    np.testing.assert_equal(run(CNN, inputs, tmp_path, *options, "--cpu", cpu), expected)


@pytest.mark.parametrize("mode", modes("native", "avx2"))
@pytest.mark.parametrize("terms", [4099, 70_000])
def test_the_largest_sums_neither_saturate_nor_overflow(mode, terms, tmp_path):
    """Every code is at its limit. The longer sum would not fit 32 bits."""
    x = np.ones((2, terms), np.float32)
    weight = np.ones((17, terms), np.float32) * np.where(np.arange(17) % 2, 1, -1)[:, None]
    weights = {"fc.weight": weight.astype(np.float32), "fc.bias": np.zeros(17, np.float32)}
    options = calibrated(x, tmp_path)
    [y] = run(LINEAR.format(terms, 17), [x], tmp_path, *options, mode=mode, weights=weights)
    np.testing.assert_allclose(y, x @ weight.T, rtol=1e-3)


def test_int8_follows_its_formula(tmp_path):
    """The samples span -1 to 4.1 evenly, so the grid has a step of 0.02 and its zero at 50."""
    samples = np.tile(np.float32([-1, 4.1]), (4, 25))
    x = (np.random.default_rng(0).integers(-80, 250, (9, 50)) * 0.02 + 0.004).astype(np.float32)
    weight, bias = normal(21, 50), normal(21)
    weights = {"fc.weight": weight, "fc.bias": bias}
    [y] = run(LINEAR.format(50, 21), [x], tmp_path, *calibrated(samples, tmp_path), weights=weights)
    scales = np.abs(weight).max(axis=1, keepdims=True) / 127
    codes = np.clip(np.floor(x / 0.02 + 50.5), 0, 255)
    assert_agree([y], [(codes - 50) * 0.02 @ (np.round(weight / scales) * scales).T + bias])


@pytest.mark.parametrize("precision", ["calibrated", "int8", "int4", "bf16"])
def test_zero_and_constant_channels_are_kept(precision, tmp_path):
    weight, bias = normal(20, 64), normal(20)
    weight[0], weight[1], weight[:, 5] = 0, 0.5, 0
    x = np.full((3, 64), 2, np.float32)
    options = calibrated(x, tmp_path) if precision == "calibrated" else ("--precision", precision)
    weights = {"fc.weight": weight, "fc.bias": bias}
    [y] = run(LINEAR.format(64, 20), [x], tmp_path, *options, weights=weights)
    assert (y[:, 0] == bias[0]).all()
    np.testing.assert_allclose(y[:, 1], 63 + bias[1], rtol=0.02 if precision == "int4" else 2e-3)
    assert np.isfinite(y).all()


def test_samples_of_zeros_leave_the_bias(tmp_path):
    x, bias = np.zeros((3, 8), np.float32), normal(4)
    weights = {"fc.weight": normal(4, 8), "fc.bias": bias}
    [y] = run(LINEAR.format(8, 4), [x], tmp_path, *calibrated(x, tmp_path), weights=weights)
    assert (y == bias).all()


def test_joined_parts_of_unlike_size_share_no_scale(tmp_path):
    text = """model boxes(x: f32[N <= 4, 8, 6, 6]) -> (all: f32[N, 8, 6, 6], y: f32[N, 4, 6, 6]) {
      boxes = 600 * (x |> boxes: conv2d(4, kernel=1))
      scores = sigmoid(x |> scores: conv2d(4, kernel=1))
      joined = concat([boxes, scores], axis=1)
      joined, joined |> pick: conv2d(4, kernel=1, bias=false)
    }"""
    weights = {f"{name}.weight": normal(4, 8, 1, 1) / 3 for name in ("boxes", "scores")}
    weights |= {f"{name}.bias": normal(4) for name in ("boxes", "scores")}
    weights["pick.weight"] = np.eye(4, 8, 4, np.float32).reshape(4, 8, 1, 1)
    x = normal(4, 8, 6, 6)
    exact = run(text, [x], tmp_path, weights=weights)
    joined, picked = run(text, [x], tmp_path, *calibrated(x, tmp_path), weights=weights)
    assert distance(joined[:, :4], exact[0][:, :4]) < 0.02
    assert distance(joined[:, 4:], exact[0][:, 4:]) < 0.02
    assert distance(picked, exact[1]) < 0.02


@pytest.mark.parametrize(("precision", "limit"), [("int8", 0.015), ("int4", 0.2)])
def test_narrow_weights(precision, limit, tmp_path):
    """A uniform weight loses 1/254 at 8 bits and 1/16 at 4, in each of three layers."""
    inputs = [normal(13, 96)]
    oracle = run(MLP, inputs, tmp_path, "--precision", precision, mode="O0")
    assert 1e-4 < distance(oracle[0], run(MLP, inputs, tmp_path)[0]) < limit
    for mode in ["native", *(["avx2"] if "avx2" in HOST_FLAGS else [])]:
        assert_agree(run(MLP, inputs, tmp_path, "--precision", precision, mode=mode), oracle)


def to_bf16(x):
    bits = x.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


@pytest.mark.parametrize("mode", modes("O0", "native", "avx2"))
def test_bf16_sums_in_f32(mode, tmp_path):
    """The input needs no rounding, so it makes no difference whether a CPU rounds it."""
    x, weight, bias = to_bf16(normal(9, 301)), normal(70, 301, seed=1), normal(70)
    weights = {"fc.weight": weight, "fc.bias": bias}
    y = run(
        LINEAR.format(301, 70), [x], tmp_path, "--precision", "bf16", mode=mode, weights=weights
    )
    assert_agree(y, [x.astype(np.float64) @ to_bf16(weight).T + bias])


def test_bf16_convolutions_are_close_to_f32(cnn, tmp_path):
    _, inputs, exact, _ = cnn
    for rounded, expected in zip(
        run(CNN, inputs, tmp_path, "--precision", "bf16"), exact, strict=True
    ):
        assert 1e-6 < distance(rounded, expected) < 0.01


@pytest.mark.skipif("avx512_bf16" not in HOST_FLAGS, reason="this CPU lacks avx512_bf16")
def test_winograds_products_in_bf16_round_little_more_than_direct_ones(tmp_path):
    text = "model m(x: f32[1, 254, 13, 14]) { x |> conv: conv2d(250, kernel=3, padding=1) }"
    (source := tmp_path / "model.pnt").write_text(text)
    assert (
        "kernel.winograd_input"
        in pantile("compile", source, "--precision", "bf16", "--emit", "layout").stdout
    )
    inputs = [np.abs(normal(1, 254, 13, 14))]
    [exact] = run(text, inputs, tmp_path)
    [direct] = run(text, inputs, tmp_path, "--precision", "bf16", mode="O0")
    [planned] = run(text, inputs, tmp_path, "--precision", "bf16")
    assert distance(direct, exact) / 2 < distance(planned, exact) < 3 * distance(direct, exact)


def test_a_library_asks_only_for_the_instructions_that_it_uses(tmp_path):
    def needs(*options):
        options = ("--weights", "random", "--cpu", "znver4", *options)
        return read_manifest(compile_text(MLP, "native", tmp_path, *options))["target"]["cpu"]

    assert needs() == "x86-64-v4"
    assert needs("--precision", "bf16") == "x86-64-v4+avx512bf16"
    assert needs(*calibrated(normal(5, 96), tmp_path)) == "x86-64-v4+avx512vnni"


def report(text, directory, *options):
    (source := directory / "model.pnt").write_text(text)
    result = pantile("compile", source, "--weights", "random", "-o", directory / "out", *options)
    assert result.returncode == 0, result.stderr
    return {
        name: float(share) / 100 for share, name in re.findall(r"([\d.]+)%  (.*)", result.stdout)
    }


def test_the_report_gives_the_error_that_a_run_has(tmp_path):
    x = normal(13, 96)
    errors = report(MLP, tmp_path, *calibrated(x, tmp_path))
    assert list(errors) == ["fc1", "fc2", "fc3", "output 'y'"]
    with Model(tmp_path / "out") as model:
        measured = distance(model.run(x)[0], run(MLP, [x], tmp_path)[0])
    assert errors["output 'y'"] == pytest.approx(measured, abs=1e-5)


def test_a_schedule_keeps_layers_more_precise(tmp_path):
    options = calibrated(normal(13, 96), tmp_path)
    rounded = report(MLP, tmp_path, *options)
    kept = report(
        MLP + 'schedule cpu { "fc1": precision(f32)\n"fc2": precision(bf16) }', tmp_path, *options
    )
    assert "fc1" not in kept
    assert kept["fc2"] < rounded["fc2"] / 1.5
    assert kept["output 'y'"] < rounded["output 'y'"]


def test_a_model_with_state_calibrates_from_an_empty_state(tmp_path):
    text = """model decoder(x: f32[T <= 8, 32]) -> y: f32[32] {
      state keys: f32[<= 8, 32]
      keys = append(keys, x |> key: linear(32))
      attention(x |> query: linear(32), keys, keys, causal=true)[-1] |> out: linear(32)
    }"""
    errors = report(text, tmp_path, *calibrated(normal(5, 7, 32), tmp_path))
    assert set(errors) == {"key", "query", "out", "output 'y'"}
    assert all(0 < error < 0.03 for error in errors.values())


def test_a_folder_of_images_calibrates(tmp_path):
    (folder := tmp_path / "images").mkdir()
    (folder / "notes.txt").write_text("not an image")
    (folder / "digit.PNG").write_bytes((EXAMPLES / "digit.png").read_bytes())
    options = ("--precision", "int8", "--calibrate", f"image={folder}", "--mean", "0.5")
    errors = report((EXAMPLES / "lenet.pnt").read_text(), tmp_path, *options)
    assert 0 < errors["output 'logits'"] < 0.03


def spoilt(value):
    samples = normal(30, 96)
    samples[27, 3] = value
    return samples


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (normal(4, 95), "input 'x' is f32[N, 96], so its samples must be stacked"),
        (normal(96), "got f32[96]"),
        (normal(2, 14, 96), "got f32[2, 14, 96]"),
        (normal(0, 96), "there are no samples in f32[0, 96]"),
        (spoilt(np.nan), "sample 2 holds NaN"),
        (spoilt(np.inf), "sample 2 holds an infinity"),
        (np.full((2, 96), 3e38, np.float32), "is not finite for calibration sample 0"),
        (None, "there are no PNG or JPEG files in the folder"),
    ],
)
def test_bad_samples_are_refused(samples, message, tmp_path):
    (source := tmp_path / "model.pnt").write_text(MLP.replace("x |> fc1", "x * 8 |> fc1"))
    options = ("--precision", "int8", "--calibrate", tmp_path)
    if samples is not None:
        options = calibrated(samples, tmp_path)
    result = pantile("compile", source, "--weights", "random", "-o", tmp_path / "out", *options)
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr
    assert not list(tmp_path.glob("out/*"))


def test_each_input_needs_as_many_samples(tmp_path):
    (source := tmp_path / "model.pnt").write_text(
        "model m(a: f32[4], b: f32[4]) { a + b |> fc: linear(2) }"
    )
    for name, count in ("a", 3), ("b", 2):
        np.save(tmp_path / f"{name}.npy", normal(count, 4))
    command = (
        "compile",
        source,
        "--weights",
        "random",
        "-o",
        tmp_path / "out",
        "--calibrate",
        tmp_path / "a.npy",
    )
    assert "--calibrate needs a --precision other than f32" in pantile(*command).stderr
    command += ("--precision", "int8")
    assert "input 'b' is missing; pass --calibrate b=FILE" in pantile(*command).stderr
    assert (
        "b.npy' has 2 samples, but" in pantile(*command, "--calibrate", tmp_path / "b.npy").stderr
    )


@pytest.mark.skipif("avx512_bf16" not in HOST_FLAGS, reason="this CPU lacks avx512_bf16")
@pytest.mark.parametrize(
    ("queries", "keys", "size", "causal"),
    [(70, 401, 64, "false"), (259, 259, 33, "true"), (9, 1, 1, "false"), (5, 7, 8, "true")],
)
def test_attention_multiplies_in_bf16(queries, keys, size, causal, tmp_path):
    first, later, rows = ("T <= 300", "T", "T") if queries == keys else (keys, keys, queries)
    ports = f"k: f32[2, {first}, {size}], v: f32[2, {later}, 21], q: f32[2, {rows}, {size}]"
    text = f"model m({ports}) {{ attention(q, k, v, causal={causal}) }}\n"
    inputs = [normal(2, keys, size), normal(2, keys, 21, seed=1), normal(2, queries, size, seed=2)]
    [exact] = run(text, inputs, tmp_path, mode="O0")
    [rounded] = run(text, inputs, tmp_path, "--precision", "bf16")
    assert 1e-4 < distance(rounded, exact) < 0.006
    kept = text + 'schedule cpu { "attention": precision(f32) }'
    assert_agree(run(kept, inputs, tmp_path, "--precision", "bf16"), [exact])
