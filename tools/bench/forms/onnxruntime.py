"""Graphs of ONNX Runtime's fused operators."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from onnxscript import rewriter
from onnxscript.rewriter.ort_fusions import optimize_for_ort

from bench.forms import gpt2

CONTRIB = "com.microsoft"


def write_optimized(source: Path, path: Path) -> None:
    """Applies the optimiser for transformers that suits PyTorch's exporter."""
    ir.save(optimize_for_ort(ir.load(source))[0], path)


def match_attention(op: Any, q: Any, k: Any, v: Any) -> Any:
    return op.Attention(q, k, v, _allow_other_inputs=True, _outputs=["standard"])


def replace_attention(op: Any, q: Any, k: Any, v: Any, standard: Any) -> Any:
    def integers(values: object, dtype: type = np.int64) -> Any:
        return op.Constant(value=ir.tensor(np.array(values, dtype)))

    _, heads, length, size = q.shape
    node = standard.producer()
    merged = [
        op.Reshape(op.Transpose(x, perm=[0, 2, 1, 3]), integers([0, 0, -1])) for x in (q, k, v)
    ]
    if node.attributes.get_int("is_causal"):
        lengths = integers([length - 1], np.int32), integers(length, np.int32)
        settings = {"num_heads": heads, "kv_num_heads": heads, "_domain": CONTRIB, "_outputs": 3}
        y = op.GroupQueryAttention(*merged, None, None, *lengths, **settings)[0]
    else:
        bias = node.inputs[3:4]
        y = op.MultiHeadAttention(*merged, None, None, *bias, num_heads=heads, _domain=CONTRIB)
    return op.Transpose(op.Reshape(y, integers([0, 0, heads, size])), perm=[0, 2, 1, 3])


def write_flash(source: Path, path: Path) -> None:
    """Also swaps ONNX's `Attention` for the operators that have blocked kernels on the CPU."""
    model = optimize_for_ort(ir.load(source))[0]
    rule = rewriter.pattern.RewriteRule(match_attention, replace_attention)
    ir.save(rewriter.rewrite(model, [rule]), path)


class Gpt2:
    """GPT-2 from `tokens` and `positions` to the last token's `logits`.

    With `in_place`, it is what ONNX Runtime GenAI builds: `GroupQueryAttention`, whose caches
    `past.N` and `present.N` may share a buffer. Otherwise it is what the optimiser for transformers
    makes of an export: `Attention`, which includes the projections and writes a new cache.
    """

    def __init__(self, checkpoint: Path, in_place: bool) -> None:
        self.tape = ir.tape.Tape()
        self.weights = {
            key: self.tape.initializer(ir.tensor(array), name=key)
            for key, array in gpt2.read_weights(checkpoint).items()
        }
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.caches = 0
        self.in_place = in_place

    def add_input(self, name: str, dtype: Any, shape: list[int | str]) -> Any:
        self.inputs.append(ir.val(name, dtype, shape))
        return self.inputs[-1]

    def add_output(self, name: str, value: Any) -> None:
        value.name, value.dtype = name, ir.DataType.FLOAT
        self.outputs.append(value)

    def fused(self, name: str, inputs: list[Any], results: int = 1, **attributes: object) -> Any:
        return self.tape.op_multi_out(name, inputs, attributes, num_outputs=results, domain=CONTRIB)

    def layer(self, path: str) -> list[Any]:
        return [self.weights[f"{path}.weight"], self.weights[f"{path}.bias"]]

    def multiply(self, x: Any, path: str) -> list[Any]:
        """Returns a dense layer's product and its bias, which the next operator adds."""
        weight, bias = self.layer(path)
        return [self.tape.op("MatMul", [x, weight]), bias]

    def add_and_norm(self, x: Any, y: Any, bias: Any, path: str) -> tuple[Any, Any]:
        inputs = [x, y, *self.layer(path), bias]
        normal, *unused, total = self.fused(
            "SkipLayerNormalization", inputs, 4, epsilon=gpt2.EPSILON
        )
        for statistic in unused:
            statistic.name = ""
        return total, normal

    def attend(self, x: Any, path: str, lengths: list[Any]) -> Any:
        shape: list[int | str] = [1, gpt2.HEADS, "past", gpt2.HEAD_SIZE]
        shapes = [shape, shape] if self.in_place else [[2, *shape]]
        numbers = range(self.caches, self.caches + len(shapes))
        self.caches = numbers.stop
        past = [self.add_input(f"past.{n}", ir.DataType.FLOAT, shapes[0]) for n in numbers]
        if self.in_place:
            inputs = [self.tape.op("Add", self.multiply(x, path)), None, None, *past, *lengths]
            y, *present = self.fused(
                "GroupQueryAttention", inputs, 3, num_heads=gpt2.HEADS, kv_num_heads=gpt2.HEADS
            )
        else:
            inputs = [x, *self.layer(path), None, *past]
            y, *present = self.fused("Attention", inputs, 2, num_heads=gpt2.HEADS, unidirectional=1)
        for number, cache in zip(numbers, present, strict=True):
            self.add_output(f"present.{number}", cache)
        return y

    def write(self, path: Path) -> None:
        op = self.tape.op
        tokens = self.add_input("tokens", ir.DataType.INT64, [1, "T"])
        positions = self.add_input("positions", ir.DataType.INT64, [1, "T"])
        last = op("Gather", [positions, op("Constant", [], {"value_int": -1})], {"axis": 1})
        total = op("Add", [last, op("Constant", [], {"value_int": 1})])
        lengths = [op("Cast", [n], {"to": ir.DataType.INT32}) for n in (last, total)]

        words = self.weights["wte.weight"]
        x = op("Gather", [words, tokens])
        pending = [op("Gather", [self.weights["wpe.weight"], positions]), None]
        for block in (f"h.{i}" for i in range(gpt2.LAYERS)):
            x, y = self.add_and_norm(x, pending[0], pending[1], f"{block}.ln_1")
            y = self.attend(y, f"{block}.attn.c_attn", lengths)
            y, bias = self.multiply(y, f"{block}.attn.c_proj")
            x, y = self.add_and_norm(x, y, bias, f"{block}.ln_2")
            [y] = self.fused("FastGelu", self.multiply(y, f"{block}.mlp.c_fc"))
            pending = self.multiply(y, f"{block}.mlp.c_proj")
        _, y = self.add_and_norm(x, pending[0], pending[1], "ln_f")
        y = op("Gather", [y, op("Constant", [], {"value_int": -1})], {"axis": 1})
        self.add_output("logits", op("Gemm", [y, words], {"transB": 1}))

        graph = ir.Graph(
            self.inputs,
            self.outputs,
            nodes=self.tape.nodes,
            initializers=self.tape.initializers,
            opset_imports={"": 20, CONTRIB: 1},
            name="gpt2",
        )
        ir.save(ir.Model(graph, ir_version=10), path)


def write_gpt2_in_place(checkpoint: Path, path: Path) -> None:
    Gpt2(checkpoint, in_place=True).write(path)


def write_gpt2_copying(checkpoint: Path, path: Path) -> None:
    Gpt2(checkpoint, in_place=False).write(path)
