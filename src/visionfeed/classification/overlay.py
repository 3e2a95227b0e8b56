"""The likeliest classes, written on their photo."""

from collections.abc import Sequence

import numpy as np

from visionfeed.classification.multi_label_metric import THRESHOLD
from visionfeed.drawing.grid import shortened
from visionfeed.drawing.photo import Photo
from visionfeed.imaging.arrays import Array

_MOST_RUNNERS_UP = 2
_LEAST_PROBABILITY = 0.05  # of a runner-up


def draw(image: Array, probabilities: Array, classes: Sequence[str]) -> Array:
    likeliest, *others = np.argsort(-probabilities, kind="stable")
    room = max(_MOST_RUNNERS_UP, int((probabilities > THRESHOLD).sum()) - 1)  # a multi-label model may be sure of many
    runners_up = [label for label in others[:room] if probabilities[label] >= _LEAST_PROBABILITY]
    photo = Photo(image)
    photo.caption([f"{probabilities[label]:.0%} {shortened(classes[label], 40)}" for label in [likeliest, *runners_up]])
    return photo.pixels()
