"""Any timm classifier, fine-tuned or as a linear probe."""

from typing import Any

import timm
from torch import Tensor
from torch.nn import functional as F

from visionfeed.classification.dataset import ClassificationSet
from visionfeed.core.loading.collate import Batch
from visionfeed.models.base import Prediction, ReferenceModel
from visionfeed.models.metrics import ImageMeans


class ClassificationModel(ReferenceModel[ImageMeans]):
    """Predicts each image's `probabilities`, one for each class.

    Args:
        num_classes: The DataModule's `num_classes`.
        backbone: The name of a timm model, such as vit_base_patch16_224.dino.
        pretrained: Whether to start from timm's weights, which are downloaded.
        backbone_args: More arguments for `timm.create_model`, such as `img_size`.
        frozen: Train only the last layer.
    """

    headline = ("top1",)

    def __init__(
        self,
        num_classes: int,
        backbone: str = "resnet18",
        pretrained: bool = False,
        backbone_args: dict[str, Any] | None = None,
        frozen: bool = False,
    ) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.frozen = frozen
        network: Any = timm.create_model(backbone, pretrained, num_classes=num_classes, **backbone_args or {})
        self.network = network.requires_grad_(not frozen)
        classifiers = network.get_classifier()
        for classifier in classifiers if isinstance(classifiers, tuple) else [classifiers]:  # distilled models have two
            classifier.requires_grad_(True)

    def forward(self, image: Tensor) -> Tensor:
        """Logits [B, K]."""
        if self.frozen:
            self.network.eval()  # or batch norm would go on learning
        logits: Tensor = self.network(image)
        return logits

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"class": F.cross_entropy(self(batch["image"]), batch["label"])}

    def predict(self, batch: Batch) -> list[Prediction]:
        return [{"probabilities": row} for row in self(batch["image"]).float().softmax(dim=1)]

    def new_metric(self, dataset: ClassificationSet) -> ImageMeans:
        return ImageMeans(("top1", "top5", "loss"))

    def score(self, metric: ImageMeans, batch: Batch, dataset: ClassificationSet) -> None:
        logits = self(batch["image"]).float()
        hits = logits.topk(min(5, logits.shape[1])).indices == batch["label"][:, None]
        for hit, loss in zip(hits, F.cross_entropy(logits, batch["label"], reduction="none"), strict=True):
            metric.update({"top1": hit[0], "top5": hit.any(), "loss": loss})
