"""FPGA designs in C simulation, against PyTorch."""

import shutil
import subprocess

import numpy as np
import pytest
import torch

import test_layers
from bench.paths import EXAMPLES, PANTILE
from graph import Graph, expression, given, randn
from harness import assert_agree, compile_example, compile_text, output_of
from layers import binary, call
from random_graph import random_graph

HLS = ("--target", "hls", "--device", "u250")


def csim(project):
    """Builds and runs the testbench. A warning stops the build."""
    command = ["make", "-C", project, "csim", "CXX=g++", "CXXFLAGS=-Wall -Wextra -Werror"]
    return subprocess.run(command, capture_output=True, text=True)


def assert_passes(project):
    result = csim(project)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "PASS" in result.stdout.split()


def simulate(project, inputs):
    """Checks the project on its own vectors, then returns the bytes that it gives for `inputs`."""
    assert_passes(project)
    folder = project / "vectors"
    folder.mkdir()
    for index, array in enumerate(inputs):
        array.tofile(folder / f"input_{index}.bin")
    output_of(*project.glob("*_tb"), folder)
    count = len(list(folder.glob("output_*.bin")))
    return [(folder / f"output_{index}.bin").read_bytes() for index in range(count)]


def check_graph(graph, directory):
    outputs = simulate(graph.compile(directory, *HLS), graph.feed())
    expected = graph.expected()
    actual = [
        np.frombuffer(data, np.float32 if y.dtype.kind == "f" else y.dtype).reshape(y.shape)
        for data, y in zip(outputs, expected, strict=True)
    ]
    assert_agree(actual, expected, graph.output_names)


@pytest.fixture(scope="module", params=["lenet", "mlp"])
def example(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param)
    return request.param, *compile_example(request.param, "native", directory, *HLS)


def test_testbench_passes_and_notices_one_wrong_value(example, tmp_path):
    *_, original = example
    project = shutil.copytree(original, tmp_path / "project")
    assert_passes(project)

    expected = np.fromfile(project / "expected_0.bin", np.float32)
    expected[-1] += 3e-4 * np.abs(expected).max()
    expected.tofile(project / "expected_0.bin")
    result = csim(project)
    assert result.returncode != 0
    assert f"1 of {expected.size} values differ\nFAIL" in result.stdout

    expected[:-1].tofile(project / "expected_0.bin")
    result = csim(project)
    assert result.returncode != 0
    assert "cannot use ./expected_0.bin" in result.stderr


@pytest.mark.parametrize("start", ["source", "directory"])
def test_run_agrees_with_pytorch(example, start, tmp_path):
    name, twin, project = example
    source = (EXAMPLES / f"{name}.pnt", "--weights", twin.weights_file(tmp_path), *HLS)
    np.save(tmp_path / "x.npy", twin.inputs[0].numpy())
    model = source if start == "source" else (project,)
    output_of(PANTILE, "run", *model, "--input", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    assert_agree([np.load(tmp_path / "y.npy")], twin.reference())


def integers_and_booleans():
    x = randn(5, 7)
    a, b = (given(torch.randint(-9, 10, (5, 7))) for _ in range(2))
    flags = given(torch.rand(5, 7) < 0.5)
    yield binary("*", binary("-", a, b), binary("+", a, b))
    # Products wrap.
    yield binary("*", given(torch.randint(2**62, (5, 7))), a)
    yield call("abs", a)
    yield call("sum", a, axes=[1])
    yield call("min", a, axes=[0])
    yield call("argmax", x, 1)
    yield expression("{0} < {1}", torch.lt, a, b)
    yield expression("{0} and not ({1} > 0)", lambda flags, x: flags & ~(x > 0), flags, x)
    yield expression("where({0}, {1}, {2})", torch.where, flags, a, b)
    yield expression("cast({0}, f32) + cast({1}, f32)", lambda a, f: a.double() + f, a, flags)
    yield expression("cast({0} * 4, i64)", lambda x: (x * 4).long(), x)


def attention():
    q, k, v = randn(2, 5, 4), randn(2, 5, 4), randn(2, 5, 3)
    define = torch.nn.functional.scaled_dot_product_attention
    template = "attention({0}, {1}, {2}, causal=true)"
    yield expression(template, lambda *xs: define(*xs, is_causal=True), q, k, v)


FAMILIES = [
    test_layers.linear,
    test_layers.matmul,
    test_layers.conv2d,
    test_layers.conv_transpose2d,
    test_layers.pooling,
    test_layers.resizing,
    test_layers.norms,
    test_layers.activations,
    test_layers.elementwise,
    test_layers.reductions,
    test_layers.data_movement,
    test_layers.large_values,
    test_layers.not_a_number,
    integers_and_booleans,
    attention,
]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_layers_agree_with_pytorch(family, tmp_path):
    torch.manual_seed(0)
    check_graph(Graph(list(family())), tmp_path)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_random_graph_agrees_with_pytorch(seed, tmp_path):
    check_graph(Graph(random_graph(seed).outputs), tmp_path)


AWKWARD_NAMES = """
model register(int: f32[4], std: f32[4], max_or_nan: f32[4]) -> (main: f32[4], a_b_data: f32[4]) {
  (int + std) |> a.b: relu |> a_b: tanh |> float: abs |> [0]: square |> __LINE__: sqrt, -max_or_nan
}
"""


def test_names_that_mean_something_in_cpp(tmp_path):
    inputs = list(np.random.default_rng(0).standard_normal((3, 4), np.float32))
    outputs = simulate(compile_text(AWKWARD_NAMES, "native", tmp_path, *HLS), inputs)
    expected = [np.tanh(np.maximum(inputs[0] + inputs[1], 0)), -inputs[2]]
    assert_agree([np.frombuffer(data, np.float32) for data in outputs], expected)


def test_run_without_a_compiler_says_so(example, tmp_path):
    _, twin, project = example
    np.save(tmp_path / "x.npy", twin.inputs[0].numpy())
    command = [PANTILE, "run", project, "--input", tmp_path / "x.npy"]
    result = subprocess.run(command, capture_output=True, text=True, env={"PATH": str(tmp_path)})
    assert result.returncode == 1
    assert "C simulation needs a C++ compiler, and there is no 'c++'" in result.stderr
