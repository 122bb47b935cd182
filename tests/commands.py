"""The command line, run in this process."""

import io
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace

import pytest

from backpass.cli import main


def run(arguments, status=0):
    """What it printed, as `out` and `err`."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr(sys, "argv", ["backpass", *shlex.split(arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
    assert stop.value.code == status, err.getvalue()
    return SimpleNamespace(out=out.buffer.getvalue().decode(), err=err.getvalue())
