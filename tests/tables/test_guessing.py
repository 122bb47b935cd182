import string

import numpy as np
import pytest
from msgspec.structs import replace
from tables.reading import column, kinds, lists, read

from backpass.errors import InputError
from backpass.tables.frames import from_frame

N = 200
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("anything", np.arange(N), "id"),
        ("PassengerId", RANDOM.permutation(N) * 7, "id"),
        ("Unnamed: 0", RANDOM.permutation(N), "id"),
        ("code", [f"C-{n:x}" for n in range(N)], "id"),
        ("review", [f"it was {n} times better" for n in range(N)], "text"),
        ("price", np.sort(RANDOM.choice(10**6, N, replace=False)), "number"),
        ("stamp", 1_700_000_000 + np.arange(N), "number"),
        ("fiscal", 1800 + np.arange(N), "number"),
        ("day", 1 + np.arange(N), "number"),
        ("store_id", np.arange(N) % 9, "number"),
        ("tiny", np.arange(10), "number"),
        ("tiny", list("abcdefghij"), "category"),
        ("town", [f"t{n % 120}" for n in range(N)], "category"),
        ("children", ["0", "1", "2", "3+"] * 5, "category"),
        ("term", ["36 months", "60 months"] * 5, "category"),
        ("season", ["2010-11", "2011-12", "2012-13"], "category"),
        ("version", ["1.2.10", "1.3.11"], "category"),
        ("area", [f"{n * 997 % 99_999:05}" for n in range(50)] * 4, "category"),
        ("departs", ["0930", "1745", "2300"], "number"),
        ("month", ["01", "07", "12"], "number"),
        ("account", [10**16 + n % 5 for n in range(N)], "category"),
        ("nanoseconds", 17 * 10**17 + 10**9 * np.arange(N), "number"),
        ("flat", ["12B", "3", "7", "4B", "9B"] * 5, "category"),
        ("batch", ["2020_01", "2020_02"], "category"),
        ("invoice", [f"{'C' * (n % 5 == 0)}{5000 + n // 2}" for n in range(N)], "category"),
    ],
)
def test_only_what_cannot_be_a_feature_is_an_identifier_or_text(name, values, kind):
    assert kinds(from_frame({name: values, "other": RANDOM.random(len(values))}))[0] == kind


def test_the_only_feature_is_not_an_identifier():
    assert kinds(from_frame(np.arange(100.0).reshape(-1, 1))) == ["number"]


def test_flags_override_the_kinds(tmp_path):
    text = "id,zip,name,junk\n" + "".join(f"{n},0{n % 2}7,u{n},{'x' if n == 5 else n}\n" for n in range(30))
    table = read(tmp_path, text, numeric=["ID"], categorical=["zip"], targets="name", drop=["junk"])
    assert kinds(table) == ["number", "category", "category"]
    assert table.values["zip"].levels == ["007", "017"]


def test_a_misspelt_target_gets_the_nearest_name(tmp_path):
    with pytest.raises(InputError, match="did you mean 'income'"):
        read(tmp_path, "age,income\n1,2\n", targets="incom")


def test_spellings_merge_into_the_commonest(tmp_path):
    assert column(tmp_path, ["yes", "Yes", " Yes", "NO", "?"])[1] == ["Yes", "Yes", "Yes", "NO", None]
    assert column(tmp_path, list("MmMFfF"))[1] == list("MMMFFF")
    assert column(tmp_path, list("MmM"), keep_case=["v"])[1] == list("MmM")


@pytest.mark.parametrize("labels", [list(string.ascii_letters), ["AA", "Aa", "aa"], ["1.1", "1.10"]])
def test_spelling_that_carries_meaning_is_kept(tmp_path, labels):
    stored, values = column(tmp_path, labels * 2, categorical=["v"])
    assert stored.columns[0].cased
    assert values == labels * 2
    assert column(tmp_path, labels[::-1], stored)[1] == labels[::-1]


def test_words_that_only_look_missing_are_categories(tmp_path):
    assert column(tmp_path, ["None", "Na", "-", "NA"])[1] == ["None", "Na", "-", None]
    assert column(tmp_path, ["NA", "b"], not_missing=["NA"])[1] == ["NA", "b"]
    assert column(tmp_path, ["NA"], column(tmp_path, ["NA", "EU"])[0])[1] == ["NA"]


@pytest.mark.parametrize(
    ("marker", "rest"), [(-200, range(600, 2000, 50)), (-999, range(-20, 40)), (-99, [0, 1])]
)
def test_a_stand_in_for_missing_in_the_target_is_refused_until_a_flag_settles_it(tmp_path, marker, rest):
    cells = [*rest, marker, marker]
    with pytest.raises(InputError, match=f"--missing {marker}.*--not-missing {marker}"):
        column(tmp_path, cells, targets="v")
    assert column(tmp_path, cells, targets="v", missing=[marker])[1][-1] is None
    assert column(tmp_path, cells, targets="v", not_missing=[marker])[1][-1] == marker


@pytest.mark.parametrize("cells", [[-1, 1], [-1, 0, 1], [-10, 0, 10, 20], range(-30, 30)])
def test_ordinary_negative_targets_are_accepted(tmp_path, cells):
    assert column(tmp_path, [*cells] * 3, targets="v")[1] == [*cells] * 3


def test_stored_columns_are_found_by_name_and_the_others_cannot_fail(tmp_path):
    known = read(tmp_path, "unit price,grade\n1.5,1\n2,B\n3,C\n").schema
    table = read(
        tmp_path, "GRADE ;when;Unit_Price\n1;01/02/2024;2,5\n", known, verbatim=["when", "unit price"]
    )
    assert lists(table) == {"unit price": [2.5], "grade": ["1"]}
    assert {name: list(cells) for name, cells in table.verbatim.items()} == {
        "when": ["01/02/2024"],
        "Unit_Price": ["2,5"],
    }
    with pytest.raises(InputError, match='needs the column "grade"'):
        read(tmp_path, "unit price,grad\n1,A\n", known)


def test_columns_without_names_are_found_by_position_with_or_without_the_target(tmp_path):
    features = read(tmp_path, "y,1.5,a\nn,2,b\ny,3,a\nn,4,b\n", targets="1").schema.only(["2", "3"])
    features = replace(features, omissible=((0,),))
    for text in ("n,7,b\n", "7,b\n", ",7,b\n", "label,size,kind\nn,7,b\n"):
        assert lists(read(tmp_path, text, features)) == {"2": [7], "3": ["b"]}
    with pytest.raises(InputError, match="expects 3, or 2 without the target"):
        read(tmp_path, "n,7,b,1\n", features)
