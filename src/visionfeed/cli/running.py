"""Running a command, and turning its errors into short messages."""

import itertools
import json
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from jsonargparse import ArgumentError

from _visionfeed_launcher import TOOLS, TRAINING
from visionfeed.cli import commands, messages
from visionfeed.cli.remedies import with_flags
from visionfeed.errors import BadArgument, DatasetError
from visionfeed.formats.text import read_yaml


def run_command(words: Sequence[str]) -> None:
    args = list(_keeping_nulls(words))
    try:
        with messages.plain_warnings():
            sections = filter(os.path.isfile, _values_of(args, "--data", "--model", "--trainer"))
            for config in [*_values_of(args, "--config", "-c"), *sections]:
                if not os.path.exists(config):
                    sys.exit(f"error: {config}: there is no such config")
                read_yaml(config)  # for its limits: jsonargparse has none on aliases or nesting
            if _trains(args):
                from visionfeed.cli.training import run  # imports the models, and timm with them

                run(args)
            else:
                commands.run(args)
    except DatasetError as error:
        sys.exit(f"error: {with_flags(error)}")
    except BadArgument as error:
        sys.exit(f"error: {error}")
    except (ArgumentError, ValueError) as error:
        if not isinstance(error, ArgumentError) and not messages.is_from_parser(error):
            raise
        sys.exit(f"error: {messages.condense(error)}\n`visionfeed COMMAND --help` lists the options.")


def _trains(args: list[str]) -> bool:
    """LightningCLI also takes options, such as a config, before its command."""
    return next((arg for arg in args if arg in TRAINING | TOOLS), None) in TRAINING


def _values_of(args: list[str], *flags: str) -> Iterator[str]:
    words = [word for arg in args for word in (arg.split("=", 1) if arg.startswith("-") else [arg])]
    return (value for flag, value in itertools.pairwise(words) if flag in flags and not value.lstrip().startswith("{"))


def _keeping_nulls(args: Sequence[str]) -> Iterator[str]:
    """jsonargparse turns `--data.dataset.val null` into the text "None". Within a whole mapping, null stays null."""
    skip = False
    for arg, following in itertools.pairwise([*args, ""]):
        flag, equals, value = arg.partition("=")
        keys = flag.replace(".init_args", "").split(".")
        if keys[0] == "--data" and len(keys) > 2 and (value if equals else following) == "null":
            nested: Any = None
            for key in reversed(keys[1:]):
                nested = {"init_args": {key: nested}}
            yield f"--data={json.dumps(nested)}"
            skip = not equals
        elif skip:
            skip = False
        else:
            yield arg
