"""Operators beyond the sizes and attributes that ONNX's own cases have.

The oracle is ONNX Runtime, or NumPy in float64.
"""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper

import pantile
from onnx_graph import run_onnxruntime

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def between(low, high, *shape):
    return RANDOM.integers(low, high, shape)


def make_model(operator, inputs, outputs=1, opset=22, **attributes):
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(inputs)]
    feeds = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, **attributes)],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10
    ), feeds


def run(operator, *inputs, **attributes):
    model, feeds = make_model(operator, inputs, **attributes)
    return pantile.compile(model).run(feeds)


def assert_as_runtime(model, feeds, **options):
    expected = run_onnxruntime(model.SerializeToString(), feeds).values()
    for ours, theirs in zip(pantile.compile(model, **options).run(feeds), expected, strict=True):
        # The accuracy contract.
        bound = 1e-4 * np.abs(theirs).max() if theirs.dtype.kind == "f" else 0
        assert_allclose(ours, theirs, 0, bound, strict=True)


def case(operator, *inputs, **attributes):
    return pytest.param(*make_model(operator, inputs, **attributes), id=operator)


CASES = [
    case("GatherElements", normal(5, 7, 9), between(-7, 7, 4, 11, 6), axis=1),
    case("GatherND", normal(3, 5, 6, 4), between(-5, 5, 3, 7, 2), batch_dims=1),
    case(
        "ScatterElements",
        normal(5, 19, 4),
        RANDOM.permuted(np.indices((3, 19, 2))[1], axis=1)[:, :7] - 19,
        normal(3, 7, 2),
        axis=1,
    ),
    *(
        case("ScatterElements", normal(9, 5), between(-9, 9, 30, 5), normal(30, 5), reduction=how)
        for how in ("add", "mul", "max", "min")
    ),
    case("ScatterND", normal(7, 5, 3), ints([[6, 0], [-2, 4]], [[0, -1], [3, 3]]), normal(2, 2, 3)),
    case(
        "ScatterND",
        between(0, 9, 7, 3),
        between(0, 7, 40, 1),
        between(0, 9, 40, 3),
        reduction="add",
    ),
    case("TopK", between(0, 50, 3, 1000), ints(5), outputs=2),
    case("TopK", normal(700, 3), ints(40), outputs=2, axis=0, largest=0),
    case("TopK", normal(2, 37), ints(37), outputs=2),
    case("TopK", between(-(2**40), 2**40, 70, 300), ints(300), outputs=2, largest=0),
    case("TopK", normal(2, 200).astype(np.float64), ints(1), outputs=2),
    case("ScatterND", normal(50, 37), between(0, 50, 90, 1), normal(90, 37), reduction="max"),
    case("ScatterND", np.uint8([[200] * 17]), ints([0]), np.uint8([[100] * 17]), reduction="max"),
    case("ScatterElements", normal(900, 20), between(0, 20, 900, 3), normal(900, 3), axis=1),
    case("OneHot", between(-9, 9, 4, 5), ints(7), normal(2), axis=1),
    case("CumSum", normal(3, 133, 5), np.int64(-2), exclusive=1, reverse=1),
    case("CumSum", between(0, 2, 2, 300), np.int32(1)),
    case("ReverseSequence", normal(3, 6, 2), ints(6, 1, 4), batch_axis=0, time_axis=1),
    case("Einsum", normal(2, 3, 17, 8), normal(2, 3, 19, 8), equation="bhqd,bhkd->bhqk"),
    case("Einsum", normal(4, 5), normal(5, 6), normal(6, 7), normal(7), equation="ab, bc,cd,d"),
    case("Einsum", normal(2, 1, 4, 5), normal(1, 3, 5, 6), equation="...ij,...jk->k...i"),
    case("Einsum", normal(5, 3, 5), normal(3), equation="iBi,B->Bi"),
    case("Hardmax", normal(3, 4, 5), opset=11),
    case("Det", normal(3, 6, 6)),
    case(
        "Col2Im",
        normal(2, 12, 16),
        ints(7, 8),
        ints(2, 3),
        strides=[2, 1],
        dilations=[1, 3],
        pads=[1, 0, 1, 2],
    ),
    case("AffineGrid", normal(2, 2, 3), ints(2, 3, 5, 7)),
    *(
        case(
            "GridSample",
            normal(2, 5, 6, 7),
            normal(2, 9, 4, 2),
            mode=mode,
            padding_mode=padding,
            align_corners=corners,
        )
        for mode, padding, corners in [
            ("linear", "zeros", 0),
            ("linear", "reflection", 1),
            ("nearest", "border", 1),
            ("cubic", "reflection", 0),
            ("cubic", "border", 0),
        ]
    ),
    case(
        "RoiAlign",
        normal(2, 3, 9, 11),
        normal(4, 4) * 4 + np.float32([4, 4, 24, 20]),
        ints(1, 0, 0, 1),
        output_height=3,
        output_width=2,
        sampling_ratio=2,
        spatial_scale=0.5,
        opset=16,
    ),
    case(
        "DeformConv",
        normal(2, 4, 7, 6),
        normal(6, 2, 3, 2),
        normal(2, 24, 4, 4),
        normal(6),
        normal(2, 12, 4, 4),
        group=2,
        offset_group=2,
        strides=[2, 1],
        pads=[1, 0, 1, 0],
        dilations=[1, 2],
    ),
    case("STFT", normal(2, 200, 1), np.int64(24), normal(32)),
]


@pytest.mark.parametrize(("model", "feeds"), CASES)
def test_against_onnx_runtime(model, feeds):
    assert_as_runtime(model, feeds)


@pytest.mark.parametrize(
    ("model", "feeds"), [each for each in CASES if each.id.startswith(("Scatter", "TopK"))]
)
def test_the_parts_of_ordered_operators(model, feeds):
    assert_as_runtime(model, feeds, optimize=False)


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        case("CumSum", normal(2, 11), np.int64(1)),
        case("TopK", normal(1, 11), ints(1), outputs=2),
        case("GatherElements", normal(2, 11), between(-11, 11, 2, 3), axis=1),
        case("ScatterElements", normal(2, 11), ints([10, 0], [3, -1]), normal(2, 2), axis=1),
    ],
)
def test_bounded_axis(model, feeds):
    assert_as_runtime(model, feeds, shapes={"x0": (len(feeds["x0"]), "<=300")})


@pytest.mark.parametrize(
    "name", ["Expm1", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh", "Asin", "Acos"]
)
def test_functions_keep_their_relative_accuracy(name):
    sizes = np.concatenate(
        [np.logspace(-30, 38, 300), 1 + np.logspace(-7, 0, 30), [0, 1, 89, np.inf, np.nan]]
    )
    x = np.concatenate([sizes, -sizes, 2 - sizes[300:330]]).astype(np.float32)
    with np.errstate(all="ignore"):
        expected = getattr(np, name.lower())(x.astype(np.float64)).astype(np.float32)
    # A few roundings of f32, times the condition of the exponential near its overflow.
    assert_allclose(run(name, x, opset=29)[0], expected, rtol=1e-5)


@pytest.mark.parametrize(("inverse", "onesided"), [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("length", [9, 14])
def test_dft(inverse, onesided, length):
    x = normal(2, 11, 3, 1 if onesided and not inverse else 2)
    signal = x.astype(np.float64) @ [1, 1j] if x.shape[-1] == 2 else x[..., 0].astype(np.float64)
    transform = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided]
    y = transform(signal, length, axis=1)
    expected = np.stack([y.real, y.imag], -1) if np.iscomplexobj(y) else y[..., None]
    [actual] = run("DFT", x, np.int64(length), np.int64(1), inverse=inverse, onesided=onesided)
    assert_allclose(actual, expected, 0, 1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_is_stable_and_takes_nan_as_the_largest(largest):
    ranks = np.stack([RANDOM.choice(4, 301, p=p) for p in np.eye(4) * 0.96 + 0.01])
    x = np.float32([-np.inf, 1, np.inf, np.nan])[ranks]
    expected = np.argsort(-ranks if largest else ranks, stable=True)[:, :12]
    assert_array_equal(run("TopK", x, ints(12), outputs=2, largest=largest)[1], expected)


@pytest.mark.parametrize(
    ("reduction", "combine"), [("add", np.logical_or), ("mul", np.logical_and)]
)
def test_a_scatter_of_booleans(reduction, combine):
    x, at, updates = normal(5, 19) > 0, between(0, 5, 7, 1), normal(7, 19) > 0
    [y] = run("ScatterND", x, at, updates, reduction=reduction)
    combine.at(x, at[:, 0], updates)
    assert_array_equal(y, x, strict=True)


def test_a_softmax_whose_sum_f16_cannot_hold():
    [y] = run("Softmax", np.zeros(2**17, np.float16))
    assert_array_equal(y, 2.0**-17)


@pytest.mark.parametrize("length", [8, 200])
def test_top_k_takes_both_zeros_as_equal(length):
    x = np.float32([-0.0, 0.0] * (length // 2))
    assert_array_equal(run("TopK", x, ints(4), outputs=2)[1], range(4))


@pytest.mark.parametrize(
    ("model", "feeds"),
    [
        case("GatherElements", normal(2, 3), ints([0, 0, 2])),
        case("GatherND", normal(2, 3), ints([0, -4])),
        case("ScatterElements", normal(3), ints(3), normal(1)),
        case("ScatterND", normal(2, 3), ints([0, 3]), normal(1)),
        case("NegativeLogLikelihoodLoss", normal(2, 3), ints(0, -1)),
        case("CumSum", normal(2, 3), np.int64(2)),
    ],
)
def test_index_out_of_range(model, feeds):
    with pytest.raises(pantile.InputError, match="index"):
        pantile.compile(model).run(feeds)


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "message"),
    [
        ("Einsum", [normal(2, 3)], {"equation": "ij,jk"}, "does not have 1 operands"),
        ("Einsum", [normal(2, 3)], {"equation": "i"}, r"has 'i' for f32\[2, 3\]"),
        ("Einsum", [normal(2, 3)], {"equation": "ii"}, "pairs the sizes 2 and 3"),
        ("Einsum", [normal(2, 3)], {"equation": "ij->ik"}, "must name each dimension"),
        ("GatherElements", [normal(2, 3), ints([0] * 4)], {}, "do not fit"),
        ("GatherND", [normal(2), ints([0, 0])], {}, "address more dimensions"),
        ("ScatterND", [normal(2, 3), ints([0]), normal(3)], {}, "the updates must have the shape"),
        ("TopK", [normal(3), ints(4)], {}, "cannot take 4 of 3"),
        ("OneHot", [ints(0), ints(-1), normal(2)], {}, "the depth must be"),
        ("BitShift", [ints(1), ints(1)], {}, "'direction' is missing"),
        ("BitCast", [normal(1)], {"to": 6}, "reading the bits of f32 as i32"),
        ("HannWindow", [np.int64(10**9)], {}, "the length must be from 1 to"),
        ("RoiAlign", [normal(1, 1, 2, 2), normal(1, 4), ints(0)], {}, "'sampling_ratio' must be"),
        ("SequenceLength", [normal(1)], {}, "must be a sequence"),
        ("SplitToSequence", [normal(4), ints(1, 2)], {}, "do not add up to 4"),
    ],
)
def test_refusals(operator, inputs, attributes, message):
    with pytest.raises(pantile.CompileError, match=message):
        run(operator, *inputs, **attributes)


def test_padding_by_a_bounded_size_is_refused():
    model, feeds = make_model("CenterCropPad", [normal(3), ints(9)])
    with pytest.raises(pantile.CompileError, match="must be an integer"):
        pantile.compile(model, shapes={"x0": "<=5"}).run(feeds)


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {graph}')


LOOP = """m (float[3] x) => (float[3] y, float[?, 3] all)
  <int64 most = {9}, int64 last = {3}, bool yes = {1}> {
  y, all = Loop(most, yes, x) <
    body = b (int64 i, bool c, float[3] a) => (bool d, float[3] b, float[3] e) {
    b = Mul(a, x)
    e = Neg(b)
    d = Less(i, last)
  }>
}"""
SCAN = """m (float[3] x, float[3, 5] steps) => (float[3] y, float[3, 5] all) {
  y, all = Scan(x, steps) <
    num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
    scan_output_axes = [-1], scan_output_directions = [1],
    body = b (float[3] a, float[3] s) => (float[3] b, float[3] e) {
      b = Sub(s, a)
      e = Neg(b)
    }>
}"""
SEQUENCE = """m (float[3] x, float[3, 5] steps) => (float[3, 5] y, float[3] z) <int64 at = {-2}> {
  parts = SplitToSequence <axis = 1, keepdims = 0> (steps)
  more = SequenceInsert(parts, x, at)
  fewer = SequenceErase(more)
  y = ConcatFromSequence <axis = 1, new_axis = 1> (fewer)
  best = ArgMax <keepdims = 0> (x)
  z = SequenceAt(more, best)
}"""


@pytest.mark.parametrize("graph", [LOOP, SCAN, SEQUENCE], ids=["loop", "scan", "sequence"])
def test_loops_and_sequences(graph):
    model, feeds = parse(graph), {"x": normal(3), "steps": normal(3, 5)}
    assert_as_runtime(model, {port.name: feeds[port.name] for port in model.graph.input})


def test_a_loop_that_data_ends_is_refused():
    graph = LOOP.replace("d = Less(i, last)", "t = ArgMax <keepdims = 0> (b)\n d = Less(t, last)")
    with pytest.raises(pantile.CompileError, match="its condition must be"):
        pantile.compile(parse(graph))
