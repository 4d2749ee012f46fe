"""Files as people save them, and the terminal that they read errors on."""

import io
import os
import pty
import select
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from bench.paths import PANTILE
from harness import output_of, pantile

MODEL = "# Café.\nmodel m(x: f32[1, 3, 4, 6]) {\n\tx\n\t\t|> relu\n}\n"
GREY = np.arange(24, dtype=np.uint8).reshape(4, 6) * 11
PIXELS = np.broadcast_to(GREY, (1, 3, 4, 6)) / np.float32(255)


def as_npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return ".npy", stream.getvalue()


def as_png(image):
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return ".PNG", stream.getvalue()


INPUTS = {
    "clean": as_npy(PIXELS),
    "fortran": as_npy(np.asfortranarray(PIXELS)),
    "big-endian": as_npy(PIXELS.astype(">f4")),
    "float64": as_npy(PIXELS.astype(np.float64)),
    "all-three": as_npy(np.asfortranarray(PIXELS.astype(">f8"))),
    "grey": as_png(Image.fromarray(GREY)),
    "16-bit": as_png(Image.fromarray(GREY.astype(np.uint16) * 257)),
    **{mode: as_png(Image.fromarray(GREY).convert(mode)) for mode in ("RGB", "RGBA", "LA", "P")},
}


@pytest.mark.parametrize("kind", INPUTS)
def test_every_form_gives_the_clean_result(kind, tmp_path):
    folder = tmp_path / "Mes modèles (1)"
    folder.mkdir()
    source = folder / "réseau 1.pnt"
    source.write_text(MODEL, encoding="utf-8-sig", newline="\r\n")
    suffix, contents = INPUTS[kind]
    given = folder / f"entrée 1{suffix}"
    given.write_bytes(contents)
    output_of(PANTILE, "compile", source, "-o", folder / "sortie é")
    output_of(PANTILE, "run", folder / "sortie é", "--input", given, "-o", folder / "é y.npy")
    # An image's scaling may round the last bit another way.
    np.testing.assert_allclose(np.load(folder / "é y.npy"), PIXELS, rtol=2**-23)


def test_the_line_that_converts_a_pickle_works(tmp_path):
    folder = tmp_path / "Zoë's models"
    folder.mkdir()
    (folder / "m.pnt").write_text("model m() { param w: f32[2] }")
    torch.save({"w": torch.tensor([3.0, 4.0])}, folder / "model.pt")
    refused = pantile("run", folder / "m.pnt", "--weights", folder / "model.pt")
    assert refused.returncode == 1
    subprocess.run([sys.executable, "-c", refused.stderr.splitlines()[-1].strip()], cwd=folder)
    [converted] = folder.glob("*.safetensors")
    assert "values: 3, 4" in output_of(PANTILE, "run", folder / "m.pnt", "--weights", converted)


def test_a_pickle_in_place_of_a_model_is_named(tmp_path):
    torch.save(torch.nn.ReLU(), tmp_path / "model.pt")
    refused = pantile("compile", tmp_path / "model.pt", "-o", tmp_path / "out")
    assert refused.returncode == 1
    assert "torch.onnx.export(" in refused.stderr


def show_on_terminal(command, **environment):
    screen, terminal = pty.openpty()
    subprocess.run(command, stderr=terminal, env={"TERM": "xterm", **environment})
    shown = b""
    while select.select([screen], [], [], 0.2)[0]:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    return shown


def test_progress_is_only_for_a_terminal(tmp_path):
    (tmp_path / "m.pnt").write_text(MODEL)
    arguments = ("compile", tmp_path / "m.pnt", "-o", tmp_path / "out")
    shown = show_on_terminal((PANTILE, *arguments))
    assert shown.startswith(b"\rcompiling, 0 s")
    assert shown.endswith(b"    \r")
    assert pantile(*arguments).stderr == ""


@pytest.mark.parametrize("text", ["model m() { nothing }", None], ids=["placed", "unplaced"])
def test_colour_is_only_for_a_terminal(text, tmp_path):
    if text:
        (tmp_path / "m.pnt").write_text(text)
    command = (PANTILE, "run", tmp_path / "m.pnt")

    def on_terminal(**environment):
        shown = show_on_terminal(command, **environment)
        assert b"error: " in shown
        return shown

    assert b"\x1b[" in on_terminal()
    assert b"\x1b[" not in on_terminal(NO_COLOR="1") + on_terminal(TERM="dumb")
    piped = subprocess.run(command, capture_output=True, env={"TERM": "xterm"})
    assert b"\x1b[" not in piped.stderr


@pytest.mark.parametrize("command", ["compile", "run", "bench", "analyze", "train"])
def test_the_example_in_each_help_is_valid_usage(command, tmp_path):
    example = output_of(PANTILE, command, "--help").split("Example:")[1].split()
    assert example[:2] == ["pantile", command]
    # Its files do not exist, which is not wrong usage.
    assert (
        subprocess.run([PANTILE, *example[1:]], cwd=tmp_path, capture_output=True).returncode == 1
    )
