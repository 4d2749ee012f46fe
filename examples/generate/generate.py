"""Continues a prompt with a compiled language model, and prints the text as it comes.

    hf download openai-community/gpt2 model.safetensors tokenizer.json --local-dir gpt2
    pantile compile examples/gpt2.pnt --weights gpt2 -o gpt2/compiled
    python examples/generate/generate.py gpt2/compiled gpt2/tokenizer.json "The tide came in"

It serves examples/smollm2.pnt too, and needs the packages numpy and tokenizers.
"""

import argparse
import ctypes
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream


def generate(directory: Path, tokens: list[int], temperature: float) -> Iterator[int]:
    """Yields the tokens that follow `tokens`, until the model's context is full."""
    manifest = json.loads((directory / "manifest.json").read_text())
    name = manifest["name"]
    library = ctypes.CDLL(f"{directory.absolute()}/lib{name}.so")

    def call(function: str, *arguments: object) -> None:
        if status := library[f"{name}_{function}"](*arguments):
            describe = library[f"{name}_status_message"]
            describe.restype = ctypes.c_char_p
            sys.exit(f"error: {describe(status).decode()}")

    logits = np.empty(manifest["outputs"][0]["shape"], np.float32)
    random = np.random.default_rng()
    model = ctypes.c_void_p()
    call("create", None, ctypes.byref(model))
    try:
        while True:
            # The instance remembers the text so far, so it is given only the new tokens.
            ids = np.array(tokens, np.int64)
            call("run", model, ids.ctypes, ctypes.c_int64(ids.size), logits.ctypes)
            # With this noise, the largest is a sample from softmax(logits / temperature).
            tokens = [int(np.argmax(logits + temperature * random.gumbel(size=logits.size)))]
            yield tokens[0]
    finally:
        library[f"{name}_destroy"](model)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path, help="the directory that pantile compile wrote")
    parser.add_argument("tokenizer", type=Path, help="the model's tokenizer.json")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=64, help="the most to add (default: 64)")
    parser.add_argument(
        "--temperature", type=float, default=0, help="default: 0, always the likeliest token"
    )
    arguments = parser.parse_args()
    if arguments.tokens < 0:
        parser.error("--tokens cannot be negative")
    for path in (arguments.model / "manifest.json", arguments.tokenizer):
        if not path.is_file():
            parser.error(f"there is no file {path}")

    tokenizer = Tokenizer.from_file(str(arguments.tokenizer))
    endings = {id for id, token in tokenizer.get_added_tokens_decoder().items() if token.special}
    prompt = tokenizer.encode(arguments.prompt).ids
    # A character can span several tokens, and is held back until it is whole.
    stream = DecodeStream(skip_special_tokens=True)
    print(arguments.prompt, end="", flush=True)
    tokens = generate(arguments.model, prompt, arguments.temperature)
    for token in itertools.islice(tokens, arguments.tokens):
        if token in endings:
            break
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
