"""The detection DataModule, and how it chooses records."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from visionfeed.core.catalog import Catalog, Named
from visionfeed.core.classes import ClassNumbers, distinct, fold
from visionfeed.core.datamodule import DataModule
from visionfeed.core.holdout import stratified
from visionfeed.detection.boxes import subset, vet_boxes
from visionfeed.detection.dataset import DetectionSet
from visionfeed.detection.drawing import draw
from visionfeed.detection.priors import resolve_priors
from visionfeed.detection.recipe import DetectionRecipe
from visionfeed.detection.record import DetectionRecord, DetectionSource
from visionfeed.detection.sources import SOURCES
from visionfeed.detection.ssd import SSD
from visionfeed.errors import DatasetWarning, Problem, require
from visionfeed.formats.folders import images_under

Datasets = DetectionSource | list[DetectionSource | str] | str | Path


class DetectionCatalog(Catalog[DetectionRecord]):
    known_sources = SOURCES
    source_type = DetectionSource
    options: "DetectionDataModule"

    def unlabelled(self, record: DetectionRecord) -> Problem:
        remedy = "If it shows no object, give it an annotation without any"
        return DatasetWarning(record.image, "has no annotation file and is left out", remedy, "missing partner")

    def hold_out(self, records: Sequence[DetectionRecord]) -> set[int]:
        classes = [{fold(name) for name in _without_difficult(record).labels or ()} for record in records]
        return stratified(classes, self.options.val_fraction, self.options.split_seed)

    def bare_images(self, path: Path) -> Iterable[DetectionRecord]:
        return (DetectionRecord(name, image) for image, name in images_under(path))

    def without_labels(self, record: DetectionRecord) -> DetectionRecord:
        return DetectionRecord(record.id, record.image, size=record.size)

    def vet(self, record: DetectionRecord) -> Iterator[DetectionRecord | Problem]:
        numbers = [self._numbers.of(name, record.image) for name in record.labels or ()]
        if numbers and self.options.keep_classes:
            record = subset(record, [number in self._kept for number in numbers])
        return vet_boxes(record)

    def for_training(self, records: list[DetectionRecord]) -> list[DetectionRecord]:
        return [record for record in map(_without_difficult, records) if record.labels or self.options.keep_empty]

    @cached_property
    def kept_classes(self) -> list[str]:
        return [self.classes[number] for number in self._kept] or self.classes

    @cached_property
    def _kept(self) -> list[int]:
        return [self._numbers.of(name, "keep_classes") for name in distinct(self.options.keep_classes or ())]

    @cached_property
    def _numbers(self) -> ClassNumbers:
        return ClassNumbers(self.classes)


@dataclass(eq=False, repr=False)
class DetectionDataModule(DataModule[DetectionSet]):
    """Images with boxes and their matches on SSD's priors. Batches default to 32, and 10 in evaluation.

    Args:
        recipe: SSD (the default), or your own.
        keep_classes: Use only these classes, in this order, and treat the others' objects as background.
        keep_empty: Also train on images that have no object, or only difficult ones.
    """

    dataset: Datasets
    _: KW_ONLY
    recipe: DetectionRecipe | SSD | None = None
    val_dataset: Datasets | None = None
    test_dataset: Datasets | None = None
    predict_dataset: Datasets | None = None
    keep_classes: list[str] | None = None
    keep_empty: bool = False

    _catalog_type = DetectionCatalog
    _set_type = DetectionSet
    _draw = draw
    _recipe_types = DetectionRecipe, SSD
    _default_batch_sizes = 32, 10
    _has_float_labels = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not isinstance(self.keep_classes, str), "keep_classes", self.keep_classes, "a list of names")

    @property
    def classes(self) -> list[str]:
        """The class names, by label. The background is 0."""
        return ["background", *self._catalog.kept_classes]  # type: ignore[attr-defined]

    @property
    def priors(self) -> Tensor:
        """float32 [P, 4]: the recipe's default boxes as (cx, cy, w, h) in 0..1."""
        return torch.tensor(resolve_priors(self._matching.priors).boxes)

    @property
    def prior_settings(self) -> dict[str, Any]:
        """The fields of the recipe's Priors and its `variances`, as primitives that a checkpoint can hold."""
        settings = asdict(resolve_priors(self._matching.priors)) | {"variances": self._matching.variances}
        return dict(json.loads(json.dumps(settings)))

    @property
    def _matching(self) -> DetectionRecipe:
        return self.recipe or SSD()

    def _new_set(self, named: Named[DetectionRecord], training: bool = False, cached: bool = True) -> DetectionSet:
        dataset = super()._new_set(named, training, cached)
        sources = [*self._catalog.all_sources()[:1], named[1] or self._catalog.all_sources()[0]]
        ids = {
            fold(name): own
            for it in sources
            if isinstance(it, DetectionSource)
            for name, own in it.category_ids().items()
        }
        dataset.category_ids = {label: ids.get(fold(name), label) for label, name in enumerate(self.classes[1:], 1)}
        return dataset


def _without_difficult(record: DetectionRecord) -> DetectionRecord:
    return subset(record, [not flag for flag in record.difficult]) if any(record.difficult) else record
