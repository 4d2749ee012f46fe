"""Libraries for AArch64, run by qemu as the CPU that they were compiled for.

For a longer campaign: PANTILE_SEEDS=100..200 ./dev test -k "arm and random"
"""

import os
import re
import subprocess

import numpy as np
import pytest

from bench.compiler import compile_model
from bench.library import Model, read_manifest
from bench.paths import EXAMPLES
from emulation import ARM_CC, build_runner, emulate, qemu
from harness import assert_agree, compile_text, output_of
from random_graph import random_graph
from test_precision import CNN, MLP, calibrated, normal

CPUS = ["cortex-a53", "cortex-a72", "cortex-a76"]
SEEDS = range(*map(int, os.environ.get("PANTILE_SEEDS", "0..9").split("..")))
TRANSFORMER = """
model block(x: f32[1, T <= 21, 48]) -> y: f32[1, T, 48] {
  h = x |> norm: layer_norm
  x = x + attention(h |> q: linear(48), h |> k: linear(48), h |> v: linear(48), causal=true)
  x |> up: linear(128) |> gelu |> down: linear(48) |> tanh
}
"""


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    return build_runner(tmp_path_factory.mktemp("runner"), *ARM_CC)


def build(text, directory, *options):
    directory.mkdir()
    return compile_text(text, "native", directory, "--weights", "random", "--name", "m", *options)


def on_host(text, inputs, directory, *options):
    with Model(build(text, directory / "host", "-O0", *options)) as model:
        return model.run(*inputs)


def disassemble(library):
    return output_of("llvm-objdump-22", "-d", library / "libm.so")


@pytest.mark.parametrize(
    ("text", "shape"), [(CNN, (2, 3, 19, 21)), (TRANSFORMER, (1, 19, 48))], ids=["cnn", "block"]
)
def test_f32_agrees_with_the_host(runner, text, shape, tmp_path):
    inputs = [normal(*shape)]
    expected = on_host(text, inputs, tmp_path)
    for cpu in CPUS:
        library = build(text, tmp_path / cpu, "--cpu", cpu)
        assert_agree(emulate(runner, cpu, library, inputs, expected), expected)
        assert re.search(r"fmla\s+v\d+\.4s", disassemble(library))
        assert read_manifest(library)["target"] == {"cpu": "armv8-a"}


def test_int8_has_the_hosts_bits(runner, tmp_path):
    options = calibrated(normal(20, 3, 19, 21), tmp_path)
    inputs = [normal(2, 3, 19, 21, seed=1)]
    expected = on_host(CNN, inputs, tmp_path, *options)
    for cpu in CPUS:
        library = build(CNN, tmp_path / cpu, "--cpu", cpu, *options)
        np.testing.assert_equal(emulate(runner, cpu, library, inputs, expected), expected, cpu)
        assert ("sdot" if cpu == "cortex-a76" else "smlal") in disassemble(library)


@pytest.mark.parametrize(
    "options",
    [("-O0",), ("--external-weights",), *(("--precision", p) for p in ("bf16", "int8", "int4"))],
    ids=" ".join,
)
def test_other_options_agree_with_the_host(runner, options, tmp_path):
    inputs = [normal(11, 96)]
    # Like Arm, and unlike -O0, this CPU multiplies a bf16 layer in f32.
    precision = options if "--precision" in options else ()
    with Model(build(MLP, tmp_path / "host", "--cpu", "x86-64-v2", *precision)) as model:
        expected = model.run(*inputs)
    library = build(MLP, tmp_path / "arm", "--cpu", "cortex-a72", *options)
    assert_agree(emulate(runner, "cortex-a72", library, inputs, expected, threads=0), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph_agrees_with_pytorch(runner, seed, tmp_path):
    graph, cpu = random_graph(seed), CPUS[seed % len(CPUS)]
    library = graph.compile(tmp_path, "--cpu", cpu, "--name", "m")
    outputs = emulate(runner, cpu, library, graph.feed(), graph.expected())
    assert_agree(outputs, graph.expected(), graph.output_names)


def test_dot_instructions_are_refused_by_a_cpu_without_them(runner, tmp_path):
    options = calibrated(normal(4, 96), tmp_path)
    library = build(MLP, tmp_path / "arm", "--cpu", "cortex-a76", *options)
    assert read_manifest(library)["target"] == {"cpu": "armv8-a+dotprod"}
    with pytest.raises(subprocess.CalledProcessError) as failure:
        emulate(runner, "cortex-a72", library, [normal(1, 96)], [normal(1, 5)])
    assert b"this CPU lacks instructions" in failure.value.stderr


def test_one_library_serves_cores_with_and_without_dot_instructions(runner, tmp_path):
    options, inputs = calibrated(normal(4, 96), tmp_path), [normal(3, 96)]
    expected = on_host(MLP, inputs, tmp_path, *options)
    library = build(MLP, tmp_path / "arm", "--cpu", "cortex-a53,cortex-a76", *options)
    assert read_manifest(library)["target"] == {"cpu": "armv8-a+dotprod,armv8-a"}
    for cpu in CPUS:
        np.testing.assert_equal(emulate(runner, cpu, library, inputs, expected), expected, cpu)


def test_embedding_example_links_the_archive(lenet, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=lenet.image.shape, dtype=np.uint8)
    pixels.tofile(tmp_path / "digit.raw")
    compile_model(lenet.source, tmp_path, "--weights", lenet.weights, "--cpu", "cortex-a53")
    program = tmp_path / "classify"
    source = EXAMPLES / "embed" / "classify.c"
    output_of(*ARM_CC, "-I", tmp_path, source, tmp_path / "liblenet.a", "-o", program)
    printed = output_of(*qemu("cortex-a53"), program, tmp_path / "digit.raw")
    with Model(lenet.library) as model:
        expected = model.run(pixels.astype(np.float32) / 255)
    logits = np.array([re.search("logits: (.*)", printed)[1].split()], dtype=float)
    assert_agree([logits], expected)
