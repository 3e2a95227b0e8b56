"""What a checkpoint keeps of its split, so that it is never scored on what it was trained on."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from visionfeed.core.listing.index import Index
from visionfeed.core.listing.source import image_of
from visionfeed.core.listing.splits.cutting import hashed
from visionfeed.core.listing.splits.identical import possible_signatures, sampled_signatures
from visionfeed.imaging.arrays import Array

_MOST_SAMPLED = 20_000  # images, which hold up a run's first checkpoint for a fifth of a second


class StoredSplit(NamedTuple):
    """Sets of images are sorted 64-bit hashes in base 64, so that a state stays plain data and names no file."""

    trained: str = ""  # by their signatures, which also find them in another folder
    held_out: str = ""  # by their names, which outlast a change of their pixels
    earlier_samples: str | None = None  # for a run that 0.1.0 or 0.2.0 has divided: its count and fingerprint of them

    @classmethod
    def of_stream(cls, state: Mapping[str, Any]) -> "StoredSplit":
        return cls(**state["split"]) if state["version"] >= 3 else cls(earlier_samples=state["dataset"])

    def with_images(self, trained: Iterable[int], held_out: Iterable[str]) -> "StoredSplit":
        """What was trained on before stays so."""
        all_trained = np.concatenate([_unpacked(self.trained), np.fromiter(trained, "<u8")])
        return self._replace(trained=_packed(all_trained), held_out=_packed(_hashes(held_out)))

    def with_contents(self, contents: str) -> "StoredSplit":
        """For use without the training data. `contents` is what `contents_of` gave."""
        return self._replace(trained=_packed(np.concatenate([_unpacked(self.trained), _unpacked(contents)])))

    def held_positions(self, names: Sequence[str], signatures: Iterable[int]) -> set[int]:
        """Another dataset's image may have the name of one that is held out."""
        if not self.held_out:
            return set()
        is_named = np.isin(_hashes(names), _unpacked(self.held_out))
        is_trained = np.isin(np.fromiter(signatures, "<u8"), _unpacked(self.trained))
        return set(np.flatnonzero(is_named & ~is_trained).tolist())

    def is_trained_within(self, signatures: Sequence[int]) -> bool:
        return bool(np.isin(_unpacked(self.trained), np.array(signatures, "<u8")).all())

    def are_unseen(self, images: Sequence[str]) -> list[bool]:
        """For each file, whether the checkpoint was trained on no such file."""
        if not self.trained:
            return [True] * len(images)
        signatures = np.array(possible_signatures(images), "<u8").reshape(-1, 3)
        return [not any(matches) for matches in np.isin(signatures, _unpacked(self.trained)).tolist()]


def contents_of(records: Index[Any]) -> str:
    """Set-up signs most files by name and size, which is quick. These signatures also find a renamed copy."""
    return _sampled(records) if len(records) <= _MOST_SAMPLED else ""


@lru_cache(1)
def _sampled(records: Index[Any]) -> str:
    return _packed(np.array(sampled_signatures(map(image_of, records)), "<u8"))


def _hashes(names: Iterable[str]) -> Array:
    return np.fromiter(map(hashed, names), "<u8")


def _packed(hashes: Array) -> str:
    return base64.b64encode(np.unique(hashes).tobytes()).decode()


def _unpacked(text: str) -> Array:
    return np.frombuffer(base64.b64decode(text), "<u8")
