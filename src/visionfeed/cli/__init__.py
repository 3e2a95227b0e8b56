"""The `visionfeed` command."""

import sys
from collections.abc import Sequence

from _visionfeed_launcher import TOOLS, TRAINING, asks_for_help, print_help
from visionfeed.cli import commands, configs, messages, words


def main(argv: Sequence[str] | None = None) -> None:
    args = list(sys.argv[1:] if argv is None else argv)
    if asks_for_help(args):
        print_help()
        sys.exit(0)
    with messages.short_errors(), messages.plain_warnings():
        _run(configs.located(words.keeping_nulls(args)))


def _run(args: list[str]) -> None:
    command = next((arg for arg in args if arg in TRAINING | TOOLS), None)  # LightningCLI takes a config before it
    if command not in TRAINING:
        commands.run(args)
        return

    from visionfeed.cli import from_checkpoint, from_folder, training  # they import the models, and timm with them

    is_short_form = args[0] == command and bool(words.positionals(args[1:]))
    if is_short_form and command == "fit":
        from_folder.fit(args[1:])
    elif is_short_form and command == "predict":
        from_checkpoint.predict(args[1:])
    elif is_short_form and command == "test":
        from_checkpoint.test(args[1:])
    else:
        training.run(args)
