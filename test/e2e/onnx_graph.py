"""Builds ONNX models for tests, and runs them with pantile and with ONNX Runtime."""

import os

import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from harness import assert_agree, pantile

# Left to itself, it reports its use over the network as soon as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


def run_onnxruntime(path, feed):
    """Its graph optimisations are off, since some of them change results."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def try_to_run(model, feed, directory, *options):
    inputs = []
    for number, (name, array) in enumerate(feed.items()):
        np.save(directory / f"{number}.npy", array)
        inputs += ["--input", f"{name}={directory / f'{number}.npy'}"]
    return pantile("run", model, *inputs, "-o", directory / "out.safetensors", *options)


def run(model, feed, directory, *options):
    result = try_to_run(model, feed, directory, *options)
    assert result.returncode == 0, result.stderr
    return load_file(directory / "out.safetensors")


def assert_same(actual, expected):
    assert {k: x.dtype for k, x in actual.items()} == {k: x.dtype for k, x in expected.items()}
    assert_agree([actual[name] for name in expected], expected.values(), list(expected))


def check(path, feed, *options):
    assert_same(run(path, feed, path.parent, *options), run_onnxruntime(path, feed))


def emit_graph(path, *options):
    result = pantile("compile", path, "--emit", "nn", *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


class Graph:
    """`graph.Relu(x)` adds a node. An argument that is no name becomes an initializer."""

    def __init__(self, directory, opset=21):
        self.path, self.opset = directory / "model.onnx", opset
        self.random = np.random.default_rng(0)
        self.nodes, self.inputs, self.outputs, self.initializers = [], [], [], []
        self.functions, self.feed, self.known = [], {}, {}

    def normal(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def input(self, array, name=None, shape=None):
        name = name or f"x{len(self.inputs)}"
        self.feed[name] = array = np.asarray(array)
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, shape or array.shape))
        return name

    def constant(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = array.astype(np.float32)
        self.initializers.append(numpy_helper.from_array(array, f"w{len(self.initializers)}"))
        return self.initializers[-1].name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            # A failure is reported by the output's name, so that says what the node is.
            settings = ",".join(f"{k}:{v}" for k, v in attributes.items() if not hasattr(v, "name"))
            names = [f"{operator}{len(self.nodes)}.{i}({settings})" for i in range(outputs)]
            inputs = [self.constant(value) for value in inputs]
            self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def output(self, *values, name=None, expected=None):
        for value in values:
            if name:
                self.nodes.append(helper.make_node("Identity", [value], [name]))
            self.outputs.append(helper.make_empty_tensor_value_info(name or value))
            self.known[name or value] = expected

    def model(self):
        graph = helper.make_graph(self.nodes, "g", self.inputs, self.outputs, self.initializers)
        sets = [helper.make_opsetid("", self.opset), helper.make_opsetid("local", 1)]
        return helper.make_model(graph, opset_imports=sets, functions=self.functions, ir_version=10)

    def save(self, **settings):
        onnx.save(self.model(), self.path, **settings)
        return self.path

    def run(self, *options):
        return run(self.save(), self.feed, self.path.parent, *options)

    def check(self, *options):
        """Compares with the outputs' `expected` values, or without them with ONNX Runtime."""
        if all(value is None for value in self.known.values()):
            check(self.save(), self.feed, *options)
        else:
            assert_same(self.run(*options), self.known)
