"""ONNX's own test suite, from the installed package.

Each case passes, or is skipped because pantile refuses it with a diagnostic. One last test holds
the number that pass to the figure in the manual.
"""

import functools
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test import loader
from onnx.backend.test.runner import Runner

import pantile
from bench.paths import ROOT
from pantile import backend

with warnings.catch_warnings(action="ignore"):
    # Releases of the package differ in their kinds. One folder only holds another's files.
    KINDS = {"node"} | {path.name for path in Path(loader.DATA_DIR).iterdir()} - {"light"}
    CASES = {
        (kind, case.name): case
        for kind in sorted(KINDS)
        for case in loader.load_model_tests(kind=kind)
    }


# The exact result misses the tolerance of these, so they do not count as passed.
INEXACT = ["test_dft_inverse", "test_dft_inverse_opset19"]
EXACT = [(kind, name) for kind, name in CASES if name not in INEXACT]


def to_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def read_tensors(directory, pattern):
    paths = sorted(directory.glob(pattern), key=lambda path: (len(path.name), path.name))
    return [onnx.load_tensor(path) for path in paths]


def read_model(case):
    if case.model:
        return case.model
    if case.model_dir:
        return onnx.load(Path(case.model_dir, "model.onnx"))
    return onnx.load(Path(onnx.__file__).parents[1] / case.url)


def read_data(case, model):
    """Returns each set of inputs with its expected outputs."""
    if case.data_sets:
        return case.data_sets
    if case.model_dir:
        folders = Path(case.model_dir).glob("test_data_set*")
        return [(read_tensors(f, "input_*.pb"), read_tensors(f, "output_*.pb")) for f in folders]
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [Runner.generate_dummy_data(x) for x in model.graph.input if x.name not in weights]
    path = Path(onnx.__file__).parents[1] / case.url
    return [(inputs, read_tensors(path.parent, f"{path.stem}_output_*.pb"))]


@functools.cache
def find_refusal(kind, name):
    """Runs a case. Returns the diagnostic, or None if the results are right."""
    case = CASES[kind, name]
    model = read_model(case)
    try:
        prepared = backend.prepare(model)
        data = read_data(case, model)
        assert data
        for inputs, expected in data:
            outputs = prepared.run([*map(to_array, inputs)])
            Runner.assert_similar_outputs([*map(to_array, expected)], outputs, case.rtol, case.atol)
    except pantile.CompileError as error:
        return str(error)
    return None


@pytest.mark.parametrize(("kind", "name"), EXACT)
def test_case(kind, name):
    if refusal := find_refusal(kind, name):
        assert kind in ("node", "simple"), refusal
        assert "error: " in refusal
        pytest.skip("refused with a diagnostic")


@pytest.mark.parametrize("name", INEXACT)
def test_an_inexact_case_expects_what_is_not_the_result(name):
    case = CASES["node", name]
    [(inputs, [expected])] = case.data_sets
    transform = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
    exact = np.stack([transform.real, transform.imag], -1)
    assert not np.allclose(exact, expected, case.rtol, case.atol)
    np.testing.assert_allclose(
        backend.run_model(case.model, inputs)[0], exact, case.rtol, case.atol
    )


def test_count_in_the_manual():
    manual = (ROOT / "docs" / "python.md").read_text()
    for kind in KINDS:
        stated = re.search(rf"\| `{kind}` \| (\d+) \| (\d+) \|", manual)
        refusals = [find_refusal(*key) for key in EXACT if key[0] == kind]
        assert sum(key[0] == kind for key in CASES) == int(stated[1])
        assert refusals.count(None) >= int(stated[2])
