"""The `visionfeed` command."""

import os
import sys
from collections.abc import Sequence

from _visionfeed_help import TOOLS, TRAINING, WHOLE_HELP, short_help
from visionfeed.cli import command_line, commands, configs, messages
from visionfeed.core.lightning.remotes import listing_once


def main(argv: Sequence[str] | None = None) -> None:
    args = list(sys.argv[1:] if argv is None else argv)
    if text := short_help(args):
        print(text)
        sys.exit(0)
    with messages.short_errors(), messages.plain_warnings(), messages.each_once(), listing_once():
        _run(configs.located(command_line.keeping_nulls(args)))


def _run(args: list[str]) -> None:
    command = next((arg for arg in args if arg in TRAINING | TOOLS), None)  # LightningCLI takes a config before it
    if command not in TRAINING:
        _find_users_modules()
        commands.run(args)
        return

    from visionfeed.cli import from_checkpoint, from_folder, training  # they import the models, and timm with them

    short_form = command if args[0] == command and command_line.positionals(args[1:]) else None
    if WHOLE_HELP in args:
        training.run([command, "--help"])
    elif short_form == "predict":
        from_checkpoint.predict(args[1:])
    elif short_form == "test":
        from_checkpoint.test(args[1:])
    elif short_form == "fit":
        _find_users_modules()
        from_folder.fit(args[1:])
    else:
        _find_users_modules()
        training.run(args)


def _find_users_modules() -> None:
    """Let `--model my_model.Net` import from the working folder, which an installed script does not search."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
