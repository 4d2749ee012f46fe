"""Trains the three classifiers of points in the plane, and plots their decision boundaries.

PYTHONPATH=build/python python examples/training/planes.py boundaries.png
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import pantile

HERE = Path(__file__).parent
Array = NDArray[Any]


class Result(NamedTuple):
    name: str
    points: Array
    labels: Array
    classify: Callable[[Array], Array]

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.classify(self.points) == self.labels))


def ten_points() -> tuple[Array, Array]:
    x1 = [-0.7, -0.6, -0.5, -0.5, -0.1, 0.1, 0.3, 0.4, 0.4, 0.7]
    x2 = [-0.6, 0.4, 0.7, -0.2, 0.7, -0.2, 0.5, 0.1, -0.7, 0.2]
    return np.array([x1, x2], np.float32).T, np.array([0, 0, 1, 0, 1, 0, 1, 1, 0, 1])


def two_spirals(count: int = 512, seed: int = 0) -> tuple[Array, Array]:
    """Each spiral makes two turns, and the second is the first turned by a half."""
    generator = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    radius = np.sqrt(generator.uniform(0.01, 1, count))
    angle = 4 * np.pi * radius + np.pi * labels
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1)
    return (points + generator.normal(0, 0.02, points.shape)).astype(np.float32), labels


def fit(name: str, points: Array, labels: Array, epochs: int, **settings: Any) -> Result:
    source = HERE / f"{name}.pnt"
    trainer = pantile.Trainer(source, points, labels, **settings)
    trainer.fit(epochs)
    model = pantile.compile(source, weights=trainer.weights, shapes={"point": "<=65536x2"})

    def classify(points: Array) -> Array:
        scores: Array = model(points)
        return scores[:, 0] > 0.5 if scores.shape[1] == 1 else scores.argmax(1)

    return Result(name, points, labels, classify)


def fit_all() -> list[Result]:
    return [
        fit("perceptron", *ten_points(), 100, loss="mse", lr=0.1, batch=1),
        fit("sigmoid_neuron", *ten_points(), 1000, loss="mse", lr=2, batch=None),
        fit(
            "spirals",
            *two_spirals(),
            200,
            loss="cross-entropy",
            optimizer="adam",
            lr=0.01,
            batch=64,
        ),
    ]


def plot(results: list[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 * len(results), 3.2), layout="constrained")
    ticks = np.linspace(-1.1, 1.1, 256, dtype=np.float32)
    grid = np.stack(np.meshgrid(ticks, ticks), -1).reshape(-1, 2)
    for axes, result in zip(figure.subplots(1, len(results)), results, strict=True):
        sides = result.classify(grid).reshape(len(ticks), -1)
        axes.contourf(ticks, ticks, sides, [-0.5, 0.5, 1.5], colors=["#dbe9f6", "#fde5cc"])
        for label, marker in enumerate("o^"):
            axes.scatter(*result.points[result.labels == label].T, s=12, marker=marker)
        axes.set(title=result.name, xlabel="x1", ylabel="x2", aspect="equal")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plot", type=Path, nargs="?", help="an image to write; needs matplotlib")
    path = parser.parse_args().plot
    results = fit_all()
    for result in results:
        print(f"{result.name}: {result.accuracy:.1%} of {len(result.points)} points")
    if path:
        plot(results, path)


if __name__ == "__main__":
    main()
