"""Patterns such as `masks/{split}/{id}_mask.png`, which say where files are and which of them belong together."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice, takewhile
from pathlib import Path

from visionfeed.errors import DatasetError, examples, require
from visionfeed.formats import stages
from visionfeed.formats.files import Files
from visionfeed.formats.files.names import ANY_SUFFIX, ARRAY_SUFFIX, IMAGE_SUFFIXES, by_folder, posix
from visionfeed.formats.files.pairing import Match

_TOKEN = re.compile(r"(\{[^{}/]*\}|\*)")
_SUFFIX = re.compile(r"\.[\w*]+$")
_PLACEHOLDERS = {"{id}": "(?P<id>[^/]+)", "{split}": "(?P<split>[^/]+?)"}


def is_pattern(text: str | None) -> bool:
    return text is not None and any(character in str(text) for character in "{}*")


class Pattern:
    """A path from the root with `{id}`, and perhaps `{split}` and `*`. None of the three spans folders.

    Args:
        argument: The name of the source's argument that it was given as.
        text: The pattern. Without a suffix, it fits any.
    """

    def __init__(self, argument: str, text: str) -> None:
        self._shown = f"{argument}={text!r}"
        path = posix(os.path.expanduser(text))
        literal = _TOKEN.sub("", path)
        tokens = set(_TOKEN.findall(path))
        is_valid = "{id}" in tokens and tokens <= {*_PLACEHOLDERS, "*"} and not is_pattern(literal)
        require(is_valid, argument, text, "a folder's name, or a pattern with {id} and perhaps {split} and *")
        self.specificity = len(literal)

        suffix = _SUFFIX.search(path)
        self._suffix = suffix[0].lower() if suffix else ".*"
        parts = _SUFFIX.sub("", path).split("/")
        fixed = list(takewhile(lambda part: not is_pattern(part), parts))
        self._start = "".join(f"{part}/" for part in fixed)
        self._expression = _compile("/".join(parts[len(fixed) :]))

    def find(self, files: Files, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> list[Match]:
        """The files that fit, from the root or else from the one folder that it wraps."""
        if self._suffix == ARRAY_SUFFIX:  # named in so many words, they are images whatever lies beside them
            suffixes = (ARRAY_SUFFIX,)
        matches_in = cache(lambda base: list(self._matches(files, base, suffixes)))
        bases = files.find(matches_in)
        if not bases:
            raise self._fits_nothing(files, suffixes)
        if len(bases) > 1:
            cause = f"has files that fit {self._shown} only below {examples(bases)}"
            raise DatasetError(
                files.root, cause, "Start the pattern with {split}/ or */, or with one of those", "layout"
            )
        return matches_in(bases[0])

    def _matches(self, files: Files, base: Path, suffixes: tuple[str, ...]) -> Iterator[Match]:
        start = os.path.join(os.path.normpath(base / self._start), "")
        for path in files.walk(os.path.normpath(start), suffixes):
            name, suffix = os.path.splitext(posix(path[len(start) :]))
            match = self._expression.fullmatch(name)
            if match and fnmatchcase(suffix.lower(), self._suffix):
                fields = match.groupdict()
                split = fields.get("split") or stages.split_of(files.root, os.path.dirname(path))
                place = tuple(value for field, value in fields.items() if field != "id")
                yield Match(path, fields["id"], split, place)

    def _fits_nothing(self, files: Files, suffixes: tuple[str, ...]) -> DatasetError:
        root = files.root
        start = Path(os.path.normpath(root / self._start))
        existing = next(folder for folder in (start, *start.parents) if files.is_folder(folder))
        cause = f"has no file that fits {self._shown}; it has {show_files(files, existing)}"
        if not any(fnmatchcase(suffix, self._suffix) for suffix in suffixes):
            cause += f"; only {', '.join(suffixes)} files are read"
        remedy = "Write one of those paths with {id} for the part that paired files share, and * for a folder"
        return DatasetError(root, cause, remedy, "layout")


def patterns_among(**arguments: str | None) -> dict[str, Pattern]:
    """Those of a source's arguments that are patterns, and not the names of folders."""
    return {name: Pattern(name, text) for name, text in arguments.items() if text and is_pattern(text)}


def show_files(files: Files, folder: Path) -> str:
    """A few paths from the root, from as many different folders as there are."""
    folders = by_folder(islice(files.walk(folder, ANY_SUFFIX), 100_000))
    each = 1 if len(folders) > 3 else 2
    shown = [path for paths in islice(folders.values(), 8) for path in paths[:each]]
    names = [posix(os.path.relpath(path, files.root)) for path in shown]
    return f"files such as {', '.join(names)}" if names else "no files"


def find_each(
    files: Files, patterns: dict[str, Pattern], suffixes: dict[str, tuple[str, ...]]
) -> dict[str, list[Match]]:
    """The files of each argument's pattern. `a_mask.png` fits `{id}.png` too, and goes to the longer pattern."""
    found = {}
    taken: set[str] = set()
    for argument, pattern in sorted(patterns.items(), key=lambda item: -item[1].specificity):
        matches = pattern.find(files, suffixes.get(argument, IMAGE_SUFFIXES))
        found[argument] = [match for match in matches if match.path not in taken]
        if not found[argument]:
            cause = f"has files that fit `{argument}`, such as {matches[0].path}, and another pattern fits them all too"
            raise DatasetError(files.root, cause, "Give each argument a pattern of its own", "layout")
        taken.update(match.path for match in matches)
    return found


def no_pairs(root: Path, argument: str, images: Sequence[Match], others: Sequence[Match]) -> DatasetError:
    image_ids, other_ids = (examples(map(_shown_id, matches), 3) for matches in (images, others))
    cause = f"has no file of `{argument}` that belongs to an image: the images are {image_ids}, and those {other_ids}"
    remedy = f"Put the rest of each name into a pattern, as in {argument}='folder/{{id}}_suffix.png'"
    return DatasetError(root, cause, remedy, "layout")


def _shown_id(match: Match) -> str:
    return f"{match.id!r} in {'/'.join(match.place)}" if match.place else repr(match.id)


def _compile(pattern: str) -> re.Pattern[str]:
    """Each `*` in a folder's name becomes a group. A placeholder that repeats must stand for the same text."""
    pieces = _TOKEN.split(pattern)
    expression = ""
    for position, piece in enumerate(pieces):
        if piece == "*":
            is_in_folder = "/" in "".join(pieces[position:])
            expression += f"(?P<folder{position}>[^/]*?)" if is_in_folder else "[^/]*?"
        elif piece not in _PLACEHOLDERS:
            expression += re.escape(piece)
        elif piece in pieces[:position]:
            expression += f"(?P={piece.strip('{}')})"
        else:
            expression += _PLACEHOLDERS[piece]
    return re.compile(expression)
