"""`pantile train` as a process: its files, its signals and its exit status."""

import re
import signal
import subprocess
import time

import numpy as np
import pytest

from bench.paths import PANTILE
from harness import output_of, pantile

MODEL = """model net(x: f32[1, 2, 6, 6]) {
  x |> conv: conv2d(4, 3) |> bn: batch_norm |> relu |> flatten |> dropout(0.25) |> fc: linear(3)
}"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    """The start of a command, whose files are in the working directory."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.pnt").write_text(MODEL)
    generator = np.random.default_rng(0)
    np.save("x.npy", generator.normal(size=(4000, 2, 6, 6)).astype(np.float32))
    np.save("y.npy", generator.integers(3, size=4000))
    command = "train net.pnt --input x.npy --labels y.npy --loss cross-entropy --optimizer adam"
    return [*command.split(), "--batch", "7", "--validation", "0.1", "--lr-decay", "0.9"]


def test_a_run_that_is_interrupted_and_resumed_ends_in_the_same_bits(train, tmp_path):
    broken = [PANTILE, *train, "-o", "broken.safetensors", "--threads", "1"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*broken, "--epochs", "1000000"], **options) as process:
        while process.poll() is None and not (tmp_path / "broken.safetensors").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        _, message = process.communicate()
    assert process.returncode == 1
    stopped = re.search(r"interrupted after \d+ steps of epoch (\d+)", message)
    epochs = "--epochs", str(int(stopped[1]) + 1)

    output_of(*broken, *epochs, "--resume", "--html", "broken.html")
    whole = "-o", "whole.safetensors", "--threads", "2", "--html", "whole.html"
    lines = output_of(PANTILE, *train, *epochs, *whole)
    for suffix in "safetensors", "safetensors.checkpoint", "html":
        assert (tmp_path / f"broken.{suffix}").read_bytes() == (
            tmp_path / f"whole.{suffix}"
        ).read_bytes()
    assert re.search(r"loss [\d.]+, accuracy [\d.]+%; validation loss [\d.]+, accuracy", lines)
    assert '"validation"' in (tmp_path / "whole.html").read_text()
    output_of(PANTILE, "compile", "net.pnt", "--weights", "whole.safetensors", "-o", "out")


def test_a_checkpoint_is_refused_for_another_run(train, tmp_path):
    train += ["-o", "out.safetensors"]

    def assert_refused(message, *options):
        result = pantile(*train, "--resume", *options)
        assert result.returncode == 1
        assert message in result.stderr

    assert_refused("out.safetensors.checkpoint")
    assert "fc.weight.update" in output_of(PANTILE, *train, "--profile")
    assert_refused("the seed was '0', and is now '1'", "--seed", "1")
    (tmp_path / "net.pnt").write_text(MODEL.replace("conv2d(4", "conv2d(5"))
    assert_refused("'conv.weight' is f32[4, 2, 3, 3], which is not what the model declares")
    (tmp_path / "net.pnt").write_text(MODEL.replace("fc:", "head:"))
    assert_refused("it was written for another model")
    (tmp_path / "out.safetensors").replace(tmp_path / "out.safetensors.checkpoint")
    assert_refused("is no checkpoint of training")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("", 2, "-o or --emit"),
        ("-o out.npy", 2, "the file must end in .safetensors"),
        ("-o out.safetensors --epochs 0", 2, "--epochs"),
        ("-o missing/out.safetensors", 1, "'missing/out.safetensors': No such file"),
        ("-o out.safetensors --target hls --device kv260", 1, "training runs on the CPU in f32"),
    ],
)
def test_refusals(options, status, message, train, tmp_path):
    result = pantile(*train, *options.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
    assert not list(tmp_path.glob("out*"))


def test_the_step_can_be_printed(train):
    assert "%conv.gradient" in output_of(PANTILE, *train, "--emit", "nn")


def test_the_memory_of_attention_is_linear_in_the_length(train, tmp_path):
    (tmp_path / "net.pnt").write_text(
        """model m(x: f32[1, 2, T <= 1024, 16]) {
          y = x * (param scale: f32[16])
          attention(y, y, y)
        }"""
    )
    sizes = []
    for length in 256, 1024:
        np.save("x.npy", np.ones((1, 2, length, 16), np.float32))
        command = "train net.pnt --input x.npy --labels x.npy --loss mse --profile -o m.safetensors"
        sizes.append(float(re.search(r"arena of (.+) MB", output_of(PANTILE, *command.split()))[1]))
    # All the scores at once would make it 16 times as large.
    assert sizes[1] < 6 * sizes[0]
