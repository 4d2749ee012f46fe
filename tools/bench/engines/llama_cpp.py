"""llama.cpp in f32, Q8_0 or Q4_0, with and without its flash attention.

`LLAMA_CPP` names where it is installed, such as an environment with conda-forge's `llama.cpp`.
"""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np

from bench.accuracy import Array
from bench.engines import Job, Runner, decoding, probe
from bench.forms import gpt2
from bench.forms import llama_cpp as forms

PREFIX = Path(os.environ["LLAMA_CPP"]).absolute()
VERSION = subprocess.run(
    [PREFIX / "bin" / "llama-cli", "--version"], capture_output=True, text=True
).stderr.partition("\n")[0]
FORMATS = {"int8": "Q8_0", "int4": "Q4_0"}


def prepare(job: Job) -> list[Path]:
    exact = job.assets.derive(forms.write_gpt2, job.assets.weights, ".gguf")
    if job.row.precision == "f32":
        return [exact]
    name = FORMATS[job.row.precision]
    path = exact.with_stem(name)
    if not path.exists():
        draft = exact.with_stem("draft")
        command = PREFIX / "bin" / "llama-quantize", exact, draft, name
        subprocess.run(command, capture_output=True, check=True)
        draft.rename(path)
    return [path]


class Decoder:
    def __init__(self, library: ctypes.CDLL, job: Job, flash_attention: bool) -> None:
        assert job.row.text
        [path] = prepare(job)
        self.library = library
        self.context = ctypes.c_void_p(
            library.openModel(bytes(path), job.row.text.length, job.threads, flash_attention)
        )
        if not self.context:
            raise RuntimeError(f"llama.cpp cannot load {path}")

    def close(self) -> None:
        self.library.closeModel(self.context)

    def reset(self) -> None:
        self.library.resetCache(self.context)

    def feed(self, tokens: Array) -> Array:
        logits = self.library.feedTokens(self.context, tokens.astype(np.int32).ctypes, len(tokens))
        return np.ctypeslib.as_array(logits, (gpt2.VOCABULARY,))


def build(job: Job) -> ctypes.CDLL:
    paths = f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib"
    library = probe.build(job, "llama_cpp", *paths, "-lllama")
    library.openModel.restype = ctypes.c_void_p
    library.feedTokens.restype = ctypes.POINTER(ctypes.c_float)
    return library


@contextmanager
def load(job: Job) -> Iterator[list[Runner]]:
    library = build(job)
    with ExitStack() as stack:
        decoders = (stack.enter_context(closing(Decoder(library, job, on))) for on in (True, False))
        yield [decoding.make_runner(decoder, job) for decoder in decoders]
