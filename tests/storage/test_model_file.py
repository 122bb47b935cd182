import copy
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from storage.examples import X, models, outputs

from backpass import InputError, load
from backpass.storage import model_file

KINDS = ["network", "mlp_classifier", "mlp_regressor", "classifier", "regressor", "sparse"]


@pytest.fixture(scope="module")
def made():
    return models()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_comes_back_whole(made, kind, path):
    made[kind].save(path)
    saved, loaded = path.read_bytes(), load(path)
    assert (type(loaded), repr(loaded)) == (type(made[kind]), repr(made[kind]))
    assert np.array_equal(outputs(kind, loaded), outputs(kind, made[kind]))
    pickle.loads(pickle.dumps(loaded)).save(path)
    assert path.read_bytes() == saved


@pytest.mark.parametrize("kind", KINDS)
def test_files_of_format_1_always_open(kind):
    folder = Path(__file__).with_name("format1")
    right = json.loads((folder / "outputs.json").read_text())[kind]
    np.testing.assert_allclose(
        outputs(kind, load(folder / f"{kind}.safetensors"))[:8], right, rtol=1e-5, atol=1e-5
    )


def test_the_same_model_gives_the_same_bytes_whatever_the_threads(made, path):
    for kind, model in models(n_jobs=1).items():
        model.save(path)
        first = path.read_bytes()
        made[kind].save(path)
        assert path.read_bytes() == first


def test_partial_fit_goes_on_from_a_file_as_if_never_saved(made, path):
    model = copy.deepcopy(made["mlp_classifier"])
    model.save(path)
    twins = [twin.partial_fit(X, list("abc") * 20) for twin in (model, load(path))]
    assert np.array_equal(twins[0].coefs_[0], twins[1].coefs_[0])
    assert twins[0].loss_curve_ == twins[1].loss_curve_


def test_other_programs_can_read_the_weights(made, path):
    made["network"].save(path)
    assert np.array_equal(safetensors.numpy.load_file(path)["W1"], made["network"].W[0])


def test_every_cut_and_every_changed_byte_is_refused(made, path):
    made["network"].save(path)
    whole = path.read_bytes()
    for place in range(len(whole)):
        for damaged in whole[:place], whole[:place] + bytes([whole[place] ^ 5]) + whole[place + 1 :]:
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"model\.safetensors"):
                load(path)


def test_foreign_and_newer_files_are_told_apart(made, path, monkeypatch):
    safetensors.numpy.save_file({"weight": X}, path)
    with pytest.raises(InputError, match="not one that backpass saved"):
        load(path)
    path.write_bytes(pickle.dumps(made["network"]))
    with pytest.raises(InputError, match="not a safetensors file"):
        load(path)
    with monkeypatch.context() as future:
        future.setattr(model_file, "FORMAT", 99)
        made["network"].save(path)
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        load(path)


def test_a_failed_save_leaves_the_old_file(made, path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"the old model")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.safetensors"):
        made["network"].save(path)
    assert [(file.name, file.read_bytes()) for file in path.parent.iterdir()] == [
        (path.name, b"the old model")
    ]
