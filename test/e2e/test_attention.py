"""Attention, as a function and written out, against its definition in float64."""

import math

import numpy as np
import pytest
import torch

from bench.library import read_manifest
from bench.paths import EXAMPLES
from graph import Graph, expression, given, narrow, randn, spell_arguments
from guarded import run_guarded
from harness import MODES, assert_agree, compile_text, modes

ALL_MODES = modes("O0", "avx512", "avx2")


def lower_triangle(queries, keys):
    return torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)


def define_attention(q, k, v, mask=None, causal=False, scale=None):
    k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = scores.where(mask, -math.inf) if mask.dtype == torch.bool else scores + mask
    if causal:
        scores = scores.where(lower_triangle(*scores.shape[-2:]), -math.inf)
    return scores.softmax(-1).masked_fill(scores.isneginf().all(-1, keepdim=True), 0) @ v


def attend(q, k, v, *mask, **options):
    arguments = ["{0}, {1}, {2}", "mask={3}" if mask else "", spell_arguments([], options)]
    template = f"attention({', '.join(filter(None, arguments))})"
    return expression(template, lambda *xs: define_attention(*xs, **options), q, k, v, *mask)


def operands(heads, queries, keys, size, batch=(), key_heads=None, value_size=None):
    key_heads = key_heads or heads
    return (
        randn(*batch, heads, queries, size),
        randn(*batch, key_heads, keys, size),
        randn(*batch, key_heads, keys, value_size or size),
    )


def odd_sizes():
    for heads, length, size in [(1, 1, 1), (3, 7, 5), (2, 65, 17), (2, 197, 64), (1, 531, 80)]:
        qkv = operands(heads, length, length, size)
        yield attend(*qkv)
        yield attend(*qkv, causal=True)
    yield attend(*operands(2, 19, 19, 24, batch=(2, 3)), scale=0.7)
    yield attend(*operands(2, 19, 19, 24), scale=-0.3, causal=True)


def cross_attention():
    yield attend(*operands(2, 5, 300, 32))
    yield attend(*operands(2, 150, 3, 32))
    yield attend(*operands(3, 1, 77, 64))
    yield attend(*operands(2, 33, 70, 20, value_size=37))
    for queries in (1, 6, 130):
        yield attend(*operands(2, queries, 301, 16), causal=True)


def shared_key_heads():
    yield attend(*operands(9, 37, 37, 64, key_heads=3), causal=True)
    yield attend(*operands(6, 1, 90, 16, key_heads=2), causal=True)
    yield attend(*operands(4, 20, 45, 10, batch=(2,), key_heads=1))
    yield attend(*operands(4, 20, 45, 10, key_heads=2), randn(4, 20, 45))


MASK_SHAPES = [(150,), (37, 150), (37, 1), (3, 1, 150), (2, 1, 1, 150), (2, 3, 37, 150)]


def boolean_masks():
    qkv = operands(3, 37, 150, 16, batch=(2,))
    for shape in MASK_SHAPES:
        yield attend(*qkv, given(torch.rand(shape) < 0.6))
    yield attend(*qkv, given(torch.rand(2, 1, 1, 150) < 0.6), causal=True)
    # The running maximum is still minus infinity after the first blocks of keys.
    yield attend(*operands(1, 9, 700, 16), given(torch.arange(700) > 690))


def additive_masks():
    qkv = operands(3, 37, 150, 16, batch=(2,))
    for shape in MASK_SHAPES:
        yield attend(*qkv, given(torch.randn(shape).where(torch.rand(shape) < 0.8, -math.inf)))
    yield attend(*qkv, randn(3, 37, 150), causal=True, scale=0.5)


def large_scores():
    # Sixteenths and whole numbers, so that f32 holds scores of 1e4 exactly.
    q = given(torch.randint(-3, 4, (2, 40, 16)).where(torch.arange(16) > 0, 100) * 1.0)
    v = randn(2, 300, 16)
    for sign in (1, -1):
        k = given(
            (torch.randint(-9, 10, (2, 300, 16)) / 16).where(torch.arange(16) > 0, 100 * sign)
        )
        yield attend(q, k, v, scale=1.0)
        yield attend(q, k, v, scale=1.0, causal=True)
    # Each key scores far above all before it, or far below.
    climbing = given(torch.linspace(-1e4, 1e4, 300).reshape(1, 300, 1))
    yield attend(given(torch.tensor([[[1.0], [-1.0]]])), climbing, randn(1, 300, 8))


def run_graph(outputs, mode, directory):
    graph = Graph(outputs)
    [results] = run_guarded(graph.compile(directory, *MODES[mode]), [graph.feed()])
    assert_agree(results, graph.expected(), graph.output_names)
    return results


@pytest.mark.parametrize("mode", ALL_MODES)
@pytest.mark.parametrize(
    "family",
    [odd_sizes, cross_attention, shared_key_heads, boolean_masks, additive_masks, large_scores],
)
def test_attention_agrees_with_its_definition(family, mode, tmp_path):
    torch.manual_seed(0)
    run_graph(list(family()), mode, tmp_path)


def hide_row(row, queries, keys):
    """Returns a mask that hides all keys from one query, and some from the others."""
    visible = torch.rand(queries, keys) < 0.7
    visible[:, 0], visible[row] = True, False
    return visible


@pytest.mark.parametrize("mode", ALL_MODES)
def test_wholly_masked_row_gives_zeros(mode, tmp_path):
    torch.manual_seed(0)
    qkv, visible = operands(2, 20, 150, 16), hide_row(3, 20, 150)
    outputs = [
        attend(*qkv, given(visible)),
        attend(*qkv, given(torch.where(visible, 0, -math.inf))),
        # The mask hides what causality leaves.
        attend(*qkv, given(torch.arange(150) > 133), causal=True),
    ]
    for result in run_graph(outputs, mode, tmp_path):
        assert (result[:, 3] == 0).all()
        assert (result[:, 4] != 0).all()


DYNAMIC = """
model dynamic(q: f32[4, Q <= 200, 24], k: f32[2, K <= 333, 24], v: f32[2, K, 24], mask: bool[K]) {
  attention(q, k, v, mask=mask), attention(q, k, v, causal=true), attention(k, k, v, causal=true)
}
"""


@pytest.mark.parametrize("mode", ALL_MODES)
def test_one_library_serves_all_lengths(mode, tmp_path):
    torch.manual_seed(0)
    feeds, expected = [], []
    for queries, keys in [(200, 333), (1, 1), (1, 333), (2, 17), (64, 64), (65, 129), (7, 256)]:
        q, k, v = (x.data for x in operands(4, queries, keys, 24, key_heads=2))
        mask = torch.rand(keys) < 0.7
        feeds.append([*(x.float().numpy() for x in (q, k, v)), mask.numpy()])
        expected.append(
            [
                define_attention(q, k, v, mask).numpy(),
                define_attention(q, k, v, causal=True).numpy(),
                define_attention(k, k, v, causal=True).numpy(),
            ]
        )
    results = run_guarded(compile_text(DYNAMIC, mode, tmp_path), feeds)
    for outputs, reference in zip(results, expected, strict=True):
        assert_agree(outputs, reference)


# Attention over q, k and v with heads of 16, and what each spelling does to the scores `s`, which
# are scaled already. `m` is a mask of booleans, and `b` the same as 0 and minus infinity.
SCORES = "q @ transpose(k) / 4"
CAUSAL = "causal_mask(q.shape[-2], k.shape[-2])"
ONES = "ones([q.shape[-2], k.shape[-2]])"
BELOW = f"tril({ONES}, k.shape[-2] - q.shape[-2])"


def fill_future(value):
    return lambda s, m, b: s.where(lower_triangle(*s.shape[-2:]), value)


def penalise_future(s, m, b):
    return s - 3.0 * ~lower_triangle(*s.shape[-2:])


UNMASKED = {
    "q @ transpose(k) / sqrt(q.shape[-1])": lambda s, m, b: s,
    "0.25 * (q @ transpose(k))": lambda s, m, b: s,
    "(q * 0.25) @ transpose(k)": lambda s, m, b: s,
    "(q * 0.5) @ (transpose(k) * 0.5)": lambda s, m, b: s,
    "q @ transpose(k)": lambda s, m, b: 4 * s,
    # A cap on the scores must not be lost.
    f"2 * tanh({SCORES} / 2)": lambda s, m, b: 2 * torch.tanh(s / 2),
}
CAUSALLY_MASKED = {
    f"where({CAUSAL}, {SCORES}, -inf)": fill_future(-math.inf),
    f"where({BELOW} == 0, -1e9, {SCORES})": fill_future(-1e9),
    f"{SCORES} + where({CAUSAL}, 0.0, -inf)": fill_future(-math.inf),
    # After a mild fill or penalty the future still counts, so no block may be skipped.
    f"where({CAUSAL}, {SCORES}, -3)": fill_future(-3),
    f"{SCORES} + (1 - {BELOW}) * -3": penalise_future,
    # The first query goes with the first key here, unlike in `causal`.
    f"where(tril({ONES}) != 0, {SCORES}, -inf)": lambda s, m, b: s.where(
        torch.ones_like(m).tril(), -math.inf
    ),
}
MASKED_BY_INFINITY = {
    f"{SCORES} + b": lambda s, m, b: s + b,
    f"b + {SCORES}": lambda s, m, b: s + b,
    "(q @ transpose(k) + b) / 4": lambda s, m, b: s + b,
    f"where(m, {SCORES}, -inf)": lambda s, m, b: s + b,
}
MASKED_BY_FILL = {
    f"where(m, {SCORES}, -1e9)": lambda s, m, b: s.where(m, -1e9),
    f"where(not m, -3.4e38, {SCORES})": lambda s, m, b: s.where(m, -3.4e38),
}
HIDDEN_ROW = 5


def run_written_out(spellings, mode, directory):
    """Checks each spelling against float64, and returns the results and the values."""
    torch.manual_seed(0)
    visible = hide_row(HIDDEN_ROW, 70, 150)
    inputs = *operands(2, 70, 150, 16), given(visible), given(torch.where(visible, 0, -math.inf))
    q, k, v, m, b = (x.data for x in inputs)
    text = f"""
        model written(q: f32[2, 70, 16], k: f32[2, 150, 16], v: f32[2, 150, 16],
                      m: bool[70, 150], b: f32[70, 150]) {{
          {", ".join(f"softmax({scores}) @ v" for scores in spellings)}
        }}
    """
    feed = [narrow(x.data).numpy() for x in inputs]
    [results] = run_guarded(compile_text(text, mode, directory), [feed])
    expected = [(f(q @ k.mT / 4, m, b).softmax(-1) @ v).numpy() for f in spellings.values()]
    assert_agree(results, expected, list(spellings))
    return results, v.numpy()


@pytest.mark.parametrize("mode", ALL_MODES)
@pytest.mark.parametrize("spellings", [UNMASKED, CAUSALLY_MASKED], ids=["unmasked", "causal"])
def test_written_out_attention_keeps_its_meaning(spellings, mode, tmp_path):
    run_written_out(spellings, mode, tmp_path)


@pytest.mark.parametrize("mode", ALL_MODES)
def test_written_out_row_masked_by_infinity_gives_nan(mode, tmp_path):
    results, _ = run_written_out(MASKED_BY_INFINITY, mode, tmp_path)
    for result in results:
        assert np.isnan(result[:, HIDDEN_ROW]).all()
        assert np.isfinite(np.delete(result, HIDDEN_ROW, axis=1)).all()


@pytest.mark.parametrize("mode", ALL_MODES)
def test_written_out_row_masked_by_a_finite_fill_gives_the_mean(mode, tmp_path):
    results, values = run_written_out(MASKED_BY_FILL, mode, tmp_path)
    for result in results:
        assert_agree([result[:, HIDDEN_ROW]], [values.mean(axis=1)])


@pytest.mark.parametrize("mode", ALL_MODES)
def test_written_out_weights_can_be_a_result_too(mode, tmp_path):
    torch.manual_seed(0)
    q, k, v = operands(2, 30, 50, 16)
    weights = expression("softmax({0} @ transpose({1}))", lambda q, k: (q @ k.mT).softmax(-1), q, k)
    run_graph([weights, expression("{0} @ {1}", torch.matmul, weights, v)], mode, tmp_path)


WRITTEN_OUT = f"""
model written(q: f32[1, 12, 1024, 64], k: f32[1, 12, 1024, 64], v: f32[1, 12, 1024, 64]) {{
  softmax(where({CAUSAL}, q @ transpose(k) / 8, -inf)) @ v
}}
"""


@pytest.mark.parametrize("bound", ["", "<="], ids=["fixed", "dynamic"])
@pytest.mark.parametrize("spelling", ["function", "written out"])
def test_memory_is_linear_in_length(spelling, bound, tmp_path):
    text = WRITTEN_OUT if spelling == "written out" else (EXAMPLES / "attention.pnt").read_text()

    def count_bytes(length):
        shapes = [word for x in "qkv" for word in ("--shape", f"{x}=1x12x{bound}{length}x64")]
        manifest = read_manifest(compile_text(text, "native", tmp_path, *shapes))
        # A mask that is computed once would be stored with the weights.
        return sum(manifest[f"{part}_bytes"] for part in ("arena", "scratch", "weights"))

    short, long = count_bytes(1024), count_bytes(16384)
    assert long <= 16 * short
    # Room for a copy of q, k, v and the result, which is less than one head's scores.
    assert long <= 4 * (12 * 16384 * 64 * 4)


def test_attention_can_be_kept_from_fusing(tmp_path):
    text = "model m(x: f32[2, 40, 16]) { attention(x, x, x) |> relu }\n"
    kernels = [
        len(read_manifest(compile_text(text + schedule, "native", tmp_path))["steps"])
        for schedule in ("", 'schedule cpu { "attention": fuse(none) }')
    ]
    assert kernels == [1, 2]
