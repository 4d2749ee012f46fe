"""OpenVINO, set for latency."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import openvino

from bench.accuracy import Array
from bench.engines import Job, Runner

VERSION = openvino.__version__


@contextmanager
def load(job: Job) -> Iterator[list[Runner]]:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        # Otherwise it computes in bf16 wherever the CPU can.
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = openvino.Core().compile_model(job.assets.onnx, "CPU", settings).create_infer_request()
    for tensor, array in zip(request.input_tensors, job.assets.inputs(), strict=True):
        tensor.data[...] = array
    # The base class skips the conversion of inputs and outputs that `infer` does in Python.
    call = partial(super(openvino.InferRequest, request).infer, {}, True, False)

    def compute() -> list[Array]:
        call()
        return [tensor.data for tensor in request.output_tensors]

    yield [Runner(call, compute)]
