"""Puts the commands together, and shows an expected error as one message rather than a traceback."""

import sys
from typing import Annotated

import typer

import steadyplant
from steadyplant.errors import SteadyplantError
from steadyplant_app.discovery import modules_of


def main() -> None:
    app = typer.Typer(
        help=steadyplant.__doc__,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(_root)
    for module in modules_of("steadyplant_cli.commands"):
        name = module.__name__.rpartition(".")[2].replace("_", "-")
        if hasattr(module, "command"):
            app.command(name)(module.command)
        else:
            app.add_typer(module.app, name=name)
    try:
        app(prog_name="steadyplant")
    except SteadyplantError as error:
        sys.exit(f"Error: {error}")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"steadyplant {steadyplant.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the release.")
    ] = False,
) -> None:
    """Holds the options that come before a command."""
