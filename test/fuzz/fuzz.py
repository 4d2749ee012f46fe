"""Runs libFuzzer on pantile's parsers, from seeds that are made of the examples and tests."""

import argparse
import collections
import io
import re
import resource
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
LONGEST_INPUT = 4096
DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
SHAPES = [(), (0, 2), (3,), (2, 3, 2)]
# A value for a parameter of each type. Any other gets a number.
ARGUMENTS = {"": "x", "tensor": "x", "list": "[x, x]", "sizes": "x.shape", "dtype": "i32"}


def arrays():
    return [np.ones(shape, dtype) for dtype in DTYPES for shape in SHAPES]


def npy_seeds():
    for number, array in enumerate(arrays()):
        for variant in (array, array.T, array.astype(array.dtype.newbyteorder())):
            file = io.BytesIO()
            np.lib.format.write_array(file, variant, version=(number % 3 + 1, 0))
            yield file.getvalue()


def safetensors_seeds():
    from safetensors.numpy import save

    for array in arrays():
        yield save({"w": array})
        yield save({"a.b": array, "é": np.ones(2, np.float32)}, {"format": "pt"})


def language_seeds():
    """Each case of each source, and a model for each function of the prelude."""
    for folder in ("examples", "test", "tools"):
        for path in sorted((ROOT / folder).rglob("*.pnt")):
            for case in re.split(r"(?m)^.*-----$", path.read_text()):
                yield re.sub(r"\n\s*(?=\n)", "", re.sub("#.*", "", case)).encode()
    prelude = (ROOT / "lib/Frontend/Language/prelude.pnt").read_text()
    for name, header in re.findall(r"(?m)^(?:def|op) ([a-z]\w*)\(([^()]*)\)", prelude):
        rank = int(found[1]) + 2 if (found := re.search(r"(\d)d", name)) else 4
        call = ", ".join(
            f"{parameter}={default if default not in ('', 'kernel') else ARGUMENTS.get(kind, 2)}"
            for parameter, kind, default in re.findall(r"(\w+)(?:: (\w+))?(?: = ([^,]+))?", header)
        )
        for first in ("2", "N <= 2"):
            shape = ", ".join([first, *"4666"[: rank - 1]])
            yield f"model m(x: f32[{shape}]) {{ a: {name}({call}) }}".encode()


def onnx_seeds():
    """A few of the standard's test models for each operator, with small inputs as constants."""
    import onnx
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    taken = collections.Counter()
    for case in cases:
        graph = case.model.graph
        kinds = frozenset(
            name
            for node in graph.node
            for name in (node.op_type, *(a.name for a in node.attribute))
        )
        taken[kinds] += 1
        if "expanded" in case.name or taken[kinds] > 1:
            continue
        for port, value in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
            value = np.asarray(value) if isinstance(value, np.generic) else value
            if isinstance(value, np.ndarray) and value.dtype.kind in "fib" and value.size <= 8:
                element = port.type.tensor_type.elem_type
                graph.initializer.append(
                    onnx.helper.make_tensor(port.name, element, value.shape, value.flatten())
                )
                graph.input.remove(port)
        # Without a declared type, a result of any type is accepted.
        for port in graph.output:
            port.ClearField("type")
        yield case.model.SerializeToString()


SEEDS = {
    "language": language_seeds,
    "npy": npy_seeds,
    "onnx": onnx_seeds,
    "safetensors": safetensors_seeds,
}


def fuzz(build, name, seconds):
    """Returns whether the fuzzer found nothing. Its corpus is kept for the next run."""
    corpus = build / "corpus" / name
    if not corpus.exists():
        seeds = [seed for seed in SEEDS[name]() if len(seed) <= LONGEST_INPUT]
        corpus.mkdir(parents=True)
        for number, seed in enumerate(seeds):
            (corpus / f"seed-{number}").write_bytes(seed)
    command = [
        *(build / "bin" / f"fuzz-{name}", corpus, f"-artifact_prefix={build}/{name}-"),
        *(f"-max_len={LONGEST_INPUT}", "-mutate_depth=3", "-rss_limit_mb=4096"),
        *("-timeout=0", "-report_slow_units=3600", "-print_funcs=0", "-print_final_stats=1"),
    ]

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, resource.RLIM_INFINITY))

    # The examples import each other by relative paths.
    return subprocess.run(command, cwd=ROOT / "examples", preexec_fn=limit).returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PARSER", help=f"any of {', '.join(SEEDS)}")
    parser.add_argument("--seconds", type=int, default=600, help="CPU time for each (600)")
    parser.add_argument("--build", type=Path, default=ROOT / "build/fuzz", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(SEEDS):
        parser.error(f"there is no fuzzer for {', '.join(sorted(unknown))}")
    build = options.build.absolute()
    failed = [name for name in options.names or SEEDS if not fuzz(build, name, options.seconds)]
    for name in failed:
        print(f"To see it again: {build}/bin/fuzz-{name} {build}/{name}-crash-*", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
