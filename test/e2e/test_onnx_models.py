"""ONNX models as a whole: files, names, shapes, functions, state, and what is refused."""

import json
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, parser
from safetensors.numpy import save_file

from bench.compiler import compile_model
from bench.library import Model
from harness import assert_agree, output_of, pantile
from onnx_graph import Graph, assert_same, check, emit_graph, run, run_onnxruntime, try_to_run


@pytest.fixture
def g(tmp_path):
    return Graph(tmp_path)


def write(directory, text, opset=21):
    path = directory / "model.onnx"
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    onnx.save(parser.parse_model(header + text), path)
    return path


def get_error(path, *options):
    result = pantile("compile", path, "-o", path.parent / "out", *options)
    assert result.returncode == 1, result.stderr
    assert not (path.parent / "out").exists()
    return result.stderr


def add_layers(g):
    x = g.Relu(g.Conv(g.input(g.normal(1, 2, 6, 6)), g.normal(4, 2, 3, 3), name="/stem/Conv"))
    g.output(g.Gemm(g.Flatten(x), g.normal(5, 64), g.normal(5), transB=1), name="y")


def save_with_data(g):
    add_layers(g)
    return g.save(save_as_external_data=True, location="data.bin", size_threshold=100)


def set_external(path, key, value):
    model = onnx.load(path, load_external_data=False)
    next(e for e in model.graph.initializer[0].external_data if e.key == key).value = value
    path.write_bytes(model.SerializeToString())


def test_external_data_is_found_beside_the_model(g, monkeypatch):
    path = save_with_data(g)
    monkeypatch.chdir("/")
    check(path, g.feed)
    monkeypatch.chdir(path.parent)
    assert_same(run(path.name, g.feed, path.parent), run_onnxruntime(path, g.feed))


def test_external_data_at_an_odd_offset(g):
    path = save_with_data(g)
    expected, data = run_onnxruntime(path, g.feed), path.with_name("data.bin")
    path.with_name("odd.bin").write_bytes(b"..." + data.read_bytes())
    set_external(path, "location", "odd.bin")
    set_external(path, "offset", "3")
    assert_same(run(path, g.feed, path.parent), expected)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("location", "absent.bin", "absent.bin': No such file"),
        ("location", "../data.bin", "outside the model's folder"),
        ("location", "{folder}/data.bin", "outside the model's folder"),
        ("location", "pointer.bin", "Git LFS pointer"),
        ("offset", "99999", "too few for 288 at offset 99999"),
        ("offset", "-4", "not a count of bytes"),
        ("length", "284", "needs 288 bytes, but has 284"),
    ],
)
def test_bad_external_data(g, key, value, message):
    path = save_with_data(g)
    path.with_name("pointer.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    set_external(path, key, value.format(folder=path.parent))
    error = get_error(path)
    assert "tensor 'w0'" in error
    assert message in error


def test_a_pointer_in_place_of_the_model(g):
    g.path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    assert "git lfs pull" in get_error(g.path)


def test_a_truncated_model(g):
    add_layers(g)
    whole = g.model().SerializeToString()
    for length in (0, 2, 40, len(whole) // 2, len(whole) - 1):
        g.path.write_bytes(whole[:length])
        assert "truncated" in get_error(g.path)


def test_damage_never_crashes(g):
    x = g.Conv(g.input(g.normal(1, 1, 4, 4)), g.normal(1, 1, 2, 2), pads=[1, 0, 1, 0])
    x = g.Resize(g.MaxPool(x, kernel_shape=[2, 2]), "", [1, 1, 2, 2.0])
    g.output(g.Slice(g.Reshape(x, [2, -1]), [1], [9], [1], [2]))
    whole = g.model().SerializeToString()
    for position in g.random.choice(len(whole), 30, replace=False):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << g.random.integers(8)
        g.path.write_bytes(damaged)
        assert pantile("compile", g.path, "--emit", "nn").returncode in (0, 1)


def test_names_need_not_be_identifiers(g, tmp_path):
    names = ["a.b", "a_b", "a/b", "int", "2nd", "größe", "x */ y", 'say "hi"\\', "model", "A_B"]
    for name in names:
        x = g.input(g.normal(2), name, shape=["1 + n"])
        g.output(g.Mul(x, g.normal(1), name=name), name=f"{name}:0")
    out = compile_model(g.save(), tmp_path / "out", "--shape", "int=<=4").directory
    output_of("gcc", "-fsyntax-only", "-Wall", "-Werror", "-x", "c", out / "model.h")
    assert [x["name"] for x in json.loads((out / "manifest.json").read_text())["inputs"]] == names
    feed = dict(reversed(g.feed.items()))
    assert_same(run(out, feed, tmp_path), run_onnxruntime(g.path, feed))


SHAPES = """
m (float[B, T, 6] x, float[B, T] mask) => (float[] y, int64[] size, float[] last) {
  zero = Constant<value_ints = [0]>()  one = Constant<value_ints = [1]>()
  two = Constant<value_ints = [2]>()  open = Constant<value_ints = [-1]>()
  size = Shape(x)
  leading = Slice(size, zero, two)
  length = Gather(size, one)
  split = Concat<axis = 0>(leading, two, open)
  heads = Reshape(x, split)
  ones = ConstantOfShape<value = int64[1] {1}>(two)
  minus = Neg(ones)
  is_open = Equal(leading, minus)
  target = Where(is_open, ones, leading)
  start = Constant<value_int = 0>()  step = Constant<value_int = 1>()
  count = Squeeze(length)
  positions = Range(start, count, step)
  spread = Expand(positions, target)
  reals = CastLike(spread, x)
  weights = Mul(reals, mask)
  axes = Constant<value_ints = [2, 3]>()
  column = Unsqueeze(weights, axes)
  y = Mul(heads, column)
  before = Sub(count, step)
  last = Gather<axis = 1>(x, before)
}"""


def make_feed(batch, length):
    random = np.random.default_rng(length)
    return {
        "x": random.random((batch, length, 6), "f"),
        "mask": random.random((batch, length), "f"),
    }


def test_shape_arithmetic_leaves_no_code(tmp_path):
    path = write(tmp_path, SHAPES)
    check(path, make_feed(2, 5), "--shape", "x=2x5x6")
    assert not re.search("nn.(gather|concat|check)|select", emit_graph(path, "--shape", "x=2x5x6"))


def test_bounded_sizes_are_shared_by_name(tmp_path):
    path = write(tmp_path, SHAPES)
    out = compile_model(path, tmp_path / "out", "--shape", "x=<=3x<=9x6").directory
    for feed in (make_feed(1, 1), make_feed(2, 4), make_feed(3, 9)):
        assert_same(run(out, feed, tmp_path), run_onnxruntime(path, feed))
    assert try_to_run(out, make_feed(1, 10), tmp_path).returncode == 1


def test_open_sizes_show_the_option_to_type(tmp_path):
    path = write(tmp_path, SHAPES)
    error = get_error(path)
    assert "'x' [B, T, 6], 'mask' [B, T]" in error
    fixed, bounded = re.search("as in (.*), or bound them, as in --shape '(.*)'", error).groups()
    emit_graph(path, *fixed.split())
    emit_graph(path, "--shape", bounded)


def test_an_input_that_decides_a_shape(tmp_path):
    path = write(tmp_path, "m (float[6] x, int64[2] to) => (float[] y) { y = Reshape(x, to) }")
    assert "pass --constant to=FILE.npy" in get_error(path)
    np.save(tmp_path / "to.npy", [3, 2])
    x = np.arange(6, dtype="f")
    actual = run(path, {"x": x}, tmp_path, "--constant", f"to={tmp_path / 'to.npy'}")
    assert_same(actual, {"y": x.reshape(3, 2)})


def test_local_functions(tmp_path):
    text = """
    m (float[2, 3] x) => (float[] y, float[] z) {
      y = local.Twice<slope = 0.5>(x)
      z = local.Twice(x)
    }
    <domain: "local", opset_import: ["": 21, "local": 1]>
    Twice <slope: float = 0.25> (a) => (c) {
      b = local.Once<slope: float = @slope>(a)
      c = local.Once<slope: float = @slope>(b)
    }
    <domain: "local", opset_import: ["": 21]>
    Once <slope> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }"""
    x = np.float32([[-4, 1, -8], [2, -16, 0]])
    expected = {"y": np.maximum(x, x / 4), "z": np.maximum(x, x / 16)}
    assert_same(run(write(tmp_path, text), {"x": x}, tmp_path), expected)


@pytest.mark.parametrize("index", [1, 7])
def test_conditions(tmp_path, index):
    text = """
    m (float[1, 3] x, int64 i) => (float[] y, float[] z) <int64 three = {3}> {
      count = Size(x)
      is_three = Equal(count, three)
      y = If(is_three) <
        then_branch = t () => (float[] a) { a = Squeeze(x) },
        else_branch = e () => (float[] b) { b = Identity(x) }>
      is_inside = Less(i, three)
      z = If(is_inside) <
        then_branch = t () => (float[] c) { c = Gather(y, i) },
        else_branch = e () => (float[] d) { d = ReduceSum<keepdims = 0>(y) }>
    }"""
    x = np.float32([[1, 2, 4]])
    actual = run(write(tmp_path, text), {"x": x, "i": np.int64(index)}, tmp_path)
    assert_same(actual, {"y": x[0], "z": np.array(2 if index == 1 else 7, "f")})


def test_nodes_in_any_order(g):
    add_layers(g)
    g.nodes.reverse()
    g.check()


def test_weights_replace_initializers(g, tmp_path):
    x, weight = g.normal(3), g.normal(3)
    g.output(g.Mul(g.input(x), g.normal(3)), expected=x * weight)
    save_file({"w0": weight}, tmp_path / "w.safetensors")
    g.check("--weights", tmp_path / "w.safetensors")
    save_file({"w1": weight}, tmp_path / "w.safetensors")
    assert "no input or initializer" in get_error(g.path, "--weights", tmp_path / "w.safetensors")
    save_file({"w0": weight[:2]}, tmp_path / "w.safetensors")
    assert "has the shape [3]" in get_error(g.path, "--weights", tmp_path / "w.safetensors")


def test_schedules_select_nodes_by_name(g, tmp_path):
    add_layers(g)
    schedule = tmp_path / "schedule.pnt"
    schedule.write_text('schedule cpu { "stem.Conv": tile(row=3) }')
    g.check("--schedule", schedule)
    schedule.write_text('schedule cpu { "stem.Conv": tile(height=3) }')
    assert "schedule.pnt:1:" in get_error(g.path, "--schedule", schedule)


def test_the_hls_target(g):
    add_layers(g)
    g.check("--target", "hls", "--device", "kv260")


def test_fixed_and_growing_state(tmp_path):
    text = """
    m (float[2, P, 4] past, float[2, T, 4] x, float[4] total)
      => (float[] present, float[] next, float[] y) <int64[2] axes = {0, 1}> {
      present = Concat<axis = 1>(past, x)
      keys = Transpose<perm = [0, 2, 1]>(present)
      scores = MatMul(x, keys)
      weights = Softmax(scores)
      mixed = MatMul(weights, present)
      added = ReduceSum<keepdims = 0>(x, axes)
      next = Add(total, added)
      y = Mul(mixed, next)
    }"""
    path = write(tmp_path, text)
    shapes = ["--shape", "past=2x<=8x4", "--shape", "x=2x<=4x4"]
    states = ["--state", "past=present", "--state", "total=next"]
    random = np.random.default_rng(0)
    with Model(compile_model(path, tmp_path / "lib", *shapes, *states).directory) as model:
        for _ in range(2):
            feed = {"past": np.zeros((2, 0, 4), "f"), "total": np.zeros(4, "f")}
            for length in (3, 1, 4):
                x = random.random((2, length, 4), "f")
                expected = run_onnxruntime(path, {"x": x, **feed})
                feed = {"past": expected["present"], "total": expected["next"]}
                assert_agree(model.run(x), [expected["y"]])
            model.reset()
    assert "does not know the length" in get_error(path, *shapes, "--state", "past=y")
    assert "must grow by a Concat" in get_error(path, *shapes, *states[:2], "--state", "x=y")


def test_one_error_lists_all_unsupported_operators(g):
    x = g.input(g.normal(2))
    for number in range(7):
        x = g.Frobnicate(x, name=f"f{number}")
    branch = helper.make_graph([helper.make_node("Hidden", [x], ["h"], "deep")], "b", [], [])
    g.If(True, then_branch=branch, else_branch=branch)
    g.output(g.Relu(x, domain="com.example", name="custom"))
    assert get_error(g.save()).splitlines()[1:] == [
        "  Frobnicate: 'f0', 'f1', 'f2', 'f3', 'f4' and 2 more",
        "  Hidden: 'deep', 'deep'",
        "  com.example.Relu: 'custom'",
    ]


RECURSION = (
    'y = local.F(x) } <domain: "local", opset_import: ["local": 1]> F (a) => (b) { b = local.F(a)'
)
FAULTS = [
    ("a = Relu(y) y = Relu(a)", "the graph has a cycle"),
    ("y = Relu(y)", "the graph has a cycle"),
    (RECURSION, "the function calls itself (inside node 'y')"),
    ("y = Relu(z)", "'z' is no input, initializer or result"),
    ("y = Relu(x) y = Neg(x)", "'y' is computed twice"),
    ("y = Relu<leak = 1>(x)", "node 'y' (Relu): the attribute 'leak' is not supported"),
    ("y = Elu<alpha = 1>(x)", "the attribute 'alpha' must be a float"),
    ("y = Concat(x, x)", "the attribute 'axis' is missing"),
    ("y = Neg(x, x)", "the input 'x' is not supported"),
    ("y = Add(x)", "input 1 is missing"),
    ("y, z = Neg(x)", "output 1, 'z', is not supported"),
    ("y = MatMul(x, x)", "node 'y' (MatMul): cannot multiply [2, 3] by [2, 3]"),
    ("y = Cast<to = 8>(x)", "the element type 'string' is not supported"),
    ("y = Cast<to = 7>(x)", "the output 'y' is declared as f32, but is i64[2, 3]"),
    ('y = Pad<mode = "mirror", pads = [0, 0, 0, 0]>(x)', "must be one of constant, reflect"),
    ("i = Constant<value_int = 2>() y = Gather(x, i)", "the index 2 is outside axis 0"),
    ("a = ArgMax(x) y = Reshape(x, a)", "'a' must be known when the model is compiled"),
    ("y = Unsqueeze<axes = [1, -3]>(x)", "axis 1 is given twice"),
    ("y = MaxPool<kernel_shape = [2]>(x)", "expected a batch, channels and 1 spatial"),
]


@pytest.mark.parametrize(("body", "message"), FAULTS)
def test_faulty_nodes(tmp_path, body, message):
    path = write(tmp_path, f"m (float[2, 3] x) => (float[] y) {{ {body} }}")
    error = get_error(path)
    assert error.startswith(f"{path}: error: ")
    assert message in error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--shape", "z=2"], "--shape names 'z', which is not an input; the inputs are x"),
        (["--shape", "x=2"], "--shape gives 'x' 1 dimensions, but it has 2"),
        (["--state", "x=z"], "--state names 'z', which is not an output"),
        (["--state", "x=y"], "is f32[2, 3] before a run and f32[3, 2] after it"),
        (["--state", "z*=y*"], "--state names 'z*', which is not an input"),
        (["--state", "x", "--state", "x=y"], "--state x=y uses a name that is taken"),
        (["--state", "x"], "they need one bounded size; found f32[2, 3] and 0 such sizes"),
        (["--emit", "ast"], "no syntax tree"),
    ],
)
def test_faulty_options(tmp_path, options, message):
    text = "m (float[2, 3] x) => (float[] y, float[] w) { y = Transpose(x) w = Neg(x) }"
    assert message in get_error(write(tmp_path, text), *options)


def test_an_opset_from_the_future(tmp_path):
    path = write(tmp_path, "m (float[2] x) => (float[] y) { y = Relu(x) }", opset=99)
    assert "opset 99 is newer" in get_error(path)


def test_a_tensor_with_too_few_elements(g):
    g.initializers.append(TensorProto(name="w", dims=[2**30], data_type=1, float_data=[1]))
    g.output(g.Neg("w"))
    assert "needs 1073741824 elements, but has 1" in get_error(g.save())
