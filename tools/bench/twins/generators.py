"""Networks whose result is an image."""

from torch import Tensor, nn

from bench.twins.twin import Twin, chain, seeded


def grow(inputs: int, outputs: int, stride: int = 2, padding: int = 1) -> nn.Module:
    conv = nn.ConvTranspose2d(inputs, outputs, 4, stride, padding, bias=False)
    return chain(conv=conv, norm=nn.BatchNorm2d(outputs), relu=nn.ReLU())


def dcgan() -> Twin:
    network = chain(
        reshape=nn.Unflatten(1, (100, 1, 1)),
        up=nn.Sequential(grow(100, 512, 1, 0), grow(512, 256), grow(256, 128), grow(128, 64)),
        colour=nn.ConvTranspose2d(64, 3, 4, 2, 1, bias=False),
        tanh=nn.Tanh(),
    )
    return seeded(network, 1, 100)


def mirrored_conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, padding_mode="reflect")


def unit(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    conv = mirrored_conv(inputs, outputs, kernel, stride)
    return chain(conv=conv, norm=nn.InstanceNorm2d(outputs, affine=True))


def shrink(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    return chain(**dict(unit(inputs, outputs, kernel, stride).named_children()), relu=nn.ReLU())


def enlarge(inputs: int, outputs: int) -> nn.Module:
    layers = dict(unit(inputs, outputs).named_children())
    return chain(upsample=nn.Upsample(scale_factor=2), **layers, relu=nn.ReLU())


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = unit(channels, channels)
        self.second = unit(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return x.add(self.second(self.first(x).relu()))


def style_transfer() -> Twin:
    network = chain(
        down=nn.Sequential(shrink(3, 32, 9, 1), shrink(32, 64, 3, 2), shrink(64, 128, 3, 2)),
        blocks=nn.Sequential(*(Residual(128) for _ in range(5))),
        up=nn.Sequential(enlarge(128, 64), enlarge(64, 32)),
        colour=mirrored_conv(32, 3, 9),
    )
    return seeded(network, 1, 3, 224, 224)
