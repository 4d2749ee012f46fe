"""A model in 8 bits, by ONNX Runtime's quantizer."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime import quantization

from bench.accuracy import Array
from bench.assets import Assets


class Reader:
    def __init__(self, name: str, samples: Array) -> None:
        self.feeds = ({name: sample} for sample in samples)

    def get_next(self) -> Any:
        return next(self.feeds, None)


def quantize(source: Path, path: Path, samples: Array, method: str = "MinMax") -> None:
    """Uses unsigned activations and a scale for each channel, as its manual advises for VNNI."""
    quantization.quantize_static(
        source,
        path,
        Reader(onnx.load(source).graph.input[0].name, samples),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        calibrate_method=quantization.CalibrationMethod[method],
    )


def write_int8(source: Path, path: Path) -> None:
    """Calibrates on the samples that lie beside `source`."""
    quantize(source, path, np.load(source.with_name("samples.npy")))


def prepare_int8(assets: Assets) -> Path:
    assets.samples()
    return assets.derive(write_int8, assets.onnx, ".onnx")
