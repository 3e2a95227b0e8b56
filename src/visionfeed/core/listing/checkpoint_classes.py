"""What takes the place of a checkpoint's training data, where that data is no longer at hand."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from visionfeed.core.listing.source import ClassIds, ExtraColumns, Source
from visionfeed.errors import DatasetError
from visionfeed.storage import absolute


@dataclass(frozen=True, kw_only=True)
class CheckpointClasses(Source[Any]):
    """A source of any task that has the classes of the training data, and no samples. Its root is the checkpoint."""

    classes: Sequence[str]
    class_ids: ClassIds
    bit_depth: int | None = None  # of its 16-bit images
    bands: Mapping[str, Any] = field(default_factory=dict, hash=False)  # how its images were read; empty for RGB
    normalization: Sequence[Any] | None = None  # that of a user's pipeline
    facts: Mapping[str, Any] = field(default_factory=dict)  # its catalog's
    absence: tuple[str, str, str, str] | None = None  # the parts of the error that says why the data is not used

    @property
    def folder(self) -> Path:
        return absolute(self.root)

    def explain_absence(self) -> None:
        if self.absence:
            raise DatasetError(*self.absence)

    def class_names(self) -> Sequence[str]:
        return self.classes

    def default_splits(self, stage: str) -> Sequence[str]:
        return ()

    def records(self, split: str) -> Iterable[Any]:
        return ()

    def _class_ids(self, split: str | None) -> ClassIds:
        return self.class_ids

    @property
    def multi_label(self) -> bool:
        return bool(self.facts.get("multi_label"))

    def _extra_columns(self) -> ExtraColumns:
        return dict(self.facts.get("extra_columns", {}))
