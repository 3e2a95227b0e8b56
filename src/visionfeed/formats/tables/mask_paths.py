"""Telling an image from its mask by their paths, in a list without a header."""

import re

MASK_WORDS = re.compile(r"mask|annot|label|seg|trimap|(^|[^a-z])gt($|[^a-z])", re.IGNORECASE)

_SURE_MASK_WORD = re.compile(r"(mask|label|annotation|trimap|segmentation)s?|segmentationclass\w*|gt(fine)?|seg")
_IMAGE_WORD = re.compile(r"(jpeg)?(image|img|photo|frame)s?|leftimg|rgb|jpe?g")


def is_mask_then_image(first: str, second: str) -> bool:
    """Both paths must say so, in the words that they do not share: photos may well lie in `face_masks/`."""
    only_first = _words(first) - _words(second)
    only_second = _words(second) - _words(first)
    if any(map(_IMAGE_WORD.fullmatch, only_first)) or any(map(MASK_WORDS.search, only_second)):
        return False
    is_mask = any(map(_SURE_MASK_WORD.fullmatch, only_first))
    is_image = not only_second or any(map(_IMAGE_WORD.fullmatch, only_second))
    return is_mask and is_image


def _words(path: str) -> set[str]:
    return set(re.findall("[a-z]+", path.lower()))
