"""A labelling tool's own files often lie beside the masks or the COCO JSON that they were converted to."""

from pathlib import Path

from visionfeed.core.listing.source import LayoutMatch
from visionfeed.formats.tables.legend import legend_files
from visionfeed.segmentation.sources.coco import COCOSegmentation
from visionfeed.segmentation.sources.mask_folders import MaskFolders
from visionfeed.segmentation.sources.mask_list import MaskList


def unless_exported(root: Path) -> LayoutMatch:
    """The match of a format that is under the root. It gives way to an export that can be read as it is."""
    if COCOSegmentation._match(root) or MaskList._match(root):
        return LayoutMatch.NONE
    if MaskFolders._match(root) and legend_files(root):
        return LayoutMatch.NONE
    return LayoutMatch.GENERAL
