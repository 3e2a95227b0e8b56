"""Label Studio's own JSON: a list of tasks, each with an image and the annotations that were made of it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from visionfeed.errors import DatasetError, DatasetWarning
from visionfeed.formats import stages
from visionfeed.formats.annotated import Annotated, Item, Labels
from visionfeed.formats.arrangements import FileOfImages
from visionfeed.formats.entries import MALFORMED, attempt, entries_in, listed_path
from visionfeed.formats.files.names import is_image
from visionfeed.formats.loose_points import with_keypoints
from visionfeed.formats.reader import ImageOptions, LayoutMatch
from visionfeed.formats.readers.label_studio.regions import Result, is_region, labels_of, read_regions
from visionfeed.formats.text import MAX_JSON_BYTES, parse_json

_UPLOAD = re.compile(r".*upload/\d+/[0-9a-f]{8}-([^/]+)")

Task = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class LabelStudioOptions(ImageOptions):
    """Label Studio's arguments.

    Args:
        from_name: Read only the results of the control with this name, such as one of several `Choices`.
    """

    from_name: str | None = None


class LabelStudio(FileOfImages):
    """Label Studio's JSON export. Its regions are objects, and its choices label whole images."""

    holds = Labels.BOXES | Labels.SHAPES | Labels.LINES | Labels.CORNERS | Labels.KEYPOINTS | Labels.CLASSES
    suffixes = (".json",)
    signature = r'(?s)\A(?=\s*\[)(?=.*"(annotations|completions)"\s*:\s*\[).*"(result"\s*:\s*\[|data"\s*:\s*\{)'
    any_region = r'"(x|points|rle)"\s*:'
    rank = LayoutMatch.UNCONVERTED
    options_type = LabelStudioOptions
    options: LabelStudioOptions

    def read(self, path: Path) -> Iterator[tuple[str | None, Item]]:
        self._require_one_meaning()
        for number, task in enumerate(self._tasks[path], 1):
            item = attempt(self._image, task, path, f"task {number}")
            if isinstance(item, Annotated) and Labels.KEYPOINTS in self.wanted:
                item = with_keypoints(item, path)
            split = _split(task)
            yield split, item
            if isinstance(item, Annotated) and len(_annotations(task)) > 1:
                cause = f"has several annotations of {item.image}, of which the latest is read"
                yield split, DatasetWarning(path, cause, "Delete the others", "several annotations")

    def keypoint_names(self) -> list[str]:
        return sorted(super().keypoint_names())

    def _image(self, task: Task) -> Annotated:
        image = self._before_upload(_image_path(task["data"]))
        if not _annotations(task):
            return Annotated(image=image, passed_over=True)
        results = [it for it in _results(task) if self.options.from_name in (None, it.get("from_name"))]
        if Labels.CLASSES in self.wanted:
            return Annotated(
                image=image, classes=[name for it in results if not is_region(it) for name in labels_of(it)]
            )
        item = read_regions(list(filter(is_region, results)), Labels.KEYPOINTS in self.wanted)
        item.image = image
        return item

    def _require_one_meaning(self) -> None:
        """Two controls that label whole images ask two questions, whose answers are not one set of classes."""
        given = self.options.from_name
        wants_regions = Labels.CLASSES not in self.wanted
        controls = sorted({control for control, of_region in self._controls if of_region == wants_regions})
        if given in controls or (given is None and (wants_regions or len(controls) <= 1)):
            return
        lack = f"none is {given!r}" if given else "it is unclear which has the class"
        cause = f"has labels from the controls {controls[:20]}, and {lack}"
        remedy = f"Write {self.source_line(from_name=next(iter(controls), None))}"
        raise DatasetError(self.label_files[0], cause, remedy, "layout")

    def _before_upload(self, written: str) -> str:
        """An upload gets a prefix and loses its spaces. The export has no images, so most people have the originals."""
        upload = _UPLOAD.fullmatch(written)
        if upload is None or self.images_called(written):
            return written
        originals = self.images_called(upload[1])
        return originals[0] if len(originals) == 1 else written

    @cached_property
    def _controls(self) -> set[tuple[str, bool]]:
        """The name of each control that gives labels, and whether those are of regions."""
        found = set()
        for task in chain.from_iterable(self._tasks.values()):
            with suppress(*MALFORMED):  # reported when the task is read
                found |= {(str(it.get("from_name")), is_region(it)) for it in _results(task) if labels_of(it)}
        return found

    @cached_property
    def _tasks(self) -> dict[Path, list[Task]]:
        return {it: entries_in(parse_json(self.files.text(it, MAX_JSON_BYTES), it), it) for it in self.label_files}


def _annotations(task: Task) -> list[dict[str, Any]]:
    """The ground truth, or else all that were not skipped. Drafts and predictions are no annotations."""
    listed = task["completions" if "completions" in task else "annotations"]
    done = [it for it in listed if not it.get("was_cancelled") and not it.get("skipped")]
    return [it for it in done if it.get("ground_truth")] or done


def _results(task: Task) -> list[Result]:
    """Of the latest annotation. A relation between regions has no value."""
    *_, latest = sorted(_annotations(task), key=lambda it: str(it.get("updated_at") or ""))
    return [it for it in latest["result"] if it.get("type") != "relation"]


def _image_path(data: dict[str, Any]) -> str:
    """Its key is the project's own choice."""
    paths = [value for value in data.values() if isinstance(value, str) and is_image(value)]
    if "image" not in data and len(paths) != 1:
        raise ValueError(f"its data has {len(paths)} images, and none under the key 'image'")
    return listed_path(data["image"] if "image" in data else paths[0])


def _split(task: Task) -> str | None:
    with suppress(*MALFORMED):
        return stages.stage_of(task["data"].get("split") or task["meta"]["split"])
    return None
