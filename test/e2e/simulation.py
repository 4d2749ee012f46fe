"""Builds and runs the projects that the HLS target writes."""

import json
import subprocess
from pathlib import Path

import numpy as np

from harness import output_of

STRICT = "-Wall -Wextra -Werror"
SANITIZED = f"{STRICT} -fsanitize=address,undefined -fno-sanitize-recover=all"


def target(device, directory=None, architecture=None):
    """The options for a device. An architecture needs a folder for its schedule."""
    options = ("--target", "hls", "--device", device)
    if architecture is None:
        return options
    schedule = Path(directory, "architecture.pnt")
    schedule.write_text(f'schedule hls {{ "*": architecture({architecture}) }}')
    return (*options, "--schedule", schedule)


def report(project):
    return json.loads((project / "report.json").read_text())


def make(project, goal="csim", flags=STRICT):
    command = ["make", "-sC", project, goal, "CXX=g++", f"CXXFLAGS={flags}"]
    return subprocess.run(command, capture_output=True, text=True)


def assert_passes(project, goal="csim", flags=STRICT):
    """Runs the testbench, which compares with -O0, and returns what it printed."""
    result = make(project, goal, flags)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "PASS" in result.stdout.split()
    return result.stdout


def run(project, inputs, like, sizes=()):
    """Runs a testbench that is built, and returns outputs typed as those in `like`."""
    folder = project / "vectors"
    folder.mkdir(exist_ok=True)
    for index, array in enumerate(inputs):
        array.tofile(folder / f"input_{index}.bin")
    output_of(
        "env", f"PANTILE_PROJECT={project}", *project.glob("*_csim"), folder, *map(str, sizes)
    )
    outputs = []
    for index, other in enumerate(like):
        shape = map(int, (folder / f"output_{index}.bin.shape").read_text().split())
        dtype = np.float32 if other.dtype.kind == "f" else other.dtype
        outputs.append(np.fromfile(folder / f"output_{index}.bin", dtype).reshape(tuple(shape)))
    return outputs
