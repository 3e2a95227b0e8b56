"""Apple's Create ML, as Roboflow and labelImg export it too: a JSON list of images with their boxes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Instance, Item, Labels
from visionfeed.formats.arrangements import FileOfImages
from visionfeed.formats.entries import attempt, entries_in, listed_path
from visionfeed.formats.files.names import stem
from visionfeed.formats.instances import class_name
from visionfeed.formats.reader import LayoutMatch
from visionfeed.formats.shapes import as_corners, finite_numbers
from visionfeed.formats.text import parse_json


class CreateML(FileOfImages):
    """Create ML's JSON, in a file for each split or each image. A box is its centre and its sides, in pixels."""

    holds = Labels.BOXES
    suffixes = (".json",)
    signature = (
        r'(?s)\A(?=\s*\[)(?=.*"image(filename)?"\s*:\s*")'
        r'(?!.*"data"\s*:)'  # Label Studio's tasks have an image and a list of annotations too
        r'.*"(coordinates"\s*:\s*\{|annotations?"\s*:\s*\[\s*\])'
    )
    rank = LayoutMatch.UNCONVERTED

    def read(self, path: Path) -> Iterator[tuple[str | None, Item]]:
        entries = entries_in(parse_json(self.files.text(path), path), path)
        for number, entry in enumerate(entries, 1):
            item = attempt(_image, entry, path, f"image {number}")
            is_named_after_image = isinstance(item, Annotated) and stem(item.image) == path.stem  # not after a split
            yield stages.split_of(self.files.top, str(path.parent)) if is_named_after_image else None, item


def _image(entry: dict[str, Any]) -> Annotated:
    """Apple's manual has the first spelling of each key, and most tools write the second."""
    image = entry["imagefilename" if "imagefilename" in entry else "image"]
    annotations = entry["annotation" if "annotation" in entry else "annotations"]
    return Annotated(image=listed_path(image), objects=list(map(_instance, annotations)))


def _instance(annotation: dict[str, Any]) -> Instance:
    numbers = finite_numbers(annotation["coordinates"][key] for key in ("x", "y", "width", "height"))
    return Instance(class_name(annotation["label"]), as_corners("cxcywh", numbers))
