"""The catalog of a task that has classes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any, ClassVar, Protocol

import numpy as np

from visionfeed.core.listing.catalog import Catalog
from visionfeed.core.listing.checkpoint_classes import CheckpointClasses
from visionfeed.core.listing.class_table import ClassTable
from visionfeed.core.listing.extra_columns import Encoder, joined_columns
from visionfeed.core.listing.rules import Options
from visionfeed.core.listing.source import R, Source
from visionfeed.core.listing.splits import cutting
from visionfeed.core.listing.survey import Survey
from visionfeed.errors import BadArgument, DatasetError, DatasetWarning, StrPath, examples, warn
from visionfeed.formats.classes import ClassNumbers, fold, union


class ClassOptions(Options, Protocol):
    class_map: Mapping[str, str | None] | None
    keep_classes: list[str] | None
    join_classes: bool
    shots: int | None
    balanced: bool


class ClassCatalog(Catalog[R]):
    """Classes are renamed as records are listed, so that everything after that sees only the new ones."""

    options: ClassOptions
    labels_are_names: ClassVar[bool] = True  # if not, sources that are used as they are need one order of classes

    @property
    def label_names(self) -> list[str]:
        return self.classes

    @cached_property
    def classes(self) -> list[str]:
        """After `class_map`, `join_classes` and `keep_classes`."""
        first, *others = self.training_sources()
        if self.changes_classes:
            classes = self._changed_classes()
        else:
            classes = list(first.class_names())
            if self.labels_are_names:
                _require_distinct_classes(first)
        if not self.options.join_classes:
            for source in others:
                self._require_same_names(source, classes)
                self._require_same_order(source, classes)
        return classes

    @cached_property
    def listed_classes(self) -> Sequence[str]:
        return self._classes_of_all_sources() if self.changes_classes else self.classes

    @cached_property
    def classes_before_keeping(self) -> list[str]:
        """Those of all training sources, after `class_map`."""
        table = self._table_of_all_classes()
        return union(table.new_names(source.class_names(), source.folder) for source in self.training_sources())

    @property
    def class_map(self) -> Mapping[str, str | None]:
        return self.options.class_map or {}

    @property
    def changes_classes(self) -> bool:
        return bool(self.options.class_map or self.options.keep_classes or self.options.join_classes)

    @cached_property
    def partly_labelled(self) -> bool:
        """Whether some training dataset lacks classes that another has."""
        first, *others = sources = self.training_sources()
        if isinstance(first, CheckpointClasses):
            return bool(first.facts.get("partly_labelled"))
        return bool(others) and not all(all(self.labelled_by(source)) for source in sources)

    def labelled_by(self, source: Source[R]) -> list[bool]:
        """For each label, whether the source has its class. All have detection's background."""
        own = set(map(self._labels.get, self._classes_of(source)))
        background = [True] * (len(self.label_names) - len(self.classes))
        return background + [label in own for label in range(len(self.classes))]

    @cached_property
    def extra_columns(self) -> dict[str, list[str] | None]:
        return joined_columns(self.training_sources())

    @property
    def facts(self) -> Mapping[str, Any]:
        return {"partly_labelled": self.partly_labelled, "extra_columns": self.extra_columns}

    def survey(self, source: Source[R], split: str, labels: bool = True) -> Survey[R]:
        found = super().survey(source, split, labels)
        records: list[Any] = found.records
        if labels and self.partly_labelled:
            bits = np.packbits(self.labelled_by(source)).tobytes()
            records[:] = [record._replace(labelled_classes=bits) for record in records]
        if own_columns := source._extra_columns():
            encode = Encoder({**own_columns, **self.extra_columns})
            records[:] = [record._replace(extra=encode(record.extra or {}, record.image)) for record in records]
            found.problems.extend(encode.warnings.values())
        return found

    def new_name(self, name: str, path: StrPath) -> str | None:
        """None for a class that is dropped. `path` is blamed for one that no source lists."""
        return self._table.new_name(name, path)

    def name_in_use(self, name: str) -> str | None:
        try:
            return self.new_name(name, "")
        except DatasetError:  # such as a category of a set that is only predicted on
            return None

    def label_of(self, name: str, path: StrPath) -> int:
        """The position in `classes` of a class, by its new name."""
        return self._labels.of(name, path)

    def require_usable_for_evaluation(self, source: Source[R]) -> None:
        extra = _folded(self._classes_of(source)) - _folded(self.classes)
        remedy = "Rename or drop those classes, as in class_map={'old': 'new', 'junk': None}"
        if extra:
            cause = f"has classes that the training data lacks: {examples(sorted(extra))}"
            raise DatasetError(source.folder, cause, remedy, "unknown class")
        self._require_same_order(source, self.classes)

    def part_to_train_on(self, records: list[R]) -> list[R]:
        if self.options.shots is None:
            return super().part_to_train_on(records)
        items = self.items(records)
        images_by_class = Counter(name for item in items for name in item.classes)
        if scarce := [name for name, count in images_by_class.items() if count < self.options.shots]:
            cause = f"is {self.options.shots}, and these classes have fewer training images: {examples(scarce)}"
            warn([DatasetWarning("shots", cause, "They give all that they have", "few samples")])
        chosen = cutting.shots(items, self.options.shots, self.options.split_seed)
        return [records[position] for position in sorted(chosen)]

    @cached_property
    def _labels(self) -> ClassNumbers:
        return ClassNumbers(self.classes)

    @cached_property
    def _table(self) -> ClassTable:
        table = self._table_of_all_classes()
        if self.options.keep_classes:
            table.keep_only(self._kept_classes)
        return table

    def _table_of_all_classes(self) -> ClassTable:
        return ClassTable(self._classes_of_all_sources(), self.class_map)

    def _classes_of_all_sources(self) -> list[str]:
        # Evaluation data is not opened before its stage, unless it may have classes of its own to map or drop.
        needs_all = self.options.class_map or self.options.keep_classes
        sources = self.all_sources() if needs_all else self.training_sources()
        return union(source.class_names() for source in sources)

    @cached_property
    def _kept_classes(self) -> list[str]:
        """Those of `keep_classes`, in its order and in the dataset's spelling."""
        classes = self.classes_before_keeping
        numbers = ClassNumbers(classes)
        kept = [classes[numbers.argument(name, "keep_classes")] for name in self.options.keep_classes or ()]
        return list(dict.fromkeys(kept))

    def _classes_of(self, source: Source[R]) -> list[str]:
        listed = source.class_names()
        if not (self.options.class_map or self.options.keep_classes):
            return list(listed)
        return self._table.new_names(listed, source.folder)

    def _changed_classes(self) -> list[str]:
        sources = self.training_sources()
        for source in sources:
            _require_distinct_classes(source)
        if self.options.keep_classes:
            return self._kept_classes
        classes = self.classes_before_keeping if self.options.join_classes else self._classes_of(sources[0])
        if not classes:
            raise BadArgument("class_map drops every class")
        return classes

    def _require_same_names(self, source: Source[R], classes: Sequence[str]) -> None:
        unshared = _folded(self._classes_of(source)) ^ _folded(classes)
        remedy = "Take the classes of all datasets with join_classes=True, or make them agree with class_map={...}"
        _refuse_differences(source, sorted(unshared), remedy)

    def _require_same_order(self, source: Source[R], classes: Sequence[str]) -> None:
        """Masks that are used as they are hold positions, not names."""
        if self.labels_are_names or self.changes_classes:
            return
        pairs = zip_longest(map(fold, source.class_names()), map(fold, classes), fillvalue="nothing")
        misplaced = [f"{theirs} for {ours}" for theirs, ours in pairs if theirs != ours]
        _refuse_differences(source, misplaced, "Match the classes by name with join_classes=True")


def interned(class_sets: Iterable[frozenset[str]]) -> Iterator[frozenset[str]]:
    """One object for all that are equal, since a set takes more memory than its record."""
    first_of_each: dict[frozenset[str], frozenset[str]] = {}
    return (first_of_each.setdefault(classes, classes) for classes in class_sets)


def _folded(names: Sequence[str]) -> set[str]:
    return {fold(name) for name in names}


def _refuse_differences(source: Source[R], differences: list[str], remedy: str) -> None:
    if differences:
        cause = f"its classes differ from the first dataset's: {examples(differences)}"
        raise DatasetError(source.folder, cause, remedy, "unknown class")


def _require_distinct_classes(source: Source[R]) -> None:
    classes = source.class_names()
    if len(union([classes])) < len(classes):
        repeated = [name for name, count in Counter(classes).items() if count > 1]
        cause = f"has two classes of one name: {examples(repeated)}"
        raise DatasetError(source.folder, cause, "Give each class a name of its own", "unknown class")
