import json

import pytest

from backpass.errors import InputError
from backpass.tables.columns import Column, level_key

COLUMN = Column("price", "number", decimal=",", unit="€", missing=("-200",), width=3, target_position=2)


def test_a_column_survives_json():
    assert Column.from_record(json.loads(json.dumps(COLUMN.to_record()))) == COLUMN


@pytest.mark.parametrize("field", COLUMN.to_record())
def test_a_record_with_a_field_absent_or_of_the_wrong_type_is_refused(field):
    record = COLUMN.to_record()
    for wrong in ({}, [1], 1.5):
        with pytest.raises(InputError, match=field):
            Column.from_record(record | {field: wrong})
    del record[field]
    with pytest.raises(InputError):
        Column.from_record(record)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("Yes", " YES "),
        (1, "1.0"),
        ("1,5", 1.5),
        (True, "TRUE"),
        (True, 1),
        ("é", "e\u0301"),
        (">50K.", ">50K"),
    ],
)
def test_spellings_of_one_label_share_a_key(a, b):
    assert level_key(a) == level_key(b)


@pytest.mark.parametrize(("a", "b"), [(10, 1), (-1, 1), (2**60, 2**60 + 1), ("1,000", 1), ("A+", "A-")])
def test_different_labels_have_different_keys(a, b):
    assert level_key(a) != level_key(b)
