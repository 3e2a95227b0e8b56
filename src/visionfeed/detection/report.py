"""Where a detector goes wrong, by its boxes, at the score threshold with the best F1."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from visionfeed.detection.average_precision import Outcome, ScoredImage
from visionfeed.detection.mistakes import Judged, judged
from visionfeed.drawing.grid import shortened
from visionfeed.drawing.photo import Photo
from visionfeed.imaging.arrays import Array, Color
from visionfeed.report.confusion import Confusion
from visionfeed.report.curves import Curve, curve_of
from visionfeed.report.findings import Findings, Gallery, Panel, Photos, class_rows_by_threshold
from visionfeed.report.notes import Note, Notes
from visionfeed.report.pictures import shrunk

_ERRORS = "missed", "wrong_class", "badly_placed", "duplicate", "background"
_COLORS: dict[str, Color] = {
    "correct": (60, 200, 110),
    "missed": (255, 220, 40),
    "wrong_class": (240, 60, 70),
    "badly_placed": (255, 145, 40),
    "duplicate": (90, 180, 255),
    "background": (215, 100, 255),
    "ignored": (170, 170, 170),
}
_MOST_BOXES = 100  # in a picture
_MOST_NAMES = 10


def findings(
    images: Mapping[int, ScoredImage], scores: Mapping[str, float], classes: Sequence[str], photo: Photos
) -> Findings:
    at_any_score = {index: judged(*images[index]) for index in sorted(images)}
    totals = Counter(label for _, truth in images.values() for label in truth.labels[~truth.difficult].tolist())
    curve, class_curves = _curves(list(at_any_score.values()), totals, classes)
    threshold = curve.best.threshold if curve else -math.inf
    kept = {index: image.above(threshold) for index, image in at_any_score.items()}
    notes = Notes({index: _note(image, classes) for index, image in kept.items()})

    confusion = Confusion(classes, Counter(cell for image in kept.values() for cell in _cells(image)), "boxes")
    names = dict(enumerate(classes[1:], 1))

    def draw(index: int, doubted: bool = False) -> list[Panel]:
        return _panels(photo(index), kept[index], classes, notes.by_index[index].details if doubted else None)

    legend = [(kind.replace("_", " "), color) for kind, color in _COLORS.items()]
    return Findings(
        task="detection",
        headline=("voc_map", "coco_map", "coco_mask_map", "coco_keypoint_map", "oriented_map"),
        notes=notes,
        classes=class_rows_by_threshold(names, totals, confusion, class_curves, scores),
        examples_are="objects",
        confusion=confusion,
        about_confusion="An object without a box pairs with the background, as does a box without its own object.",
        curve=curve,
        class_curves=class_curves,
        errors=_errors(kept.values()),
        errors_at_any_score=_errors(at_any_score.values()),
        worst=Gallery("By their number of errors.", partial(_describe_errors, notes), draw, legend),
        suspects=Gallery(
            "The model is sure of an object that is labelled as another class, or not at all. The highest score"
            " comes first.",
            partial(_describe_doubt, notes),
            partial(draw, doubted=True),
            legend,
        ),
    )


def _curves(
    images: Sequence[Judged], totals: Mapping[int, int], classes: Sequence[str]
) -> tuple[Curve | None, dict[str, Curve]]:
    """Of all classes together, and of each."""
    outcomes = np.concatenate([image.outcomes for image in images])
    counted = outcomes != Outcome.IGNORED
    scores = np.concatenate([image.found.scores for image in images])[counted]
    labels = np.concatenate([image.found.labels for image in images])[counted]
    hits = outcomes[counted] == Outcome.CORRECT
    curves = {it: curve_of(scores[labels == it], hits[labels == it], totals[it]) for it in sorted(totals)}
    return curve_of(scores, hits, sum(totals.values())), {classes[it]: curve for it, curve in curves.items() if curve}


def _errors(images: Iterable[Judged]) -> dict[str, int]:
    counts = Counter[str]()
    for image in images:
        counts["missed"] += int(image.missed().sum())
        for outcome, count in enumerate(np.bincount(image.outcomes).tolist()):
            counts[Outcome(outcome).name.lower()] += count
    return {kind: counts[kind] for kind in _ERRORS}


def _cells(image: Judged) -> list[tuple[int, int]]:
    """Pairs of a true and a predicted label. A box that is on no object, or the reverse, pairs with the background."""
    truth = image.truth
    is_on = np.isin(image.outcomes, [Outcome.CORRECT, Outcome.WRONG_CLASS])
    true_labels = np.zeros_like(image.found.labels)
    true_labels[is_on] = truth.labels[image.objects[is_on]]
    counted = image.outcomes != Outcome.IGNORED
    without_box = ~np.isin(np.arange(len(truth.labels)), image.objects[is_on]) & ~truth.difficult
    cells = list(zip(true_labels[counted].tolist(), image.found.labels[counted].tolist(), strict=True))
    return cells + [(label, 0) for label in truth.labels[without_box].tolist()]


def _note(image: Judged, classes: Sequence[str]) -> Note:
    """A label is not in doubt if the model has also given its class to the object."""
    errors = _errors([image])
    is_confirmed = np.isin(image.objects, np.flatnonzero(image.detected()))
    is_doubt = np.isin(image.outcomes, [Outcome.WRONG_CLASS, Outcome.BACKGROUND]) & ~is_confirmed
    is_doubt &= (image.found.boxes[:, 2:] > image.found.boxes[:, :2]).all(axis=1)
    if not is_doubt.any():
        return Note(sum(errors.values()), 0, {"errors": errors})
    surest = int(is_doubt.argmax())
    its_object = image.objects[surest]
    facts: dict[str, Any] = {
        "errors": errors,
        "truth": classes[image.truth.labels[its_object]] if its_object >= 0 else None,
        "prediction": classes[image.found.labels[surest]],
        "score": float(image.found.scores[surest]),
        "box": image.found.boxes[surest].round(2).tolist(),
    }
    return Note(sum(errors.values()), facts["score"], facts, surest)


def _describe_errors(notes: Notes, index: int) -> dict[str, int]:
    errors = notes.by_index[index].facts["errors"]
    return {kind.replace("_", " "): count for kind, count in errors.items() if count}


def _describe_doubt(notes: Notes, index: int) -> dict[str, str]:
    facts = notes.by_index[index].facts
    return {"labelled": facts["truth"] or "nothing", "predicted": f"{facts['prediction']} ({facts['score']:.2f})"}


def _panels(original: Array, image: Judged, classes: Sequence[str], doubted: int | None) -> list[Panel]:
    """With a `doubted` detection, only that one is drawn."""
    found, truth = image.found, image.truth
    kinds = [Outcome(outcome).name.lower() for outcome in image.outcomes]
    shown = range(len(kinds))[:_MOST_BOXES] if doubted is None else [doubted]
    texts = {it: f"{shortened(classes[found.labels[it]], 20)} {found.scores[it]:.2f}" for it in shown}
    predicted = [(found.boxes[it], texts[it], kinds[it]) for it in shown]

    fates = {int(its_object): kind for its_object, kind in zip(image.objects[::-1], kinds[::-1], strict=True)}
    fates |= dict.fromkeys(np.flatnonzero(image.detected()).tolist(), "correct")
    fates |= dict.fromkeys(np.flatnonzero(truth.difficult).tolist(), "ignored")
    names = [shortened(classes[label], 20) for label in truth.labels]
    true = [(box, names[it], fates.get(it, "missed")) for it, box in enumerate(truth.boxes)]
    if doubted is not None and image.objects[doubted] >= 0:
        true.insert(0, true.pop(image.objects[doubted]))

    small = shrunk(original)
    scale = max(small.shape[:2]) / max(original.shape[:2])
    return [Panel("Ground truth", _drawn(small, true, scale)), Panel("Prediction", _drawn(small, predicted, scale))]


def _drawn(image: Array, boxes: list[tuple[Array, str, str]], scale: float) -> Array:
    """Each box has its text and its kind. Errors lie on top, and in a crowd only they are named."""
    boxes = sorted(boxes, key=lambda box: box[2] not in _ERRORS)
    limit = max(image.shape)  # a network may give any numbers
    photo = Photo(image)
    for corners, _, kind in boxes[::-1]:
        photo.box((corners * scale).clip(-1, limit), _COLORS[kind])
    for corners, text, kind in boxes[:_MOST_NAMES][::-1]:
        photo.name_box((corners * scale).clip(-1, limit), text, _COLORS[kind])
    return photo.pixels()
