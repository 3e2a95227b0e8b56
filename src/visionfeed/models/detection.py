"""SSD on a timm backbone."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchmetrics import Metric
from torchvision.ops import batched_nms

from visionfeed.core.loading.collate import Batch
from visionfeed.core.predictions import Prediction
from visionfeed.core.samples.carried import LABELLED
from visionfeed.core.samples.fields import TILE_SIZE
from visionfeed.core.samples.host_copies import on_host
from visionfeed.detection import DETR, Priors, decode_boxes, sliding_window
from visionfeed.detection.dataset import DetectionSet
from visionfeed.detection.task import Detection
from visionfeed.errors import BadArgument, require
from visionfeed.models.base import ReferenceModel, without_padding, without_shared_padding
from visionfeed.models.layers import Features, average_pool
from visionfeed.models.losses import multibox_losses, with_open_background

_FEATURE_NORM = 10  # SSD's L2 norm, on every map: a pretrained ResNet's are too large for the published learning rate
_CANDIDATES_PER_BOX = 20  # for NMS; an untrained network passes the score threshold at nearly every prior and class
_USUAL_BOXES = 100  # as COCO scores
_SURE = 0.5  # the score above which a box makes room for more


class DetectionModel(ReferenceModel[Metric]):
    """Predicts each image's `boxes` (corners in original pixels), `labels` and `scores`, best first.

    Args:
        num_classes: The DataModule's `num_classes`, which counts the background.
        priors: The DataModule's `prior_settings`.
        backbone: The name of a timm model.
        pretrained: Whether to start from timm's weights, which are downloaded.
        backbone_args: More arguments for `timm.create_model`.
        width: The channels of the maps that are coarser than the backbone's last.
        score_threshold: The score that a box must exceed.
        nms_threshold: The overlap above which a box suppresses a weaker one of its class.
        max_boxes: The most boxes for an image. Default: 100, or twice as many as score above 0.5 if that is more.
            With tiles, that default holds for each window, and an image has no limit.
        num_channels: Of the images. Default: those of the DataModule that it is fitted on, and until then 3.
    """

    _headline = ("voc_map",)
    _task = Detection()
    _prior_bits: Tensor

    def __init__(
        self,
        num_classes: int,
        priors: dict[str, Any],
        backbone: str = "resnet18",
        pretrained: bool = False,
        backbone_args: dict[str, Any] | None = None,
        width: int = 256,
        score_threshold: float = 0.01,
        nms_threshold: float = 0.45,
        max_boxes: int | None = None,
        num_channels: int | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.num_classes, self.variances = num_classes, priors["variances"]
        self.score_threshold, self.nms_threshold, self.max_boxes = score_threshold, nms_threshold, max_boxes
        self.priors = Priors(**{name: value for name, value in priors.items() if name != "variances"})
        # As integers, which a cast of the model to half precision leaves alone.
        self.register_buffer("_prior_bits", torch.tensor(self.priors.boxes).view(torch.int32), persistent=False)
        self._new_features = partial(Features, backbone, **backbone_args or {})
        self._start_with_channels(num_channels, pretrained)
        self.extras, channels, self._stages = nn.ModuleList(), list(self.features.channels), []
        for stride in self.priors.strides:
            if stride > self.features.strides[-1]:
                self.extras.append(_halving(channels[-1], width))
                self._stages.append(len(channels))
                channels.append(width)
            else:
                self._stages.append(self.features.stage_for(stride))
        self.heads = nn.ModuleList(
            nn.Conv2d(channels[stage], count * (num_classes + 4), 3, padding=1)
            for stage, count in zip(self._stages, self.priors.per_cell, strict=True)
        )

    def setup(self, stage: str) -> None:
        super().setup(stage)
        data = self._datamodule()
        if data and isinstance(data.recipe, DETR):
            raise BadArgument(
                "DetectionModel's priors need images of one size, and the DETR recipe gives many. Use SSD() or"
                " YOLO(matching=True) with it, or a detector of your own with DETR"
            )
        if data and stage == "fit":
            _require_matching(data.recipe.matching)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Each prior's logits [B, P, K] and offsets [B, P, 4]."""
        maps = self.features(self.standardize(image))
        for extra in self.extras:
            maps.append(extra(maps[-1]))
        outputs = []
        for head, stage, cells in zip(self.heads, self._stages, self.priors.maps, strict=True):
            features = _FEATURE_NORM * F.normalize(average_pool(maps[stage], cells))
            outputs.append(head(features).permute(0, 2, 3, 1).flatten(1))
        joined = torch.cat(outputs, dim=1).unflatten(1, (-1, self.num_classes + 4))
        joined = joined + 0 * maps[-1].mean()  # fine priors leave the last stages unused, which DDP refuses
        return joined[..., :-4], joined[..., -4:]

    def _build_backbone(self, num_channels: int, pretrained: bool) -> None:
        # The published recipe leaves pixels in grey levels, and timm's weights expect unit variance.
        self.standardize = nn.BatchNorm2d(num_channels, affine=False)
        self.standardize.momentum = None
        self.features = self._new_features(pretrained=pretrained, num_channels=num_channels)

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        _require_matching("prior_labels" in batch)
        logits, offsets = self(without_shared_padding(batch, "image"))
        if LABELLED in batch:
            logits = with_open_background(logits.mT, batch[LABELLED], batch["prior_labels"] == 0).mT
        return multibox_losses(logits, offsets, batch["prior_labels"], batch["prior_offsets"])

    def _predict(self, batch: Batch) -> list[Prediction]:
        predictions: list[Prediction] = []
        for images in without_padding(batch, "image"):
            if TILE_SIZE in batch:
                found = sliding_window(self._detect, images, on_host(batch[TILE_SIZE])[0].tolist())
                predictions += [{key: rows[: self.max_boxes] for key, rows in each.items()} for each in found]
            else:
                predictions += self._detect(images)
        return self._task.to_original(predictions, batch, self.num_classes)

    def _detect(self, images: Tensor) -> list[Prediction]:
        logits, offsets = self._evaluate(images)
        height, width = images.shape[2:]
        fractions = decode_boxes(offsets, self._prior_bits.view(torch.float32), self.variances).clamp(0, 1)
        boxes = torch.stack([width * fractions[..., 0::2], height * fractions[..., 1::2]], dim=3).flatten(2)
        return self._best_boxes(boxes, logits.float().softmax(dim=2)[..., 1:])

    def _new_metric(self, dataset: DetectionSet) -> Metric:
        return self._task.metric(dataset)

    def _score(self, metric: Metric, batch: Batch, dataset: DetectionSet) -> None:
        metric.update(self._predict(batch), batch)

    def _class_layers(self) -> list[nn.Module]:
        return list(self.heads)

    def _best_boxes(self, boxes: Tensor, scores: Tensor) -> list[Prediction]:
        """From each prior's box [B, P, 4] and its scores without the background [B, P, K - 1]."""
        classes = scores.shape[2]
        counts = torch.stack([(scores > least).sum(dim=(1, 2)) for least in (self.score_threshold, _SURE)], dim=1)
        predictions = []
        for image, (passing, sure) in enumerate(counts.tolist()):  # read together, since that waits for the device
            room = _CANDIDATES_PER_BOX * (self.max_boxes or _USUAL_BOXES) + sure
            best, places = scores[image].flatten().topk(min(passing, room))
            candidates, labels = boxes[image, places // classes], places % classes + 1
            kept = batched_nms(candidates, best, labels, self.nms_threshold)
            kept = kept[: self.max_boxes or max(_USUAL_BOXES, 2 * int((best[kept] > _SURE).sum()))]
            predictions.append({"boxes": candidates[kept], "labels": labels[kept], "scores": best[kept]})
        return predictions


def _require_matching(matching: bool) -> None:
    require(matching, "the recipe's matching", matching, "on to train a DetectionModel (matching=True)")


def _halving(inputs: int, width: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, width // 2, 1), nn.ReLU(), nn.Conv2d(width // 2, width, 3, 2, 1), nn.ReLU())
