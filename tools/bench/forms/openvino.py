"""Causal attention and GPT-2 in OpenVINO's own operators."""

from pathlib import Path
from typing import Any

import numpy as np
import openvino
from openvino import opset13 as op

from bench.forms import gpt2


class Cache:
    """The keys and values of a model's attention layers.

    With `stateful` they are in variables, in the pattern that the CPU plug-in fuses with attention
    and grows in place. Otherwise the model starts from nothing, and they are among its results.
    """

    def __init__(self, stateful: bool) -> None:
        self.stateful = stateful
        self.beams = op.parameter([-1], np.int32, name="beams")
        self.entries: list[Any] = []

    def remember(self, new: Any) -> Any:
        if not self.stateful:
            self.entries.append(new)
            return new
        name = f"cache.{len(self.entries)}"
        heads, size = (new.get_output_partial_shape(0)[axis].get_length() for axis in (1, 3))
        empty = op.broadcast(np.float32(0), [1, heads, 0, size])
        past = op.read_value(empty, name, np.float32, openvino.PartialShape([-1, heads, -1, size]))
        present = op.concat([op.gather(past, self.beams, 0), new], 2)
        self.entries.append(op.assign(present, name))
        return present

    def attend(self, q: Any, k: Any, v: Any) -> Any:
        return op.scaled_dot_product_attention(q, self.remember(k), self.remember(v), causal=True)

    def make_model(self, inputs: list[Any], result: Any) -> Any:
        if self.stateful:
            return openvino.Model([op.result(result)], self.entries, [*inputs, self.beams])
        return openvino.Model([result, *self.entries], inputs)


def make_causal_attention(shape: tuple[int, ...], stateful: bool) -> Any:
    """The plug-in splits attention into products and a softmax, unless it has a cache."""
    inputs = [op.parameter(shape, np.float32) for _ in "qkv"]
    if not stateful:
        return openvino.Model([op.scaled_dot_product_attention(*inputs, causal=True)], inputs)
    cache = Cache(stateful)
    return cache.make_model(inputs, cache.attend(*inputs))


class Gpt2:
    """GPT-2 from `tokens` and `positions` to the last token's logits."""

    def __init__(self, checkpoint: Path, stateful: bool) -> None:
        self.weights = {
            key: op.constant(array) for key, array in gpt2.read_weights(checkpoint).items()
        }
        self.cache = Cache(stateful)

    def dense(self, x: Any, path: str) -> Any:
        y = op.matmul(x, op.constant(self.weights[f"{path}.weight"].data.T.copy()), False, True)
        return y + self.weights[f"{path}.bias"]

    def norm(self, x: Any, path: str) -> Any:
        y = op.mvn(x, [-1], True, gpt2.EPSILON, "inside_sqrt")
        return y * self.weights[f"{path}.weight"] + self.weights[f"{path}.bias"]

    def attend(self, x: Any, path: str) -> Any:
        q, k, v = (
            op.transpose(op.reshape(part, [0, 0, gpt2.HEADS, gpt2.HEAD_SIZE], True), [0, 2, 1, 3])
            for part in op.split(self.dense(x, f"{path}.c_attn"), 2, 3).outputs()
        )
        y = self.cache.attend(q, k, v)
        y = op.reshape(op.transpose(y, [0, 2, 1, 3]), [0, 0, gpt2.WIDTH], True)
        return self.dense(y, f"{path}.c_proj")

    def write(self, path: Path) -> None:
        inputs = [op.parameter([1, -1], np.int64, name=name) for name in ("tokens", "positions")]
        words = self.weights["wte.weight"]
        x = op.gather(words, inputs[0], 0) + op.gather(self.weights["wpe.weight"], inputs[1], 0)
        for block in (f"h.{i}" for i in range(gpt2.LAYERS)):
            x = x + self.attend(self.norm(x, f"{block}.ln_1"), f"{block}.attn")
            y = op.gelu(self.dense(self.norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc"), "tanh")
            x = x + self.dense(y, f"{block}.mlp.c_proj")
        logits = op.matmul(self.norm(op.gather(x, -1, 1), "ln_f"), words, False, True)
        openvino.save_model(self.cache.make_model(inputs, logits), path, compress_to_fp16=False)


def write_gpt2_stateful(checkpoint: Path, path: Path) -> None:
    Gpt2(checkpoint, stateful=True).write(path)


def write_gpt2_prefill(checkpoint: Path, path: Path) -> None:
    Gpt2(checkpoint, stateful=False).write(path)
