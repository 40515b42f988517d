"""A plain ResNet with timm's names for its weights, so that it needs neither timm nor torchvision."""

import re
from typing import Self

from torch import Tensor, nn
from torch.nn import functional

_DEPTHS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}
_FIRST_BOTTLENECK = 50


def resnet_layers(architecture: str) -> int | None:
    match = re.fullmatch(r"resnet(\d+)", architecture)
    return int(match[1]) if match and int(match[1]) in _DEPTHS else None


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, is_bottleneck: bool) -> None:
        super().__init__()
        plain = [(inputs, width, 3, stride), (width, width, 3, 1)]
        shapes = [(inputs, width, 1, 1), (width, width, 3, stride), (width, 4 * width, 1, 1)]
        self._depth, self.outputs = (3, 4 * width) if is_bottleneck else (2, width)
        for number, shape in enumerate(shapes if is_bottleneck else plain, 1):
            self.add_module(f"conv{number}", _convolution(*shape))
            self.add_module(f"bn{number}", nn.BatchNorm2d(shape[1]))
        self.downsample = nn.Sequential()
        if stride > 1 or inputs != self.outputs:
            self.downsample.extend(
                [_convolution(inputs, self.outputs, 1, stride), nn.BatchNorm2d(self.outputs)]
            )

    def forward(self, features: Tensor) -> Tensor:
        branch = features
        for number in range(1, self._depth + 1):
            convolved = self.get_submodule(f"conv{number}")(branch.relu_() if number > 1 else branch)
            branch = self.get_submodule(f"bn{number}")(convolved)
        return branch.add_(self.downsample(features)).relu_()


class ResNet(nn.Module):
    def __init__(self, layers: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(3, 64, 7, 2), nn.BatchNorm2d(64)
        widths = [64]
        for stage, depth in enumerate(_DEPTHS[layers]):
            blocks, inputs = nn.Sequential(), widths[-1]
            for number in range(depth):
                stride = 2 if stage and not number else 1
                blocks.append(block := Block(inputs, 64 << stage, stride, layers >= _FIRST_BOTTLENECK))
                inputs = block.outputs
            self.add_module(f"layer{stage + 1}", blocks)
            widths.append(inputs)
        self.channels = widths[-3:]
        # Edges are edges in any picture, and leaving these layers alone saves a fifth of the time.
        for early in (self.conv1, self.bn1, self.get_submodule("layer1")):
            early.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for norm in self.modules():
            if isinstance(norm, nn.BatchNorm2d) and not norm.weight.requires_grad:
                norm.eval()
        return self

    def forward(self, images: Tensor) -> list[Tensor]:
        levels = [functional.max_pool2d(self.bn1(self.conv1(images)), 3, 2, 1).relu_()]
        for stage in range(1, 5):
            levels.append(self.get_submodule(f"layer{stage}")(levels[-1]))
        return levels[-3:]


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
