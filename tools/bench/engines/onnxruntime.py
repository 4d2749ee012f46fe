"""ONNX Runtime, with all its graph optimisations."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import onnxruntime

from bench.accuracy import Array
from bench.engines import Job, Runner

VERSION = onnxruntime.__version__


@contextmanager
def load(job: Job) -> Iterator[list[Runner]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(job.assets.onnx, options, ["CPUExecutionProvider"])

    inputs = job.assets.inputs()
    feed = {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
    outputs: list[Array] = session.run(None, feed)
    binding = session.io_binding()
    for name, array in feed.items():
        binding.bind_cpu_input(name, array)
    for port, array in zip(session.get_outputs(), outputs, strict=True):
        array.fill(0)
        binding.bind_ortvalue_output(port.name, onnxruntime.OrtValue.ortvalue_from_numpy(array))
    # What `run_with_iobinding` calls after its checks in Python.
    call = partial(session._sess.run_with_iobinding, binding._iobinding, None)

    def compute() -> list[Array]:
        call()
        return outputs

    yield [Runner(call, compute)]
