"""Training from Python: against PyTorch step by step, and on the examples."""

import importlib.util
import re
from functools import partial

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import pantile
from bench import twins
from bench.accuracy import TOLERANCE
from bench.lessons import BATCHES, CHECKED_STEPS, LESSONS
from bench.paths import EXAMPLES
from bench.twins.twin import chain


def import_example(name):
    spec = importlib.util.spec_from_file_location(name, EXAMPLES / "training" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def write(directory, text):
    (directory / "model.pnt").write_text(text)
    return directory / "model.pnt"


def measure_distance(ours, theirs, start, keys):
    """The distance between two sets of weights, as a share of how far training has moved them."""
    apart = sum((torch.as_tensor(ours[key]) - theirs[key]).square().sum() for key in keys)
    return float(apart / sum((theirs[key] - start[key]).square().sum() for key in keys)) ** 0.5


@pytest.mark.parametrize("name", LESSONS)
def test_ten_steps_agree_with_pytorch(name, tmp_path):
    twin, lesson = twins.build(name), LESSONS[name]
    start = twin.module.state_dict()
    trainer = lesson.start(*twin.inputs, weights=start, output=tmp_path / "out.safetensors")
    losses = np.array([trainer.step() for _ in range(BATCHES)])
    exact_losses, exact = twin.train(BATCHES, torch.float64)
    # Rounding flips a ReLU now and then. After ten steps of ResNet-18, PyTorch's own f32 losses
    # are 2e-4 from its f64 ones, and its weights 4% of the way that they have moved.
    np.testing.assert_allclose(losses[:CHECKED_STEPS], exact_losses[:CHECKED_STEPS], TOLERANCE)
    np.testing.assert_allclose(losses, exact_losses, 10 * TOLERANCE)
    weights = load_file(tmp_path / "out.safetensors")
    parameters = [key for key, _ in twin.module.named_parameters()]
    assert measure_distance(weights, exact, start, parameters) < (0.1 if "resnet" in name else 2e-3)
    if buffers := weights.keys() - parameters:
        assert measure_distance(weights, exact, start, buffers) < 1e-3
    twin.module.load_state_dict(weights)


NORMED = """model normed(x: f32[1, 5]) {
  x |> fc1: linear(9, bias=false) |> bn: batch_norm |> tanh |> fc2: linear(3)
}"""


@pytest.mark.parametrize(
    ("optimizer", "settings", "batch"),
    [
        ("sgd", {}, None),
        ("sgd", {"lr": 0.05, "momentum": 0.8, "weight_decay": 0.1}, 8),
        ("adam", {"weight_decay": 0.1}, 8),
    ],
)
def test_epochs_agree_with_pytorch(optimizer, settings, batch, tmp_path):
    """With squared error, a short last batch, a falling rate and a validation split."""
    torch.manual_seed(0)
    module = chain(
        fc1=torch.nn.Linear(5, 9, bias=False),
        bn=torch.nn.BatchNorm1d(9),
        tanh=torch.nn.Tanh(),
        fc2=torch.nn.Linear(9, 3),
    ).double()
    x, y = torch.randn(30, 5).double(), torch.randn(30, 3).double()
    options = {"lr_decay": 0.5, "batch": batch, "shuffle": False, "validation": 0.3, **settings}
    source, start = write(tmp_path, NORMED), module.state_dict()
    trainer = pantile.Trainer(
        source, x, y, loss="mse", optimizer=optimizer, weights=start, **options
    )

    kind = torch.optim.SGD if optimizer == "sgd" else torch.optim.Adam
    theirs = kind(module.parameters(), **settings)
    schedule = torch.optim.lr_scheduler.ExponentialLR(theirs, 0.5)
    for epoch in trainer.fit(3):
        total = 0
        for rows in torch.arange(21).split(batch or 21):
            theirs.zero_grad()
            loss = (module.train()(x[rows]) - y[rows]).square().mean()
            loss.backward()
            theirs.step()
            total += loss.item() * len(rows) / 21
        schedule.step()
        held_out = (module.eval()(x[21:]) - y[21:]).square().mean().item()
        assert epoch == (pytest.approx(total, 1e-5), None, pytest.approx(held_out, 1e-5), None)
    for key, ours in trainer.weights.items():
        np.testing.assert_allclose(ours, module.state_dict()[key], 1e-5, 1e-6, err_msg=key)


def test_a_step_follows_the_perceptron_rule():
    points, labels = import_example("planes").ten_points()
    weight, bias = np.array([0.3, -0.2]), 0.05
    start = {"neuron.weight": weight[None], "neuron.bias": np.array([bias])}
    source = EXAMPLES / "training/perceptron.pnt"
    options = {"lr": 0.125, "batch": 1, "shuffle": False, "weights": start}
    trainer = pantile.Trainer(source, points, labels, loss="mse", **options)
    [epoch] = trainer.fit(1)
    mistakes = 0
    for point, label in zip(points, labels, strict=True):
        error = label - (point @ weight + bias > 0)
        weight, bias = weight + 0.125 * error * point, bias + 0.125 * error
        mistakes += abs(error)
    assert epoch.accuracy == 1 - mistakes / 10 < 1
    np.testing.assert_allclose(trainer.weights["neuron.weight"][0], weight, atol=1e-6)
    np.testing.assert_allclose(trainer.weights["neuron.bias"], bias, atol=1e-6)


def test_the_plane_examples_learn():
    planes = import_example("planes")
    perceptron, sigmoid, spirals = planes.fit_all()
    assert perceptron.accuracy == sigmoid.accuracy == 1
    unseen, labels = planes.two_spirals(seed=1)
    assert min(spirals.accuracy, np.mean(spirals.classify(unseen) == labels)) >= 0.98


def test_lenet_learns_fashion_mnist():
    fashion, source = import_example("fashion_mnist"), EXAMPLES / "lenet.pnt"
    data = fashion.read_images("train"), fashion.read_labels("train")
    options = {"optimizer": "adam", "lr": 0.003, "lr_decay": 0.8, "batch": 64}
    trainer = pantile.Trainer(source, *data, loss="cross-entropy", threads=1, **options)
    trainer.fit(8)
    model = pantile.compile(source, weights=trainer.weights, shapes={"image": "10000x1x28x28"})
    assert (
        np.mean(model(fashion.read_images("t10k")).argmax(1) == fashion.read_labels("t10k")) >= 0.89
    )


def test_dropout_drops_other_elements_in_each_layer_and_step(tmp_path):
    """With these settings, a step adds 1 / (1 - p) to each weight that is kept."""
    count = 20_000
    source = write(
        tmp_path,
        f"""model m(x: f32[1, {count}]) {{
          param a: f32[{count}] = zeros
          param b: f32[{count}] = zeros
          dropout(x * a, 0.2) + dropout(x * b, 0.2)
        }}""",
    )
    far, ones = 2.0**30, np.ones((2, count), np.float32)
    options = {"lr": count / 2 / far, "batch": 1, "validation": 0.5}
    trainer = pantile.Trainer(source, ones, far * ones, loss="mse", **options)
    moves = []
    for _ in range(2):
        before = trainer.weights
        trainer.step()
        moves += [trainer.weights[key] - before[key] for key in "ab"]
    kept = np.array(moves) > 0.5
    np.testing.assert_allclose(moves, kept / 0.8, atol=1e-5)
    # Each bound is five deviations of what independent draws give.
    np.testing.assert_allclose(kept.mean(1), 0.8, atol=0.015)
    shifted = np.roll(kept[:1], 1)
    np.testing.assert_allclose(np.corrcoef(kept, shifted), np.eye(5), atol=0.036)


def test_validation_has_no_dropout(tmp_path):
    source = write(tmp_path, "model m(x: f32[1, 64]) { dropout(x * (param w: f32 = ones)) }")
    x = np.ones((8, 64), np.float32)
    [epoch] = pantile.Trainer(source, x, x, loss="mse", lr=0, validation=0.5).fit(1)
    assert (epoch.loss, epoch.validation_loss) == (1, 0)


def test_shuffling_takes_each_sample_once_in_an_order_that_follows_the_seed(tmp_path):
    source = write(tmp_path, "model m(x: f32[1, 1]) { x * (param w: f32 = zeros) }")
    numbers = np.arange(20.0)

    def find_orders(seed):
        trainer = pantile.Trainer(source, numbers, numbers, loss="mse", lr=0, batch=1, seed=seed)
        return [[round(trainer.step() ** 0.5) for _ in numbers] for _ in range(2)]

    first, second = find_orders(0)
    assert sorted(first) == sorted(second) == list(numbers)
    assert first != second
    assert find_orders(0) == [first, second] != find_orders(1)


def test_a_keyboard_interrupt_saves_the_last_step(tmp_path):
    x = np.random.default_rng(0).normal(size=(16, 5))
    options = {"loss": "mse", "batch": 4, "momentum": 0.9, "output": tmp_path / "out.safetensors"}
    start = partial(pantile.Trainer, write(tmp_path, NORMED), x, x[:, :3], **options)
    first = start()

    def interrupt(epoch):
        first.step()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        first.fit(2, interrupt)
    second = start(resume=True)
    assert second.step() == first.step()
    assert second.fit(2) == first.fit(2)


def test_frozen_paths_stay(tmp_path):
    x = np.random.default_rng(0).normal(size=(16, 5))
    options = {"freeze": ["bn", "*.bias"], "weight_decay": 0.1}
    trainer = pantile.Trainer(write(tmp_path, NORMED), {"x": x}, x[:, :3], loss="mse", **options)
    before = trainer.weights
    trainer.fit(1)
    changed = {key for key, now in trainer.weights.items() if (now != before[key]).any()}
    assert changed == {"fc1.weight", "fc2.weight"}


def test_a_loss_that_is_not_finite_leaves_the_last_good_weights(tmp_path):
    x = np.random.default_rng(0).normal(size=(32, 5))
    x[25, 2] = np.nan
    output = tmp_path / "out.safetensors"
    options = {"batch": 8, "shuffle": False, "momentum": 0.9, "output": output}
    trainer = pantile.Trainer(write(tmp_path, NORMED), x, np.ones((32, 3)), loss="mse", **options)
    for _ in range(3):
        good = trainer.weights
        trainer.step()
    with pytest.raises(pantile.Error, match="the loss is not finite in step 4 of epoch 1"):
        trainer.step()
    for kept in trainer.weights, load_file(output):
        assert kept.keys() == good.keys()
        assert all(np.array_equal(kept[key], good[key]) for key in good)
    with pytest.raises(pantile.Error, match="training has stopped, and cannot go on"):
        trainer.step()
    with pytest.raises(pantile.Error, match="training has stopped, and cannot be saved"):
        trainer.save()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": np.zeros(7)}, "there are 7 labels, but input 'x' is f64[8, 5]"),
        ({"labels": np.zeros(0)}, "the labels hold no samples"),
        (
            {"labels": np.arange(8)},
            "sample 3 has the label 3, but labels must be integers from 0 to 2",
        ),
        ({"labels": np.full(8, -1)}, "sample 0 has the label -1"),
        ({"labels": np.full(8, 0.5)}, "sample 0 has the label 0.5"),
        ({"labels": np.zeros((8, 3))}, "each sample of the labels must be [], got f64[8, 3]"),
        ({"labels": np.full((8, 3), np.inf), "loss": "mse"}, "but labels must be finite"),
        ({"inputs": np.zeros((8, 4))}, "each sample of input 'x' must be [5], got f64[8, 4]"),
        ({"inputs": {"y": np.zeros((8, 5))}}, "the model's inputs are ['x'], got ['y']"),
        ({"batch": 0}, "the batch must be positive"),
        ({"batch": 7}, "training needs more than one value for each channel"),
        ({"lr": np.nan}, "must be finite and not negative"),
        ({"optimizer": "adam", "momentum": 0.9}, "only SGD takes a momentum"),
        ({"validation": 1}, "the validation share must be at least 0 and below 1"),
        ({"validation": 0.01}, "leaves none of the 8 samples to validate on"),
        ({"freeze": "fc3"}, "there is no parameter to freeze at 'fc3'"),
        ({"freeze": "*"}, "the model has no parameter to train"),
        ({"resume": True}, "resuming needs the output"),
        ({"model": "m.onnx"}, "only a .pnt model can be trained"),
        ({"text": "model m(x: f32[1, 5], y: f32[1]) { x }"}, "it has 2, got 1"),
        ({"text": "model m(x: f32) { x }"}, "input 'x' has no axis for the batch"),
        (
            {"text": "model m(x: f32[1, 5]) { x * (param w: f32[len(x), 5]) }", "batch": 5},
            "the model's parameters change with the size of the batch",
        ),
        (
            {
                "text": "model m(x: f32[1, 5]) { x * "
                "if training { param a: f32 } else { param b: f32 } }",
                "validation": 0.5,
            },
            "'b' is declared only when 'training' is false",
        ),
    ],
)
def test_refusals(change, message, tmp_path):
    change = dict(change)
    source = write(tmp_path, change.pop("text", NORMED))
    data = {"inputs": np.zeros((8, 5)), "labels": np.zeros(8), "loss": "cross-entropy"}
    with pytest.raises(pantile.Error, match=re.escape(message)):
        pantile.Trainer(**{"model": source, **data, **change})
