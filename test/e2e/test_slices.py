"""Computing only the rows that a slice takes gives what computing them all gives."""

import numpy as np
import pytest
from safetensors.numpy import save_file

from guarded import run_guarded
from harness import assert_agree, compile_text

# Each result has producers of its own, since a slice rises only through what nothing else needs.
RESULTS = [
    "tanh(x @ w + w[0])[:, -1]",
    "((x * 2) @ w)[..., 1:11:3]",
    "(exp(x) + x[:1])[1:3]",
    "((x * 3) @ transpose(x * 3))[:, -1:]",
    "softmax(x * 4)[:, 0]",
    "softmax(x * 5)[..., 2:5]",
    "(x * 6 |> layer_norm(affine=false))[:, -1]",
    "sum(x * 7, axes=[1])[:, 3:]",
    "max(x * 8, axes=[0], keepdims=true)[..., ::5]",
    "cast(x * 9 > 1, f32)[2]",
    "permute(sin(x), [2, 0, 1])[4:9]",
    "merge_heads(split_heads(cos(x), 3) * 2)[:, -1]",
    "merge_heads(split_heads(atan(x), 3) * 2)[..., 2:7]",
    "attention(x, x, x, causal=true)[:, -1]",
    "attention(-x, x, x, causal=true)[:, 0]",
    "attention(x, -x, x, causal=true)[:, ::2]",
    "attention(x, x, -x, causal=true)[..., 3:8]",
    "attention(x, x[:2], x[2:])[1:3]",
    "attention(x, x[:1], x[1:2], causal=true)[3]",
    "attention(x / 2, x, x, mask=x @ transpose(x / 5))[:, -1]",
]


@pytest.mark.parametrize(("length", "lengths"), [("21", [21]), ("T <= 21", [21, 1, 6])])
def test_slices_agree_with_unoptimised(length, lengths, tmp_path):
    text = f"model slices(x: f32[4, {length}, 12], w: f32[12, 12]) {{ {', '.join(RESULTS)} }}"
    draw = np.random.default_rng(0).standard_normal
    feeds = [[draw((4, n, 12), np.float32), draw((12, 12), np.float32)] for n in lengths]
    oracle = run_guarded(compile_text(text, "O0", tmp_path), feeds, thread_counts=[1])
    results = run_guarded(compile_text(text, "native", tmp_path), feeds)
    for outputs, expected in zip(results, oracle, strict=True):
        assert_agree(outputs, expected, RESULTS)


def test_concatenated_weights_that_share_a_part(tmp_path):
    text = """model m(x: f32[8]) -> (first, second, third) {
      a = param a: f32[4]
      b = param b: f32[4]
      c = param c: f32[4]
      (x + concat([a, b]), x + concat([a, c]), x + concat([b, c]))
    }"""
    a, b, c = np.arange(1, 13, dtype=np.float32).reshape(3, 4)
    save_file({"a": a, "b": b, "c": c}, tmp_path / "weights.safetensors")
    for mode in ("O0", "native"):
        library = compile_text(text, mode, tmp_path, "--weights", tmp_path / "weights.safetensors")
        [outputs] = run_guarded(library, [[np.zeros(8, np.float32)]])
        assert_agree(outputs, [np.concatenate(parts) for parts in [(a, b), (a, c), (b, c)]])
