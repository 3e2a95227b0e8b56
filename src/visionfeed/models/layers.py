"""Pieces of network that more than one model uses."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from visionfeed.models.backbones import create_network


class Features(nn.Module):
    """A timm model's feature maps as [B, C, H, W], from fine to coarse."""

    def __init__(self, name: str, pretrained: bool, num_channels: int = 3, **options: Any) -> None:
        super().__init__()
        network = create_network(name, pretrained, num_channels, features_only=True, **options)
        self.network = network
        self.channels: list[int] = network.feature_info.channels()
        self.strides: list[int] = network.feature_info.reduction()
        self._channels_last = getattr(network, "output_fmt", None) == "NHWC"  # as in Swin

    def stage_for(self, stride: float) -> int:
        """The deepest map that is at least this fine, or else the finest."""
        return max((stage for stage, own in enumerate(self.strides) if own <= stride), default=0)

    def forward(self, image: Tensor) -> list[Tensor]:
        return [it.permute(0, 3, 1, 2) if self._channels_last else it for it in self.network(image)]


def conv_block(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1, act: type[nn.Module] = nn.ReLU
) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), act())


def resize(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Bilinear, by pixel centres, as the recipes resize."""
    return F.interpolate(maps, tuple(size), mode="bilinear")


def average_pool(maps: Tensor, cells: int) -> Tensor:
    """As `adaptive_avg_pool2d`, whose gradient has no deterministic CUDA kernel."""
    height, width = maps.shape[2:]
    if height == width == cells:
        return maps
    down = _pooling_weights(height, cells, maps)
    across = _pooling_weights(width, cells, maps)
    return down.T @ maps @ across


def _pooling_weights(length: int, cells: int, like: Tensor) -> Tensor:
    """[length, cells]: each pixel's share in each cell."""
    identity = torch.eye(length, dtype=like.dtype, device=like.device)
    return F.adaptive_avg_pool1d(identity, cells)
