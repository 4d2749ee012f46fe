"""The Python package on ONNX models and PyTorch modules."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import pantile
from pantile import _core, backend

X = np.arange(6, dtype=np.float32).reshape(2, 3)
FIXED = "m (float[2, 3] x) => (float[2, 3] y) <float[3] w = {1, 2, 3}> { y = Add(x, w) }"
OPEN = FIXED.replace("[2, 3]", "[n, 3]")
RESHAPE = "m (float[2, 3] x, int64[2] to) => (float[?, ?] y) { y = Reshape(x, to) }"
W = np.array([1, 2, 3], np.float32)


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')


@pytest.fixture
def compilations(monkeypatch):
    """Grows by one whenever the compiler gives code."""
    made, load = [], _core.load
    monkeypatch.setattr(_core, "load", lambda *args: made.append(load(*args)) or made[-1])
    return made


def test_sources(tmp_path):
    model, path = parse(FIXED), tmp_path / "m.onnx"
    onnx.save(model, path)
    for source in model, model.SerializeToString(), path, str(path):
        assert_array_equal(pantile.compile(source)(X), X + W)
    with pytest.raises(pantile.CompileError, match="not an ONNX model"):
        pantile.compile(b"text")
    with pytest.raises(pantile.CompileError, match="No such file"):
        pantile.compile(tmp_path / "absent.onnx")


def test_external_data_is_found_beside_the_file(tmp_path, monkeypatch):
    model = parse(OPEN)
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(W, "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    monkeypatch.chdir(tmp_path)
    compiled = pantile.compile("m.onnx")
    monkeypatch.chdir("/")
    assert_array_equal(compiled(X), X + W)


def test_weights_replace_initializers():
    assert_array_equal(pantile.compile(parse(OPEN), weights={"w": -W})(X), X - W)


def test_open_sizes_are_compiled_on_first_use(compilations):
    model = pantile.compile(parse(OPEN), cache_size=2)
    assert model.inputs == (pantile.Port("x", np.dtype("f4"), ("n", 3)),)
    counts = []
    for rows in 2, 2, 1, 2, 0, 2, 1:
        assert_array_equal(model(X[:rows]), X[:rows] + W)
        counts.append(len(compilations))
    assert counts == [1, 1, 2, 2, 3, 3, 4]


def test_a_bound_needs_one_compilation(compilations):
    model = pantile.compile(parse(OPEN), shapes={"x": ("<=4", 3)})
    for rows in 1, 2:
        assert_array_equal(model(X[:rows]), X[:rows] + W)
    assert len(compilations) == 1


@pytest.mark.parametrize("x", [X.T, X[0], X.astype("f8")])
def test_nothing_is_compiled_for_wrong_inputs(x, compilations):
    with pytest.raises(pantile.InputError, match=r"'x' must be float32 \['n', 3\], got"):
        pantile.compile(parse(OPEN))(x)
    assert not compilations


def test_unsupported_operators_are_refused_before_the_first_use():
    with pytest.raises(pantile.CompileError, match="NonZero"):
        pantile.compile(parse(OPEN.replace("Add(x, w)", "NonZero(x)")))


def test_values_that_decide_a_shape_are_specialised_and_data_is_not(compilations):
    model = pantile.compile(parse(RESHAPE))
    for scale, shape in enumerate([(3, 2), (1, 6), (3, 2), (3, 2)]):
        assert_array_equal(model(X * scale, np.array(shape)), (X * scale).reshape(shape))
    assert len(compilations) == 2
    with pytest.raises(pantile.InputError, match="no value is given for 'to'"):
        model(X)
    with pytest.raises(pantile.CompileError, match="cannot reshape"):
        model(X, [5, 1])


def test_threads_compile_each_shape_once(compilations):
    model, inputs = pantile.compile(parse(OPEN)), [np.ones((n, 3), "f4") for n in (1, 2, 3)] * 50
    with ThreadPoolExecutor(4) as pool:
        for x, y in zip(inputs, pool.map(model, inputs), strict=True):
            assert_array_equal(y, x + W)
    assert len(compilations) == 3


def test_a_pickle_keeps_its_variants_and_can_make_more(tmp_path, compilations):
    onnx.save(parse(OPEN), tmp_path / "m.onnx")
    model = pantile.compile(tmp_path / "m.onnx")
    model(X)
    (tmp_path / "m.onnx").unlink()
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy(X), X + W)
    assert len(compilations) == 1
    assert_array_equal(copy(X[:1]), X[:1] + W)


def test_state():
    graph = """m (float[n] x, float[n] old) => (float[n] y, float[n] new) {
        new = Add(x, old)
        y = Neg(new)
    }"""
    model = pantile.compile(parse(graph), state={"old": "new"}, shapes={"x": [3]})
    assert_array_equal([model(W), model(W)], [-W, -2 * W])
    with pytest.raises(pantile.CompileError, match="leaves sizes open"):
        pantile.compile(parse(graph), state={"old": "new"})


def test_output_needs_shapes(tmp_path):
    with pytest.raises(pantile.CompileError, match="leaves sizes open"):
        pantile.compile(parse(OPEN), output=tmp_path)


def test_backend():
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA")
    prepared = backend.prepare(parse(FIXED), threads=1)
    assert isinstance(prepared, onnx.backend.base.BackendRep)
    for inputs in X, [X], {"x": X}:
        assert_array_equal(prepared.run(inputs)["y"], X + W)
    assert_array_equal(backend.run_model(parse(FIXED), [X])[0], X + W)
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert_array_equal(backend.run_node(node, [X, np.float32(2)])[0], np.minimum(X, 2))
    with pytest.raises(pantile.CompileError, match="must be CPU"):
        backend.prepare(parse(FIXED), "CUDA")


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout()
        )

    def forward(self, x, scale):
        y = self.layers(x) * scale
        return y, y.argmax(1)


def test_torch_module():
    torch.manual_seed(0)
    net, x, scale = Net(), torch.randn(5, 3), torch.tensor(2.0)
    net.layers[1].eval()
    model = pantile.compile(net, (x[:2], scale), shapes={"x": ("<=8", 3)})
    assert (net.training, net.layers[1].training) == (True, False)
    for ours, theirs in zip(model(x, scale=scale), net.eval()(x, scale), strict=True):
        assert_allclose(ours, theirs.detach(), atol=1e-6)


def test_example_inputs_go_with_a_module():
    with pytest.raises(TypeError, match="needs example inputs"):
        pantile.compile(Net())
    with pytest.raises(TypeError, match="only a PyTorch module"):
        pantile.compile(parse(FIXED), X)
