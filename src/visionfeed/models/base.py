"""The loops that the four reference models share."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torchmetrics import Metric

from visionfeed.core.loading.collate import Batch

Prediction = dict[str, Tensor]  # for one image, at its original size
MetricT = TypeVar("MetricT", bound=Metric)


class ReferenceModel(LightningModule, ABC, Generic[MetricT]):
    """Logs `train_loss` with its parts, and the metrics of each evaluation set as `<set>/<metric>`."""

    learning_rate = 1e-3  # of the default optimiser
    headline: tuple[str, ...] = ()  # the metrics that the progress bar shows

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The parts of the training loss, each with its weight applied."""

    @abstractmethod
    def predict(self, batch: Batch) -> list[Prediction]:
        """One prediction for each image."""

    @abstractmethod
    def new_metric(self, dataset: Any) -> MetricT:
        """A metric for one evaluation set. Its `compute` gives numbers by name."""

    @abstractmethod
    def score(self, metric: MetricT, batch: Batch, dataset: Any) -> None:
        """Add a batch to its set's metric."""

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), self.learning_rate)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        parts = self.losses(batch)
        loss = torch.stack(list(parts.values())).sum()
        self.log("train_loss", loss, prog_bar=True)
        if len(parts) > 1:
            self.log_dict({f"train_{name}_loss": part for name, part in parts.items()})
        return loss

    def on_validation_epoch_start(self) -> None:
        loaders = self.trainer.test_dataloaders if self.trainer.testing else self.trainer.val_dataloaders
        self._sets = [(dataset, self.new_metric(dataset).to(self.device)) for dataset in datasets_of(loaders)]

    def validation_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        dataset, metric = self._sets[dataloader_idx]
        self.score(metric, batch, dataset)

    def on_validation_epoch_end(self) -> None:
        for dataset, metric in self._sets:
            for name, value in metric.compute().items():
                self.log(f"{dataset.name}/{name}", value, prog_bar=name in self.headline, sync_dist=True)
        self._sets = []

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self.validation_step(batch, batch_idx, dataloader_idx)

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end()

    def predict_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> list[Prediction]:
        return self.predict(batch)


def datasets_of(loaders: Any) -> list[Any]:
    """The Trainer holds one loader as it is, and several as a list."""
    return [loader.dataset for loader in (loaders if isinstance(loaders, list | tuple) else [loaders])]
