"""The examples at full size as FPGA designs, in C simulation."""

import re

import numpy as np
import pytest

import simulation
from bench.compiler import compile_model
from bench.hls import DESIGNS
from bench.paths import EXAMPLES, PANTILE
from harness import assert_agree, compile_example, compile_text, output_of

FAST = f"-O1 {simulation.STRICT}"


def assert_fits(project):
    report = simulation.report(project)
    for resource, available in report["available"].items():
        assert report[resource] <= available * (0.7 if resource == "lut" else 0.8)
    return report


def test_resnet18_with_its_real_weights(tmp_path):
    twin, project = compile_example("resnet18", "native", tmp_path, *simulation.target("kv260"))
    assert assert_fits(project)["architecture"] == "engine"
    simulation.assert_passes(project, flags=FAST)
    expected = twin.reference()
    assert_agree(simulation.run(project, [twin.inputs[0].numpy()], expected), expected)


@pytest.mark.parametrize(
    ("name", "device", "architecture"),
    [
        ("alexnet", "kv260", "engine"),
        ("mobilenet_v2", "kv260", "engine"),
        ("attention", "u280", "dataflow"),
        # The testbench runs a prompt of 19 tokens, then one token, then two.
        ("gpt2_block", "u280", "engine"),
        ("streaming_gru", "xc7z020", "engine"),
        ("dynamic_batch", "kv260", "engine"),
    ],
)
def test_example(name, device, architecture, tmp_path):
    options = ("--weights", "random", *simulation.target(device))
    project = compile_model(EXAMPLES / f"{name}.pnt", tmp_path / "out", *options).directory
    assert assert_fits(project)["architecture"] == architecture
    simulation.assert_passes(project, flags=FAST)


def test_users_op_with_its_own_schedule(tmp_path):
    schedule = tmp_path / "schedule.pnt"
    schedule.write_text(
        'schedule hls { "strided_conv": tile(row=14, to=32, ti=8), '
        "order(i, j, row, col, to, ti), unroll(to=32, ti=8) }"
    )
    options = (*simulation.target("u280"), "--schedule", schedule)
    twin, project = compile_example("custom_op", "native", tmp_path, *options)
    assert simulation.report(project)["multipliers"] == 32 * 8
    simulation.assert_passes(project, flags=FAST)
    expected = twin.reference()
    assert_agree(simulation.run(project, [x.numpy() for x in twin.inputs], expected), expected)


@pytest.mark.parametrize(
    ("name", "shape", "architecture", "options"),
    [
        ("lenet", (1, 28, 28), "dataflow", ()),
        ("lenet", (1, 28, 28), "engine", ()),
        ("mlp", (16,), None, ("--goal", "latency")),
    ],
)
def test_int8_design_gives_the_integers_of_the_cpu(name, shape, architecture, options, tmp_path):
    samples = np.random.default_rng(0).standard_normal((16, *shape), np.float32)
    np.save(tmp_path / "samples.npy", samples)
    options += (
        "--weights",
        "random",
        "--precision",
        "int8",
        "--calibrate",
        tmp_path / "samples.npy",
    )
    target = simulation.target("kv260" if architecture else "u280", tmp_path, architecture)
    project = compile_model(EXAMPLES / f"{name}.pnt", tmp_path / "out", *options, *target).directory
    simulation.assert_passes(project, flags=simulation.SANITIZED)
    if name == "lenet":
        # Its logits are the last sums, scaled: equal bits mean equal integers.
        image = np.fromfile(project / "input_0.bin", np.float32)[: 28 * 28]
        expected = np.fromfile(project / "expected_0.bin", np.float32)[:10]
        assert simulation.run(project, [image], [expected])[0].tobytes() == expected.tobytes()


PAIRED = """
model m(x: f32[1, 4, 6, 6]) {
  x |> a: conv2d(9, kernel=3, padding=1) |> relu |> b: conv2d(9, kernel=3, padding=1, groups=9)
}
schedule hls {
  "a": unroll(out_channel=9, in_channel=4)
  "b": unroll(out_channel=9)
}
"""


@pytest.mark.parametrize(("device", "pairs"), [("kv260", 4 * 4), ("xc7z020", 0)])
def test_dataflow_makes_two_products_in_a_wide_dsp(device, pairs, tmp_path):
    """One of nine channels has no partner, and a depthwise layer's channels share no factor."""
    np.save(tmp_path / "x.npy", np.random.default_rng(0).standard_normal((8, 4, 6, 6), np.float32))
    options = ("--weights", "random", "--precision", "int8", "--calibrate", tmp_path / "x.npy")
    project = compile_text(PAIRED, "native", tmp_path, *options, *simulation.target(device))
    simulation.assert_passes(project, flags=simulation.SANITIZED)
    source = (project / "m.cpp").read_text()
    assert source.count("op=mul impl=dsp") == 9 * 4 + 9 - pairs
    expected = np.fromfile(project / "expected_0.bin", np.float32)[: 9 * 36]
    image = np.fromfile(project / "input_0.bin", np.float32)[: 4 * 36]
    assert simulation.run(project, [image], [expected])[0].tobytes() == expected.tobytes()


@pytest.mark.parametrize("architecture", ["dataflow", "engine"])
@pytest.mark.parametrize("precision", ["int8", "int4"])
def test_narrow_weights_agree_with_the_cpu(precision, architecture, tmp_path):
    # No array divides 200 outputs or inputs, and int4 gives the second layer 8 bits.
    source = tmp_path / "model.pnt"
    source.write_text(
        "model m(x: f32[5, 96]) { x |> a: linear(200, bias=false) |> b: linear(20, bias=false) }"
    )
    options = ("--weights", "random", "--precision", precision)
    target = (*simulation.target("kv260", tmp_path, architecture), "--dsp", "300")
    project = compile_model(source, tmp_path / "out", *options, *target).directory
    simulation.assert_passes(project, flags=simulation.SANITIZED)

    # Inputs are aligned to the largest of a block, whatever its size.
    x = np.random.default_rng(0).standard_normal((5, 96), np.float32)
    x *= np.array([[1], [1e25], [1e-20], [0], [1]], np.float32)
    x[0, ::7] *= 1e4
    x[4, 50] = np.nan
    np.save(tmp_path / "x.npy", x)
    output_of(
        PANTILE, "run", source, *options, "--input", tmp_path / "x.npy", "-o", tmp_path / "y.npy"
    )
    expected = np.load(tmp_path / "y.npy")
    [found] = simulation.run(project, [x], [expected])
    assert_agree(list(found[:4]), list(expected[:4]))
    assert np.isnan(found[4]).all()


@pytest.mark.parametrize(("precision", "bits"), [("f32", 32), ("int8", 8), ("int4", 4.5)])
def test_product_with_one_vector_is_bound_by_its_weights(precision, bits, tmp_path):
    options = ("--weights", "random", "--precision", precision, "--clock", "3.33")
    text = "model m(x: f32[1024]) { x |> fc: linear(2001) }"
    project = compile_text(text, "native", tmp_path, *options, *simulation.target("kv260"))
    report = simulation.report(project)
    least = 1024 * 2001 * bits / 8 / (19.2 * report["clock_ns"])
    assert least / 0.8 <= report["cycles"] <= least / 0.7
    simulation.assert_passes(project, flags=FAST)


def test_decoder_with_int4_weights_and_a_cache(tmp_path):
    text = (EXAMPLES / "gpt2.pnt").read_text()
    sizes = {"VOCABULARY": 301, "CONTEXT": 100, "LAYERS": 3, "HEADS": 3, "D": 96}
    for name, size in sizes.items():
        text = re.sub(rf"const {name} = \d+", f"const {name} = {size}", text)
    options = ("--weights", "random", "--precision", "int4", *simulation.target("kv260"))
    project = compile_text(text, "native", tmp_path, *options)
    report = assert_fits(project)
    assert report["first_step_cycles"] < report["step_cycles"] < report["cycles"]
    assert report["step_cycles"] == sum(layer["step_cycles"] for layer in report["layers"])
    assert report["step_off_chip_bytes"] > 2 * 3 * 100 * 96 * 4
    simulation.assert_passes(project, flags=simulation.SANITIZED)


@pytest.mark.parametrize(
    "name", ["residual_block", "depthwise_separable", "self_attention", "feed_forward", "gemm"]
)
def test_published_model_meets_its_goal_without_deadlock(name, tmp_path):
    design = DESIGNS[name]
    options = (
        "--weights",
        "random",
        *simulation.target(design.device),
        "--clock",
        design.clock,
        *design.options,
    )
    project = compile_model(design.source, tmp_path / "out", *options).directory
    assert simulation.report(project)["cycles"] <= design.goal
    simulation.assert_passes(project, "concurrent")
