"""A guess at a layout accounts for what it leaves unused: files that were never opened, and images in no record."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from visionfeed.core.listing.recognition.other_tasks import with_other_tasks
from visionfeed.core.listing.recognition.pooled_splits import pooled_splits
from visionfeed.core.listing.recognition.tried_remedies import with_unread_list
from visionfeed.core.listing.recognition.unused_folders import unused_folders
from visionfeed.core.listing.recognition.unused_lists import unused_lists
from visionfeed.core.listing.recognition.used_files import Usage
from visionfeed.core.listing.source import Source
from visionfeed.core.listing.survey import Survey
from visionfeed.core.origin import is_built_in
from visionfeed.errors import DatasetError
from visionfeed.formats.files.roots import dataset_root
from visionfeed.formats.reader import LayoutMatch


def review(
    source: Source[Any], survey_of: Callable[[str], Survey[Any]], all_sources: Callable[[], Sequence[Source[Any]]]
) -> Iterator[DatasetError]:
    """Errors where the records are hardly right, or leave files unused that have splits or labels.

    Args:
        source: A source that is trained on. A user's own is not reviewed.
        survey_of: Gives the survey of one of its splits.
        all_sources: Gives those of the whole DataModule, since another may use what this one leaves.
    """
    for error in _errors(source, survey_of) if is_built_in(type(source)) else ():
        if not any(_makes_up_for(other, error, source) for other in all_sources() if other != source):
            yield error


def _errors(source: Source[Any], survey_of: Callable[[str], Survey[Any]]) -> list[DatasetError]:
    files = source._file_tree
    training = [survey_of(split) for split in source.splits("train")]
    doubts = list(pooled_splits(source, (record for found in training for record in found.listed)))
    doubts = doubts or [with_unread_list(doubt, type(source), files) for doubt in source._doubts()]
    doubts = [with_other_tasks(it, type(source), files) if it.kind == "one class" else it for it in doubts]
    if not training or any(found.errors or not found.listed for found in training):  # then files only seem unused
        return [doubt for doubt in doubts if doubt.kind != "unused file"]
    if doubts or files.root_is_file or (source.official_counts and _is_published(source)):
        return doubts
    usage = Usage(source, survey_of)
    errors = [*unused_lists(usage), *unused_folders(usage)]
    return [] if errors and _is_published(source) else errors


def _is_published(source: Source[Any]) -> bool:
    """A published dataset is no guess, and comes with many files for other tasks."""
    return source._match(source._file_tree.for_trial()) == LayoutMatch.NAMED


def _makes_up_for(other: Source[Any], error: DatasetError, source: Source[Any]) -> bool:
    if error.kind == "one class":
        return list(other.class_names()) != list(source.class_names())
    is_inner = dataset_root(other.root).is_relative_to(source.folder)
    return error.kind == "unused file" and is_inner and Path(error.path).is_relative_to(dataset_root(other.root))
