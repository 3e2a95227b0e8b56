"""Telling a published dataset as it was downloaded from one that its user has rearranged."""

from pathlib import Path

from visionfeed.classification.sources.class_folders import has_split_folders
from visionfeed.core.listing.source import LayoutMatch
from visionfeed.formats import folders, stages
from visionfeed.formats.tables.entries import PATH_AND_REST
from visionfeed.formats.text import peek


def match_unless_rearranged(root: Path, places: list[Path]) -> LayoutMatch:
    """Split folders or labelled lists that lie beside the download are the user's own splits, and come first."""
    if not places or has_split_folders(root) or _has_labelled_lists(root):
        return LayoutMatch.NONE
    return LayoutMatch.NAMED


def _has_labelled_lists(root: Path) -> bool:
    for folder in folders.find(root, lambda folder: bool(_split_lists(folder)))[:1]:
        for path in _split_lists(folder):
            for line in peek(path, 4096).splitlines()[:5]:
                match = PATH_AND_REST.fullmatch(line.replace(",", " ").replace(";", " ").replace('"', "").strip())
                if match and match["rest"]:
                    return True
    return False


def _split_lists(folder: Path) -> list[str]:
    return [path for path in folders.files(folder, (".txt", ".csv")) if stages.stage_of(folders.stem(path))]
