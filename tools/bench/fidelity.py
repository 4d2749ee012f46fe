"""What reduced precision costs on real weights and data, beside the peers' quantizers."""

import gzip
import importlib.util
import math
import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from tokenizers import Tokenizer
from torch import nn
from torchvision.transforms import v2

from bench.accuracy import Array
from bench.assets import prepare
from bench.compiler import compile_model
from bench.engines import Job
from bench.engines.decoding import Decoder
from bench.forms.quantized import quantize
from bench.library import Model
from bench.paths import CACHE, EXAMPLES
from bench.report import format_table
from bench.rows import GPT2, Row, Text
from bench.twins import published

# These two are Debian's dataset-fashion-mnist and miscfiles.
FASHION = Path("/usr/share/datasets/fashion-mnist")
CONSTITUTION = Path("/usr/share/state/us-constitution.gz")
# The colour photographs that come with scikit-image. No test image is calibrated on.
CALIBRATION_PHOTOS = ("astronaut.png", "coffee.png", "motorcycle_left.png")
TEST_PHOTOS = ("chelsea.png", "rocket.jpg", "hubble_deep_field.jpg", "ihc.png")
CROPS = 16
TOKENS = 1024


def distance(actual: Array, expected: Array) -> float:
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


def classify(source: Path, samples: Array, images: Array, scratch: Path) -> dict[str, Array]:
    """Returns the logits for `images` in f32, and from each quantizer given `samples`."""
    np.save(scratch / "samples.npy", samples)
    logits = {}
    for name, options in {
        "f32": (),
        "pantile bf16": ("--precision", "bf16"),
        "pantile int8": ("--precision", "int8", "--calibrate", scratch / "samples.npy"),
    }.items():
        with Model(compile_model(source, scratch / name, *options).directory) as model:
            logits[name] = np.concatenate([model.run(image)[0] for image in images])
    for method in ("MinMax", "Percentile"):
        quantize(source, scratch / "int8.onnx", samples, method)
        session = onnxruntime.InferenceSession(scratch / "int8.onnx")
        port = session.get_inputs()[0].name
        results = [session.run(None, {port: image})[0] for image in images]
        logits[f"ONNX Runtime int8, {method}"] = np.concatenate(results)
    return logits


def read_fashion(part: str) -> tuple[Array, Array]:
    def read(kind: str, header: int) -> Array:
        data = gzip.decompress((FASHION / f"{part}-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 1, 1, 28, 28) / np.float32(255)
    return images, read("labels-idx1", 8).astype(np.int64)


def train_cnn(images: Array, labels: Array, path: Path) -> None:
    """Trains a small network for one epoch, and exports it."""
    torch.manual_seed(0)
    layers: list[nn.Module] = []
    for inputs, outputs in (1, 16), (16, 32):
        layers += nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)
        layers += nn.ReLU(), nn.MaxPool2d(2)
    cnn = nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * 49, 64), nn.ReLU(), nn.Linear(64, 10))
    batches = torch.split(torch.randperm(len(images)), 128)
    optimizer = torch.optim.Adam(cnn.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=len(batches))
    x, y = torch.from_numpy(images[:, 0]), torch.from_numpy(labels)
    for batch in batches:
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(cnn(x[batch]), y[batch]))
        optimizer.step()
        schedule.step()
    torch.onnx.export(cnn.eval(), (x[:1],), path, external_data=False, verbose=False)


def fashion(scratch: Path) -> str:
    training, (images, labels) = read_fashion("train"), read_fashion("t10k")
    train_cnn(*training, scratch / "cnn.onnx")
    logits = classify(scratch / "cnn.onnx", training[0][:256], images, scratch)
    lines = [
        [name, f"{np.mean(own.argmax(1) == labels):.2%}", f"{distance(own, logits['f32']):.2%}"]
        for name, own in logits.items()
    ]
    return format_table(["Fashion-MNIST CNN", "accuracy", "logits' error"], lines)


def crop_photos(names: tuple[str, ...]) -> Array:
    torch.manual_seed(0)
    steps = v2.RandomResizedCrop(224, (0.3, 1)), v2.ToImage(), v2.ToDtype(torch.float32, True)
    crop = v2.Compose([*steps, v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])])
    package = importlib.util.find_spec("skimage")
    assert package
    assert package.origin
    folder = Path(package.origin).with_name("data")
    photos = [Image.open(folder / name).convert("RGB") for name in names]
    return np.stack(
        [crop(photo).contiguous().numpy()[None] for photo in photos for _ in range(CROPS)]
    )


def resnet50(scratch: Path) -> str:
    samples, images = crop_photos(CALIBRATION_PHOTOS), crop_photos(TEST_PHOTOS)
    logits = classify(prepare("resnet50").onnx, samples, images, scratch)
    exact = logits.pop("f32")
    lines = [
        [name, f"{distance(own, exact):.2%}", f"{np.mean(own.argmax(1) == exact.argmax(1)):.0%}"]
        for name, own in logits.items()
    ]
    return format_table(["ResNet-50", "logits' error", "same top class"], lines)


def predict(decoder: Decoder, tokens: Array) -> Array:
    """Returns the log-probabilities after each token but the last, one token at a time."""
    logits = np.stack([decoder.feed(token).copy() for token in tokens[:-1, None]])
    return torch.from_numpy(logits).log_softmax(1).numpy()


def predict_all(tokens: Array, scratch: Path) -> Iterator[tuple[str, Array]]:
    from bench.engines.pantile import Decoder as Subject

    assets = prepare("gpt2")
    for precision in ("f32", "bf16", "int8", "int4"):
        options = "--weights", assets.weights, "--precision", precision
        with Model(
            compile_model(EXAMPLES / "gpt2.pnt", scratch / precision, *options).directory
        ) as model:
            yield f"pantile {precision}", predict(Subject(model), tokens)
    if "LLAMA_CPP" not in os.environ:
        return
    from bench.engines import llama_cpp

    for precision, name in llama_cpp.FORMATS.items():
        row = Row(name, "gpt2", GPT2, text=Text(len(tokens)), precision=precision)
        job = Job(row, assets, 1, "native", scratch)
        with closing(llama_cpp.Decoder(llama_cpp.build(job), job, False)) as decoder:
            yield f"llama.cpp {name}", predict(decoder, tokens)


def gpt2(scratch: Path) -> str:
    text = " ".join(gzip.decompress(CONSTITUTION.read_bytes()).decode().split())
    tokenizer = Tokenizer.from_file(hf_hub_download(published.GPT2, "tokenizer.json"))
    tokens = np.array(tokenizer.encode(text).ids[:TOKENS])
    lines, exact = [], None
    for name, own in predict_all(tokens, scratch):
        exact = own if exact is None else exact
        perplexity, least = (
            math.exp(-p[np.arange(len(p)), tokens[1:]].mean()) for p in (own, exact)
        )
        divergence = (np.exp(exact) * (exact - own)).sum(1).mean()
        error = (own - exact).std(1).mean()
        lines.append(
            [
                name,
                f"{perplexity:.3f}",
                f"{perplexity / least - 1:+.2%}",
                f"{error:.4f}",
                f"{divergence:.5f}",
            ]
        )
    return format_table(["GPT-2", "perplexity", "rise", "logits' error", "KL divergence"], lines)


STUDIES = {study.__name__: study for study in (fashion, resnet50, gpt2)}


def report(names: list[str]) -> Iterator[str]:
    CACHE.mkdir(parents=True, exist_ok=True)
    for name in names or STUDIES:
        with TemporaryDirectory(dir=CACHE) as scratch:
            yield STUDIES[name](Path(scratch))
