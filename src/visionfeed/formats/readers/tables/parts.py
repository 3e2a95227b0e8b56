"""Which rows of which table a split's name stands for."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.cached import cached_method
from visionfeed.formats.files import Files
from visionfeed.formats.files.image_names import ImageNames
from visionfeed.formats.files.names import posix
from visionfeed.formats.tables import lists
from visionfeed.formats.tables.image_table import Columns, ImageTable
from visionfeed.formats.tables.opening import read_table
from visionfeed.formats.tables.reader import Row, Table, TableText
from visionfeed.formats.tables.split_lists import NESTED_SUFFIXES, read_split


@dataclass(frozen=True, eq=False)
class Part:
    """A table, the rows with one value in its split column, or the rows that a list names."""

    name: str
    stage: str
    table: ImageTable
    bases: Sequence[Path]  # the folders that its paths may be relative to
    is_named: bool  # whether an argument names the table
    value: str | None = None
    chosen_rows: list[Row] | None = None
    errors: Sequence[DatasetError] = ()  # of the list that chose the rows
    has_own_folders: bool = True  # or else its images lie among those of other stages

    @property
    def rows(self) -> list[Row]:
        return self.table.rows if self.chosen_rows is None else self.chosen_rows

    def first_rows(self, count: int) -> list[Row]:
        """Without parsing the others."""
        return list(islice(self.table if self.chosen_rows is None else self.chosen_rows, count))


class Parts:
    """A split is a table that was named or found, a value of the split column in one, or a list of its images.

    Args:
        files: The dataset.
        chosen: The splits that the user has named, by stage.
        frames: The DataFrames among those, by name.
        columns: The user's names for columns.
        extra: The user's extra columns.
        fits: Tells a table of the task from any other file.
    """

    def __init__(
        self,
        files: Files,
        chosen: Mapping[str, list[str]],
        frames: Mapping[str, TableText],
        columns: Columns,
        extra: Mapping[str, str | int],
        fits: Callable[[Path], bool],
    ) -> None:
        self._files, self._chosen, self._columns, self._fits = files, chosen, columns, fits
        self._extra = extra
        self._named: dict[str, tuple[Path | TableText, str]] = {}  # each table with its stage
        for stage, names in chosen.items():
            for name in names:
                if name in frames:
                    self._named[name] = frames[name], stage
                    continue
                file, part = files.file_and_part(name)
                if file and part:
                    self._named[name] = file, stage
                elif file:
                    own_stage = stages.stage_of(file.stem) or stages.folder_stage(file.parent.name)
                    self._named.setdefault(name, (file, stage if stage == "train" else own_stage or stage))
        self._has_training_table = any(stage == "train" for _, stage in self._named.values())

    def __getitem__(self, split: str) -> Part:
        if split not in self._divisions and split not in self._named and (file := self._files.named(split)):
            self._named[split] = file, stages.stage_of(file.stem) or "train"
        name = stages.choose(self._files.root, split, [*self._divisions, *self._named, *self.found])
        return self._divisions.get(name) or self._whole(name)

    @cached_property
    def found(self) -> dict[str, Path]:
        """With a table named for training, only those of the other stages are looked for."""
        return lists.split_tables(self._files, self._fits, wants_whole=not self._has_training_table)

    def usual(self, stage: str) -> list[str]:
        names = [name for name, part in self._divisions.items() if part.stage == stage]
        found = stages.splits_for(stage, self.found)
        return names + [name for name in found if stage != "train" or not self._divisions_of(name)]

    def chosen(self, stage: str) -> list[str]:
        """A named table with a split column stands for its rows of that stage."""
        names = []
        for name in self._chosen[stage]:
            parts = self._divisions_of(name) if name in self._named else []
            own = [part.name for part in parts if part.stage == stage]
            if parts and not own:
                cause = f"has no rows for {stage}: its splits are {examples(repr(part.value) for part in parts)}"
                raise DatasetError(parts[0].table.path, cause, f"Name one of them, as in {stage}={parts[0].name!r}")
            names += own or [name]
        return names

    def left_out(self, part: Part) -> Iterator[DatasetError]:
        """With the training rows of a table: its rows that no stage takes by default."""
        if part.stage != "train" or part.name in self._chosen.get("train", ()) or "val" in self._chosen:
            return
        for other in self._divisions.values():
            if other.table is part.table and other.stage == stages.WHOLE:
                cause = f"has rows whose split is {other.value!r}, which no stage uses"
                remedy = f"To validate on them, write val={other.name!r}; to go without them, val={self.usual('val')}"
                yield DatasetError(part.table.path, cause, remedy, "layout")

    @cached_method
    def _whole(self, name: str) -> Part:
        source, stage = self._named.get(name) or (self.found[name], stages.stage_of(name) or "train")
        optional = {"train": (), "val": ("split", "group"), "test": tuple(self._columns)}[stage]
        listed = self._listed(name, stage, source) if isinstance(source, Path) else None
        return listed or self._read(name, stage, source, optional)

    def _read(self, name: str, stage: str, source: Path | TableText, optional: Sequence[str]) -> Part:
        root = self._files.root
        if isinstance(source, Path):
            rows, bases = read_table(self._files, source), path_bases(root, source)
        else:
            rows, bases = Table(source.name, source.text), [root, root / "images"]
        table = ImageTable(rows, self._columns, optional, may_split_by_folder=name == stages.WHOLE, extra=self._extra)
        return Part(name, stage, table, bases, is_named=name in self._named)

    def _listed(self, name: str, stage: str, file: Path) -> Part | None:
        """None unless the file is a list of a table's images. Those of a folder such as `test/` only share names."""
        _, part = self._files.file_and_part(name)
        if not part and (self._fits(file) or (stage != "train" and lists.has_folder_for(self._files, stage))):
            return None
        tables = lists.labelled_tables(self._files, self._fits)
        names = _listed_names(self._files, file, part) if tables else []
        matching = {}
        for path in tables if names else ():
            whole = self._read(name, stage, path, ("split", "group"))
            rows, errors = _rows_of(names, whole.table, file, self._files.root)
            if rows:
                matching[path] = replace(whole, is_named=True, chosen_rows=rows, errors=errors, has_own_folders=False)
        return matching[lists.best(list(matching))] if matching else None

    def _divisions_of(self, name: str) -> list[Part]:
        return [part for part in self._divisions.values() if part.table is self._whole(name).table]

    @cached_property
    def _divisions(self) -> dict[str, Part]:
        """The parts of the tables whose split column has several values."""
        found = [] if self._has_training_table else stages.splits_for("train", self.found)
        wholes = [self._whole(name) for name in dict.fromkeys([*self._named, *found])]
        divided = [whole for whole in wholes if whole.chosen_rows is None and len(whole.table.splits) > 1]
        taken = {*self._named, *self.found} - {whole.name for whole in divided}
        parts: dict[str, Part] = {}
        for whole in divided:
            splits = whole.table.splits
            has_namesakes = _share_names(whole.table)
            for value, stage in self._stages(whole.table).items():
                is_free = value and value not in taken and value not in parts
                name = value if is_free else f"{Path(whole.name).stem}_{value}"
                part = replace(whole, name=name, stage=stage, value=value)
                parts[name] = replace(part, chosen_rows=splits[value], has_own_folders=has_namesakes)
        return parts

    def _stages(self, table: ImageTable) -> dict[str, str]:
        """Each value's stage. Values such as the numbers of folds train, once one of them is named for evaluation."""
        named = {name: stage for stage in ("train", "test", "val") for name in self._chosen.get(stage, ())}
        found = {value: stages.stage_of(value) or named.get(value) for value in table.splits}
        if not any(found.values()):
            cause = f"its splits are called {examples(map(repr, found))}"
            raise DatasetError(table.path, cause, f"Say which one validates, as in val={[*found][-1]!r}", "layout")
        others = stages.WHOLE if "train" in found.values() else "train"
        return {value: stage or (others if value else stages.WHOLE) for value, stage in found.items()}


def path_bases(root: Path, file: Path) -> list[Path]:
    """The folders that a table's paths may be relative to."""
    beside = file.parent
    is_of_its_folder = stages.folder_stage(beside.name) and not stages.stage_of(file.stem)
    places = [beside, root] if is_of_its_folder else [root, beside]
    if root in beside.parents:
        places.append(beside.parent)
    return list(dict.fromkeys(place / inner for inner in ("", file.stem, "images") for place in places))


def _share_names(table: ImageTable) -> bool:
    """Whether two of its splits list the same name."""
    names = [{row.cell(table.image) for row in rows} for rows in table.splits.values()]
    return sum(map(len, names)) > len(set().union(*names))


def _listed_names(files: Files, path: Path, part: str) -> list[str]:
    """The images that a file lists, each once. Empty if it says more about them, unless a part of it was named."""
    is_table = path.suffix.lower() not in NESTED_SUFFIXES
    if not part and is_table and any(len(row.filled) > 1 for row in read_table(files, path).sample()):
        return []
    entries = read_split(files, path, part)
    has_labels = not part and any(entry.label for entry in entries)
    return [] if has_labels else list(dict.fromkeys(entry.name for entry in entries))


def _rows_of(names: list[str], table: ImageTable, list_file: Path, root: Path) -> tuple[list[Row], list[DatasetError]]:
    """The rows of the listed images, in the list's order, and an error for each name that fits none or several."""
    rows_by_image = defaultdict(list)
    for row in table.rows:
        rows_by_image[row.cell(table.image)].append(row)
    images = [image for image in rows_by_image if image]
    known = ImageNames(root, [str(root / posix(image)) for image in images], images)
    has_folders = any("/" in posix(image) for image in images)
    rows, errors = [], []
    for name in names:
        found = known.find(name if has_folders else posix(name).rpartition("/")[2])
        if len(found) == 1:
            rows += rows_by_image[images[found[0]]]
        else:
            cause = f"lists {name!r}, which fits {len(found)} images of {table.path}"
            remedy = "Give the image a row in that table, or write its name as the table does"
            errors.append(DatasetError(list_file, cause, remedy, "missing file"))
    return rows, errors
