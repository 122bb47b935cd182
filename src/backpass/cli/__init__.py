"""The `backpass` command. Each command is a module with a `command` function, which imports what it needs."""

import io
import sys
from importlib import import_module

import typer

from backpass.cli.terminal import note
from backpass.errors import InputError

COMMANDS = ("train", "predict", "evaluate", "inspect", "explain", "check", "export")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("backpass", version("backpass"))
        raise typer.Exit


def build() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
    )

    @app.callback()
    def backpass(
        version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
    ) -> None:
        """A fast multilayer perceptron that shows its work."""

    for name in COMMANDS:
        app.command(name)(import_module(f"{__name__}.{name}").command)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build()(prog_name="backpass")
    except (InputError, MemoryError) as error:
        note(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(1)
