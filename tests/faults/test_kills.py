import pytest

import hivemix
from examples.click_log import write_log
from tests.interrupting import assert_nothing_is_left, kill_at_random

pytestmark = pytest.mark.timeout(0)


@pytest.mark.parametrize(("learner", "kills"), [("logistic", 50), ("fm", 10)])
def test_kills_on_one_machine(tmp_path, own_places, learner, kills):
    write_log(tmp_path, 600_000, 1, "csv", scale=10_000)  # so narrow that saves are quick
    expected = hivemix.train(data := tmp_path / "train.csv", "click", learner=learner)
    arguments = ["train", data, "--label=click", f"--learner={learner}"]
    print(seen := kill_at_random(arguments, tmp_path / "model.parquet", expected, kills))
    assert seen["resumed"]
    assert_nothing_is_left([], tmp_path)


@pytest.mark.parametrize(
    "name", ["spark", "hive", "pig-local", "hadoop-local", "pig-yarn", "hadoop-yarn"]
)
def test_kills_on_a_cluster(tmp_path, own_places, job, on, name):
    (arguments, expected), engine = (
        job(16 if name == "spark" else 3),
        on(name),
    )
    print(seen := kill_at_random([*arguments, *engine], tmp_path / "model.parquet", expected, 10))
    assert seen["resumed"]
    assert_nothing_is_left(engine, tmp_path)
