"""Models of one kind of operator."""

from torch import Tensor, nn

from bench.twins.twin import Twin, chain, seeded


def conv_layer() -> Twin:
    return seeded(chain(conv=nn.Conv2d(64, 64, 3, padding=1, bias=False)), 1, 64, 56, 56)


def custom_op() -> Twin:
    return seeded(nn.Conv2d(64, 128, 3, stride=2, bias=False), 64, 57, 57)


def matmul() -> Twin:
    return seeded(nn.Linear(1024, 1024, bias=False), 1024, 1024)


class LayerProducts(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.up = nn.Linear(width, 4 * width, bias=False)
        self.down = nn.Linear(4 * width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            layer(x).unflatten(1, (self.heads, -1)).transpose(0, 1)
            for layer in (self.query, self.key, self.value)
        )
        y: Tensor = self.down(self.up((q @ k.mT @ v).transpose(0, 1).flatten(1)))
        return y


def gpt2_layer() -> Twin:
    return seeded(LayerProducts(768, 12), 512, 768)
