"""The `.hql` files, submitted by hand to real Spark and Hive. The servers fill in variables."""

import sys
from importlib.resources import files

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from hivemix import HivemixError
from orchestrator.engines.hive.columns import file_format
from tests.databases import fresh_name, open_database
from tests.oracles import adagrad, averaged
from tests.samples import sparse_problem
from tests.voting import MEMBER_ROWS, MEMBERS, mixed_prediction, mixed_weights

NAMES = ["site#a b", "tab\there", "two\r\nlines", "é|%41", "back\\slash", *map(str, range(5, 80))]


@pytest.fixture(scope="module", params=["spark", "hive"])
def database(request, tmp_path_factory):
    return open_database(request, tmp_path_factory.mktemp("tables"))


@pytest.fixture(scope="module")
def rows():
    x, y = sparse_problem(rows=300)
    x = sparse.csr_matrix(x.toarray() * (np.arange(300) % 7 > 0)[:, None])  # some rows are empty
    pairs = (zip(row.indices, row.data.clip(-1, 1), strict=True) for row in x)
    return [
        ({NAMES[i]: value for i, value in row}, label) for row, label in zip(pairs, y, strict=True)
    ]


@pytest.fixture(scope="module")
def data(database, rows):
    def item(name, value):
        return name if value == 1 else f"{name}:{value}"

    features = [[*(item(*pair) for pair in row.items()), None] for row, _ in rows]
    features = [row[:-1] if i % 2 else row for i, row in enumerate(features)]
    labels = [2 * label - 1 for _, label in rows]
    return database.load({"row_id": range(300), "features": features, "label": labels})


def submit(database, file, **variables):
    text = (files("hive_udfs") / file).read_text()
    return database.submit(text, python=sys.executable, **variables)


def weights_in(database, model):
    return dict(database.rows(f"SELECT feature, weight FROM {model}"))


def with_bias(rows):
    return [({"(bias)": 1.0} | features, label) for features, label in rows]


@pytest.fixture(scope="module")
def mixed(database, data):
    submit(
        database,
        "parameter_mixing.hql",
        data=data,
        model=(model := fresh_name()),
        options="-seed 0",
    )
    return model


def test_parameter_mixing_in_one_query(database, rows, mixed):
    rate = np.mean([label for _, label in rows])
    expected, _, _ = adagrad(with_bias(rows), {"(bias)": np.log(rate / (1 - rate))}, 0, 1)
    assert weights_in(database, mixed) == pytest.approx(expected, abs=1e-5)


def test_an_ipm_epoch_in_both_forms(database, rows, data, mixed):
    tables = {"examples": fresh_name(), "shard_features": fresh_name(), "shards": 3}
    submit(database, "examples.hql", data=data, **tables)
    hands = [[], [], []]
    for row_id, shard in sorted(database.rows(f"SELECT row_id, shard FROM {tables['examples']}")):
        hands[shard].append(with_bias(rows)[row_id])
    assert min(map(len, hands)) > 70
    start = weights_in(database, mixed)
    expected = averaged([adagrad(hand, start, shard, 2) for shard, hand in enumerate(hands)])
    for file in ("ipm_epoch.hql", "ipm_epoch_by_row.hql"):
        model = fresh_name()
        submit(database, file, previous=mixed, model=model, options="-epoch 2", **tables)
        assert weights_in(database, model) == pytest.approx(expected, abs=1e-5)


def test_scoring_and_evaluation(database, rows, data, mixed):
    weights, labels = weights_in(database, mixed), [label for _, label in rows]
    margins = [sum(weights[name] * x for name, x in row.items()) for row, _ in with_bias(rows)]
    submit(database, "score.hql", data=data, model=mixed, predictions=(scores := fresh_name()))
    found = [p for _, p in sorted(database.rows(f"SELECT row_id, prediction FROM {scores}"))]
    np.testing.assert_allclose(found, expit(margins), atol=1e-9)

    tied = np.round(found, 1).clip(0.1, 0.9) + 1e-5 * (np.arange(300) % 3)
    predictions = database.load({"row_id": range(300), "prediction": tied})
    (result,) = submit(database, "evaluate.hql", data=data, predictions=predictions)
    assert result == pytest.approx((300, log_loss(labels, tied), roc_auc_score(labels, tied)), 1e-9)


def test_members_vote_on_weights_and_combine_their_predictions(database, rows, data):
    columns = zip(*MEMBER_ROWS, strict=True)
    members = database.load(dict(zip(["modelid", "feature", "weight"], columns, strict=True)))
    submit(database, "mix_members.hql", members=members, mix="vote", model=(model := fresh_name()))
    assert weights_in(database, model) == pytest.approx(mixed_weights(MEMBERS, "vote"))
    for mix in ("avg", "vote"):
        given = {"data": data, "members": members, "predictions": (scores := fresh_name())}
        submit(database, "score_members.hql", mix=mix, **given)
        found = [p for _, p in sorted(database.rows(f"SELECT row_id, prediction FROM {scores}"))]
        assert found == pytest.approx([mixed_prediction(MEMBERS, row, mix) for row, _ in rows])


def test_a_bad_label_fails_the_query(database):
    data = database.load({"features": [["a"], ["b"]], "label": [1, None]})
    with pytest.raises(Exception, match=r"(?i)script|subprocess|broken pipe|return code 2"):
        submit(database, "parameter_mixing.hql", data=data, model=fresh_name(), options="-seed 0")


@pytest.mark.parametrize("name", ["a.b", "a:b", "a,b", "a\nb", "`a`"])
def test_a_column_that_hive_cannot_hold_is_refused(name):
    with pytest.raises(HivemixError, match="Hive cannot hold a column named"):
        file_format(["id", name], "hive")
