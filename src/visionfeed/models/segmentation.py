"""A DeepLabv3+ head and an edge head on a timm backbone."""

from typing import Any

import torch
from torch import Tensor, nn

from visionfeed.core.loading.collate import Batch
from visionfeed.core.samples.pixel_map import pixel_maps
from visionfeed.errors import require
from visionfeed.models.base import Prediction, ReferenceModel
from visionfeed.models.layers import Features, conv_block, resize
from visionfeed.models.losses import edge_loss, mask_loss
from visionfeed.models.metrics import Overlap
from visionfeed.segmentation.dataset import SegmentationSet


class SegmentationModel(ReferenceModel[Overlap]):
    """Predicts each image's `mask`. The edge head learns where batches have edge labels.

    Args:
        num_classes: The DataModule's `num_classes`.
        backbone: The name of a timm model.
        pretrained: Whether to start from timm's weights, which are downloaded.
        backbone_args: More arguments for `timm.create_model`, such as `output_stride`.
        width: The channels of the heads.
        edge_weight: The weight of the edge head's focal loss.
        class_weights: The weight of each class in the cross-entropy.
    """

    headline = ("miou",)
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
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        weights = torch.ones(num_classes) if class_weights is None else torch.as_tensor(class_weights).float()
        require(weights.shape == (num_classes,), "class_weights", class_weights, f"{num_classes} numbers")
        self.register_buffer("class_weights", weights, persistent=False)
        self.edge_weight = edge_weight
        self.features = Features(backbone, pretrained, **backbone_args or {})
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

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        logits, edges = self(batch["image"])
        loss = mask_loss(logits, batch["mask"], self.class_weights)
        if "edge" not in batch:
            return {"mask": loss + 0 * edges.mean()}  # DDP wants a gradient for every parameter
        return {"mask": loss, "edge": self.edge_weight * edge_loss(edges, batch["edge"])}

    def predict(self, batch: Batch) -> list[Prediction]:
        """One image at a time, because a batch's padding would change the result."""
        predictions = []
        for image, pixel_map in zip(batch["image"], pixel_maps(batch), strict=True):
            height, width = pixel_map.size
            logits, _ = self(image[None, :, :height, :width])
            predictions.append({"mask": pixel_map.maps_to_original(logits[0].float()).max(dim=0).indices})
        return predictions

    def new_metric(self, dataset: SegmentationSet) -> Overlap:
        return Overlap(dataset.classes)

    def score(self, metric: Overlap, batch: Batch, dataset: SegmentationSet) -> None:
        """Against the masks on disk. A user's transform may have moved the pixels, so then against the batch's."""
        if dataset.transform:
            batch = batch | {"original_size": batch["size"]}
            batch.pop("original_box", None)
        for n, prediction in enumerate(self.predict(batch)):
            height, width = batch["size"][n].tolist()
            mask = batch["mask"][n, :height, :width]
            if mask.shape != prediction["mask"].shape or "original_box" in batch:
                mask = dataset.read(int(batch["index"][n]))["mask"].to(self.device)
            metric.update(prediction["mask"], mask)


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
