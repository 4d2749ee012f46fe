"""Turns Debian's dataset-fashion-mnist into .npy files, and scores logits for its test set."""

import argparse
import gzip
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SOURCE = Path("/usr/share/datasets/fashion-mnist")


def read_idx(name: str) -> NDArray[Any]:
    """An IDX file of bytes has its rank in byte 3, and then each size as a big-endian u32."""
    data = gzip.decompress((SOURCE / name).read_bytes())
    shape = np.frombuffer(data, ">u4", data[3], 4)
    return np.frombuffer(data, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def read_images(part: str) -> NDArray[Any]:
    """Pixels run from 0 to 1, as they do when pantile reads a PNG file."""
    return read_idx(f"{part}-images-idx3-ubyte.gz")[:, None].astype(np.float32) / 255


def read_labels(part: str) -> NDArray[Any]:
    return read_idx(f"{part}-labels-idx1-ubyte.gz")


def prepare(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    images, tests = read_images("train"), read_images("t10k")
    np.save(directory / "images.npy", images)
    np.save(directory / "labels.npy", read_labels("train"))
    np.save(directory / "calibration.npy", images[:256])
    np.save(directory / "test.npy", tests)
    # An ankle boot, which is class 9: as a tensor, and as bytes for examples/embed.
    np.save(directory / "boot.npy", tests[:1])
    np.rint(255 * tests[0]).astype(np.uint8).tofile(directory / "boot.raw")


def score(logits: Path) -> None:
    print(f"test accuracy {np.mean(np.load(logits).argmax(1) == read_labels('t10k')):.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["prepare", "score"])
    parser.add_argument("path", type=Path, help="the folder to write, or the logits to read")
    arguments = parser.parse_args()
    (prepare if arguments.command == "prepare" else score)(arguments.path)
