"""The files that engines need of a twin, made once and kept under build/bench."""

import hashlib
import inspect
import multiprocessing
import shutil
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from bench import twins
from bench.accuracy import Array
from bench.paths import CACHE


@lru_cache(maxsize=1)
def read_arrays(path: Path) -> tuple[Array, ...]:
    return tuple(np.load(path).values())


@dataclass(frozen=True)
class Assets:
    twin: str
    directory: Path

    @property
    def weights(self) -> Path:
        return self.directory / "weights.safetensors"

    @property
    def onnx(self) -> Path:
        return self.directory / "model.onnx"

    @property
    def attention_onnx(self) -> Path:
        """An export for an opset that has `Attention`, where the other spells it out."""
        return self.directory / "attention.onnx"

    def derive(self, writer: Callable[[Path, Path], None], source: Path, suffix: str) -> Path:
        """Returns the file that `writer` makes of `source`, made anew if its module has changed."""
        folder = self.directory / f"{writer.__module__}.{writer.__name__}.{source.stem}"
        code = Path(inspect.getfile(writer)).read_bytes()
        path = folder / hashlib.sha256(code).hexdigest()[:12] / f"model{suffix}"
        if not path.exists():
            shutil.rmtree(folder, ignore_errors=True)
            draft = folder / "draft"
            draft.mkdir(parents=True)
            writer(source, draft / path.name)
            draft.rename(path.parent)
        return path

    def samples(self) -> Path:
        """Returns a file of seeded calibration inputs, drawn as the twin's own input is."""
        path = self.directory / "samples.npy"
        if not path.exists():
            [example] = self.inputs()
            shape = (16, *example.shape)
            np.save(path, np.random.default_rng(0).standard_normal(shape, np.float32))
        return path

    def inputs(self) -> list[Array]:
        return list(read_arrays(self.directory / "inputs.npz"))

    def reference(self) -> list[Array]:
        return list(np.load(self.directory / "reference.npz").values())


def write(assets: Assets) -> None:
    import torch

    twin = twins.build(assets.twin)
    if (weights := twin.weights_file(assets.directory)) != assets.weights:
        shutil.copyfile(weights, assets.weights)
    np.savez(assets.directory / "inputs.npz", *(x.numpy() for x in twin.inputs))
    np.savez(assets.directory / "reference.npz", *twin.reference())
    export = partial(
        torch.onnx.export, twin.module, twin.inputs, external_data=False, verbose=False
    )
    if twin.export:
        shutil.copyfile(twin.export, assets.onnx)
    elif assets.twin not in (*twins.DECODERS, *twins.FAMILIES["learners"]):
        export(assets.onnx)
    if assets.twin in twins.WITH_ATTENTION:
        export(assets.attention_onnx, opset_version=23)


def prepare(twin: str) -> Assets:
    """Returns the assets of `twin`, and first makes them if its definition is new."""
    assets = Assets(twin, CACHE / twin / twins.fingerprint(twin))
    if not assets.directory.exists():
        shutil.rmtree(assets.directory.parent, ignore_errors=True)
        draft = Assets(twin, assets.directory.with_name("draft"))
        draft.directory.mkdir(parents=True)
        # This process stays small, or it would count in the compiler's peak memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(write, draft).result()
        draft.directory.rename(assets.directory)
    return assets
