import pytest
from tables.reading import kinds, lists, read

from backpass.errors import InputError

ROWS = "31,New York,1.5\n45,Oslo,2.25\n27,Oslo,\n52,New York,4\n"
CLEAN = "age,city,score\n" + ROWS
VALUES = {
    "age": [31, 45, 27, 52],
    "city": ["New York", "Oslo", "Oslo", "New York"],
    "score": [1.5, 2.25, None, 4],
}
RESAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",\n", ",?\n").replace("New York", '"New York"').replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Survey of 2024\n\n" + CLEAN,
    "padded title": "Survey,,\nExported,2024-05-01,\n,,\n" + CLEAN,
    "title with a comma": "Survey, spring\n" + CLEAN,
    "comments": "# made by hand\n# in May, 2024\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "fence": "```csv\n" + CLEAN + "```\n",
    "groups": "Person,,Result\n" + CLEAN,
    "units": "age,city,score\nyears,,points\n" + ROWS,
    "dashes for units": "age,city,score\n-,,-\n" + ROWS,
    "total": CLEAN + "Total,,7.75\n",
    "source": CLEAN + "\nSource: the survey\n",
    "empty rows": CLEAN.replace("45", "\n,,\n  \n45") + ",,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "rows end in a separator": "age,city,score\n" + ROWS.replace("\n", ",\n"),
    "header again": CLEAN.replace("27", "age,city,score\n27"),
    "title and header again": "Part 1\n" + CLEAN.replace("27", '\nPart 2\n\ufeff"AGE",City,Score\n27'),
    "units again": "age,city,score\nyears,,points\n"
    + ROWS.replace("27", "age,city,score\nyears,,points\n27"),
    "savetxt": "# " + CLEAN,
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_file_reads_like_the_clean_one(tmp_path, name):
    known = read(tmp_path, CLEAN).schema
    assert lists(read(tmp_path, RESAVED[name])) == VALUES
    assert lists(read(tmp_path, RESAVED[name], known)) == VALUES


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        (ROWS, "1 2 3", 4),
        ("1,5;2,5\n3,5;4,25\n", "1 2", 2),
        ("p,x,s\ne,x,s\np,b,y\ne,b,s\n", "1 2 3", 4),
        ("class,cap,skin\ne,x,s\np,b,y\ne,b,s\n", "class cap skin", 3),
        ("0,1,2\n0.5,3,1\n0.25,8,0\n", "0 1 2", 2),
        ("0,1,label\n" + "0.5,3,a\n0.25,8,b\n" * 5, "0 1 label", 10),
        ("country,2019,2020\nPeru,5,6\nChad,7,9\n", "country 2019 2020", 2),
        ("1,2,3\n4,5,7\n", "1 2 3", 2),
        ("a,,\nb,1,2\na,3,4\nb,5,7\n", "1 2 3", 4),
        ("price\n1,5\n2,25\n", "price", 2),
        ("city\nNew York\nSan Jose\nOslo\n", "city", 3),
        ("a,a,,b\n1,2,3,4\n", "a a_2 3 b", 1),
        ('"x" "y"\n"1" 5 6\n"2" 7 9\n', "1 x y", 2),
        ('"x","y"\n' + "".join(f'"{n}",5,{n % 2}\n' for n in range(1, 7)), "1 x y", 6),
        ("1.5\t2\t3\n4.5\t\t5\t6\n7.5\t8\t1\n", "1 2 3", 3),
        ("kind,n\nTotal,5\nPart,3\nTotal,4\n", "kind n", 3),
    ],
)
def test_the_header_is_told_from_the_data(tmp_path, text, names, rows):
    table = read(tmp_path, text)
    assert (list(table.values), table.rows) == (names.split(), rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "1,Lima\n", "line 6 has 2 cells where the header has 3"),
        (CLEAN + "1,Lima,2,3\n5,Oslo,1\n", "line 6 has 4 cells.*column 4"),
        ("age,city,score\n1,Lima\n" + ROWS, "line 2 has 2 cells"),
        ("1,Lima\n" + ROWS, "line 1 has 2 cells"),
        ("age,city\n" + ROWS, "line 2 has 3 cells"),
        ("age,city,score\n4O,Lima,1\n" + ROWS, 'column "age", line 2: "4O" is not a number'),
        ("4O,Oslo,1\n" + ROWS, 'column "1", line 1: "4O" is not a number'),
        ('n,note\n1,"open\n2,b\n3,c\n', "line 2 opens a quote"),
        ('n,note\n1,"a\nb"\n\n2,c\n3,c\nx,d\n', 'column "n", line 7'),
        ("age,city\n", "no data rows"),
        ("\n\n", "no rows"),
    ],
)
def test_a_fault_is_reported_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_flags_override_the_layout(tmp_path):
    assert read(tmp_path, "7,3\n4,5\n", header=True).rows == 1
    assert read(tmp_path, "a,b\nc,d\n", header=False).rows == 2
    assert lists(read(tmp_path, "x:y\n" * 2 + "a:b\n1:2\n", separator=":", skip=2)) == {"a": [1], "b": [2]}
    assert lists(read(tmp_path, 'n\tsaid\n1\t"so\n2\tno\n', quotes=False))["said"] == ['"so', "no"]


def test_a_named_column_without_values_is_kept_and_not_used(tmp_path):
    assert kinds(read(tmp_path, "a,b,c\n1,,2\n3,,5\n")) == ["number", "text", "number"]


def test_a_header_that_comes_again_among_words_is_still_the_header(tmp_path):
    table = read(tmp_path, "cap,smell\nflat,none\nbell,foul\n" * 2)
    assert lists(table) == {"cap": ["flat", "bell"] * 2, "smell": ["none", "foul"] * 2}
