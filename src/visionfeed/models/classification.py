"""Any timm classifier, fine-tuned or as a linear probe."""

from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from visionfeed.classification.dataset import ClassificationSet
from visionfeed.classification.task import Classification
from visionfeed.core.loading.collate import Batch
from visionfeed.core.predictions import Prediction
from visionfeed.core.samples.carried import LABELLED
from visionfeed.errors import require
from visionfeed.models.backbones import create_network
from visionfeed.models.base import ReferenceModel
from visionfeed.models.losses import multi_label_losses
from visionfeed.models.metrics import WithLoss


class ClassificationModel(ReferenceModel[WithLoss]):
    """Predicts each image's `probabilities`, one for each class. They sum to 1, unless the data is multi-label.

    Args:
        num_classes: The DataModule's `num_classes`.
        backbone: The name of a timm model, such as vit_base_patch16_224.dino.
        pretrained: Whether to start from timm's weights, which are downloaded.
        backbone_args: More arguments for `timm.create_model`, such as `img_size`.
        frozen: Train only the last layer.
        multi_label: Whether each class has a probability of its own. The data sets this, and a checkpoint keeps it.
        num_channels: Of the images. Default: those of the DataModule that it is fitted on, and until then 3.
    """

    _headline = "top1", "map"
    _task = Classification()

    def __init__(
        self,
        num_classes: int,
        backbone: str = "resnet18",
        pretrained: bool = False,
        backbone_args: dict[str, Any] | None = None,
        frozen: bool = False,
        multi_label: bool = False,
        num_channels: int | None = None,
    ) -> None:
        super().__init__()
        require(num_classes > 0, "num_classes", num_classes, "1 or more; regression needs a model of your own")
        self.save_hyperparameters()
        self.multi_label = multi_label
        self.frozen = frozen
        self._new_network = partial(create_network, backbone, num_classes=num_classes, **backbone_args or {})
        self._start_with_channels(num_channels, pretrained)

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if getattr(self._datamodule(), "multi_label", False):
            self._become_multi_label()

    def forward(self, image: Tensor) -> Tensor:
        """Logits [B, K]."""
        if self.frozen:
            self.network.eval()  # or batch norm would go on learning
        logits: Tensor = self.network(image)
        return logits

    def _build_backbone(self, num_channels: int, pretrained: bool) -> None:
        self.network = self._new_network(pretrained=pretrained, num_channels=num_channels).requires_grad_(
            not self.frozen
        )
        for classifier in self._class_layers():
            classifier.requires_grad_(True)

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"class": self._image_losses(self(batch["image"]).float(), batch).mean()}

    def _image_losses(self, logits: Tensor, batch: Batch) -> Tensor:
        """Against the `target` of multi-label data or of a recipe that mixes, and else against the `label`."""
        if "label" in batch:
            return F.cross_entropy(logits, batch.get("target", batch["label"]), reduction="none")
        self._become_multi_label()  # bare loaders come without a DataModule to ask
        return multi_label_losses(logits, batch["target"], batch.get(LABELLED))

    def _predict(self, batch: Batch) -> list[Prediction]:
        return self._predictions(self._evaluate(batch["image"]))

    def _new_metric(self, dataset: ClassificationSet) -> WithLoss:
        return WithLoss(self._task.metric(dataset))

    def _score(self, metric: WithLoss, batch: Batch, dataset: ClassificationSet) -> None:
        logits = self._evaluate(batch["image"]).float()
        losses = self._image_losses(logits, batch)
        metric.update(self._predictions(logits), batch, losses)

    def _class_layers(self) -> list[nn.Module]:
        classifiers = self.network.get_classifier()
        return list(classifiers) if isinstance(classifiers, tuple) else [classifiers]  # distilled models have two

    def _predictions(self, logits: Tensor) -> list[Prediction]:
        probabilities = logits.float().sigmoid() if self.multi_label else logits.float().softmax(dim=1)
        return [{"probabilities": row} for row in probabilities]

    def _become_multi_label(self) -> None:
        self.multi_label = self.hparams["multi_label"] = True
