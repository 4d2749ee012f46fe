"""Trains char_gpt.pnt on text files, and then lets it write.

PYTHONPATH=build/python python examples/training/char_gpt.py /usr/share/common-licenses/*
"""

import argparse
from pathlib import Path

import numpy as np

import pantile

SOURCE = Path(__file__).with_name("char_gpt.pnt")
CONTEXT = 128


def write(model: pantile.Model, text: list[int], count: int, temperature: float = 0.7) -> str:
    generator = np.random.default_rng(0)
    for _ in range(count):
        logits = model(np.array([text[-CONTEXT:]]))[0, -1]
        text.append(int(np.argmax(logits / temperature + generator.gumbel(size=len(logits)))))
    return bytes(text).decode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()
    text = " ".join(word for file in arguments.files for word in file.read_text().split())
    codes = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
    if len(codes) <= 20 * CONTEXT:
        parser.error(f"the files hold {len(codes)} characters, which is too few")

    # Each character's label is the one after it.
    rows = np.lib.stride_tricks.sliding_window_view(codes, CONTEXT + 1)[::CONTEXT]
    trainer = pantile.Trainer(
        SOURCE,
        rows[:, :-1],
        rows[:, 1:],
        loss="cross-entropy",
        optimizer="adam",
        lr=3e-3,
        lr_decay=0.9,
        batch=16,
        validation=0.05,
    )
    trainer.fit(
        arguments.epochs,
        lambda epoch: print(f"loss {epoch.loss:.3f}, validation {epoch.validation_loss:.3f}"),
    )
    print(write(pantile.compile(SOURCE, weights=trainer.weights), list(b"The "), 400))


if __name__ == "__main__":
    main()
