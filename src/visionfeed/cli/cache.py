"""`visionfeed cache`, which fills, shows and clears a cache."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal

from visionfeed.core.lightning.datamodule import AnyDataModule
from visionfeed.core.samples.cache.layout import cache_folder, default_folder
from visionfeed.errors import DatasetError, printable
from visionfeed.storage import absolute
from visionfeed.tools import caching

_ACTIONS = {
    "fill": "Decode a dataset's training and validation sets into its cache, ahead of training.",
    "show": "Show how much a cache holds, and when it was last used.",
    "clear": "Remove a cache's entries. Other files in its folder stay.",
}


def add_actions(parser: ArgumentParser) -> ArgumentParser:
    """Returns the parser of `fill`, to which the caller adds the arguments that describe a dataset."""
    listed = parser.add_subparsers(title="actions", metavar="ACTION")
    parsers = {name: listed.add_parser(name, help=text, description=text) for name, text in _ACTIONS.items()}
    parser.set_defaults(folder_action=_show, folder=None)
    parsers["fill"].set_defaults(folder_action=None, action=_fill, parser=parsers["fill"])
    for name, action in (("show", _show), ("clear", _clear)):
        parsers[name].set_defaults(folder_action=action)
        parsers[name].add_argument("folder", nargs="?", metavar="FOLDER", help="Default: the folder of cache=True.")
    about = "Only the entries that nothing has used for this many days."
    parsers["clear"].add_argument("--unused", type=_days, metavar="DAYS", help=about)
    return parsers["fill"]


def _fill(dm: AnyDataModule, _: Namespace) -> None:
    folder = cache_folder(dm.cache) or default_folder()
    dm.cache = folder
    for dataset in [dm.train_set, *dm.val_sets]:
        caching.fill(dataset, dm.num_workers)
    _print_usage(folder)


def _show(options: Namespace) -> None:
    _print_usage(_folder(options))


def _clear(options: Namespace) -> None:
    folder = _folder(options)
    try:
        before = caching.usage(folder).total
        caching.clear(folder, options.unused)
    except OSError as error:
        cause = f"cannot be cleared ({error.strerror or 'another process keeps it locked'})"
        raise DatasetError(folder, cause, "Run this as the user who filled it, when no job is suspended") from None
    freed = max(before.size - caching.usage(folder).total.size, 0)  # a running job may have added more
    print(f"Freed {decimal(freed)} in {printable(folder)}")


def _print_usage(folder: Path) -> None:
    try:
        usage = caching.usage(folder)
    except OSError as error:
        raise DatasetError(folder, f"cannot be read ({error.strerror})", "Run this as the user who filled it") from None
    print(printable(folder))
    Console().print(usage)


def _folder(options: Namespace) -> Path:
    if options.folder is None:
        return default_folder()
    folder = absolute(options.folder)
    if not folder.is_dir():
        raise DatasetError(folder, "is not a folder", "Give the folder that training had as its cache", "cache")
    return folder


def _days(word: str) -> float:
    if not float(word) >= 0:
        raise ArgumentTypeError(f"must be 0 or more, not {word}")
    return float(word)
