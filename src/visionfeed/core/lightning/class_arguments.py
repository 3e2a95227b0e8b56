"""The base of the DataModules whose task has classes."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, Literal, cast

from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.lightning.signatures import with_arguments
from visionfeed.core.listing.class_catalog import ClassCatalog
from visionfeed.core.task import SetT
from visionfeed.errors import require


@with_arguments
class DataModuleWithClasses(DataModule[SetT]):
    """The data: a SegmentationDataModule, DetectionDataModule or ClassificationDataModule.

    Args:
        class_map: From a class to its new name, or to None to drop it. Classes that get one name are merged.
        keep_classes: Use only these classes, in this order, and drop the others.
        join_classes: Let the datasets in a list have different classes, and use all of them.
        shots: Train on this many images of each class.
        balanced: Draw the images of rare classes more often in training.
        bands: Read these channels at their stored depth: "all", or indices from 0. Default: "all" for files that are
            no photos, such as those of 13 bands or of floats, and else RGB.
    """

    _: KW_ONLY
    class_map: dict[str, str | None] | None = None
    keep_classes: list[str] | None = None
    join_classes: bool = False
    shots: int | None = None
    balanced: bool = False
    bands: Literal["all"] | tuple[int, ...] | None = None

    @property
    def categories(self) -> dict[str, list[str]]:
        """For each of a table's `extra` columns that holds text: its values, by their indices in a batch."""
        columns = cast("ClassCatalog[Any]", self._catalog).extra_columns
        return {name: values for name, values in columns.items() if values is not None}

    def _checked(self, name: str, value: Any) -> Any:
        if name == "class_map" and value is not None:
            require(isinstance(value, Mapping), name, value, "a dict such as {'old': 'new', 'junk': None}")
            return {_class_name(old): None if new is None else _class_name(new) for old, new in value.items()}
        if name == "keep_classes" and value is not None:
            require(
                isinstance(value, Iterable) and not isinstance(value, str | Mapping), name, value, "a list of names"
            )
            return [_class_name(kept) for kept in value]
        if name == "bands" and value is not None and not (isinstance(value, str) and value == "all"):
            indices = list(value) if isinstance(value, Iterable) else []
            are_indices = all(isinstance(index, Integral) and int(index) >= 0 for index in indices)
            require(bool(indices) and are_indices, name, value, "'all', or indices from 0, as in (3, 2, 1) or (0,)")
            return tuple(map(int, indices))
        return super()._checked(name, value)

    def _check_combinations(self) -> None:
        super()._check_combinations()
        require(not (self.shots and self.train_fraction < 1), "shots", self.shots, "left out beside train_fraction")
        require(not (self.bands and self.pixel_range), "pixel_range", self.pixel_range, "left out beside bands")


def _class_name(value: object) -> str:
    """YAML reads the class `7` as a number."""
    is_number = isinstance(value, Integral) and not isinstance(value, bool)
    require(is_number or (isinstance(value, str) and bool(value.strip())), "each class", value, "a name")
    return str(value)
