"""The product's networks and Choroidalyzer's, in plain PyTorch."""

import itertools
import warnings

import torch
import torch.nn.functional as F
from torch import nn

warnings.filterwarnings("ignore", "Using padding=")


def build_conv_unit(inputs, outputs, size=3, dilation=1, drop=False, bias=True):
    convolution = nn.Conv2d(inputs, outputs, size, padding="same", dilation=dilation, bias=bias)
    return nn.Sequential(convolution, DropBlock() if drop else nn.Identity(), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def build_double_conv(inputs, outputs, **options):
    return nn.Sequential(build_conv_unit(inputs, outputs, **options), build_conv_unit(outputs, outputs, **options))


class DropBlock(nn.Module):
    def forward(self, x, block=7, keep=0.9):
        if not self.training:
            return x
        height, width = x.shape[2:]
        rate = (1 - keep) / block**2 * height * width / ((height - block + 1) * (width - block + 1))
        seeds = (torch.rand_like(x) < rate).to(x.dtype)
        kept = 1 - F.max_pool2d(F.max_pool2d(seeds, (block, 1), 1, (block // 2, 0)), (1, block), 1, (0, block // 2))
        return x * (kept / kept.mean())


class Level(nn.Module):
    """One encoder and decoder level of a U-Net. `inner` holds the deeper levels."""

    def __init__(self, down, inner, upsample, up):
        super().__init__()
        self.down, self.inner, self.upsample, self.up = down, inner, upsample, up

    def forward(self, x):
        x = self.down(x)
        return self.up(torch.cat([self.upsample(self.inner(F.max_pool2d(x, 2))), x], 1))


def build_unet():
    net = nn.Sequential(build_double_conv(64, 128), nn.Dropout(0.5))
    for width in (64, 32, 16, 8):
        upsample = nn.Sequential(nn.Upsample(scale_factor=2), build_conv_unit(2 * width, width, 2))
        net = Level(build_double_conv(width // 2 if width > 8 else 1, width), net, upsample, build_double_conv(2 * width, width))
    return nn.Sequential(net, nn.Conv2d(8, 4, 1))


class DenselyDilated(nn.Module):
    def __init__(self, rates):
        super().__init__()
        self.units = nn.ModuleList(
            build_conv_unit(128 + 64 * index, 64, dilation=rate, drop=True) for index, rate in enumerate(rates)
        )

    def forward(self, x):
        for layer in self.units:
            x = torch.cat([x, layer(x)], 1)
        return x


def build_segmentation_module(rates):
    net, inner_width = DenselyDilated(rates), 512
    for width in (128, 64, 32):
        down = build_double_conv(width // 2 if width > 32 else 1, width, drop=True)
        net, inner_width = (
            Level(down, net, nn.ConvTranspose2d(inner_width, width, 2, 2), build_double_conv(2 * width, width, drop=True)),
            width,
        )
    return nn.Sequential(net, nn.Conv2d(32, 1, 1))


class ChoroidNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.vessels = build_segmentation_module([1, 3, 5, 7, 9, 11]), build_segmentation_module([1, 3, 5, 5, 3, 1])

    def forward(self, x):
        layer = self.layer(x)
        return torch.cat([layer, self.vessels(x * layer.sigmoid())], 1)


def build_choroidalyzer():
    """The published shape of Choroidalyzer's network."""
    widths = [8, 16, 32, 64, 64, 64, 64, 64]
    net = build_double_conv(64, 64, bias=False)
    for level in range(6, -1, -1):
        width, inner_width = widths[level], widths[level + 1]
        down = build_double_conv(widths[level - 1], width, bias=False) if level else build_conv_unit(1, width, bias=False)
        upsample = nn.Sequential(nn.Conv2d(inner_width, inner_width // 2, 1), nn.Upsample(scale_factor=2, mode="bilinear"))
        net = Level(down, net, upsample, build_double_conv(inner_width // 2 + width, width, bias=False))
    return nn.Sequential(net, build_conv_unit(8, 8, bias=False), nn.Conv2d(8, 3, 1))


class Bundled(nn.Module):
    """The shape of the bundled model."""

    def __init__(self, widths=(16, 32, 64, 96, 128)):
        super().__init__()
        stem = nn.Sequential(
            nn.Conv2d(1, 16, 4, 2, 1, bias=False), nn.BatchNorm2d(16), nn.ReLU(), build_conv_unit(16, 16, bias=False)
        )
        steps = list(itertools.pairwise(widths))
        self.down = nn.ModuleList(
            [stem, *(nn.Sequential(nn.MaxPool2d(2), build_double_conv(a, b, bias=False)) for a, b in steps)]
        )
        self.context = nn.ModuleList(build_conv_unit(128, 128, dilation=rate, bias=False) for rate in (2, 4, 1))
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1, bias=False) for a, b in reversed(steps))
        self.up = nn.ModuleList(build_conv_unit(a, a, bias=False) for a, _ in reversed(steps))
        self.head = nn.Sequential(nn.Conv2d(16, 24, 1), nn.PixelShuffle(2))

    def forward(self, x):
        skips = []
        for down in self.down:
            skips.append(x := down(x))
        skips.pop()
        for context in self.context:
            x = x + context(x)
        for narrow, up in zip(self.narrow, self.up):
            x = up(F.interpolate(narrow(x), scale_factor=2) + skips.pop())
        return self.head(x)


NETWORKS = {"unet": build_unet, "choroidnet": ChoroidNet, "choroidalyzer": build_choroidalyzer, "bundled": Bundled}
