"""The loops that the four reference models share."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, Generic, Self, TypeVar

import torch
from lightning.pytorch import LightningModule
from torch import Tensor, nn
from torchmetrics import Metric

from visionfeed.core.lightning.checks import shards_weights
from visionfeed.core.lightning.datamodule import AnyDataModule, DataModule
from visionfeed.core.loading.collate import Batch
from visionfeed.core.origin import is_built_in
from visionfeed.core.predictions import Prediction
from visionfeed.core.samples.fields import SIZE
from visionfeed.core.samples.host_copies import on_host
from visionfeed.core.task import Task
from visionfeed.errors import BadArgument, DatasetError
from visionfeed.models.compiled import named_for
from visionfeed.models.lockstep import Lockstep, is_last_batch

MetricT = TypeVar("MetricT", bound=Metric)

MODEL_KEY = "visionfeed_model"  # in a checkpoint
MODEL_RECORD_VERSION = 1


class ReferenceModel(LightningModule, ABC, Generic[MetricT]):
    """Logs `train_loss` with its parts, and the metrics of each evaluation set as `<set>/<metric>`."""

    learning_rate = 1e-3  # of the default optimiser
    _headline: tuple[str, ...] = ()  # the metrics that the progress bar shows
    _task: ClassVar[Task[Any, Any]]
    _evens_forward_passes = True  # so the DataModule lets it be sharded, whatever batches the ranks have
    _lockstep: Lockstep | None = None
    _channels: int | None = None  # of its first layer, unless it takes only RGB
    _fixed_channels: int | None = None  # once they are given, or it has weights that would be lost

    @abstractmethod
    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        """The parts of the training loss, each with its weight applied."""

    @abstractmethod
    def _predict(self, batch: Batch) -> list[Prediction]:
        """One prediction for each image, in the pixels of its file."""

    @abstractmethod
    def _new_metric(self, dataset: Any) -> MetricT:
        """A metric for one evaluation set. Its `compute` gives numbers by name."""

    @abstractmethod
    def _score(self, metric: MetricT, batch: Batch, dataset: Any) -> None:
        """Add a batch to its set's metric."""

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **arguments: Any) -> Self:
        """The backbone's first weights are not downloaded, since the checkpoint's replace them."""
        if "pretrained" in inspect.signature(cls).parameters:
            arguments.setdefault("pretrained", False)
        return super().load_from_checkpoint(*args, **arguments)

    def setup(self, stage: str) -> None:
        if stage == "fit" and (data := self._datamodule()):
            self._take_channels_of(data)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), self.learning_rate)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        parts = self._losses(batch)
        loss = torch.stack(list(parts.values())).sum()
        self.log("train_loss", loss, prog_bar=True)
        if len(parts) > 1:
            self.log_dict({f"train_{name}_loss": part for name, part in parts.items()})
        return loss

    def on_validation_epoch_start(self) -> None:
        loaders = self.trainer.test_dataloaders if self.trainer.testing else self.trainer.val_dataloaders
        self._sets = [(dataset, self._new_metric(dataset).to(self.device)) for dataset in datasets_of(loaders)]

    def validation_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        dataset, metric = self._sets[dataloader_idx]
        with self._in_lockstep(batch_idx, dataloader_idx):
            self._score(metric, batch, dataset)

    def on_validation_epoch_end(self) -> None:
        for dataset, metric in self._sets:
            for name, value in metric.compute().items():
                self.log(f"{dataset.name}/{name}", value, prog_bar=name in self._headline, sync_dist=True)
        self._sets = []

    def on_test_epoch_start(self) -> None:
        self.on_validation_epoch_start()

    def test_step(self, batch: Batch, batch_idx: int, dataloader_idx: int = 0) -> None:
        self.validation_step(batch, batch_idx, dataloader_idx)

    def on_test_epoch_end(self) -> None:
        self.on_validation_epoch_end()

    def predict_step(self, batch: Batch, batch_idx: int = 0, dataloader_idx: int = 0) -> list[Prediction]:
        with self._in_lockstep(batch_idx, dataloader_idx):
            return self._predict(batch)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Lightning records a model's class only under its CLI."""
        is_users_own = not is_built_in(type(self))
        checkpoint[MODEL_KEY] = {"version": MODEL_RECORD_VERSION, "name": type(self).__name__, "own": is_users_own}

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        weights = named_for(self, state_dict)
        self._take_channels_in(weights)
        return super().load_state_dict(weights, strict, assign)

    def _build_backbone(self, num_channels: int, pretrained: bool) -> None:
        """Make the layers that depend on the images' channels."""

    def _start_with_channels(self, given: int | None, pretrained: bool) -> None:
        self._channels, self._fixed_channels, self._pretrained = given or 3, given, pretrained
        self._build_backbone(self._channels, pretrained)

    def _take_channels_of(self, data: AnyDataModule) -> None:
        if self._channels is None:
            return
        with suppress(DatasetError):  # the loaders report it, unless a checkpoint's split mends it
            count = data.num_channels
            if self._fixed_channels not in (None, count):
                raise BadArgument(
                    f"the model takes {self._fixed_channels} channels, and the data has {count}. Choose as many with"
                    " `bands`, or make a new model without `num_channels`"
                )
            self._take_channels(count, self._pretrained)
            self._fixed_channels = count

    def _take_channels_in(self, weights: Mapping[str, Tensor]) -> None:
        """Those of a checkpoint, or those that a spawned run hands back."""
        layers = ((name, layer) for name, layer in self.named_modules() if isinstance(layer, nn.Conv2d))
        name, first = next(layers, ("", None))
        if self._channels and first and (stored := weights.get(f"{name}.weight")) is not None:
            self._take_channels(self._channels * stored.shape[1] * first.groups // first.in_channels, pretrained=False)
        self._fixed_channels = self._channels

    def _take_channels(self, count: int, pretrained: bool) -> None:
        """The parameters stay the same objects, since LightningCLI has already given them to its optimizer."""
        if self._channels in (None, count):
            return
        self._channels = self.hparams["num_channels"] = count
        kept = dict(self.named_parameters())
        self._build_backbone(count, pretrained)
        self.to(self.device, self.dtype)
        for name, new in list(self.named_parameters()):
            if kept[name].shape != new.shape:
                kept[name].data = new.data
            module, _, attribute = name.rpartition(".")
            setattr(self.get_submodule(module), attribute, kept[name])

    def _class_layers(self) -> list[nn.Module]:
        """The layers whose weights mean nothing for other classes."""
        return []

    def _evaluate(self, images: Tensor) -> Any:
        """A forward pass outside training, which the other ranks join."""
        if self._lockstep:
            self._lockstep.announce_pass(images)
        return self(images)

    @contextmanager
    def _in_lockstep(self, batch_idx: int, dataloader_idx: int) -> Iterator[None]:
        trainer = self._trainer
        if trainer is None or trainer.world_size == 1 or trainer.state.stage is None or not shards_weights(trainer):
            yield
            return
        self._lockstep = Lockstep(trainer, self)
        try:
            yield
            self._lockstep.finish(is_last_batch(trainer, batch_idx, dataloader_idx))
        finally:
            self._lockstep = None

    def _datamodule(self) -> AnyDataModule | None:
        """The Trainer's, if it is one of this model's task."""
        data = getattr(self._trainer, "datamodule", None)
        return data if isinstance(data, DataModule) and data.task_description.name == self._task.name else None


def without_padding(batch: Batch, key: str) -> list[Tensor]:
    """A batch's images for evaluation, where padding would change the result: together if they have one size."""
    sizes = on_host(batch[SIZE]).tolist()
    if all(size == sizes[0] for size in sizes):
        return [without_shared_padding(batch, key)]
    return [image[None, :, :height, :width] for image, (height, width) in zip(batch[key], sizes, strict=True)]


def without_shared_padding(batch: Batch, key: str) -> Tensor:
    """A batch's images without what `pad_to_multiple` has added."""
    if SIZE not in batch:
        return batch[key]
    height, width = on_host(batch[SIZE]).amax(dim=0).tolist()
    return batch[key][..., :height, :width]


def datasets_of(loaders: Any) -> list[Any]:
    """The Trainer holds one loader as it is, and several as a list."""
    return [loader.dataset for loader in (loaders if isinstance(loaders, list | tuple) else [loaders])]
