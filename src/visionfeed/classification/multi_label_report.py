"""Where a classifier goes wrong that gives an image any number of classes, at the threshold with the best F1."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from visionfeed.classification.report import SIDE
from visionfeed.errors import examples
from visionfeed.imaging.arrays import Array
from visionfeed.report.confusion import Confusion
from visionfeed.report.curves import curve_of
from visionfeed.report.findings import Findings, Gallery, Panel, Photos, class_rows_by_threshold
from visionfeed.report.notes import Note, Notes
from visionfeed.report.pictures import shrunk

if TYPE_CHECKING:
    from visionfeed.classification.multi_label_metric import Scored

_MOST_NAMES = 12
_CONFIDENT = 0.75  # the distance of a probability from its label


def findings(scored: "Scored", scores: Mapping[str, float], classes: Sequence[str], photo: Photos) -> Findings:
    indices, probabilities, truth, labelled = scored
    curve = curve_of(probabilities[labelled], truth[labelled], truth.sum())
    class_curves = {}
    for label, (name, known) in enumerate(zip(classes, labelled.T, strict=True)):
        if own := curve_of(probabilities[known, label], truth[known, label], truth[:, label].sum()):
            class_curves[name] = own
    predicted = labelled & (probabilities >= (curve.best.threshold if curve else 0.5))

    rows = zip(indices.tolist(), probabilities, truth, predicted, strict=True)
    notes = Notes({index: _note(classes, *row) for index, *row in rows})
    cells = Counter(cell for note in notes.by_index.values() for cell in note.details)
    confusion = Confusion([*classes, "(none)"], cells, "labels")

    def describe(index: int) -> dict[str, str]:
        facts = notes.by_index[index].facts
        return {
            "labelled": examples(facts["truth"], _MOST_NAMES) or "nothing",
            "predicted": examples(facts["prediction"], _MOST_NAMES) or "nothing",
        }

    def describe_doubt(index: int) -> dict[str, str]:
        facts = notes.by_index[index].facts
        verdict = "doubts" if facts["class"] in facts["truth"] else "also sees"
        return {"labelled": describe(index)["labelled"], verdict: f"{facts['class']} ({facts['probability']:.2f})"}

    def draw(index: int) -> list[Panel]:
        return [Panel("", shrunk(photo(index), SIDE))]

    return Findings(
        task="multi-label classification",
        headline=("map", "f1"),
        notes=notes,
        classes=class_rows_by_threshold(dict(enumerate(classes)), confusion.true, confusion, class_curves, scores),
        confusion=confusion,
        about_confusion="A class that is missing from a prediction pairs with one in excess, or else with none.",
        curve=curve,
        class_curves=class_curves,
        worst=Gallery("By their number of missing and excess classes.", describe, draw, is_compact=True),
        suspects=Gallery(
            "The model is sure of a class that the image is not labelled with, or the reverse. The surest comes first.",
            describe_doubt,
            draw,
            is_compact=True,
        ),
    )


def _note(classes: Sequence[str], probabilities: Array, truth: Array, predicted: Array) -> Note:
    facts: dict[str, Any] = {
        "truth": [classes[label] for label in np.flatnonzero(truth).tolist()],
        "prediction": [classes[label] for label in np.flatnonzero(predicted).tolist()],
    }
    distances = np.abs(probabilities - truth).tolist()
    wrong = sorted(np.flatnonzero(truth != predicted).tolist(), key=lambda label: -distances[label])
    missing, excess = [it for it in wrong if truth[it]], [it for it in wrong if predicted[it]]
    cells = [(label, label) for label in np.flatnonzero(truth & predicted).tolist()]
    cells += itertools.zip_longest(missing, excess, fillvalue=len(classes))
    if not wrong:
        return Note(0, 0, facts, cells)
    farthest = distances[wrong[0]]
    facts |= {"errors": len(wrong), "class": classes[wrong[0]], "probability": float(probabilities[wrong[0]])}
    return Note(len(wrong) + min(farthest, 1) / 2, farthest if farthest > _CONFIDENT else 0, facts, cells)
