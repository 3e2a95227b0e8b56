"""The DataModule that the four tasks specialise: Lightning's hooks, and the methods for users."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self

from lightning.pytorch import Trainer
from lightning.pytorch.core.saving import load_hparams_from_yaml
from torch import Tensor
from torchmetrics import Metric

from visionfeed.core.lightning import loaders, loop_state, restoring, resuming, serving, sharing
from visionfeed.core.lightning.checkpoint_file import load_checkpoint, name_of
from visionfeed.core.lightning.pixel_values import PixelValues
from visionfeed.core.lightning.placement import Placement
from visionfeed.core.lightning.sets import samples_in_a_pass
from visionfeed.core.lightning.signatures import with_arguments
from visionfeed.core.loading import finish
from visionfeed.core.loading.collate import Batch
from visionfeed.core.loading.loader import Loader
from visionfeed.core.loading.shared_seed import global_seed
from visionfeed.core.loading.train_loader import TrainLoader
from visionfeed.core.loading.unbatch import random_batch, unbatch
from visionfeed.core.predictions import Prediction, Predictions
from visionfeed.core.samples.bands import with_bands
from visionfeed.core.samples.recipe import Channels
from visionfeed.core.task import SetT
from visionfeed.errors import DatasetError, StrPath, require

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TRAINING_BATCH_SIZES = "batch_size", "global_batch_size"


@with_arguments
class DataModule(PixelValues[SetT]):
    """The data: a SegmentationDataModule, DetectionDataModule, StereoDataModule or ClassificationDataModule.

    Args:
    """

    _searched_argument: str | None = None  # the one that the Tuner scales

    # Lightning's hooks.

    def setup(self, stage: str | None = None) -> None:
        """List the sets that a stage needs. Without a stage: the training, validation and test sets that exist."""
        if trainer := loop_state.running(self.trainer):
            with sharing.meeting(self, trainer.is_global_zero):
                if trainer.state.fn == "fit":
                    self._fit_seed = trainer.strategy.broadcast(global_seed())  # ranks may have been seeded differently
            self._prepare_batch_size_search(trainer)
            return  # the loaders list them, since a checkpoint that brings its own split is loaded only after this
        if stage == "fit" or (stage is None and self._catalog.splits("train")):
            self._new_run().check_data(Placement(self).ranks)
        if stage in (None, "fit", "validate"):
            _ = self.val_sets
        if stage in (None, "test"):
            _ = self.test_sets

    def train_dataloader(self) -> TrainLoader:
        self._limit_batch_size_search()
        loader = loaders.train_loader(self, self._new_run())
        if loop_state.running(self.trainer):
            _ = self.val_sets  # so that their faults show before the first epoch
        return loader

    def val_dataloader(self) -> Loader | list[Loader]:
        must_validate = self.trainer is not None and self.trainer.state.fn == "validate"
        if not self.val_sets and not must_validate:
            return []
        return self._eval_loaders(self.val_sets, "validation")

    def test_dataloader(self) -> Loader | list[Loader]:
        return self._eval_loaders(self.test_sets, "test")

    def predict_dataloader(self) -> Loader | list[Loader]:
        return self._eval_loaders(self.predict_sets, "prediction")

    def state_dict(self) -> dict[str, Any]:
        return resuming.state_of(self)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        resuming.load_state(self, state_dict)

    @classmethod
    def load_from_checkpoint(
        cls,
        checkpoint_path: StrPath | IO[bytes],
        map_location: object = None,
        hparams_file: StrPath | None = None,
        weights_only: bool | None = None,
        **arguments: Any,
    ) -> Self:
        """With the stored arguments, unless others are given. The base class gives that of the checkpoint's task.

        Where the training data is gone, in memory or at a URL, the result has its classes and no training set.
        """
        checkpoint = load_checkpoint(checkpoint_path, weights_only=weights_only is not False)
        if hparams_file is not None:
            checkpoint[cls.CHECKPOINT_HYPER_PARAMS_KEY] = load_hparams_from_yaml(Path(hparams_file))
        return restoring.restored(cls, checkpoint, Path(name_of(checkpoint_path)), arguments)

    # For any model's predictions.

    def preprocess(self, images: Iterable[Any]) -> Batch:
        """The evaluation batch of some paths, files' bytes, RGB arrays or PIL images; for stereo, of pairs of them.

        It needs no dataset and no worker, and several threads may call it at once.
        """
        return serving.preprocess(self, images)

    def to_original(self, predictions: Predictions, batch: Mapping[str, Tensor]) -> list[Prediction]:
        """A dict for each image of an evaluation batch, from the pixels of the batch to those of the image's file."""
        return self.task_description.to_original(predictions, batch, self.num_classes)

    def metric(self, dataset: SetT, **options: Any) -> Metric:
        """A torchmetrics Metric for one of `val_sets` or `test_sets`, which scores against the dataset's own files.

        Its `update(predictions, batch)` takes predictions in original pixels, and `compute()` gives numbers by name.
        Stereo has the options `median_scaling`, `crop` and `max_depth`, which default to the dataset's protocol.
        Detection has `sigmas`, for keypoints.
        """
        is_evaluation_set = isinstance(dataset, self.task_description.set_type) and not dataset.training
        require(is_evaluation_set, "dataset", dataset, "one of val_sets or test_sets, such as dm.val_sets[0]")
        return self.task_description.metric(dataset, **options)

    # For users' own loops and notebooks.

    @property
    def num_channels(self) -> int:
        """Of the images in a batch."""
        return sharing.handed_down(self, "channels", lambda: len(self.mean))

    @property
    def mean(self) -> Channels:
        """What finishing subtracts from each channel: on the scale 0..1 for RGB, and in the files' units for bands."""
        return tuple(with_bands(self.recipe, self._bands, self._normalization).mean)

    @property
    def std(self) -> Channels:
        """What it then divides by, on the same scale."""
        return tuple(with_bands(self.recipe, self._bands, self._normalization).std)

    def finish(self, batch: Mapping[str, Tensor]) -> Batch:
        """Turn a compact batch into a finished one, on the device where it is."""
        return finish.finish(batch, self._recipe_in_use)

    def unnormalize(self, image: Tensor) -> Tensor:
        """Finished images [..., C, H, W] back to RGB in 0..1, or to bands in the files' units."""
        return finish.unnormalize(image, self._recipe_in_use)

    def draw(self, batch: Mapping[str, Tensor]) -> "Figure":
        """A picture of a batch, finished or compact, with whatever labels it has."""
        return self.task_description.draw(unbatch(batch, self._recipe_in_use), self.classes, self.recipe)

    def preview(self, count: int = 6, split: str = "train", seed: int = 0) -> "Figure":
        """A picture of random samples of train, val, test or predict, as the model gets them. Training is unmoved."""
        require(split in ("train", "val", "test", "predict"), "split", split, "train, val, test or predict")
        sets = [self.train_set] if split == "train" else getattr(self, f"{split}_sets")
        if not sets:
            self._explain_absent_data()
            raise DatasetError(self._catalog.all_sources()[0].folder, f"has no {split} data", "Draw train", "layout")
        return self.draw(random_batch(sets[0], count, seed))

    @property
    def _eval_batch_size(self) -> int:
        has_large_images = getattr(self, "tile", None)
        return self.eval_batch_size or (1 if has_large_images else self.task_description.eval_batch_size)

    def _prepare_batch_size_search(self, trainer: Trainer) -> None:
        """The Tuner needs a number to start from, in the argument that decides the size."""
        self._searched_argument = name = loop_state.searched_batch_argument(trainer)
        if name == "eval_batch_size":
            self.eval_batch_size = self._eval_batch_size
        elif name in _TRAINING_BATCH_SIZES:
            size = self._new_run().stream(ranks=1).global_batch_size  # it runs on one device only
            self.batch_size = None
            setattr(self, name, size)

    def _limit_batch_size_search(self) -> None:
        """The Tuner doubles the size until it exceeds the data, which would then fill no batch."""
        name = self._searched_argument
        if name in _TRAINING_BATCH_SIZES and loop_state.running(self.trainer):
            setattr(self, name, min(getattr(self, name), samples_in_a_pass(self)))

    def _eval_loaders(self, sets: list[SetT], purpose: str) -> Loader | list[Loader]:
        if not sets:
            self._explain_absent_data()
            remedy = "Name a split with val=... or test=..., or give other data as val_dataset or test_dataset"
            raise DatasetError(self._catalog.all_sources()[0].folder, f"has no {purpose} data", remedy, "layout")
        batch_size = self._eval_batch_size
        one_for_each_set = [loaders.eval_loader(self, dataset, batch_size) for dataset in sets]
        return one_for_each_set[0] if len(sets) == 1 else one_for_each_set


AnyDataModule = DataModule[Any]
