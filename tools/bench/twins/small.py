"""Networks of a few layers."""

from torch import Tensor, nn

from bench.twins.twin import Twin, chain, seeded


class Step(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return (x > 0).to(x.dtype)


class Verdict(nn.Module):
    def forward(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        return logits.softmax(-1), logits.argmax(1)


def relu_and_pool() -> nn.Module:
    return nn.Sequential(nn.ReLU(), nn.MaxPool2d(2))


def perceptron() -> Twin:
    return seeded(chain(neuron=nn.Linear(8, 1), step=Step()), 32, 8)


def mlp() -> Twin:
    network = chain(
        fc1=nn.Linear(16, 64),
        relu1=nn.ReLU(),
        fc2=nn.Linear(64, 32),
        relu2=nn.ReLU(),
        fc3=nn.Linear(32, 32),
        relu3=nn.ReLU(),
        fc4=nn.Linear(32, 5),
        softmax=nn.Softmax(-1),
    )
    return seeded(network, 1, 16)


def lenet() -> Twin:
    network = chain(
        conv1=nn.Conv2d(1, 6, 5, padding=2),
        pool1=relu_and_pool(),
        conv2=nn.Conv2d(6, 16, 5),
        pool2=relu_and_pool(),
        flatten=nn.Flatten(),
        fc1=nn.Linear(400, 120),
        relu1=nn.ReLU(),
        fc2=nn.Linear(120, 84),
        relu2=nn.ReLU(),
        fc3=nn.Linear(84, 10),
    )
    return seeded(network, 1, 1, 28, 28)


def dynamic_batch() -> Twin:
    network = chain(
        conv1=nn.Conv2d(3, 32, 3, padding=1),
        pool1=relu_and_pool(),
        conv2=nn.Conv2d(32, 64, 3, padding=1),
        pool2=relu_and_pool(),
        flatten=nn.Flatten(),
        fc=nn.Linear(64 * 8 * 8, 10),
        verdict=Verdict(),
    )
    return seeded(network, 32, 3, 32, 32)
