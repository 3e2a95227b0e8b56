"""The side that each image is on."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import compress, count, islice
from typing import Generic, NamedTuple

from visionfeed.core.listing.rules import Part, RecordRules
from visionfeed.core.listing.source import R, Source, image_of
from visionfeed.core.listing.splits import earlier
from visionfeed.core.listing.splits.division import Division
from visionfeed.core.listing.splits.groups import BY_CONTENT
from visionfeed.core.listing.splits.identical import signatures
from visionfeed.core.listing.splits.overlap import NEARLY_ALL, Overlap
from visionfeed.core.listing.splits.stored import StoredSplit
from visionfeed.core.listing.survey import Survey
from visionfeed.errors import DatasetError

Split = tuple[Source[R], str]
SplitKey = tuple[str, int, str]  # its stage, the id of its source, and its name


class Separation(NamedTuple):
    """What keeps the datasets' own splits apart."""

    left_out: set[str]  # the training images that are scored too, or that belong with such images
    repeats: set[SplitKey]  # the splits that are only the training data again
    unscored: dict[SplitKey, set[str]]  # each split's copies of what is trained on, now or by the checkpoint
    scored: set[str]  # the images that must not reach training in another way
    covers_checkpoint: bool  # whether all that the checkpoint was trained on is still trained on

    @classmethod
    def empty(cls) -> "Separation":
        return cls(left_out=set(), repeats=set(), unscored={}, scored=set(), covers_checkpoint=True)

    def scores(self, image: str, key: SplitKey) -> bool:
        return key not in self.repeats and image not in self.unscored.get(key, ())


class Divided(NamedTuple, Generic[R]):
    train: list[list[R]]  # of each source
    held_out: list[Part[R]]
    to_store: StoredSplit


class Sides(Generic[R]):
    """Decides which records are trained on, held out and scored. A *pool* is one source's training splits.

    It passes over what is wrong with a split, which the stage that uses the split reports.

    Args:
        rules: The catalog.
        survey: Lists a split.
        stored: The split of the checkpoint that is in use.
    """

    def __init__(self, rules: RecordRules[R], survey: Callable[[Source[R], str], Survey[R]], stored: StoredSplit):
        self._rules = rules
        self._options = rules.options
        self._survey = survey
        self._stored = stored
        self._is_earlier = stored.earlier_samples is not None  # the checkpoint is from before 0.3.0
        self.notes: list[str] = []  # for set-up to say

    def splits(self, stage: str) -> list[Split[R]]:
        """Those of validation or testing."""
        return [
            (source, split)
            for source, split in self._rules.splits(stage)
            if (stage, id(source), split) not in self.separation.repeats
        ]

    def holds_out(self, source: Source[R]) -> bool:
        """Whether a part of the source's training data validates."""
        options = self._options
        if options.folds or not options.val_fraction:
            return bool(options.folds)
        if options.val_dataset is not None:
            return bool(self._rules.splits("val")) and not self.splits("val")
        return not any(own is source for own, _ in self.splits("val"))

    def unseen(self, records: list[R], source: Source[R], split: str, stage: str) -> list[R]:
        """The records of a scored split that are not trained on, now or by the checkpoint."""
        if self._is_earlier:  # its validation stays as it was, so that the scores of one run can be compared
            trained = StoredSplit() if stage == "val" else self.divide().to_store
        else:
            trained = StoredSplit() if self.separation.covers_checkpoint else self._stored
        unscored = self.separation.unscored.get((stage, id(source), split), set())
        unseen = [record for record in records if image_of(record) not in unscored]
        unseen = list(compress(unseen, trained.are_unseen(list(map(image_of, unseen)))))
        if len(unseen) == len(records) or (not unseen and self._is_asked_for(source, stage)):
            return records
        if not unseen:
            cause = f"the checkpoint was trained on every image of {split!r}"
            raise DatasetError(source.folder, cause, "Give other images, or name the split as `test`", "leak")
        self.notes.append(f"not scored in {split!r}, since they are trained on: {len(records) - len(unseen):,} images")
        return unseen

    @cached_property
    def separation(self) -> Separation:
        found = Separation.empty()
        if self._is_earlier:
            return found
        overlap = Overlap(self._pools, self._signatures, self._options.group_by)
        for stage, part in self._scored_parts:
            shared = overlap.with_split(part, stage)
            key = stage, id(part.source), part.splits[0]
            is_repeat = len(shared.repeated) > NEARLY_ALL * len(set(part.images))  # records may share an image
            if is_repeat and overlap.has_one_picture:
                self.notes.append("the only training picture is scored too, since it cannot be divided")
            elif is_repeat and not self._is_asked_for(part.source, stage):
                found.repeats.add(key)
                self.notes.append(f"split {part.splits[0]!r} repeats the training images, so it is not scored")
            elif not is_repeat:
                found.unscored[key] = shared.repeated | self._copies_of_trained(shared.trained, part.images)
                found.scored.update(shared.scored)
                found.left_out.update(shared.trained)
        if found.left_out:
            self.notes.append(f"not trained on, as they or their groups are scored: {len(found.left_out):,} images")
        if not self._stored.trained:
            return found
        trained = self._signatures_of([pool.without(found.left_out) for pool in self._pools])
        return found._replace(covers_checkpoint=self._stored.is_trained_within(trained))

    def divide(self) -> Divided[R]:
        """What is left of the training splits, into what is trained on and what validates."""
        left_out = self.separation.left_out
        pools = [pool.without(left_out) for pool in self._pools]
        held, unused = self._held_images([pool for pool in pools if pool.records and self.holds_out(pool.source)])
        trained = [pool.without(unused) for pool in pools]
        held_names = [name for part in held for name in part.names()]
        return Divided(
            train=[part.records for part in trained],
            held_out=[part for part in held if part.records],
            to_store=self._stored.with_images(self._signatures_of(trained), held_names),
        )

    def forget_records(self) -> None:
        """They take much memory, and the sets have packed what they need."""
        for name in ("_pools", "_scored_parts", "_signatures"):
            vars(self).pop(name, None)

    def _held_images(self, pools: list[Part[R]]) -> tuple[list[Part[R]], set[str]]:
        """The part of each pool that validates, and the images that this keeps out of training."""
        if not pools:
            return [], set()
        if self._is_earlier:
            held = _parts_at(earlier.held_out(pools, self._rules), pools)
            return held, _images(held)
        division = Division(pools, self._rules, self._signatures)
        if positions := self._stored.held_positions(division.names, self._signatures_of(pools)):
            return _parts_at(positions, pools), _images(_parts_at(division.related(positions), pools))
        held = _parts_at(division.held_out(), pools)
        if grouped := division.summary():
            self.notes.append(f"kept together in the split: {grouped}")
        return [part.where(self._stored.are_unseen(part.images)) for part in held], _images(held)

    def _copies_of_trained(self, left_out: set[str], scored: list[str]) -> set[str]:
        """The checkpoint may know a file only by its name and size, so its copies are found through the original."""
        known = self._signatures
        originals = [image for image in left_out if image in known]
        unseen = set(compress(originals, self._stored.are_unseen(originals)))
        trained = {known[image] for image in originals if image not in unseen}
        return {image for image in scored if known.get(image) in trained}

    def _is_asked_for(self, source: Source[R], stage: str) -> bool:
        """The training images are scored only for a user who names them, and wants no hold-out in their place."""
        if stage == "test":
            return source.test is not None
        is_named = source.val is not None or self._options.val_dataset is not None
        return is_named and not self._options.val_fraction

    @cached_property
    def _pools(self) -> list[Part[R]]:
        pools = []
        for source in self._rules.training_sources():
            with suppress(DatasetError):
                pools.append(self._part(source, source.splits("train")))
        return pools

    @cached_property
    def _scored_parts(self) -> list[tuple[str, Part[R]]]:
        parts = []
        for stage in ("val", "test"):
            splits: list[Split[R]] = []
            with suppress(DatasetError):
                splits = self._rules.splits(stage)
            for source, split in splits:
                if not (stage == "test" and source.test_labels_withheld and self._rules.test_may_lack_labels(source)):
                    with suppress(DatasetError):
                        parts.append((stage, self._part(source, [split])))
        return parts

    def _part(self, source: Source[R], splits: list[str]) -> Part[R]:
        surveys = [self._survey(source, split) for split in splits]
        records = [record for found in surveys for record in found.records if record.labelled]
        is_published = all(len(found.listed) == source.official_counts.get(found.split) for found in surveys)
        return Part(source, splits, records, list(map(image_of, records)), is_published)

    @cached_property
    def _signatures(self) -> dict[str, int]:
        """Empty for a published protocol, which stays as it is published, with any copies that it has."""
        scored = [part for _, part in self._scored_parts]
        is_one_dataset = len({id(part.source) for part in self._pools + scored}) == 1
        if is_one_dataset and self._pools and self._pools[0].is_published and self._validates_as_published():
            return {}
        return signatures([image for part in self._pools + scored for image in part.images])

    def _validates_as_published(self) -> bool:
        """If not, a part may be held out, and that needs the signatures."""
        overlap = Overlap(self._pools, signatures={}, group_by=BY_CONTENT)
        validation = [part for stage, part in self._scored_parts if stage == "val"]
        has_own = any(not overlap.with_split(part, "val").repeated for part in validation)
        return has_own and not self._options.folds

    def _signatures_of(self, parts: list[Part[R]]) -> list[int]:
        known = self._signatures
        return [known[image] for part in parts for image in part.images] if known else []


def _parts_at(positions: set[int], pools: list[Part[R]]) -> list[Part[R]]:
    """Positions count through all pools."""
    is_chosen = map(positions.__contains__, count())
    return [pool.where(islice(is_chosen, len(pool.records))) for pool in pools]


def _images(parts: list[Part[R]]) -> set[str]:
    return {image for part in parts for image in part.images}
