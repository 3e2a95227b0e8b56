"""Where the images or masks of a table are. Unlike an annotation file, a table often names them without any folder."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path, PureWindowsPath

from visionfeed.errors import DatasetError, examples
from visionfeed.formats import stages
from visionfeed.formats.files import Files
from visionfeed.formats.files.names import folder_of, is_for_derived_images, is_for_masks, is_image, loosely, stem
from visionfeed.formats.files.resolving import ListedImages, as_path, ever_shorter, follow, resolve
from visionfeed.formats.readers.tables.parts import Part
from visionfeed.formats.unsupported import explained

Paths = dict[str, str | DatasetError]  # by the text that lists them. A missing file has the path where it should be.

_MASK_ENDINGS = "", "_mask", "_label", "_gt", "_seg"


class Places:
    """A listed path is resolved as in any format. A listed folder that leads nowhere is then searched for.

    Args:
        files: The dataset.
        argument: The source's argument for their folder: `images` or `masks`.
        folder: Its value.
    """

    def __init__(self, files: Files, argument: str, folder: str | None) -> None:
        self._files, self._argument, self._folder = files, argument, folder
        self._of_masks = argument == "masks"

    def listing(self, part: Part, names: Iterable[str]) -> ListedImages:
        bases = [self._top] if self.is_named_for(part) else part.bases
        return ListedImages(Path(part.table.path), part.name, [name for name in dict.fromkeys(names) if name], bases)

    def is_named_for(self, part: Part) -> bool:
        """A table that was found, not named, keeps to its own folders if the argument names another stage's."""
        return self._folder is not None and (part.is_named or stages.stage_of(self._folder) in (None, part.stage))

    def find(
        self,
        part: Part,
        names: Iterable[str],
        others: Callable[[], Iterable[ListedImages]] = tuple,
        images: Collection[object] = (),
    ) -> Paths:
        """`others` gives the listings of the other splits. A mask cannot be one of `images`."""
        listing = self.listing(part, names)
        whole_names = [name for name in listing.names if is_image(name) or not self._of_masks]
        resolved = resolve(self._files, listing._replace(names=whole_names), others)
        paths: Paths = dict(zip(whole_names, resolved, strict=True))
        by_folder = defaultdict(list)
        for name in listing.names:
            by_folder[as_path(name).rpartition("/")[0]].append(name)
        lost = {}
        for folder, its_names in by_folder.items():
            found = (paths[name] for name in its_names if name in paths and paths[name] not in images)
            if not any(isinstance(path, DatasetError) or self._is_at_home(folder, path) for path in found):
                lost[folder] = its_names
        claims: dict[str, str] = {}
        for folder, its_names in lost.items():
            has_any_folder = len(lost) == len(by_folder) and (PureWindowsPath(folder).anchor or folder[:1] == "~")
            searched = self._search(part, listing.bases, "" if has_any_folder else folder, its_names, images)
            for name in its_names:
                path = paths[name] = searched.get(name) or os.path.normpath(listing.bases[0] / as_path(name))
                if (rival := claims.setdefault(path, name)) != name and name in searched:
                    cause = f"lists both {rival!r} and {name!r}, and only {path} fits them"
                    paths[name] = DatasetError(listing.file, cause, "Restore the other file", "missing file")
        vars(self).pop("_by_key", None)  # which is as large as the dataset, and quick to make again
        return paths

    def require_any(self, part: Part, paths: Paths) -> None:
        """If not even one file's folder has pictures, the cause is not a missing file."""
        files, root, kind = self._files, self._files.root, self._argument
        folders = {folder_of(path) for path in paths.values() if isinstance(path, str)}
        if not folders or any(map(files.in_folder, folders)):
            return
        cause = f"none of its {kind} is found ({examples(paths, 3)})"
        remedy = f"Name their folder with {kind}=..., or their column with columns={{{kind[:-1]!r}: ...}}"
        error = DatasetError(root, f"{root} holds {files.describe(root)}", remedy)
        error = error if files.has_images(root) else explained(error)
        raise DatasetError(part.table.path, f"{cause}, and {error.cause}", error.remedy, "missing file")

    def _is_at_home(self, listed_folder: str, path: str) -> bool:
        """`val/images` must not become `images`."""
        if not self._files.is_file(path):
            return False
        stage = stages.folder_stage(listed_folder.partition("/")[0])
        return stage in (None, "train") or stage in map(stages.folder_stage, Path(path).parent.parts)

    def _search(
        self, part: Part, bases: Sequence[Path], listed_folder: str, names: list[str], images: Collection[object]
    ) -> dict[str, str]:
        """In the folders that rank best for the split. A name that two of them hold is ambiguous."""
        tail = listed_folder.removeprefix("./").strip(".")
        forms = [tail, *ever_shorter(tail)] if self._of_masks else [tail]  # a mask may be listed by its image's path
        homes = [os.path.normpath(base / form) for form in forms for base in bases]
        may_be_deeper = not tail or not any(self._files.is_folder(base / tail) for base in bases)

        @cache
        def rank(folder: str) -> int | None:
            fits = folder in homes or (may_be_deeper and (not tail or folder.endswith(f"/{tail}")))
            return self._rank(part, folder) if fits else None

        @cache
        def preference(folder: str) -> tuple[bool, int, bool]:
            is_of_other_kind = is_for_masks(os.path.basename(folder)) != self._of_masks
            is_of_other_stage = part.has_own_folders and stages.split_of(self._files.root, folder) != part.stage
            return is_of_other_kind, [*homes, folder].index(folder), is_of_other_stage

        by_rank: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name in names:
            for path in self._called(as_path(name).rpartition("/")[2]):
                if path not in images and (place := rank(folder_of(path))) is not None:
                    by_rank[place][name].append(path)
        found = {}
        for name, paths in by_rank[min(by_rank, default=0)].items():
            best = min(preference(folder_of(path)) for path in paths)
            found[name], *rivals = (path for path in paths if preference(folder_of(path)) == best)
            if rivals:
                base = os.path.relpath(folder_of(found[name]), self._files.root).removesuffix(f"/{tail}")
                cause = f"has several files for {name!r}: {examples([found[name], *rivals])}"
                remedy = f"Name the folder, as in {self._argument}={base!r}, or list whole paths"
                raise DatasetError(self._files.root, cause, remedy, "layout")
        return found

    def _rank(self, part: Part, folder: str) -> int | None:
        """A split's own folders come first, then those of no split, then training's. None for any other."""
        if self.is_named_for(part):
            return 0 if Path(folder).is_relative_to(self._top) else None
        if not self._of_masks and is_for_derived_images(os.path.basename(folder)):
            return None
        if not part.has_own_folders:
            return 0
        order = [part.stage, stages.WHOLE, "train"]
        stage = stages.split_of(self._files.root, folder)
        return order.index(stage) if stage in order else None

    def _called(self, name: str) -> list[str]:
        """A name without a suffix fits any, and a number fits with any leading zeros."""
        if is_image(name):
            paths = self._by_key.get(_key(stem(name)), [])
            spelt_alike = [path for path in paths if loosely(os.path.basename(path)) == loosely(name)]
            return [path for path in spelt_alike if path.endswith(name)] or spelt_alike
        endings = _MASK_ENDINGS if self._of_masks else [""]
        paths = [path for ending in endings for path in self._by_key.get(_key(name + ending), ())]
        exact = {folder_of(path) for path in paths if stem(path) == name and not self._of_masks}
        return [path for path in paths if stem(path) == name or folder_of(path) not in exact]

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        is_outside = not self._top.is_relative_to(self._files.root)
        for top in [self._files.root, self._top] if is_outside else [self._files.root]:
            for path in self._files.walk(top):
                paths[_key(stem(path))].append(path)
        return paths

    @cached_property
    def _top(self) -> Path:
        """The folder that the argument names, in the root or in a folder that the root wraps."""
        files, name = self._files, self._folder or ""
        for holder in files.find(lambda folder: follow(files, folder, name)):
            if files.is_folder(path := Path(follow(files, holder, name) or "")):
                return files.undoubled(path)
        cause = f"has no folder {name!r}; it holds {files.describe(files.root)}"
        raise DatasetError(files.root, cause, f"Correct {self._argument}=...", "layout")


def _key(name: str) -> str:
    return name.lstrip("0") if name.isdecimal() else loosely(name)
