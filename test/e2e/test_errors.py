"""A fault in the user's input gives one error and status 1, and changes no output."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from harness import pantile, snapshot


def assert_one_error(result, *fragments):
    assert result.returncode == 1, result.stderr
    assert result.stderr.count("error:") == 1, result.stderr
    for fragment in fragments:
        assert fragment in result.stderr


@pytest.fixture
def refuse(lenet, tmp_path):
    """Compiles over an earlier output, expecting an error with each of `fragments` in it."""

    def check(*fragments, source=lenet.source, weights=lenet.weights):
        out = shutil.copytree(lenet.library, tmp_path / "out")
        (out / "notes.txt").write_text("mine")
        before = snapshot(tmp_path)
        options = ["--weights", weights] if weights else []
        assert_one_error(pantile("compile", source, *options, "-o", out), *fragments)
        assert snapshot(tmp_path) == before

    return check


def write(path, text):
    path.write_text(text)
    return path


def save(weights, directory):
    save_file(weights, directory / "edited.safetensors")
    return directory / "edited.safetensors"


def test_syntax_error(refuse, tmp_path):
    source = write(tmp_path / "bad.pnt", "model bad(x: f32[4]) {\n  x + * x\n}\n")
    refuse("bad.pnt:2:7: error:", "x + * x", source=source, weights=None)


def test_shape_mismatch(refuse, tmp_path):
    source = write(tmp_path / "bad.pnt", "model bad(a: f32[2, 3], b: f32[4, 5]) {\n  a @ b\n}\n")
    refuse("bad.pnt:2:", "[2, 3]", "[4, 5]", source=source, weights=None)


def test_error_inside_a_layer_points_at_the_users_line(refuse, tmp_path):
    text = "model bad(x: f32[1, 3, 4, 4]) {\n  x |> stem: conv2d(8, kernel=7)\n}\n"
    refuse("bad.pnt:2:", "stem", source=write(tmp_path / "bad.pnt", text), weights="random")


def test_absent_model(refuse, tmp_path):
    refuse("absent.pnt", source=tmp_path / "absent.pnt")


def test_no_weights(refuse):
    refuse("--weights", weights=None)


def test_missing_weight(refuse, lenet, tmp_path):
    weights = load_file(lenet.weights)
    del weights["fc2.bias"]
    refuse("fc2.bias", weights=save(weights, tmp_path))


def test_extra_weight(refuse, lenet, tmp_path):
    weights = load_file(lenet.weights) | {"fc4.bias": np.zeros(10, np.float32)}
    refuse("fc4.bias", "ignore", weights=save(weights, tmp_path))


def test_misshapen_weight(refuse, lenet, tmp_path):
    weights = load_file(lenet.weights) | {"fc3.weight": np.zeros((84, 10), np.float32)}
    refuse("fc3.weight", "[84, 10]", "[10, 84]", weights=save(weights, tmp_path))


@pytest.mark.parametrize("length", [0, 5, 100, -1])
def test_truncated_weights(refuse, lenet, tmp_path, length):
    (tmp_path / "cut.safetensors").write_bytes(lenet.weights.read_bytes()[:length])
    refuse("cut.safetensors", weights=tmp_path / "cut.safetensors")


def test_failure_creates_no_directory(lenet, tmp_path):
    assert_one_error(pantile("compile", lenet.source, "-o", tmp_path / "out"))
    assert snapshot(tmp_path) == {}


@pytest.fixture(params=["source", "directory"])
def refuse_input(request, lenet, tmp_path):
    """Runs on input.npy over an earlier result, expecting an error."""
    model = {"source": [lenet.source, "--weights", lenet.weights], "directory": [lenet.library]}

    def check(*fragments):
        files = ["--input", tmp_path / "input.npy", "-o", write(tmp_path / "result.npy", "earlier")]
        before = snapshot(tmp_path)
        assert_one_error(pantile("run", *model[request.param], *files), *fragments)
        assert snapshot(tmp_path) == before

    return check


def test_wrong_input_shape(refuse_input, tmp_path):
    np.save(tmp_path / "input.npy", np.zeros((1, 1, 32, 32), np.float32))
    refuse_input("image", "[1, 1, 32, 32]", "[1, 1, 28, 28]")


def test_truncated_input(refuse_input, lenet, tmp_path):
    np.save(tmp_path / "input.npy", lenet.image)
    (tmp_path / "input.npy").write_bytes((tmp_path / "input.npy").read_bytes()[:-1])
    refuse_input("input.npy")


@pytest.mark.parametrize("arguments", [[], ["compile"], ["translate"], ["run", "m.pnt", "--fast"]])
def test_wrong_usage(arguments):
    result = pantile(*arguments)
    assert result.returncode == 2
    assert result.stderr
