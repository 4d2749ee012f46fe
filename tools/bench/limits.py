"""Measures the compiler on the largest models that it takes: `python -m bench.limits`.

It needs 14 GB of memory and 5 GB of disk.
"""

import resource
import tempfile
from pathlib import Path

import numpy as np

from bench.compiler import CompileError, compile_model
from bench.library import Model

REFUSED = {
    "endless recursion": "def f(x) { f(x) }\nmodel m(x: f32[4]) { f(x) }",
    "a billion steps": "model m(x: f32[4]) { for i in 0..1000000000 { x = relu(x) } }",
    "nested loops": "model m(x: f32[4]) { for i in 0..99999 { for j in 0..99999 { x = -x } } }",
    "100,000 brackets": "const A = " + "(" * 100_000,
    "an import cycle": 'import "model.pnt"',
    "2^62 elements": "model m(x: f32[2 ** 62]) { x }",
}
DEEP = """model m(x: f32[1, 8, 16, 16]) {
  for i in 0..LAYERS / 2 { x = x + (x |> [i].c: conv2d(8, 3, padding=1) |> [i].b: batch_norm) }
  x
}"""
# Its input, its output and the tensor between its kernels each have 2.4 GB.
LARGE_TENSORS = "model m(x: f32[600, 1000000]) { y = x * 2\n y - max(y, axes=[0, 1]) }"
# Its table has 4.4 GB. Constant rows would hide a wrong address, so they are random.
LARGE_WEIGHTS = """model m(rows: i64[3]) -> (picked, last) {
  param table: f32[1100000, 1000] = normal(0, 1)
  table[rows], table[-1]
}"""


def write(text: str, directory: Path) -> Path:
    (directory / "model.pnt").write_text(text)
    return directory / "model.pnt"


def count_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_refusals(directory: Path) -> None:
    for name, text in REFUSED.items():
        before = count_cpu_seconds()
        try:
            compile_model(write(text, directory), directory / "out")
            print(f"{name}: NOT refused")
        except CompileError:
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
            print(f"{name}: refused in {count_cpu_seconds() - before:.2f} s of CPU, {peak} MB")


def measure_growth(directory: Path) -> None:
    for layers in 100, 1000, 10_000:
        source, before = write(DEEP.replace("LAYERS", str(layers)), directory), count_cpu_seconds()
        peak = compile_model(source, directory / "out", "--weights", "random").peak_bytes >> 20
        print(f"{layers} layers: {count_cpu_seconds() - before:.1f} s of CPU, {peak} MB")


def check_large_tensors(directory: Path) -> None:
    x = np.zeros((600, 1_000_000), np.float32)
    x[-1, -1] = 3
    with Model(compile_model(write(LARGE_TENSORS, directory), directory / "a").directory) as model:
        [y] = model.run(x)
    np.testing.assert_array_equal([y[-1, -1], y[:-1].max(), y.min()], [0, -6, -6])
    print("tensors of 2.4 GB: right")


def check_large_weights(directory: Path) -> None:
    compiled = compile_model(write(LARGE_WEIGHTS, directory), directory, "--weights", "random")
    with Model(compiled.directory, weights=directory / "m.weights") as model:
        picked, last = model.run(np.array([0, 1_099_999, 1_099_998]))
    np.testing.assert_array_equal((picked == last).all(axis=1), [False, True, False])
    np.testing.assert_allclose(picked.std(axis=1), 1, atol=0.1)
    print("weights of 4.4 GB: right")


if __name__ == "__main__":
    for step in measure_refusals, measure_growth, check_large_tensors, check_large_weights:
        with tempfile.TemporaryDirectory() as folder:
            step(Path(folder))
