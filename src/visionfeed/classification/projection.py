"""From an annotated image to a classification record, for all formats."""

from collections.abc import Iterator
from dataclasses import dataclass

from visionfeed.classification.record import ClassificationRecord, ClassificationSource
from visionfeed.core.listing.format_source import FormatSource
from visionfeed.formats.annotated import Annotated, Labels
from visionfeed.formats.classes import distinct


class ClassificationFormat(FormatSource[ClassificationRecord], ClassificationSource):
    """An image has the classes that label it as a whole."""

    _serves = Labels.CLASSES

    @property
    def multi_label(self) -> bool:
        return self._reader.multi_label

    def _project(self, item: Annotated) -> Iterator[ClassificationRecord]:
        names = item.classes or ()
        for name in names:
            self._numbers.of(name, item.file or item.image)  # the catalog could not name the file of an unknown class
        if len(names) > 1:
            names = distinct(names)
        label = None if item.classes is None else names[0] if len(names) == 1 else tuple(names)
        yield ClassificationRecord(item.id, item.image, label, item.crop, item.group)

    def _class_of_image(self, record: ClassificationRecord) -> str | None:
        return record.label if isinstance(record.label, str) else None


@dataclass(frozen=True, kw_only=True)
class CroppedFormat(ClassificationFormat):
    """For the datasets that have a box around each image's subject.

    Args:
        crop_to_box: Crop each image to that box.
    """

    crop_to_box: bool = False
