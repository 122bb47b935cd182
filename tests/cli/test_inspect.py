import json
import os
import subprocess
import sys

TEXT = "day;at;price;town\n31/01/2024;18:00;1,5;Malmö\n01/02/2024;06:30;-200;\x1b[2J\n"


def inspect(*arguments, text=TEXT, **environment):
    command = [sys.executable, "-m", "backpass", "inspect", "-", *arguments]
    return subprocess.run(
        command, input=text, capture_output=True, encoding="utf-8", env=os.environ | environment
    )


def test_json_gives_each_columns_kind_missing_count_and_range():
    result = json.loads(inspect("--format", "json", "--missing", "-200").stdout)
    assert result["rows"] == 2
    assert [
        [column[key] for key in ("name", "kind", "missing", "min", "max")] for column in result["columns"]
    ] == [
        ["day", "date", 0, "2024-01-31", "2024-02-01"],
        ["at", "time", 0, "06:30:00", "18:00:00"],
        ["price", "number", 1, 1.5, 1.5],
        ["town", "category", 0, None, None],
    ]


def test_text_from_the_file_stays_text_in_any_terminal_and_notes_go_to_stderr():
    result = inspect(text="A title\n\n" + TEXT, PYTHONIOENCODING="ascii")
    assert result.stdout.startswith("2 rows, 4 columns")
    assert "Malm\\xf6, \\x1b[2J" in result.stdout
    assert "starts at line 3" in result.stderr


def test_a_mistake_gets_one_line_and_a_failing_status():
    result = inspect("--target", "prise")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == "error: standard input: unknown column 'prise': did you mean 'price'?\n"
