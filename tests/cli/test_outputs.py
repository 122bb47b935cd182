"""Outputs that fail: each ends in one plain line or in silence, and nothing is lost."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from backpass import Network

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and permission bits")
CHECK = "check spec.json"  # prints too little to fill a buffer, so the failure comes at the very end


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    Path("spec.json").write_text('{"Theta": [[[0.1, 0.2]]], "X": [1], "Y": [1]}')


def run(arguments, stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "backpass", *arguments.split()]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)


def test_a_closed_pipe_is_passed_over_in_silence():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as stream:
        done = run(CHECK, stream)
    assert (done.returncode, done.stderr) == (1, "")


def test_a_full_disk_gets_one_line():
    with Path("/dev/full").open("wb") as stream:
        done = run(CHECK, stream)
    assert (done.returncode, done.stderr) == (1, "error: [Errno 28] No space left on device\n")


def test_a_dash_means_stdout():
    assert run("explain spec.json -o - --format json").stdout.startswith("{")
    assert not Path("-").exists()


def test_a_write_protected_file_is_not_replaced():
    (path := Path("model")).write_text("precious")
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        pytest.skip("root may write to anything")
    with pytest.raises(PermissionError):
        Network([2, 1]).save(path)
    assert "permission denied" in run("explain --format text -o model").stderr
    assert path.read_text() == "precious"
