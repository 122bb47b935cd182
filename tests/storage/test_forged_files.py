"""A file with a true checksum may say anything. Whatever is done with it gives a result or an InputError."""

import copy
import random
from contextlib import chdir, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mutating import mutate
from storage.examples import INPUTS, NUMBER, TABLE, X, outputs
from typer.main import get_command

from backpass import InputError, Network, Regressor, cli, load
from backpass.storage import model_file

pytestmark = pytest.mark.filterwarnings("ignore")
FILES = {path.stem: path for path in sorted(Path(__file__).with_name("format1").glob("*.safetensors"))}
BACKPASS = get_command(cli.build())
ARRAY_CHANGES = [
    lambda x: x[:-1],
    lambda x: x[..., :-1],
    lambda x: x[:0],
    lambda x: x[None],
    lambda x: x.T,
    lambda x: x.astype("f" if x.dtype == "d" else "d"),
    *(lambda x, factor=factor: x * factor for factor in (-1, 0, 1e9, 1e36, np.nan)),
]


@pytest.fixture(autouse=True)
def folder(tmp_path):
    with chdir(tmp_path):
        yield


def forge(record, chance):
    if chance.randrange(5):
        return mutate(record.details, chance)
    name, change = chance.choice(list(record.arrays)), chance.randrange(len(ARRAY_CHANGES))
    record.arrays[name] = ARRAY_CHANGES[change](record.arrays[name])
    return f"{name}: change {change}"


def uses(kind):
    """Each way of using the file m."""
    is_table = kind in ("classifier", "regressor")
    y = list("abc") * 20 if kind == "mlp_classifier" else NUMBER > 0.5 if is_table else NUMBER
    (pd.DataFrame(TABLE) if is_table else pd.DataFrame(X, columns=["p", "q"])).assign(y=y)[:9].to_csv(
        "rows.csv", index=False
    )

    def predict():
        model = load("m")
        assert len(outputs(kind, model)) == model.predict(INPUTS.get(kind, X)).shape[0] == len(X)
        if hasattr(model, "partial_fit"):
            with suppress(ValueError):  # scikit-learn's own word on a parameter
                model.partial_fit(X, y)

    lines = ["inspect m", "export m -o m.onnx", "explain m --data rows.csv --target y --format json"]
    lines += ["predict m rows.csv --reasons 1"] * is_table
    return [predict, *(lambda line=line: BACKPASS(line.split(), standalone_mode=False) for line in lines)]


@pytest.mark.parametrize("kind", FILES)
def test_a_forged_file_works_or_is_refused(kind):
    true, ways, worked = model_file.read(FILES[kind]), uses(kind), []
    for seed in range(60):
        print(forge(record := copy.deepcopy(true), random.Random(seed)))
        model_file.write(record, "m")
        for use in ways:
            try:
                use()
                worked.append(True)
            except InputError:
                worked.append(False)
    assert any(worked) and not all(worked)


def test_forged_words_codes_or_shares_work_or_are_refused():
    shop, texts = np.arange(300) * 7 % 30, [f"w{row % 2} a{row % 7} b{row % 23}" for row in range(300)]
    frame = pd.DataFrame({"shop": shop, "note": texts, "y": np.sin(shop**2) + 2 * (np.arange(300) % 7 < 3)})
    Regressor(members=2, width=4, epochs=2).fit(frame, "y").save("true")
    true, worked = model_file.read("true"), []
    assert true.details["encoding"]["texts"] and true.details["encoding"]["categories"]
    for seed in range(150):
        record, chance = copy.deepcopy(true), random.Random(seed)
        part = {name: record.details[name] for name in ("encoding", "shares")}
        print(forge(model_file.Record(record.kind, part, record.arrays), chance))
        record.details.update(part)
        model_file.write(record, "m")
        with suppress(InputError):
            worked.append(len(load("m").attribute(frame[:3]).values))
    assert 0 < len(worked) < 150


def test_a_forged_sketch_or_later_score_works_or_is_refused():
    day = np.arange(600) // 4
    frame = pd.DataFrame({"date": np.datetime64("2024-01-01") + day, "x": np.sin(np.arange(600))})
    frame["y"] = day**0.5
    frame.to_csv("rows.csv", index=False)
    Regressor(width=8, depth=1, members=2, epochs=20, random_state=0).fit(frame, "y").save("m")
    true = model_file.read("m")
    for change in ARRAY_CHANGES[:-1]:
        (record := copy.deepcopy(true)).arrays["seen"] = change(true.arrays["seen"])
        model_file.write(record, "m")
        BACKPASS(["evaluate", "m", "rows.csv"], standalone_mode=False)
    del true.details["summary"]["metrics"]["later"]["baseline"]["mae"]
    model_file.write(true, "m")
    with pytest.raises(InputError, match="metrics do not pair up"):
        load("m")


def many_members(details):
    details["members"] *= 5001


def many_layers(details):
    details["members"][0] |= {"sizes": [1] * 1002, "activations": [{"name": "sigmoid"}] * 1001}


def huge_layer(details):
    details["members"][0]["sizes"][1] = 10**12


def padded_labels(details):
    details["target"]["classes"] = {"dtype": "str", "values": ["x" * 10**5, *["y"] * 10**5]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (many_members, "10,000 members"),
        (many_layers, "1,000 layers"),
        (huge_layer, "do not fit the layer sizes"),
        (padded_labels, "too many and too long"),
    ],
)
def test_a_small_file_cannot_ask_for_much(change, message):
    change((record := model_file.read(FILES["classifier"])).details)
    model_file.write(record, "m")
    with pytest.raises(InputError, match=message):
        load("m")


def test_save_writes_nothing_that_load_would_refuse(monkeypatch):
    net = Network([2, 1])
    with monkeypatch.context() as smaller, pytest.raises(InputError, match="header holds 100 bytes"):
        smaller.setattr(model_file, "MAX_HEADER_BYTES", 100)
        net.save("m")
    net.b[0][0] = np.nan
    with pytest.raises(InputError, match="NaN"):
        net.save("m")
    assert not Path("m").exists()
