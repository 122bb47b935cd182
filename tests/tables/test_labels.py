import pytest

from backpass.tables.kinds.labels import level_codes, level_key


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


@pytest.mark.parametrize("levels", [["M", "F"], list("ACGT"), ["NO", "SE"], [0, 1, 2], ["N", "T"]])
def test_letters_and_counts_are_not_taken_for_yes_and_no(levels):
    assert level_codes(levels, False).keys() == set(map(level_key, levels))
