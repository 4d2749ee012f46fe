"""The Python package on models in the language."""

import copy
import multiprocessing
import pickle
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import pantile

PAIR = "model pair(a: f32[N <= 8, 3], b: f32[3]) -> (total: f32[N, 3], best: i64[N]) {\n\
  a + b, argmax(a, axis=1)\n}"
LAYER = "model layer(x: f32[4, 16]) -> y { x |> fc: linear(8) }"
COUNTER = "model counter(x: f32[1]) -> y {\n state n: f32[1]\n n = n + x\n n\n}"
A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.ones(3, np.float32)


def compile_text(text, directory, **options):
    (directory / "model.pnt").write_text(text)
    return pantile.compile(directory / "model.pnt", **options)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return compile_text(PAIR, tmp_path_factory.mktemp("pair"))


@pytest.fixture
def linear():
    torch.manual_seed(0)
    module = torch.nn.ModuleDict({"fc": torch.nn.Linear(16, 8)})
    x = torch.randn(4, 16)
    return module.state_dict(), x.numpy(), module.fc(x).detach().numpy()


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model(A, B),
        lambda model: model(A, b=B),
        lambda model: model(b=B, a=A),
        lambda model: model.run({"b": B, "a": A}),
        lambda model: model.run(None, {"a": A, "b": B}),
        lambda model: model.run(output_names=None, input_feed={"a": A, "b": B}),
        lambda model: model.run(["best", "total"], {"a": A, "b": B})[::-1],
        lambda model: model(A.tolist(), [1, 1, 1]),
        lambda model: model(np.asfortranarray(A), np.broadcast_to(np.float32(1), 3)),
        lambda model: model(A.astype(">f4"), np.frombuffer(b"." + B.tobytes(), "f4", offset=1)),
        lambda model: model(torch.tensor(A, requires_grad=True), torch.ones(6)[::2]),
        lambda model: model(torch.tensor(A.T.copy()).T, torch.tensor([5.0, 1, 1, 1])[1:]),
    ],
)
def test_ways_to_call(pair, call):
    total, best = call(pair)
    assert_array_equal(total, A + 1, strict=True)
    assert_array_equal(best, np.array([2, 2]), strict=True)


def test_signature(pair):
    assert pair.inputs[0] == pantile.Port("a", np.dtype("f4"), ("N", 3))
    assert [port.name for port in pair.get_outputs()] == ["total", "best"]
    assert repr(pair) == "<pantile.Model from 'a', 'b' to 'total', 'best'>"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model(A), "no value is given for 'b'"),
        (lambda model: model(A, B, B), "got 3 inputs; the model's are 'a', 'b'"),
        (lambda model: model(A, B, a=A), "input 'a' is given twice"),
        (lambda model: model.run({"a": A, "c": B}), "no input 'c'; there are 'a', 'b'"),
        (lambda model: model.run(["z"], {"a": A, "b": B}), "no output 'z'"),
        (lambda model: model(A.astype("f8"), B), r"'a' must be f32\[N, 3\], got f64\[2, 3\]"),
        (lambda model: model(A.T, B), r"got f32\[3, 2\]"),
        (lambda model: model(np.ones((9, 3), "f4"), B), "with N from 1 to 8"),
        (lambda model: model(A, B.astype("c8")), "'b' has the element type complex64"),
        (lambda model: model(A, None), "'b' must hold float32, got a NoneType"),
        (lambda model: model([[1], [1, 2]], B), "'a' must hold float32"),
        (lambda model: model(A, torch.ones(3, device="meta")), "in main memory.* on meta"),
    ],
)
def test_wrong_inputs(pair, call, message):
    with pytest.raises(pantile.InputError, match=message):
        call(pair)


def test_run_wants_a_dict(pair):
    with pytest.raises(TypeError, match="a dict of inputs"):
        pair.run([A, B])


def test_failed_run_is_an_input_error(tmp_path):
    text = "model m(t: i64[2]) -> y { t |> e: embedding(4, 2) }"
    model = compile_text(text, tmp_path, weights="random")
    with pytest.raises(pantile.InputError, match="index"):
        model([0, 4])
    with pytest.raises(pantile.InputError, match="must hold int64, got a list of float64"):
        model([0, 1.5])
    assert model(np.array([0, 3], np.longlong)).shape == (2, 2)


def test_element_types(tmp_path):
    types = {"bool": "?", "i8": "i1", "u8": "u1", "i32": "i4", "f16": "f2", "f64": "f8"}
    types["bf16"] = ml_dtypes.bfloat16
    inputs = ", ".join(f"x_{name}: {name}[2]" for name in types)
    outputs = ", ".join(f"y_{name}" for name in types)
    results = ", ".join(f"x_{name}[::-1]" for name in types)
    model = compile_text(f"model m({inputs}) -> ({outputs}) {{ {results} }}", tmp_path)
    arrays = [np.array([0, 1], dtype) for dtype in types.values()]
    tensors = [*map(torch.from_numpy, arrays[:-1]), torch.tensor([0, 1], dtype=torch.bfloat16)]
    for given in arrays, tensors:
        for result, array in zip(model(*given), arrays, strict=True):
            assert_array_equal(result, array[::-1], strict=True)


@pytest.mark.parametrize("make", [lambda n: np.ones(n, "f4"), torch.ones])
def test_inputs_and_outputs_are_not_copied(tmp_path, make):
    model = compile_text("model m(x: f32[1000000]) -> y { x + 1 }", tmp_path)
    x = make(1_000_000)
    tracemalloc.start()
    y = model(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert y.nbytes <= peak < 1.1 * y.nbytes
    assert y.flags.writeable
    assert not np.shares_memory(y, model(x))


def test_diagnostics_are_exceptions(tmp_path, capfd):
    with pytest.raises(pantile.CompileError, match=r"model.pnt:1:27: error: .*\n.*rellu") as caught:
        compile_text("model m(x: f32[2]) -> y { rellu(x) }", tmp_path)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    (tmp_path / "bytes.pnt").write_bytes(b"model \xff")
    with pytest.raises(pantile.CompileError, match="model \ufffd"):
        pantile.compile(tmp_path / "bytes.pnt")
    with pytest.raises(pantile.CompileError, match="No such file"):
        pantile.compile(tmp_path / "absent.pnt")
    with pytest.raises(pantile.CompileError, match="not a directory"):
        pantile.load(tmp_path / "model.pnt")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": -1}, "threads must be from 0"),
        ({"precision": "f8"}, "precision must be one of"),
        ({"target": "gpu"}, "target must be one of cpu, hls"),
        ({"target": "hls"}, "go together"),
        ({"shapes": {"x": (0, 16)}}, "has the size 0"),
        ({"shapes": {"x": "4xN"}}, "has the size 'N'"),
    ],
)
def test_wrong_options(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        compile_text(LAYER, tmp_path, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"optimize": False},
        {"shapes": {"x": ("<=6", 16)}},
        {"shapes": {"x": "<=6x16"}},
        {"target": "hls", "device": "kv260"},
    ],
)
def test_options(tmp_path, linear, options):
    weights, x, y = linear
    model = compile_text(LAYER, tmp_path, weights=weights, **options)
    assert_allclose(model(x), y, atol=1e-6)
    assert isinstance(model.inputs[0].shape[0], str) == ("shapes" in options)


@pytest.mark.parametrize("form", ["array", "tensor by name", "file"])
def test_precision_and_calibration(tmp_path, linear, form):
    weights, x, y = linear
    np.save(tmp_path / "x.npy", x)
    samples = {"array": x, "tensor by name": {"x": torch.tensor(x)}, "file": tmp_path / "x.npy"}
    model = compile_text(
        LAYER, tmp_path, weights=weights, precision="int8", calibrate=samples[form]
    )
    # Eight bits leave an error of about a percent, far above that of f32.
    assert 1e-4 < np.abs(model(x) - y).max() / np.abs(y).max() < 0.03


def test_schedule_reaches_the_compiler(tmp_path):
    (tmp_path / "s.pnt").write_text("schedule cpu { absent: tile(row=2) }")
    with pytest.raises(pantile.CompileError, match="absent"):
        compile_text(LAYER, tmp_path, weights="random", schedule=tmp_path / "s.pnt")


def test_loading_a_rewritten_directory_gives_the_new_code(tmp_path):
    out = tmp_path / "out"
    old = compile_text("model m(x: f32[3]) -> y { x + 1 }", tmp_path, output=out)
    new = compile_text("model m(x: f32[3]) -> y { x + 2 }", tmp_path, output=out)
    assert (out / "m.h").is_file()
    models = old, new, pantile.load(out), pickle.loads(pickle.dumps(new))
    assert [model(B)[0] for model in models] == [2, 3, 3, 3]


def test_pickle_needs_no_files(tmp_path, linear):
    weights, x, y = linear
    model = compile_text(LAYER, tmp_path, weights=weights)
    (tmp_path / "model.pnt").unlink()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_allclose(pool.submit(model, x).result(), y, atol=1e-6)


def test_state(tmp_path):
    model, one = compile_text(COUNTER, tmp_path, threads=1), np.ones(1, "f4")
    with ThreadPoolExecutor(4) as pool:
        counts = sorted(int(y[0]) for y in pool.map(model, [one] * 2000))
    assert counts == list(range(1, 2001))
    assert copy.copy(model)(one) == 1
    model.reset()
    assert model(one) == 1


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_share_a_model(tmp_path, threads):
    text = "model m(x: f32[64, 256]) -> y { x |> a: linear(256) |> tanh |> b: linear(256) }"
    model = compile_text(text, tmp_path, weights="random", threads=threads)
    inputs = list(np.random.default_rng(0).standard_normal((8, 64, 256), np.float32))
    expected = [model(x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(model, inputs * 25)), expected * 25)


def test_a_run_releases_the_gil(tmp_path):
    model = compile_text("model m(x: f32[256, 256]) -> y { x @ x }", tmp_path, threads=1)
    x, go, seen = np.ones((256, 256), "f4"), threading.Event(), []
    watcher = threading.Thread(target=lambda: (go.wait(), seen.append(True)))
    watcher.start()
    interval = sys.getswitchinterval()
    # From here on the watcher gets the GIL only if this thread gives it up.
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(model(x) is not None and seen for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
        watcher.join()


def test_exit_while_a_daemon_thread_runs(tmp_path):
    (tmp_path / "m.pnt").write_text("model m(x: f32[64, 64]) -> y { x @ x }")
    script = f"""
import sys, threading, numpy
sys.path = {sys.path!r}
import pantile
model, started = pantile.compile(sys.argv[1]), threading.Event()
def serve():
    while True:
        model(numpy.ones((64, 64), "f4"))
        started.set()
threading.Thread(target=serve, daemon=True).start()
started.wait()
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "m.pnt"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
