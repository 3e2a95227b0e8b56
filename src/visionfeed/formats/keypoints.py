"""Named points of objects, and which of them change places in a mirror."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from visionfeed.formats.shapes import Points

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_]")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_SIDE_IN_WORD = re.compile("^(left|right)(?=.)|(?<=.)(left|right)$")

Pairs = Sequence[tuple[str, str]]


class Keypoints(NamedTuple):
    """An object's points."""

    names: Sequence[str]
    values: Points  # x, y and COCO's visibility in turn


def numbered(count: int) -> tuple[str, ...]:
    """The names of points that the data leaves unnamed."""
    return tuple(map(str, range(count)))


def pairs_by_name(names: Sequence[str]) -> Pairs | None:
    """Such as `left_eye` and `right_eye`, or `LWrist` and `RWrist`. None unless the names tell all of them."""
    by_words = {_words(name): name for name in names}
    mirrored = {name: tuple(_OTHER_SIDE.get(word, word) for word in words) for words, name in by_words.items()}
    if len(by_words) < len(names) or not by_words.keys() >= set(mirrored.values()):
        return None
    return [(name, by_words[words]) for name, words in mirrored.items() if name < by_words[words]] or None


def flip_order(names: Sequence[str], pairs: Pairs) -> tuple[int, ...] | None:
    """For each point, the one that takes its place. None unless the pairs are of these names, and share no point."""
    partners = {one: other for pair in pairs for one, other in (pair, pair[::-1])}
    if not partners.keys() <= set(names) or any(partners[one] != other for one, other in pairs):
        return None
    if any(partners[other] != one for one, other in partners.items()):
        return None
    return tuple(names.index(partners.get(name, name)) for name in names)


def _words(name: str) -> tuple[str, ...]:
    words = (word.lower() for word in _WORD.findall(name))
    return tuple(part for word in words for part in _SIDE_IN_WORD.split(word) if part)
