"""Where the tools save their pictures."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning.pytorch.utilities import rank_zero_info

from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.lightning.sets import new_catalog
from visionfeed.errors import DatasetError, StrPath, printable
from visionfeed.formats.writing import unused_path
from visionfeed.storage import absolute

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = ".png", ".jpg", ".jpeg", ".webp", ".svg", ".pdf"


def picture_path(output: StrPath, dm: DataModule[Any]) -> Path:
    """Refuses a bad place before the work is done. In a dataset, the picture might be taken for a sample."""
    path = absolute(output)
    if path.suffix.lower() not in _SUFFIXES:
        raise DatasetError(path, "is no name for a picture", f"End it in {', '.join(_SUFFIXES)}", "output")
    if new_catalog(dm).contains(path):
        raise DatasetError(path, "is inside the dataset, which is never written to", "Give another --output", "output")
    unused = unused_path(path)
    if unused != path:
        rank_zero_info(printable(f"{path} exists, so the picture is saved as {unused.name}"))
    return unused


def save(figure: "Figure", path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path)
    except OSError as error:
        raise DatasetError(path, f"cannot be written ({error.strerror})", "Give another --output", "output") from None
