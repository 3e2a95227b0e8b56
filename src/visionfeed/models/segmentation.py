"""A DeepLabv3+ head and an edge head on a timm backbone."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torchmetrics import Metric

from visionfeed.core.loading.collate import Batch
from visionfeed.core.predictions import Prediction
from visionfeed.core.samples.carried import LABELLED
from visionfeed.core.samples.fields import INDEX, ORIGINAL_BOX, ORIGINAL_SIZE, SIZE, TILE_SIZE
from visionfeed.core.samples.host_copies import on_host
from visionfeed.errors import require
from visionfeed.imaging.arrays import IGNORE
from visionfeed.imaging.windows import as_sides
from visionfeed.models.base import ReferenceModel
from visionfeed.models.layers import Features, conv_block, resize
from visionfeed.models.losses import edge_loss, mask_loss, with_open_background
from visionfeed.segmentation.dataset import SegmentationSet
from visionfeed.segmentation.metric import OverlapInBatch, as_own_original
from visionfeed.segmentation.task import Segmentation
from visionfeed.segmentation.windows import checked_window, sliding_window

_FOR_MAPPING = INDEX, SIZE, ORIGINAL_SIZE, ORIGINAL_BOX
_STRIDE_PER_WINDOW = 2 / 3  # as in DFN's published evaluation


class SegmentationModel(ReferenceModel[Metric]):
    """Predicts each image's `mask`. The edge head learns where batches have edge labels.

    Args:
        num_classes: The DataModule's `num_classes`.
        backbone: The name of a timm model.
        pretrained: Whether to start from timm's weights, which are downloaded.
        backbone_args: More arguments for `timm.create_model`, such as `output_stride`.
        width: The channels of the heads.
        edge_weight: The weight of the edge head's focal loss.
        class_weights: The weight of each class in the cross-entropy.
        window: Evaluate and predict in sliding windows of this side, or height and width. Default: tiles, if any.
        window_stride: The pixels from one window to the next. Default: two thirds of the window.
        scales: With `window`, the factors by which each image is resized. Their probabilities are averaged.
        flip: With `window`, also show each window flipped from left to right.
        num_channels: Of the images. Default: those of the DataModule that it is fitted on, and until then 3.
    """

    _headline = ("miou",)
    _task = Segmentation()
    class_weights: Tensor

    def __init__(
        self,
        num_classes: int,
        backbone: str = "resnet18",
        pretrained: bool = False,
        backbone_args: dict[str, Any] | None = None,
        width: int = 64,
        edge_weight: float = 0.1,
        class_weights: list[float] | None = None,
        window: int | list[int] | None = None,
        window_stride: int | list[int] | None = None,
        scales: list[float] | None = None,
        flip: bool = False,
        num_channels: int | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        weights = torch.ones(num_classes) if class_weights is None else torch.as_tensor(class_weights).float()
        require(weights.shape == (num_classes,), "class_weights", class_weights, f"{num_classes} numbers")
        self.register_buffer("class_weights", weights, persistent=False)
        self.num_classes = num_classes
        self.edge_weight = edge_weight
        self._windows = _window_arguments(window, window_stride, scales, flip)
        self._new_features = partial(Features, backbone, **backbone_args or {})
        self._start_with_channels(num_channels, pretrained)
        self._fine = self.features.stage_for(4)
        self.context = AtrousPyramid(self.features.channels[-1], width, self.features.strides[-1])
        self.detail = conv_block(self.features.channels[self._fine], width // 2, 1)
        self.fuse = conv_block(width + width // 2, width)
        self.mask_head = nn.Conv2d(width, num_classes, 1)
        self.edge_head = nn.Conv2d(width, 1, 3, padding=1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of the classes [B, K, H, W] and of edges [B, H, W]."""
        maps = self.features(image)
        detail = self.detail(maps[self._fine])
        fused = self.fuse(torch.cat([resize(self.context(maps[-1]), detail.shape[2:]), detail], dim=1))
        return resize(self.mask_head(fused), image.shape[2:]), resize(self.edge_head(fused), image.shape[2:])[:, 0]

    def _build_backbone(self, num_channels: int, pretrained: bool) -> None:
        self.features = self._new_features(pretrained=pretrained, num_channels=num_channels)

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        logits, edges = self(batch["image"])
        if LABELLED in batch:
            logits, batch = self._allowing_for_unlabelled(logits, batch)
        loss = mask_loss(logits, batch["mask"], self.class_weights)
        if "edge" not in batch:
            return {"mask": loss + 0 * edges.mean()}  # DDP wants a gradient for every parameter
        return {"mask": loss, "edge": self.edge_weight * edge_loss(edges, batch["edge"])}

    def _allowing_for_unlabelled(self, logits: Tensor, batch: Batch) -> tuple[Tensor, Batch]:
        """An image's background may show the classes that its dataset does not label, and their edges."""
        dataset = getattr(self._trainer and self._trainer.train_dataloader, "dataset", None)
        background = getattr(dataset, "background", 0)
        if background is None:
            return logits, batch
        is_open = (batch["mask"] == background) & ~batch[LABELLED].all(dim=1)[:, None, None]
        if "edge" in batch:
            batch = batch | {"edge": batch["edge"].masked_fill(is_open & (batch["edge"] == 0), IGNORE)}
        return with_open_background(logits, batch[LABELLED], is_open, background), batch

    def _predict(self, batch: Batch) -> list[Prediction]:
        """One image at a time, because a batch's padding would change the result."""
        geometry = {key: on_host(value) for key, value in batch.items() if key in _FOR_MAPPING}
        windows = self._windows
        if windows is None and TILE_SIZE in batch:
            windows = _window_arguments(on_host(batch[TILE_SIZE])[0].tolist(), None, None, flip=False)
        predictions = []
        for position, (height, width) in enumerate(geometry[SIZE].tolist()):
            single = {key: value[position, None] for key, value in (geometry | {"image": batch["image"]}).items()}
            scores = self._class_scores(single["image"][..., :height, :width], windows)
            predictions += self._task.to_original([{"logits": scores[0]}], single, self.num_classes)
        return predictions

    def _new_metric(self, dataset: SegmentationSet) -> Metric:
        """Against the masks on disk. A user's transform may have done anything to them, so then against the batch's."""
        return OverlapInBatch(dataset) if dataset.transform else self._task.metric(dataset)

    def _score(self, metric: Metric, batch: Batch, dataset: SegmentationSet) -> None:
        if dataset.transform:
            batch = as_own_original(batch)
        metric.update(self._predict(batch), batch)

    def _class_layers(self) -> list[nn.Module]:
        return [self.mask_head]

    def _class_scores(self, image: Tensor, windows: dict[str, Any] | None) -> Tensor:
        def logits_of(part: Tensor) -> Tensor:
            logits: Tensor = self._evaluate(part)[0]
            return logits

        if windows is None:
            return logits_of(image)
        return sliding_window(lambda part: logits_of(part).float().softmax(dim=1), image, **windows)


def _window_arguments(
    window: int | list[int] | None, stride: int | list[int] | None, scales: list[float] | None, flip: bool
) -> dict[str, Any] | None:
    """For `sliding_window`, if it is used."""
    if window is None:
        require(not (stride or scales or flip), "window", window, "given together with window_stride, scales or flip")
        return None
    if stride is None:
        stride = [math.ceil(side * _STRIDE_PER_WINDOW) for side in as_sides("window", window)]
    scales = scales or [1]
    size, steps = checked_window(window, stride, scales)
    return {"size": size, "stride": steps, "scales": scales, "flip": flip}


class AtrousPyramid(nn.Module):
    """DeepLab's context: dilated convolutions of three reaches, a plain one, and the mean of the image."""

    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        dilated = (conv_block(inputs, width, dilation=max(1, reach // stride)) for reach in (96, 192, 288))
        self.branches = nn.ModuleList([conv_block(inputs, width, 1), *dilated])
        self.whole = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(inputs, width, 1), nn.ReLU())
        self.project = conv_block(5 * width, width, 1)

    def forward(self, maps: Tensor) -> Tensor:
        branches = [branch(maps) for branch in self.branches]
        context: Tensor = self.project(torch.cat([*branches, self.whole(maps).expand_as(branches[0])], dim=1))
        return context
