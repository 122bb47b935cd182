"""Input past a limit is refused before it takes much memory."""

import gzip
import subprocess
import sys

import pytest

READ_UNDER_A_CAP = """
import resource, sys
from backpass.errors import InputError
from backpass.tables.files.parts import Files
from backpass.tables.stream import Stream

resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for read in (lambda stream: stream.whole(), lambda stream: stream.sample(0)):
    try:
        read(Stream(Files(sys.argv[1:])))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.parametrize(
    ("start", "unit", "mebibytes", "message"),
    [
        (b"a,b\n", b"1,2\n", 4000, "expands to more than"),
        (b"", b"1,", 100, "no row ends within"),
        (b"", b"1,", 4, "at most 100,000"),
        (b"a,b\n1,", b"x", 12, "line 2 has a cell of more than"),
    ],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, start, unit, mebibytes, message):
    path = tmp_path / "table.csv.gz"
    path.write_bytes(gzip.compress(start) + gzip.compress(unit * (2**20 // len(unit))) * mebibytes)
    done = subprocess.run([sys.executable, "-c", READ_UNDER_A_CAP, path], capture_output=True, text=True)
    assert done.stdout.count(message) == 2, done.stdout + done.stderr
