"""The examples at full size as FPGA designs, in C simulation."""

import numpy as np
import pytest

import simulation
from bench.compiler import compile_model
from bench.hls import DESIGNS
from bench.paths import EXAMPLES
from harness import assert_agree, compile_example, compile_text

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


@pytest.mark.parametrize("architecture", ["dataflow", "engine"])
@pytest.mark.parametrize("precision", ["int8", "int4"])
def test_narrow_weights(precision, architecture, tmp_path):
    text = "model m(x: f32[3, 64]) { x |> a: linear(96) |> relu |> b: linear(20) }"
    options = (
        "--weights",
        "random",
        "--precision",
        precision,
        *simulation.target("kv260", tmp_path, architecture),
    )
    simulation.assert_passes(compile_text(text, "native", tmp_path, *options))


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
