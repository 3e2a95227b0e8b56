"""Telling which layout a bare path has. The order of precedence is `LayoutMatch`."""

from collections.abc import Sequence

from visionfeed.core.listing.recognition.other_tasks import refuse_parts_as_classes, with_other_tasks
from visionfeed.core.listing.recognition.tried_remedies import line_that_reads, with_unread_list
from visionfeed.core.listing.source import R, Source
from visionfeed.errors import DatasetError, StrPath
from visionfeed.formats.files import Files
from visionfeed.formats.files.roots import dataset_root
from visionfeed.formats.reader import LayoutMatch, source_line
from visionfeed.formats.unsupported import explained, refuse_unsupported_root


def recognize(path: StrPath, known: Sequence[type[Source[R]]], files: Files | None = None) -> Source[R]:
    """The source that fits a bare path best. `files` is a view of that path, if there is one."""
    refuse_unsupported_root(path)
    files = files or Files(dataset_root(path))
    if not (files.root_is_file or files.is_folder(files.root)):
        remedy = f"Check the path. To download a dataset, name its source, as in {source_line(known[0].__name__, path)}"
        raise DatasetError(files.root, "does not exist; expected a dataset's folder", remedy, "layout")
    try:
        matches = {source: source._match(files.for_trial()) for source in known}
    except DatasetError as error:
        raise with_other_tasks(error, known[0], files) from None
    best_match = max(matches.values())
    if best_match == LayoutMatch.NONE:
        raise _fits_nothing(files, known)
    best = [source for source, match in matches.items() if match == best_match]
    if len(best) > 1:
        lines = " or ".join(source_line(source.__name__, path) for source in best)
        raise DatasetError(files.root, "fits more than one layout", f"Write {lines}", "layout")
    source = best[0](files.root)._seeing(files)
    if best_match == LayoutMatch.FALLBACK and source._classifies:
        refuse_parts_as_classes(source)
    return source


def _fits_nothing(files: Files, known: Sequence[type[Source[R]]]) -> DatasetError:
    root = files.root
    if files.root_is_file and (line := line_that_reads(known[0], Files(files.top), "train", root.name)):
        return DatasetError(root, "is a table, and a bare path names a dataset's folder", f"Write {line}", "layout")
    cause = f"fits none of {', '.join(source.__name__ for source in known)}"
    remedy = f"To learn what a source expects, name it, as in {source_line(known[-1].__name__, root)}"
    if files.root_is_file:
        return DatasetError(root, cause, remedy, "layout")
    if not (files.listing(root).files or files.subfolders(root)):
        return DatasetError(root, "is empty", "Give the folder that holds the images and their labels", "layout")
    error = DatasetError(root, f"holds {files.describe(root)}, which {cause}", remedy, "layout")
    if (with_format := explained(error)) is not error:
        return with_format
    return with_unread_list(with_other_tasks(error, known[0], files), known[0], files)
