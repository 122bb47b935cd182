"""The `backpass` command. Each command is a module with a `command` function, which imports what it needs."""

import io
import os
import sys
from importlib import import_module

import typer

from backpass.cli.terminal import error_line, note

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


def _run() -> None:
    """Output is flushed here, as a failure at the interpreter's exit could only be shown as a traceback."""
    try:
        build()(prog_name="backpass")
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit would try again
            raise


def main() -> None:
    if sys.stdout is None:  # it was closed, and Python then drops whatever is printed
        sys.stdout = io.TextIOWrapper(io.BytesIO())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # the reader has all that it wants
        sys.exit(1)
    except Exception as error:
        if not (line := error_line(error)):
            raise
        note(line)
        sys.exit(1)
