"""What a project's files do: the testbench, the host's class, the counts and the deadlock check."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import simulation
from bench.paths import EXAMPLES, PANTILE
from harness import assert_agree, compile_example, compile_text, output_of, pantile

DESIGNS = {
    "mlp": ("mlp", "xc7z020", "dataflow", ()),
    "lenet": ("lenet", "xc7z020", "dataflow", ()),
    "lenet_axis": ("lenet", "xc7z020", "dataflow", ("--io", "axis")),
    "lenet_engine": ("lenet", "xc7z020", "engine", ()),
    "mlp_latency": ("mlp", "u280", "pipeline", ("--goal", "latency")),
}


@pytest.fixture(scope="module")
def designs(tmp_path_factory):
    built = {}

    def get(key):
        if key not in built:
            name, device, architecture, options = DESIGNS[key]
            directory = tmp_path_factory.mktemp(key)
            target = simulation.target(
                device, directory, "engine" if architecture == "engine" else None
            )
            built[key] = compile_example(name, "native", directory, *target, *options)
            assert simulation.report(built[key][1])["architecture"] == architecture
        return built[key]

    return get


@pytest.mark.parametrize("key", DESIGNS)
def test_design_is_clean_and_agrees_with_pytorch(designs, key):
    twin, project = designs(key)
    simulation.assert_passes(project, flags=simulation.SANITIZED)
    expected = twin.reference()
    assert_agree(simulation.run(project, [twin.inputs[0].numpy()], expected), expected)


@pytest.mark.parametrize("key", ["lenet_axis", "lenet_engine"])
def test_processes_run_side_by_side_with_their_depths(designs, key):
    simulation.assert_passes(designs(key)[1], "concurrent")


@pytest.mark.parametrize("key", ["lenet", "lenet_engine", "mlp_latency"])
def test_cycles_are_not_below_the_floors_that_the_code_sets(designs, key):
    _, project = designs(key)
    report = simulation.report(project)
    lines = simulation.assert_passes(project, "count").splitlines()
    counts = {
        name: int(count)
        for name, _, count in (line.rpartition(" ") for line in lines)
        if count.isdigit()
    }
    words = [count for name, count in counts.items() if name.startswith("words")]
    peak_bytes = {"xc7z020": 2.1, "u280": 460}[report["device"]] * report["clock_ns"]
    assert counts["products"] >= report["macs"]
    assert report["cycles"] >= counts["products"] / report["multipliers"]
    assert report["cycles"] >= max(words) > 0
    assert report["cycles"] >= counts["off_chip_bytes"] / peak_bytes
    assert report["off_chip_bytes"] == pytest.approx(counts["off_chip_bytes"], rel=0.02)


def test_host_example_runs(designs):
    result = simulation.make(designs("lenet_engine")[1], "host")
    assert result.returncode == 0, result.stderr
    assert np.isfinite(float(result.stdout))


def test_testbench_notices_one_wrong_value(designs, tmp_path):
    project = shutil.copytree(designs("mlp")[1], tmp_path / "project")
    expected = np.fromfile(project / "expected_0.bin", np.float32)
    expected[-1] += 3e-4 * np.abs(expected).max()
    expected.tofile(project / "expected_0.bin")
    result = simulation.make(project)
    assert result.returncode != 0
    assert "1 of 5 values differ\nFAIL" in result.stdout

    expected[:-1].tofile(project / "expected_0.bin")
    result = simulation.make(project)
    assert result.returncode != 0
    assert "cannot use ./expected_0.bin" in result.stderr


RESIDUAL = """
model residual(x: f32[1, 2, 12, 12]) {
  x + (x |> a: conv2d(2, kernel=3, padding=1) |> relu |> b: conv2d(2, kernel=3, padding=1))
}
"""


def test_skip_connection_that_is_too_short_deadlocks(tmp_path):
    options = ("--weights", "random", *simulation.target("kv260"), "--dsp", "40")
    project = compile_text(RESIDUAL, "native", tmp_path, *options)
    simulation.assert_passes(project, "concurrent")
    skip = max(
        simulation.report(project)["streams"], key=lambda stream: stream["depth"] * stream["bits"]
    )
    source = project / "residual.cpp"
    source.write_text(
        source.read_text().replace(
            f"STREAM({skip['name']}, {skip['depth']})", f"STREAM({skip['name']}, 2)"
        )
    )
    result = simulation.make(project, "concurrent")
    assert result.returncode != 0
    assert f"deadlock: stream {skip['name']} is full" in result.stderr

    design = output_of(PANTILE, "compile", tmp_path / "model.pnt", *options, "--emit", "hls")
    shrunk = re.sub(f'"{skip["name"]}" depth \\d+', f'"{skip["name"]}" depth 2', design)
    command = [PANTILE.with_name("pantile-opt"), "--hls-estimate=device=kv260 clock=10"]
    result = subprocess.run(command, input=shrunk, capture_output=True, text=True)
    assert f"the design deadlocks: the stream '{skip['name']}' holds 2 words" in result.stderr


@pytest.mark.parametrize("start", ["source", "directory"])
def test_run_agrees_with_pytorch(designs, start, tmp_path):
    twin, project = designs("lenet_engine")
    source = (
        EXAMPLES / "lenet.pnt",
        "--weights",
        twin.weights_file(tmp_path),
        *simulation.target("xc7z020"),
    )
    np.save(tmp_path / "x.npy", twin.inputs[0].numpy())
    model = source if start == "source" else (project,)
    output_of(PANTILE, "run", *model, "--input", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    assert_agree([np.load(tmp_path / "y.npy")], twin.reference())


def test_run_without_a_compiler_says_so(designs, tmp_path):
    twin, project = designs("mlp")
    np.save(tmp_path / "x.npy", twin.inputs[0].numpy())
    command = [PANTILE, "run", project, "--input", tmp_path / "x.npy"]
    result = subprocess.run(command, capture_output=True, text=True, env={"PATH": str(tmp_path)})
    assert result.returncode == 1
    assert "C simulation needs a C++ compiler, and there is no 'c++'" in result.stderr


LOOKUP = """
model lookup(rows: i64[T <= 5]) {
  state total: f32[3]
  found = (param table: f32[7, 3])[rows]
  total = total + sum(found, axes=[0])
  found + total
}
"""


def test_state_lasts_and_a_bad_index_leaves_it(tmp_path):
    project = compile_text(
        LOOKUP, "native", tmp_path, "--weights", "random", *simulation.target("xc7z020")
    )
    simulation.assert_passes(project, flags=simulation.SANITIZED)
    like = [np.zeros(1, np.float32)]
    [first] = simulation.run(project, [np.array([6])], like, [1])
    with pytest.raises(AssertionError, match="an index is out of range"):
        simulation.run(project, [np.array([1, 7])], like, [2])
    [second] = simulation.run(project, [np.array([6])], like, [1])
    np.testing.assert_allclose(second, 1.5 * first, rtol=1e-6)

    np.save(tmp_path / "rows.npy", np.array([-8]))
    result = pantile("run", project, "--input", tmp_path / "rows.npy")
    assert result.returncode == 1
    assert "an index is out of range" in result.stderr
