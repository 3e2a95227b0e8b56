"""The commands other than training."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console

from _visionfeed_help import command_parsers
from visionfeed import tools
from visionfeed.cli import cache, command_line, data
from visionfeed.cli.remedies import with_flags
from visionfeed.core.lightning.datamodule import DataModule
from visionfeed.core.lightning.sets import cache_no_pixels
from visionfeed.errors import printable
from visionfeed.tasks import DATAMODULES
from visionfeed.tools.output import picture_path

_OVERRIDES = "Any argument of the DataModule can follow, as in --data.dataset.root PATH or --data.num_workers 4."


def run(args: list[str]) -> None:
    overrides, own = command_line.split_section(args, "data")
    parser = _parser()
    options = parser.parse_args(own or ["--help"])
    if overrides and "task" not in options:
        parser.error(f"this command reads no dataset, so it takes no {overrides[0].partition('=')[0]}")
    if options.command == "demo":
        from visionfeed.tools.demo import demo  # imports the models, and timm with them

        demo(options.output)
    elif options.command == "cache" and options.folder_action:
        options.folder_action(options)
    else:
        dm = _datamodule(options, overrides)
        if options.command not in ("bench", "cache"):
            cache_no_pixels(dm)
        options.action(dm, options)


def _check(dm: DataModule[Any], options: Namespace) -> None:
    found = tools.check(dm)
    report = replace(found, errors=list(map(with_flags, found.errors)), warnings=list(map(with_flags, found.warnings)))
    if options.json:
        print(report.to_json())
    else:
        Console(soft_wrap=True).print(report)  # a wrapped path cannot be copied
    if report.errors:
        sys.exit(1)


def _stats(dm: DataModule[Any], options: Namespace) -> None:
    path = picture_path(options.output, dm)
    statistics = tools.stats(dm, options.limit, path)
    Console().print(statistics)
    print(f"\n{statistics.to_yaml()}\n# Saved {printable(options.output.parent / path.name)}")


def _preview(dm: DataModule[Any], options: Namespace) -> None:
    path = picture_path(options.output, dm)
    tools.preview(dm, path, options.count, options.split, options.seed)
    print(f"Saved {printable(options.output.parent / path.name)}")


def _download(dm: DataModule[Any], options: Namespace) -> None:
    fetched = tools.download(dm, options.mirror)
    print("\n".join(f"Added {url}" for url in fetched) or "Nothing is missing")


def _bench(dm: DataModule[Any], options: Namespace) -> None:
    from visionfeed.tools.bench import bench

    Console().print(bench(dm, options.workers, options.seconds))


def _datamodule(options: Namespace, overrides: list[str]) -> DataModule[Any]:
    path = options.path or next(iter(command_line.values_of(overrides, "--data.dataset.root")), "")
    is_clear = not options.task if options.config else options.task and path
    if not is_clear:
        options.parser.error("give either --config FILE, or a task and a path")
    if options.config:
        return data.from_configs(options.config, overrides)
    return data.from_path(options.task, path, overrides)


def _parser() -> ArgumentParser:
    parser, parsers = command_parsers()
    actions = {"check": _check, "stats": _stats, "preview": _preview, "download": _download, "bench": _bench}
    for name, action in actions.items():
        _add_dataset(parsers[name])
        parsers[name].set_defaults(action=action, parser=parsers[name])
    _add_dataset(cache.add_actions(parsers["cache"]))

    parsers["check"].add_argument("--json", action="store_true", help="Print every problem as JSON.")
    add = parsers["stats"].add_argument
    add("--limit", type=_integer_from(1), metavar="N", help="Read only N samples, drawn at random. Default: all.")
    add("--output", type=Path, default="stats.png", metavar="FILE", help="The chart. Default: %(default)s.")
    add = parsers["preview"].add_argument
    add("--count", type=_integer_from(1), default=6, metavar="N", help="How many samples. Default: %(default)s.")
    add("--split", choices=["train", "val", "test", "predict"], default="train", help="Default: %(default)s.")
    add("--seed", type=_integer_from(0), default=0, metavar="N", help="Chooses the samples and their augmentation.")
    add("--output", type=Path, default="preview.png", metavar="FILE", help="The picture. Default: %(default)s.")
    parsers["download"].add_argument("--mirror", help="An address or folder that has the archives, or one archive.")
    add = parsers["bench"].add_argument
    add("--workers", type=_integer_from(0), nargs="+", metavar="N", help="The numbers of worker processes to try.")
    add("--seconds", type=float, default=3.0, metavar="S", help="Time for each trial. Default: %(default)s.")
    add = parsers["demo"].add_argument
    add("--output", type=Path, default="demo", metavar="FOLDER", help="For data and pictures. Default: %(default)s.")
    return parser


def _add_dataset(parser: ArgumentParser) -> None:
    about = f"One of {', '.join(DATAMODULES)}; or a source: {', '.join(data.SOURCES)}."
    parser.add_argument("task", nargs="?", choices=[*DATAMODULES, *data.SOURCES], metavar="TASK", help=about)
    parser.add_argument("path", nargs="?", metavar="PATH", help="The dataset's folder.")
    parser.add_argument("-c", "--config", action="append", metavar="FILE", help="A training YAML, in place of both.")
    parser.epilog = _OVERRIDES


def _integer_from(lowest: int) -> Callable[[str], int]:
    def integer(word: str) -> int:
        if int(word) < lowest:
            raise ArgumentTypeError(f"must be {lowest} or more, not {word}")
        return int(word)

    return integer
