"""What a task has found out about a model's predictions. The page and the JSON are both made from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from visionfeed.imaging.arrays import Array, Color
from visionfeed.report.confusion import Confusion
from visionfeed.report.curves import Curve
from visionfeed.report.notes import Notes

Photos = Callable[[int], Array]  # from an index to its image, uint8 [H, W, 3]


class Panel(NamedTuple):
    title: str
    pixels: Array


class Gallery(NamedTuple):
    """How one of the two lists of images is shown."""

    about: str  # says what is listed, and in which order
    describe: Callable[[int], Mapping[str, object]]  # the caption of one image, by its index
    draw: Callable[[int], list[Panel]]
    legend: Sequence[tuple[str, Color]] = ()
    is_compact: bool = False  # whether small pictures will do


@dataclass(kw_only=True)
class Findings:
    task: str
    headline: Sequence[str]  # the scores that come first, if they are there
    notes: Notes
    worst: Gallery
    suspects: Gallery
    classes: Sequence[Mapping[str, Any]] = ()  # each with `name`, `examples`, its main score and others, or None
    examples_are: str = "images"
    confusion: Confusion | None = None
    about_confusion: str = ""
    curve: Curve | None = None
    class_curves: Mapping[str, Curve] = field(default_factory=dict)
    errors: Mapping[str, int] = field(default_factory=dict)  # by kind, from the curve's threshold upwards
    errors_at_any_score: Mapping[str, int] = field(default_factory=dict)
    spread: str | None = None  # the name of a fact, whose distribution over the images is shown


def class_rows_by_threshold(
    names: Mapping[int, str],
    examples: Mapping[int, int],
    confusion: Confusion,
    curves: Mapping[str, Curve],
    scores: Mapping[str, float],
) -> list[dict[str, Any]]:
    """For a task whose predictions count from a threshold upwards."""
    return [
        {
            "name": name,
            "examples": examples[label],
            "ap": scores.get(f"ap/{name}"),
            "precision": share(confusion.hits(label), confusion.predicted[label]),
            "recall": share(confusion.hits(label), examples[label]),
            "best_threshold": curves[name].best.threshold if name in curves and curves[name].best.f1 else None,
        }
        for label, name in names.items()
    ]


def share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
