"""ONNX models that are quantized already, against the standard's reference evaluator."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from bench.compiler import compile_model
from bench.library import Model
from bench.paths import PANTILE
from harness import MODES, modes, output_of, pantile

RANDOM = np.random.default_rng(0)
WINDOW = {"pads": [1, 1, 1, 1], "strides": [2, 1]}


class Graph:
    """Builds a model from `x` to the result of the last node. Arrays become initializers."""

    def __init__(self, *shape):
        self.shape, self.nodes, self.weights = shape, [], []

    def __call__(self, kind, *inputs, outputs=1, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.weights.append(
                    numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}")
                )
            names.append(value if isinstance(value, str) else self.weights[-1].name)
        results = [f"t{len(self.nodes)}_{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(kind, names, results, **attributes))
        return results if outputs > 1 else results[0]

    def save(self, path):
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.shape)
        y = helper.make_tensor_value_info(self.nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "model", [x], [y], self.weights)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)
        return path


def codes(dtype, *shape):
    return RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape, dtype)


def powers(count):
    """With scales that are powers of two, nothing rounds, and so no tie can go two ways."""
    return (2.0 ** RANDOM.integers(-9, -6, count)).astype(np.float32)


def grid(dtype, scale):
    """The zero is even, since in QLinearConv alone the evaluator adds it before it rounds."""
    return np.float32(scale), dtype(np.iinfo(dtype).min + 118)


def qdq(activations, weights):
    g = Graph(2, 6, 9, 8)

    def requantize(x, scale):
        own = grid(activations, scale)
        return g("DequantizeLinear", g("QuantizeLinear", x, *own), *own)

    def weight(*shape):
        zero = np.zeros(shape[0], weights) if weights == np.int8 else codes(weights, shape[0])
        return g("DequantizeLinear", codes(weights, *shape), powers(shape[0]), zero, axis=0)

    x = requantize(g("Conv", requantize("x", 2**-5), weight(20, 6, 3, 3), **WINDOW), 2**-2)
    x = requantize(g("MaxPool", x, kernel_shape=[2, 2]), 2**-2)
    x = requantize(g("Conv", x, weight(20, 1, 3, 3), group=20, **WINDOW), 1)
    g("Gemm", g("Flatten", x), weight(70, 280), transB=1)
    return g


def qlinear(activations, weights):
    g = Graph(2, 6, 9, 8)
    first, second, third = (grid(activations, scale) for scale in (2**-5, 2**-2, 1))
    x = g("QuantizeLinear", "x", *first)
    weight = codes(weights, 20, 6, 3, 3), powers(20), codes(weights, 20)
    x = g(
        "QLinearConv", x, *first, *weight, *second, codes(np.int16, 20).astype(np.int32), **WINDOW
    )
    x = g("QLinearMatMul", x, *second, codes(weights, 8, 19), *grid(weights, 2**-7), *third)
    g("DequantizeLinear", x, *third)
    return g


def dynamic(kind, weights):
    g = Graph(2, 6, 9, 8)
    x, scale, zero = g("DynamicQuantizeLinear", "x", outputs=3)
    if kind == "ConvInteger":
        sums = g(kind, x, codes(weights, 20, 6, 3, 3), zero, codes(weights), **WINDOW)
    else:
        sums = g(kind, x, codes(weights, 8, 19), zero, codes(weights, 19))
    g("Mul", g("Cast", sums, to=onnx.TensorProto.FLOAT), scale)
    return g


MODELS = {
    "qdq_unsigned": qdq(np.uint8, np.int8),
    "qdq_signed": qdq(np.int8, np.uint8),
    "qlinear": qlinear(np.uint8, np.int8),
    "qlinear_signed": qlinear(np.int8, np.uint8),
    "dynamic_matmul": dynamic("MatMulInteger", np.int8),
    "dynamic_conv": dynamic("ConvInteger", np.uint8),
}


def compare(graph, mode, directory):
    source = graph.save(directory / "model.onnx")
    x = np.random.default_rng(1).standard_normal(graph.shape, np.float32)
    [expected] = ReferenceEvaluator(str(source)).run(None, {"x": x})
    assert len(np.unique(expected)) > 20
    with Model(compile_model(source, directory / "out", *MODES[mode]).directory) as model:
        np.testing.assert_allclose(model.run(x)[0], expected, rtol=1e-6)


@pytest.mark.parametrize("mode", modes("O0", "native", "avx2"))
@pytest.mark.parametrize("name", MODELS)
def test_results_are_the_standards(name, mode, tmp_path):
    compare(MODELS[name], mode, tmp_path)


@pytest.mark.parametrize("name", MODELS)
def test_every_product_multiplies_codes(name, tmp_path):
    graph = output_of(
        PANTILE, "compile", MODELS[name].save(tmp_path / "model.onnx"), "--emit", "nn"
    )
    products = [line for line in graph.splitlines() if "= nn.conv" in line or "= nn.matmul" in line]
    assert products
    assert all("xui8>, " in line and "nn.sum_type = i32" in line for line in products)


def test_scales_for_blocks(tmp_path):
    g = Graph(5, 11)
    own = powers(15).reshape(5, 3) * 8, codes(np.int8, 5, 3) // 8
    g("DequantizeLinear", g("QuantizeLinear", "x", *own, block_size=4), *own, block_size=4)
    compare(g, "native", tmp_path)


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        (
            (np.float32([1, 2, 3]),),
            {},
            "input 1 must have one element or the shape [11], found [3]",
        ),
        ((np.float32(1), np.int32(0)), {}, "cannot quantize to i32"),
        ((np.float32(1),), {"block_size": -1}, "'block_size' cannot be negative"),
    ],
)
def test_faults_are_named(inputs, attributes, message, tmp_path):
    g = Graph(5, 11)
    g("DequantizeLinear", g("QuantizeLinear", "x", *inputs, **attributes), np.float32(1))
    result = pantile("compile", g.save(tmp_path / "model.onnx"), "--emit", "nn")
    assert (result.returncode, message in result.stderr) == (1, True), result.stderr
