"""Where a segmentation network goes wrong."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from visionfeed.imaging.arrays import IGNORE, Array
from visionfeed.report.confusion import Confusion
from visionfeed.report.findings import Findings, Gallery, Panel, Photos, share
from visionfeed.report.notes import Note, Notes
from visionfeed.report.pictures import dimmed, sampled
from visionfeed.segmentation import overlay

_SIDE = 512
_COARSE_SIDE = 128  # at which regions are compared
_MISTAKES_TRIED = 3  # an image's most frequent pairs of a true and a predicted class
_LEAST_PATCH = 0.003  # of the image
_LEAST_MATCH = 0.6
_WRONG, _UNSCORED = (255, 70, 70), (0, 0, 0)


def take_note(notes: Notes, index: int, mask: Tensor, truth: Tensor, counts: Array, classes: Sequence[str]) -> None:
    """`counts` is the image's own confusion matrix."""
    mistakes = counts.copy()
    np.fill_diagonal(mistakes, 0)
    wrong = share(mistakes.sum(), counts.sum()) or 0.0
    facts: dict[str, Any] = {"wrong_pixels": wrong}
    doubt = 0.0
    if wrong:
        pairs = _most_frequent(mistakes[:, :-1])
        coarse = _small(mask, _COARSE_SIDE), _small(truth, _COARSE_SIDE)
        matches = {pair: _match(*coarse, *pair) * _accuracy_elsewhere(counts, pair) for pair in pairs}
        if suspects := [pair for pair in pairs if matches[pair] >= _LEAST_MATCH]:
            pairs = [max(suspects, key=matches.__getitem__)]
            doubt = facts["match"] = matches[pairs[0]]
        if pairs:
            facts |= {"truth": classes[pairs[0][0]], "prediction": classes[pairs[0][1]]}
    notes.add(index, Note(wrong, doubt, facts), lambda: [_packed(mask), _packed(truth)])


def findings(
    counts: Array, images_with: Array, notes: Notes, scores: Mapping[str, float], classes: Sequence[str], photo: Photos
) -> Findings:
    cells = {(true, predicted): int(counts[true, predicted]) for true, predicted in np.argwhere(counts).tolist()}
    confusion = Confusion([*classes, "(no class)"], cells, "pixels")
    rows = [
        {
            "name": name,
            "examples": int(images_with[label]),
            "iou": scores.get(f"iou/{name}"),
            "precision": share(confusion.hits(label), confusion.predicted[label]),
            "recall": share(confusion.hits(label), confusion.true[label]),
            "pixels": confusion.true[label],
        }
        for label, name in enumerate(classes)
    ]

    def describe(index: int) -> dict[str, str]:
        facts = notes.by_index[index].facts
        mistake = {"labelled": facts["truth"], "predicted": facts["prediction"]} if "truth" in facts else {}
        return {"wrong pixels": f"{facts['wrong_pixels']:.1%}"} | mistake

    def draw(index: int) -> list[Panel]:
        return _panels(photo(index), notes.kept[index], classes) if index in notes.kept else []

    legend = ("wrong", _WRONG), ("not scored", _UNSCORED)
    return Findings(
        task="segmentation",
        headline=("miou", "pixel_accuracy"),
        notes=notes,
        classes=rows,
        confusion=confusion,
        spread="wrong_pixels",
        worst=Gallery("By their fraction of wrong pixels.", describe, draw, legend),
        suspects=Gallery(
            "The model outlines a whole region, and the label calls it something else. The closer the two outlines"
            " match, and the fewer errors the rest of the image has, the earlier it comes.",
            describe,
            draw,
            legend,
        ),
    )


def _most_frequent(mistakes: Array) -> list[tuple[int, int]]:
    cells = np.flatnonzero(mistakes)
    first = cells[np.argsort(-mistakes.flat[cells], kind="stable")[:_MISTAKES_TRIED]]
    return [divmod(cell, mistakes.shape[1]) for cell in first.tolist()]


def _accuracy_elsewhere(counts: Array, mistake: tuple[int, int]) -> float:
    """Masks come without probabilities, so a model is trusted as far as it is right in the rest of the image."""
    accuracy = share(counts.trace(), counts.sum() - counts[mistake])
    return 1 if accuracy is None else accuracy


def _match(mask: Array, truth: Array, true: int, predicted: int) -> float:
    """How much the largest patch of this mistake fills of the predicted region around it, and of the labelled one.

    It is 1 for a region with the wrong name, over 2/3 for an unlabelled object, and near 0 for a sliver along an edge.
    """
    is_mistake = (truth == true) & (mask == predicted)
    if is_mistake.mean() < _LEAST_PATCH:
        return 0
    _, patches = cv2.connectedComponents(is_mistake.view(np.uint8), connectivity=4)
    areas = np.bincount(patches[is_mistake])
    if areas.max() < _LEAST_PATCH * mask.size:
        return 0
    row, column = divmod(int((patches == areas.argmax()).argmax()), mask.shape[1])
    scored = np.where(truth == IGNORE, truth, mask)
    predicted_area, true_area = (cv2.floodFill(it.copy(), None, (column, row), (0,))[0] for it in (scored, truth))
    return float(2 * areas.max() / predicted_area + areas.max() / true_area) / 3


def _small(mask: Tensor, side: int) -> Array:
    return sampled(mask.to(torch.uint8) if mask.is_floating_point() else mask, side).astype(np.uint8)


def _packed(mask: Tensor) -> Array:
    return cv2.imencode(".png", _small(mask, _SIDE))[1]


def _panels(image: Array, packed: Sequence[Array], classes: Sequence[str]) -> list[Panel]:
    mask, truth = (np.asarray(cv2.imdecode(it, cv2.IMREAD_GRAYSCALE)) for it in packed)
    image = cv2.resize(image, mask.shape[::-1], interpolation=cv2.INTER_AREA)
    errors = dimmed(image)
    errors[mask != truth] = errors[mask != truth] // 2 + np.subtract(_WRONG, 64).clip(0)
    errors[truth == IGNORE] = _UNSCORED
    return [
        Panel("Ground truth", overlay.draw(image, truth, classes)),
        Panel("Prediction", overlay.draw(image, mask, classes)),
        Panel("Errors", errors),
    ]
