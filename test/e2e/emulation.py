"""Runs a model's library under qemu, as a CPU other than this machine's."""

import subprocess
from pathlib import Path

import numpy as np

from bench.library import DTYPES, read_manifest
from harness import output_of

ARM_CC = ("clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld")


def qemu(cpu):
    if cpu.startswith("cortex"):
        return "qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu"
    return "qemu-x86_64", "-cpu", cpu


def build_runner(directory, *compiler):
    output_of(*compiler, Path(__file__).with_name("emulated_runner.c"), "-o", directory / "runner")
    return directory / "runner"


def emulate(runner, cpu, library, inputs, like, threads=3):
    """Returns the outputs of the model `m`, whose shapes and types are those of `like`."""
    manifest = read_manifest(library)
    sizes = {
        size: str(actual)
        for port, array in zip(manifest["inputs"], inputs, strict=True)
        for size, actual in zip(port["shape"], array.shape, strict=True)
    }
    outputs = [
        np.ones(array.shape, DTYPES[port["type"]])
        for port, array in zip(manifest["outputs"], like, strict=True)
    ]
    files = [library / f"{number}.raw" for number in range(len(inputs) + len(outputs))]
    for array, file in zip([*inputs, *outputs], files, strict=True):
        array.tofile(file)
    given = [sizes[size["name"]] for size in manifest["sizes"]]
    command = (*qemu(cpu), runner, library / "libm.so", str(threads), *given, "--", *files)
    subprocess.run(command, cwd=library, check=True, capture_output=True)
    return [
        np.fromfile(file, array.dtype).reshape(array.shape)
        for array, file in zip(outputs, files[len(inputs) :], strict=True)
    ]
