"""OpenVINO, set for latency, and held to AVX2 where pantile is."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openvino

from bench import twins
from bench.accuracy import Array
from bench.engines import Job, Runner, decoding, probe
from bench.forms import openvino as forms
from bench.forms import quantized
from bench.rows import AVX2, Text

VERSION = openvino.__version__
ONE_BEAM = np.zeros(1, np.int32)


def hold_to_avx2(job: Job) -> None:
    """This lasts as long as the process, so such jobs have a worker of their own."""
    if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":
        return
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    if not probe.build(job, "hide_avx512").hideAvx512():
        print("OpenVINO may still use AVX-512 outside oneDNN on this system", file=sys.stderr)


def prepare(job: Job) -> list[Path]:
    if job.cpu == AVX2:
        hold_to_avx2(job)
    assets = job.assets
    if job.row.precision == "int8":
        return [quantized.prepare_int8(assets)]
    if job.row.text:
        writers = forms.write_gpt2_stateful, forms.write_gpt2_prefill
        return [assets.derive(writer, assets.weights, ".xml") for writer in writers]
    if assets.twin in twins.WITH_ATTENTION:
        return [assets.attention_onnx, assets.onnx]
    return [assets.onnx]


def check_no_avx512(compiled: Any) -> None:
    for op in compiled.get_runtime_model().get_ops():
        kind, kernel = (op.get_rt_info()[key].astype(str) for key in ("layerType", "primitiveType"))
        if kind in ("Convolution", "FullyConnected", "MatMul") and "avx512" in kernel:
            raise RuntimeError(f"{op.get_friendly_name()} runs as {kernel}, and not on AVX2")


def make_request(job: Job, model: Any, floats: str | None = None) -> Any:
    floats = floats or ("bf16" if job.row.precision == "bf16" else "f32")
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        # Otherwise it computes in bf16 wherever the CPU can, and keeps caches in 8 bits.
        "INFERENCE_PRECISION_HINT": floats,
        "KV_CACHE_PRECISION": floats,
    }
    compiled = openvino.Core().compile_model(model, "CPU", settings)
    if job.cpu == AVX2:
        check_no_avx512(compiled)
    return compiled.create_infer_request()


def make_runner(request: Any, inputs: list[Array], stateful: bool = False) -> Runner:
    if stateful:
        request.set_tensor("beams", openvino.Tensor(ONE_BEAM))
    for tensor, array in zip(request.input_tensors[: len(inputs)], inputs, strict=True):
        tensor.data[...] = array
    # The base class skips the conversion of inputs and outputs that `infer` does in Python.
    infer = partial(super(openvino.InferRequest, request).infer, {}, True, False)

    def start_afresh() -> None:
        request.reset_state()
        infer()

    call = start_afresh if stateful else infer

    def compute() -> list[Array]:
        call()
        return [tensor.data for tensor in request.output_tensors]

    return Runner(call, compute)


class Decoder:
    def __init__(self, request: Any) -> None:
        self.request, self.length = request, 0

    def reset(self) -> None:
        self.request.reset_state()
        self.length = 0

    def feed(self, tokens: Array) -> Array:
        positions = self.length + np.arange(len(tokens))
        inputs = [tokens[None], positions[None], ONE_BEAM]
        self.length += len(tokens)
        results = self.request.infer(inputs[: len(self.request.model_inputs)], share_outputs=True)
        return np.ravel(results[0])


def make_text_runners(job: Job, text: Text) -> Iterator[Runner]:
    stateful, prefill = prepare(job)
    yield decoding.make_runner(Decoder(make_request(job, stateful)), job)
    if not text.steps:
        model = openvino.Core().read_model(prefill)
        model.reshape({port: [1, text.prompt] for port in model.inputs})
        yield decoding.make_runner(Decoder(make_request(job, model)), job)


def make_runners(job: Job) -> Iterator[Runner]:
    inputs = job.assets.inputs()
    for path in prepare(job):
        model = openvino.Core().read_model(path)
        if model.is_dynamic():
            model.reshape(dict(enumerate(list(array.shape) for array in inputs)))
        yield make_runner(make_request(job, model), inputs)
        if job.row.precision == "int8":
            yield make_runner(make_request(job, model, "bf16"), inputs)
    if job.assets.twin == "attention":
        for stateful in (False, True):
            request = make_request(job, forms.make_causal_attention(inputs[0].shape, stateful))
            yield make_runner(request, inputs, stateful)


@contextmanager
def load(job: Job) -> Iterator[Iterator[Runner]]:
    yield make_text_runners(job, job.row.text) if job.row.text else make_runners(job)
