"""The counts of `analyze --scheduled`, against instrumented runs."""

import random
import re

import pytest

from bench.paths import EXAMPLES, PANTILE
from harness import analyze, compile_text, modes, output_of
from tile_trace import Trace

AVX2 = ("--cpu", "x86-64-v3")
STRIDED = """
op f(x: f32[M, H, W], w: f32[N, M, K, K]) -> y: f32[N, (H - K) / 2 + 1, (W - K) / 2 + 1] {
  y[to, row, col] += w[to, ti, i, j] * x[ti, 2 * row + i, 2 * col + j]
}
model m(x: f32[5, 11, 9], w: f32[7, 5, 3, 3]) { f(x, w) }
"""
# Each has a layer `f`, whose loops have these sizes.
MODELS = [
    (STRIDED, {"to": 7, "row": 5, "col": 4, "ti": 5, "i": 3}),
    (
        "model m(x: f32[1, 5, 7, 6]) { x |> f: conv2d(4, kernel=3, padding=1, bias=false) }",
        {"out_channel": 4, "row": 7, "col": 6, "in_channel": 5},
    ),
    (
        "model m(x: f32[13, 17]) { x |> f: linear(11, bias=false) }",
        {"row": 13, "out_channel": 11, "in_channel": 17},
    ),
]


def main_kernel(report):
    return max(report["kernels"], key=lambda kernel: kernel["flops"])


@pytest.mark.parametrize("seed", range(24))
def test_tiles_agree_with_the_loops_that_run(seed, tmp_path):
    generator = random.Random(seed)
    text, loops = MODELS[seed % len(MODELS)]
    tiled = generator.sample(list(loops), generator.randint(1, len(loops)))
    directives = f"tile({', '.join(f'{n}={generator.randint(2, loops[n] - 1)}' for n in tiled)})"
    if seed % 2:
        directives += f", order({', '.join(generator.sample(list(loops), len(loops)))})"
    source = tmp_path / "model.pnt"
    source.write_text(f'{text}\nschedule cpu {{ "f": {directives} }}')

    code = output_of(PANTILE, "compile", source, *AVX2, "--emit", "fused")
    functions = re.findall(r"private @(\w+)\((.*?)\n    return", code, re.S)
    [name] = [name for name, body in functions if '"reduction"' in body]
    *operands, result = Trace(code, name, len(tiled)).buffers.values()

    buffers = main_kernel(analyze(source, *AVX2, "--scheduled"))["tiles"]["buffers"]
    read = [buffer for buffer in buffers if buffer["role"] in ("input", "weight")]
    assert [(buffer["bytes"], buffer["traffic"]) for buffer in read] == [
        (4 * operand.largest, 4 * operand.fetched) for operand in operands
    ]
    # Each tile of the result is written, and read first if it holds a partial sum.
    written = sum(buffer["traffic"] for buffer in buffers if buffer not in read)
    assert written == 4 * (result.fetched + result.fetched_again)


def test_several_schedules_are_compared(tmp_path):
    options = []
    for name, tiles in ("small", "to=8, ti=8, row=7"), ("large", "to=64, ti=8, row=14"):
        (tmp_path / name).write_text(f'schedule cpu {{ "strided_conv": tile({tiles}) }}')
        options += ["--schedule", tmp_path / name]
    report = analyze(EXAMPLES / "custom_op.pnt", "--scheduled", *options)
    small, large = (main_kernel(each)["tiles"] for each in report["schedules"])
    # Of the large tiles there are 2 * 2 * 8, and each has 29 of the input's rows.
    inputs, weights, outputs = 8 * 29 * 57, 64 * 8 * 9, 128 * 28 * 28
    assert large["bytes"] == 4 * (32 * (inputs + weights) + outputs)
    assert small["buffer_bytes"] < large["buffer_bytes"]
    assert small["intensity"] < large["intensity"]


CALLER = """
#include "out/m.h"
static float x[1 << 20], y[1 << 20];
int main(void) {
  m_options options = {.struct_size = sizeof options, .threads = 1};
  m_model *model;
  return m_create(&options, &model) || m_run(model, x, y);
}
"""
PRODUCT = "model m(x: f32[192, 528]) { x |> f: linear(528, bias=false) }"
CONVOLUTION = "model m(x: f32[1, 32, 56, 56]) { x |> f: conv2d(32, kernel=3, bias=false) }"


@pytest.mark.parametrize("mode", modes("avx2"))
@pytest.mark.parametrize(
    ("text", "directives"),
    [
        (PRODUCT, "tile(row=12)"),
        (PRODUCT, "tile(row=96, out_channel=64)"),
        (PRODUCT, "tile(row=48, in_channel=64)"),
        (CONVOLUTION, "tile(row=6)"),
    ],
    ids=["rows", "blocks", "sums", "convolution"],
)
def test_caches_agree_with_a_simulation(text, directives, mode, tmp_path):
    """Callgrind runs the library on simulated caches, and counts the lines that they miss."""
    schedule = f'\nschedule cpu {{ "f": {directives} }}'
    library = compile_text(text + schedule, mode, tmp_path, "--weights", "random")
    caches = analyze(tmp_path / "model.pnt", *AVX2, "--scheduled")["tiles"]["caches"][:2]
    (tmp_path / "main.c").write_text(CALLER)
    output_of("cc", tmp_path / "main.c", library / "libm.a", "-o", tmp_path / "main")
    output_of(
        *("valgrind", "--tool=callgrind", "--cache-sim=yes", "--toggle-collect=m_run"),
        f"--D1={caches[0]['capacity']},8,64",
        f"--LL={caches[1]['capacity']},16,64",
        f"--callgrind-out-file={tmp_path / 'counts'}",
        tmp_path / "main",
    )
    lines = re.findall(r"^(?:events|totals): (.*)", (tmp_path / "counts").read_text(), re.M)
    events = dict(zip(*(line.split() for line in lines), strict=False))
    missed = [64 * (int(events[f"D{n}mr"]) + int(events[f"D{n}mw"])) for n in "1L"]
    # The estimate knows nothing of lines or sets, and the manual promises a factor of two.
    for cache, simulated in zip(caches, missed, strict=True):
        print(cache["bytes"], simulated)
        assert 1 / 2 < cache["bytes"] / simulated < 2
