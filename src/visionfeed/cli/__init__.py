"""The `visionfeed` command."""

import itertools
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from visionfeed.cli import commands
from visionfeed.errors import DatasetError, DatasetWarning
from visionfeed.formats.text import read_yaml


def main(argv: Sequence[str] | None = None) -> None:
    args = list(sys.argv[1:] if argv is None else argv)
    try:
        with _plain_warnings():
            for config in _config_files(args):
                read_yaml(config)  # for its limits: jsonargparse has none on aliases or nesting
            if _trains(args):
                from visionfeed.cli.training import run  # imports the models, and timm with them

                run(args)
            else:
                commands.run(args)
    except DatasetError as error:
        sys.exit(f"error: {error}")


def _trains(args: list[str]) -> bool:
    """LightningCLI also takes options, such as a config, before its command."""
    return next((arg for arg in args if arg in commands.TRAINING | commands.TOOLS), None) in commands.TRAINING


def _config_files(args: list[str]) -> Iterator[str]:
    words = [word for arg in args for word in (arg.split("=", 1) if arg.startswith("-") else [arg])]
    for flag, value in itertools.pairwise(words):
        is_section = flag in ("--data", "--model", "--trainer") and os.path.isfile(value)
        if is_section or (flag in ("--config", "-c") and not value.lstrip().startswith("{")):
            yield value


@contextmanager
def _plain_warnings() -> Iterator[None]:
    usual = warnings.formatwarning

    def plain(message: Warning | str, *details: Any, **options: Any) -> str:
        return f"warning: {message}\n" if isinstance(message, DatasetWarning) else usual(message, *details, **options)

    warnings.formatwarning = plain
    try:
        yield
    finally:
        warnings.formatwarning = usual
