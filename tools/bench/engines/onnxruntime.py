"""ONNX Runtime, with all its graph optimisations, and its fused operators for transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bench import twins
from bench.accuracy import Array
from bench.engines import Job, Runner, decoding
from bench.forms import gpt2, quantized
from bench.forms import onnxruntime as forms

VERSION = onnxruntime.__version__


def prepare(job: Job) -> list[Path]:
    assets = job.assets
    if job.row.precision == "int8":
        return [quantized.prepare_int8(assets)]
    if job.row.text:
        writers = forms.write_gpt2_in_place, forms.write_gpt2_copying
        return [assets.derive(writer, assets.weights, ".onnx") for writer in writers]
    if assets.twin not in twins.WITH_ATTENTION:
        return [assets.onnx]
    return [
        assets.derive(forms.write_optimized, assets.onnx, ".onnx"),
        assets.derive(forms.write_optimized, assets.attention_onnx, ".onnx"),
        assets.derive(forms.write_flash, assets.attention_onnx, ".onnx"),
        assets.onnx,
    ]


def open_session(job: Job, path: Path) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def make_runner(job: Job, session: Any) -> Runner:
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

    # The binding does not keep its inputs alive, so this does.
    def compute(_: object = inputs) -> list[Array]:
        call()
        return outputs

    return Runner(call, compute, has_run=True)


class InPlaceDecoder:
    """Each layer's past and present caches share one buffer, of `capacity` positions."""

    def __init__(self, session: Any, capacity: int) -> None:
        self.session, self.binding, self.length = session, session.io_binding(), 0
        self.caches = np.zeros((2 * gpt2.LAYERS, 1, gpt2.HEADS, capacity, gpt2.HEAD_SIZE), "f")
        self.logits = np.empty((1, gpt2.VOCABULARY), "f")
        wrap = onnxruntime.OrtValue.ortvalue_from_numpy
        for number, cache in enumerate(map(wrap, self.caches)):
            self.binding.bind_ortvalue_input(f"past.{number}", cache)
            self.binding.bind_ortvalue_output(f"present.{number}", cache)
        self.binding.bind_ortvalue_output("logits", wrap(self.logits))

    def reset(self) -> None:
        self.length = 0

    def feed(self, tokens: Array) -> Array:
        inputs = {"tokens": tokens, "positions": self.length + np.arange(len(tokens))}
        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array[None])
        self.session.run_with_iobinding(self.binding)
        self.length += len(tokens)
        return self.logits.reshape(-1)


class CopyingDecoder:
    """Each run's present caches are the next run's past."""

    def __init__(self, session: Any) -> None:
        self.session = session
        self.reset()

    def reset(self) -> None:
        self.caches = [np.empty((2, 1, gpt2.HEADS, 0, gpt2.HEAD_SIZE), "f")] * gpt2.LAYERS

    def feed(self, tokens: Array) -> Array:
        positions = self.caches[0].shape[-2] + np.arange(len(tokens))
        feed = {f"past.{number}": cache for number, cache in enumerate(self.caches)}
        feed |= {"tokens": tokens[None], "positions": positions[None]}
        *self.caches, logits = self.session.run(None, feed)
        return np.ravel(logits)


def make_runners(job: Job) -> Iterator[Runner]:
    sessions = (open_session(job, path) for path in prepare(job))
    if job.row.text:
        yield decoding.make_runner(InPlaceDecoder(next(sessions), job.row.text.length), job)
        yield decoding.make_runner(CopyingDecoder(next(sessions)), job)
    else:
        yield from (make_runner(job, session) for session in sessions)


@contextmanager
def load(job: Job) -> Iterator[Iterator[Runner]]:
    yield make_runners(job)
