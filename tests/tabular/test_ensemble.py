import joblib
import pytest
from distributed import Client, get_task_stream
from long_jobs import table

from backpass import Classifier

FRAME = table(1000)
SMALL = {"width": 16, "depth": 2, "epochs": 8, "members": 3, "random_state": 0}


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dask_cluster_trains_the_members_and_trials_to_the_same_bytes(tmp_path):
    Classifier(**SMALL, trials=5, n_jobs=1).fit(FRAME, "y").save(tmp_path / "local")
    cluster = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(**cluster), joblib.parallel_config(backend="dask"), get_task_stream() as tasks:
        model = Classifier(**SMALL, trials=5, checkpoint=tmp_path / "state").fit(FRAME, "y")
    model.save(tmp_path / "remote")
    assert (tmp_path / "remote").read_bytes() == (tmp_path / "local").read_bytes()
    assert len({task["worker"] for task in tasks.data}) == 2
