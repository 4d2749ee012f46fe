"""Compiler settings and checks that several test files use."""

import json
import subprocess
from pathlib import Path

import pytest

from bench import twins
from bench.accuracy import TOLERANCE, relative_error
from bench.compiler import compile_model
from bench.paths import EXAMPLES, PANTILE

MODES = {
    "O0": ("-O0",),
    "native": (),
    "avx512": ("--cpu", "x86-64-v4"),
    "avx2": ("--cpu", "x86-64-v3"),
    "sse4": ("--cpu", "x86-64-v2"),
}
NEEDED_FLAGS = {
    "avx512": {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
    "avx2": {"avx2", "fma", "bmi2"},
}
HOST_FLAGS = set(Path("/proc/cpuinfo").read_text().split())


def modes(*names):
    """Returns the modes as pytest parameters, skipped where this machine cannot run them."""
    return [
        pytest.param(
            name,
            marks=pytest.mark.skipif(
                not NEEDED_FLAGS.get(name, set()) <= HOST_FLAGS, reason=f"this CPU lacks {name}"
            ),
        )
        for name in names
    ]


def compile_example(name, mode, directory, *options):
    """Returns an example's twin, and its library with the twin's weights."""
    twin = twins.build(name)
    options = ("--weights", twin.weights_file(directory), *MODES[mode], *options)
    return twin, compile_model(EXAMPLES / f"{name}.pnt", directory / "out", *options).directory


def compile_text(text, mode, directory, *options):
    source = directory / "model.pnt"
    source.write_text(text)
    return compile_model(source, directory / "out", *MODES[mode], *options).directory


def assert_agree(actual, expected, names=None):
    """Holds each output to the accuracy contract, and lists all that break it."""
    faults = [
        f"{name}: error {error:.2e} of the largest value; shapes {ours.shape} and {theirs.shape}"
        for name, ours, theirs in zip(names or range(len(expected)), actual, expected, strict=True)
        if (error := relative_error(ours, theirs)) > TOLERANCE
    ]
    assert not faults, "\n".join(faults)


def pantile(*arguments):
    return subprocess.run([PANTILE, *arguments], capture_output=True, text=True)


def output_of(*command):
    """Runs a command that must succeed."""
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def snapshot(directory):
    """Returns all that is below `directory`, with the bytes of each file."""
    return {
        path.relative_to(directory): path.read_bytes() if path.is_file() else None
        for path in directory.rglob("*")
    }


def analyze(model, *options):
    """Returns the JSON of `pantile analyze`, on a machine that needs no measuring."""
    return json.loads(output_of(PANTILE, "analyze", model, "--machine", "a100", "--json", *options))
