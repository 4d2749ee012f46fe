"""ONNX's operators at their edges. Each test is one model that sweeps a kind of fault."""

from itertools import product

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper
from torch.nn import functional

from bench.paths import PANTILE
from harness import output_of
from onnx_graph import Graph, emit_graph, try_to_run

LOWEST = np.finfo(np.float32).min
END = np.iinfo(np.int64).max


@pytest.fixture
def g(tmp_path):
    return Graph(tmp_path)


def test_pooling_with_ceil_mode(g):
    data = g.normal(1, 2, 11)
    x = g.input(data)
    for size, stride, pad in product((2, 3, 4), (2, 3), (0, 1)):
        window = {"kernel_shape": [size], "strides": [stride], "pads": [pad, pad], "ceil_mode": 1}
        arguments = torch.tensor(data), size, stride, pad
        largest = functional.max_pool1d(*arguments, ceil_mode=True)
        g.output(g.MaxPool(x, **window), expected=largest.numpy())
        for counts in (0, 1):
            mean = functional.avg_pool1d(*arguments, True, bool(counts))
            g.output(g.AveragePool(x, count_include_pad=counts, **window), expected=mean.numpy())
    g.check()


def test_pooling_indices_and_norms(g):
    x = g.input(g.normal(2, 3, 7, 6))
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    for order in (0, 1):
        g.output(*g.MaxPool(x, outputs=2, storage_order=order, dilations=[1, 2], **window))
    g.output(g.LpPool(x, p=3, **window), g.LRN(x, size=3, alpha=0.5))
    g.check()


def test_same_padding_with_dilation(g):
    data, weight = g.normal(1, 2, 10), g.normal(3, 2, 4)
    x = g.input(data)
    for mode, stride, dilation in product(("SAME_UPPER", "SAME_LOWER"), (1, 3, 9), (1, 3)):
        total = max((-(-10 // stride) - 1) * stride + 3 * dilation + 1 - 10, 0)
        first = total // 2 if mode == "SAME_UPPER" else total - total // 2
        padded = functional.pad(torch.tensor(data), (first, total - first))
        y = functional.conv1d(padded, torch.tensor(weight), stride=stride, dilation=dilation)
        node = g.Conv(x, weight, auto_pad=mode, strides=[stride], dilations=[dilation])
        g.output(node, expected=y.numpy())
    g.check()


def test_transposed_convolution(g):
    x, weight = g.input(g.normal(1, 4, 5, 4)), g.normal(4, 3, 3, 4)
    for settings in (
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"output_shape": [10, 9]},
        {"pads": [1, 0, 2, 1], "output_padding": [1, 0], "dilations": [1, 2]},
    ):
        g.output(g.ConvTranspose(x, weight, g.normal(6), strides=[2, 2], group=2, **settings))
    g.check()


COORDINATES = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")


def test_nearest_resize_rounds_each_way(g):
    x = g.input(g.normal(1, 1, 4, 5))
    roundings = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    for coordinates, rounding in product(COORDINATES, roundings):
        mode = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
        g.output(g.Resize(x, "", [1, 1, 2, 0.6], **mode))
        g.output(g.Resize(x, "", "", [1, 1, 2, 9], **mode))
    g.check()


def test_filtered_resize(g):
    x = g.input(g.normal(1, 2, 9, 6))
    for mode in ("linear", "cubic"):
        for coordinates in (*COORDINATES, "half_pixel_symmetric"):
            settings = {"mode": mode, "coordinate_transformation_mode": coordinates}
            g.output(g.Resize(x, "", [1, 1, 0.5, 1.75], **settings))
        g.output(g.Resize(x, "", "", [1, 2, 4, 3], mode=mode, antialias=1, exclude_outside=1))
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    g.output(
        g.Resize(x, [0, 0, 0.2, -0.3, 1, 1, 1.2, 0.8], "", [1, 2, 4, 4], mode="linear", **crop)
    )
    g.output(g.Resize(x, "", "", [5, 5], axes=[2, 3], keep_aspect_ratio_policy="not_larger"))
    g.check()


def test_slices_in_both_directions(g):
    data = g.normal(2, 7)
    x = g.input(data)
    for start, end, step in product((-7, -2, 0, 3, END), (-END, -3, 0, 5, 99), (-3, -1, 2)):
        g.output(g.Slice(x, [start], [end], [-1], [step]), expected=data[:, start:end:step])
    g.check()


def test_negative_indices(g):
    data = g.normal(5, 6)
    x = g.input(data)
    for axis, indices in product((0, -1), (-1, [-1, -2, -3], [[0, -5], [4, -1]], [-2, -1, 0])):
        for given in (np.int32(indices), g.input(np.int64(indices))):
            g.output(g.Gather(x, given, axis=axis), expected=np.take(data, indices, axis))
    g.check()


@pytest.mark.parametrize("index", [-6, 5])
def test_an_index_outside_its_axis_ends_the_run(g, tmp_path, index):
    g.output(g.Gather(g.normal(5, 2), g.input([0, index])))
    result = try_to_run(g.save(), g.feed, tmp_path)
    assert result.returncode == 1
    assert "out of range" in result.stderr


def test_padding_is_data_for_what_follows(g):
    x = g.input(-np.abs(g.normal(1, 2, 5, 5)))
    pads = [0, 0, 1, 2, 0, 0, 2, -1]
    padded = [g.Pad(x, pads, value) for value in ("", 1.5, g.input(np.float32(2)))]
    padded += [g.Pad(x, [0, 0, 1, 2] * 2, mode=mode) for mode in ("reflect", "edge", "wrap")]
    window = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}
    for y in padded:
        g.output(g.MaxPool(y, **window), g.AveragePool(y, **window))
        g.output(g.Conv(y, g.normal(2, 2, 3, 3), **window))
    g.check()


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_any_value_can_be_an_output(g, level):
    x = g.input(g.normal(1, 3, 6, 6))
    convolved = g.Conv(x, g.normal(4, 3, 3, 3))
    active = g.Relu(convolved)
    pooled = g.MaxPool(active, kernel_shape=[2, 2])
    g.output(x, convolved, active, g.Identity(active), pooled, g.Flatten(pooled), g.Shape(pooled))
    g.output(g.Concat(active, convolved, axis=1), g.constant(g.normal(3)), g.Neg(g.normal(3)))
    g.check(level)


def test_folding_batch_norm_changes_no_other_user(g):
    x, weight = g.input(g.normal(1, 3, 6, 6)), g.constant(g.normal(4, 3, 3, 3))

    def normalize(y, epsilon):
        statistics = g.normal(4), np.abs(g.normal(4)) / 100
        return g.BatchNormalization(y, g.normal(4), g.normal(4), *statistics, epsilon=epsilon)

    shared = g.Conv(x, weight, g.normal(4))
    g.output(normalize(g.Conv(x, weight, g.normal(4)), 0.1), g.Conv(x, weight, strides=[2, 2]))
    g.output(
        g.Add(normalize(shared, 1e-3), shared), normalize(normalize(g.Conv(x, weight), 1.0), 0.5)
    )
    g.check()


def test_variance_does_not_cancel(g):
    data = g.normal(1, 4, 64) + np.float32([[300], [-500], [0], [100]])
    x, ones, zeros = g.input(data), np.ones(4, "f"), np.zeros(4, "f")
    y = functional.layer_norm(torch.tensor(data).double(), [64]).float().numpy()
    g.output(g.LayerNormalization(x, np.ones(64, "f")), expected=y)
    g.output(g.InstanceNormalization(x, ones, zeros), expected=y)
    g.output(g.GroupNormalization(x, ones, zeros, num_groups=4), expected=y)
    bias = g.normal(64)
    level = g.input(np.full(64, 2048, "f"))
    g.output(g.LayerNormalization(level, g.normal(64), bias), expected=bias)
    g.check()


def test_large_inputs_do_not_overflow(g):
    data = np.float32([-1e30, -200, -30, 0, 30, 89, 200, 1e4])
    x, exact = g.input(data), torch.tensor(data).double()
    expected = {
        g.Softplus(x): functional.softplus(exact),
        g.Mish(x): functional.mish(exact),
        g.Elu(x): functional.elu(exact),
        g.Sigmoid(x): exact.sigmoid(),
        g.Gelu(x, approximate="tanh"): functional.gelu(exact, approximate="tanh"),
        g.LogSoftmax(x): exact.log_softmax(0),
        g.ReduceLogSumExp(x): exact.logsumexp(0, keepdim=True),
    }
    g.output(*expected)
    actual = g.run()
    for name, values in expected.items():
        np.testing.assert_allclose(actual[name], values, rtol=1e-5, atol=1e-7, err_msg=name)


@pytest.mark.parametrize("opset", [8, 11, 13])
def test_operators_keep_the_meaning_of_their_opset(tmp_path, opset):
    g = Graph(tmp_path, opset)
    x = g.input(g.normal(2, 3, 4, 4))
    for settings in ({}, {"axis": 0}, {"axis": 2}):
        g.output(g.Softmax(x, **settings), g.LogSoftmax(x, **settings))
    if opset == 8:
        g.output(g.Slice(x, starts=[1], ends=[9], axes=[2]), g.Clip(x, min=0.1))
        g.output(g.Pad(x, pads=[0, 0, 1, 1] * 2, value=3.0))
        g.output(g.Upsample(x, scales=[1.0, 1.0, 2.0, 1.5], mode="linear"))
    if opset < 13:
        g.output(g.Unsqueeze(x, axes=[0, 3]), g.ReduceSum(x, axes=[1]))
        g.output(*g.Split(x, split=[1, 2], axis=1, outputs=2))
    # Old models list their weights as inputs too.
    g.output(g.Add(x, g.normal(4)))
    g.inputs.append(helper.make_tensor_value_info("w0", TensorProto.FLOAT, [4]))
    g.check()


def test_broadcasting_at_an_axis_in_opset_6(tmp_path):
    g = Graph(tmp_path, 6)
    a, b = g.normal(2, 3, 4), g.normal(3)
    g.output(g.Mul(g.input(a), b, broadcast=1, axis=1), expected=a * b[:, None])
    g.check()


@pytest.mark.parametrize("fill", [-np.inf, LOWEST])
@pytest.mark.parametrize("guarded", [False, True])
def test_attention_with_a_row_wholly_masked(g, fill, guarded):
    q, k, v = (g.input(g.normal(1, 2, 5, 8)) for _ in range(3))
    visible = g.random.random((5, 5)) > 0.3
    visible[2] = False
    scores = g.MatMul(g.Mul(q, 0.6), g.Mul(g.Transpose(k, perm=[0, 1, 3, 2]), 0.6))
    weights = g.Softmax(g.Where(g.input(visible), scores, np.float32(fill)))
    if guarded:
        weights = g.Where(g.IsNaN(weights), 0.0, weights)
    g.output(g.MatMul(weights, v))
    g.check()
    assert "nn.attention" in emit_graph(g.path)


@pytest.mark.parametrize("padded", [False, True])
def test_a_finite_causal_mask_hides_nothing_from_an_empty_row(g, padded):
    q, k, v = (g.input(g.normal(2, 9, 8)) for _ in range(3))
    scores = g.MatMul(q, g.Transpose(k, perm=[0, 2, 1]))
    if padded:
        scores = g.Add(scores, g.input(np.float32([-np.inf] + [0] * 8)))
    g.output(g.MatMul(g.Softmax(g.Add(scores, np.triu(np.full((9, 9), LOWEST), 1))), v))
    g.check()
    assert ("{causal" in emit_graph(g.path)) != padded


def test_attention_with_batch_and_heads_merged(g):
    q, k, v = (g.input(g.normal(6, 5, 8)) for _ in range(3))
    scores = g.Reshape(g.MatMul(q, g.Transpose(k, perm=[0, 2, 1])), [2, 3, 5, 5])
    weights = g.Softmax(g.Add(scores, g.input(g.normal(2, 1, 1, 5))))
    g.output(g.MatMul(g.Reshape(weights, [6, 5, 5]), v))
    g.check()
    assert "nn.attention" in emit_graph(g.path)


def test_attention_operator(tmp_path):
    g = Graph(tmp_path, 23)
    q, k, v = (g.input(g.normal(2, 5, size)) for size in (32, 16, 16))
    past = [g.input(g.normal(2, 2, 3, 8)) for _ in range(2)]
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    g.output(g.Attention(q, k, v, is_causal=1, **heads))
    g.output(g.Attention(q, k, v, g.normal(5, 5), softcap=2.0, scale=0.5, **heads))
    g.output(*g.Attention(q, k, v, "", *past, is_causal=1, outputs=3, **heads))
    tables = g.normal(9, 4), g.normal(9, 4), g.input(g.random.integers(9, size=(2, 5)))
    g.output(*(g.RotaryEmbedding(q, *tables, num_heads=4, interleaved=way) for way in (0, 1)))
    g.check()


@pytest.mark.parametrize(("operator", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(g, operator, gates):
    x, lengths = g.input(g.normal(4, 3, 5)), g.input(np.int32([4, 1, 3]))
    special = {
        "RNN": {"activations": ["LeakyRelu"], "activation_alpha": [0.3]},
        "GRU": {"linear_before_reset": 1},
        "LSTM": {"input_forget": 1, "clip": 0.8},
    }[operator]
    for direction, settings in (("bidirectional", {}), ("reverse", special)):
        count, rows = 2 if direction == "bidirectional" else 1, gates * 6
        weights = g.normal(count, rows, 5), g.normal(count, rows, 6) / 2, g.normal(count, 2 * rows)
        rest = [g.input(g.normal(count, 3, 6))]
        if operator == "LSTM":
            rest += [g.normal(count, 3, 6), g.normal(count, 18)]
        settings = {"direction": direction, "hidden_size": 6, **settings}
        layer = getattr(g, operator)
        g.output(*layer(x, *weights, lengths, *rest, outputs=2 + (gates == 4), **settings))
    g.check()


def test_a_recurrent_layer_of_bounded_length(g):
    x = g.input(g.normal(3, 2, 5), shape=["T", "B", 5])
    weights = g.normal(2, 24, 5), g.normal(2, 24, 6) / 2
    g.output(*g.LSTM(x, *weights, direction="bidirectional", hidden_size=6, outputs=3))
    g.check("--shape", "x0=<=5x<=3x5")


def test_the_steps_of_a_recurrent_layer_share_their_kernels(tmp_path):
    def count_kernels(steps):
        g = Graph(tmp_path)
        weights = g.normal(1, 64, 16), g.normal(1, 64, 16)
        g.output(g.LSTM(g.input(g.normal(steps, 2, 16)), *weights, hidden_size=16))
        return output_of(PANTILE, "compile", g.save(), "--emit", "linalg").count(
            "func.func private"
        )

    assert count_kernels(20) == count_kernels(200)


def test_integers_and_booleans(g):
    for dtype in (np.int32, np.int64):
        a, b = g.input(dtype([7, -7, 9, -9, 0, 2])), g.input(dtype([2, 2, -4, -4, 3, 13]))
        g.output(g.Div(a, b), g.Mod(a, b), g.Mod(a, b, fmod=1), g.Pow(a, g.Abs(b)), g.Sign(a))
        g.output(g.Xor(g.Less(a, b), g.Cast(a, to=TensorProto.BOOL)), g.ReduceMax(a), g.ArgMin(b))
    g.output(
        g.Add(g.input([2**62 + 1]), [2**61 + 1]), g.Max(g.input(np.uint8([200, 3])), np.uint8(9))
    )
    g.check()


@pytest.mark.parametrize("element", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
def test_narrow_floats_are_summed_in_f32(g, element):
    x = g.Cast(g.input(np.ones((1, 4096), "f")), to=element)
    ones = np.ones((4096, 1), helper.tensor_dtype_to_np_dtype(element))
    for total in (g.MatMul(x, ones), g.ReduceSum(x)):
        g.output(g.Cast(total, to=TensorProto.FLOAT), expected=np.float32([[4096]]))
    g.check()


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_functions_of_doubles_are_accurate(g, level):
    sizes = np.exp(np.concatenate([g.random.uniform(-744, 709, 200), g.random.uniform(-4, 7, 200)]))
    data = np.concatenate([sizes, -sizes, [0, 1, -1, np.inf, -np.inf, np.nan]])
    x = g.input(data)
    with np.errstate(all="ignore"):
        expected = {g.Exp(x): np.exp(data), g.Log(x): np.log(data), g.Tanh(x): np.tanh(data)}
        expected |= {g.Log1p(x): np.log1p(data), g.Pow(x, 0.25): data**0.25}
    g.output(*expected)
    actual = g.run(level)
    for name, values in expected.items():
        # A power is the exponential of a logarithm, whose last bit it magnifies.
        tolerance = 1e-13 if name.startswith("Pow") else 2e-15
        np.testing.assert_allclose(actual[name], values, rtol=tolerance, atol=1e-323, err_msg=name)
