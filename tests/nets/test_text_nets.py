"""The `mlp`, `cnn` and `gru` learners, on arrays. torch may be absent, so it is imported late."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

import hivemix
from hivemix_core.errors import HivemixError
from hivemix_core.features.block import Block
from hivemix_core.features.terms import starts_of
from hivemix_core.jit import NO_FLOATS
from hivemix_core.nets.batches import Batcher
from hivemix_core.nets.sizes import Sizes, sizes_for
from hivemix_core.wire import payload_bytes, read_payload
from orchestrator.methods import nets
from tests import samples

every_net = pytest.mark.parametrize("kind", ["mlp", "cnn", "gru"])
readers = pytest.mark.parametrize("kind", ["cnn", "gru"])
# The bias, 9 categories, and 20 words for each of two text columns.
TEXT_COLUMN = np.repeat(np.array([-1, 0, 1], np.int16), [10, 20, 20])
TABLE = "by_feature.table"


def block_of(rows, values=NO_FLOATS):
    ids = np.array([feature for row in rows for feature in row], np.uint32)
    block = Block(starts_of(np.array([len(row) for row in rows], np.int64)), ids, values)
    for array in block[:2]:
        array.flags.writeable = False
    return block


def listings(count, seed=0, longest=6):
    """Rows, some with empty texts, and a target that is a sum over their features."""
    random = np.random.default_rng(seed)
    rows = [
        [
            *random.integers(10, 30, random.integers(4)),
            random.integers(1, 9),
            *random.integers(30, 49, random.integers(longest)),
        ]
        for _ in range(count)
    ]
    worth = np.random.default_rng(0).normal(0, 0.4, len(TEXT_COLUMN))
    return rows, np.array([worth[row].sum() for row in rows])


class Trained:
    def __init__(self, kind, rows, targets, weights=1.0, *, given=None, **how):
        from hivemix_core.nets.training import train_net

        self.kind, self.sizes = kind, sizes_for(kind, len(targets), [2, 3], given or {})
        block = rows if isinstance(rows, Block) else block_of(rows)
        masses = np.float32([weights * targets, weights * (1 - targets)])
        how = {"regression": True, "seed": 0, "threads": 1, "each_step": lambda: None} | how
        self.tensors, self.facts = train_net(kind, self.sizes, block, TEXT_COLUMN, *masses, **how)

    def margins(self, rows, text_column=TEXT_COLUMN):
        from hivemix_core.nets.predicting import net_margins

        block = rows if isinstance(rows, Block) else block_of(rows)
        return net_margins(self.kind, self.sizes, self.tensors, block, text_column, threads=1)


def briefly(kind, rows, targets, weights=1.0, **how):
    return Trained(kind, rows, targets, weights, given={"epochs": 2, "batch_size": 25}, **how)


def test_at_the_studys_size_the_defaults_are_its_sizes():
    mlp, gru = (sizes_for(kind, 1_400_000, [4.4, 26.0], {}) for kind in ("mlp", "gru"))
    assert (mlp.layers, mlp.learning_rate, gru.learning_rate) == ([192, 64, 64], 3e-3, 2e-3)
    assert (gru.layers, gru.filters, gru.filter_width) == ([192, 64, 64], 512, 5)
    assert gru.units == [256, 512]
    assert Sizes(**json.loads(json.dumps(asdict(gru)))) == gru


def test_units_are_one_for_all_text_columns_or_one_for_each():
    assert sizes_for("gru", 100, [2, 3], {"units": [7]}).units == [7, 7]
    assert sizes_for("gru", 100, [2, 3], {"units": [7, 9]}).units == [7, 9]
    with pytest.raises(HivemixError, match="--units has 3 numbers"):
        sizes_for("gru", 100, [2, 3], {"units": [7, 8, 9]})


def test_dropout_leaves_out_its_share_and_keeps_the_mean():
    batcher = Batcher(block_of([range(1, 41)] * 500), np.ones(50), TEXT_COLUMN, [])
    bags = batcher.batch(np.arange(500), 0.25, seed=1).bags
    assert np.bincount(bags.ids)[1:] / 500 == pytest.approx(0.75, abs=0.08)
    assert bags.values.sum() == pytest.approx(20_000, rel=0.02)


def test_updating_the_touched_rows_is_updating_them_all():
    """Against a dense product's gradient, and Adam's formulas with a second moment for each row."""
    import torch

    from hivemix_core.nets import first_layer

    random = np.random.default_rng(0)
    table = torch.tensor(random.normal(size=(300, 8)), dtype=torch.float32)
    dense, adam = table.double().requires_grad_(), first_layer.RowAdam(table, 0.01)
    second = torch.zeros(300, 1)
    for step in range(1, 30):
        x = sparse.random_array((12, 300), density=0.03, rng=random, dtype=np.float32).tocsr()
        bags = Block(x.indptr.astype(np.int64), x.indices.astype(np.uint32), x.data)
        sums = torch.tensor(x.toarray()).double() @ dense
        assert first_layer.bag_sums(bags, table).numpy() == pytest.approx(sums.detach(), abs=1e-5)
        of_sums, of_table = torch.autograd.grad(sums.sin().mean(), [sums, dense])
        adam.step(bags, of_sums.float(), 12)
        prior = of_sums.square().mean()
        second = 0.999 * second + 0.001 * (of_table.square().mean(1, keepdim=True) + prior)
        dense.data -= 0.01 * of_table / (second / (1 - 0.999**step)).sqrt()
    assert table.numpy() == pytest.approx(dense.detach(), abs=1e-5)


def plain_margin(net, row):
    """From torch's own layers, with one row at a time and so no padding."""
    import torch
    from torch.nn import functional

    tensors = {name: torch.tensor(array) for name, array in net.tensors.items()}

    def layer(name, values):
        return functional.linear(values, tensors[f"{name}.weight"], tensors[f"{name}.bias"])

    def vectors(column):
        return tensors[TABLE][[feature for feature in row if TEXT_COLUMN[feature] == column]]

    def states(column):
        words = vectors(column)[: net.sizes.most_words[column]]
        if net.kind == "cnn":
            weight, bias = (tensors[f"filters.{column}.{name}"] for name in ("weight", "bias"))
            kernels = weight.unflatten(1, (5, -1)).transpose(1, 2)
            padded = functional.pad(words, (0, 0, 2, 3)).T
            return functional.conv1d(padded, kernels, bias).T[: len(words)]
        gru = torch.nn.GRU(net.sizes.embedding, net.sizes.units[column])
        gru.load_state_dict({name: tensors[f"cells.{column}.{name}"] for name in gru.state_dict()})
        return gru(functional.pad(words, (0, 0, 0, 1)))[0][: len(words)]

    if net.kind == "mlp":
        values = tensors[TABLE][row].sum(0).relu()
    else:
        found = [s.amax(0) if len(s) else s.sum(0) for s in map(states, (0, 1))]
        values = torch.cat([layer("categories", vectors(-1).sum(0)).relu(), *found])
    for number in range(len(net.sizes.layers) - (net.kind == "mlp")):
        values = layer(f"hidden.{number}", values).relu()
    return layer("head", values).item()


@every_net
def test_margins_are_those_of_plain_torch_whatever_else_is_in_the_batch(kind):
    net = briefly(kind, *listings(200))
    rows = [[], *listings(25, seed=1, longest=50)[0], [3]]
    margins = net.margins(rows)
    assert margins.std() > 0.05
    assert margins == pytest.approx([plain_margin(net, row) for row in rows], abs=1e-4)
    assert net.margins(rows * 100) == pytest.approx(np.tile(margins, 100), abs=1e-4)
    assert net.margins([[]]) == pytest.approx(margins[:1], abs=1e-4)
    assert net.margins([]).shape == (0,)


@every_net
def test_scoring_needs_only_the_rows_of_features_that_were_learned(kind):
    net = briefly(kind, *listings(50))
    margins = net.margins([[12, 3, 31, 35]])
    assert net.margins([[12, 3, 9, 31, 49, 35]]) == pytest.approx(margins)
    kept = [0, 35, 3, 31, 12]
    net.tensors[TABLE] = net.tensors[TABLE][kept]
    assert net.margins([[4, 2, 3, 1]], TEXT_COLUMN[kept]) == pytest.approx(margins)


@every_net
def test_a_net_depends_on_its_seed_alone(kind):
    import torch

    rows, targets = listings(100)
    alone = briefly(kind, rows, targets).margins(rows)
    torch.manual_seed(1)
    with ThreadPoolExecutor(3) as pool:
        trained = pool.map(lambda seed: briefly(kind, rows, targets, seed=seed), [0, 1, 0])
        first, other, again = (net.margins(rows) for net in trained)
    assert first.tolist() == again.tolist() == alone.tolist() != other.tolist()


def test_rows_of_no_weight_are_left_out_and_the_unit_of_weight_is_free():
    rows, targets = listings(100)
    weights, given = np.arange(100.0) % 3 + 1, {"batch_size": 20}
    expected = Trained("mlp", rows, targets, weights, given=given)
    more = [[9, 49]] * 20 + rows, np.r_[np.ones(20), targets], np.r_[np.zeros(20), weights * 2**70]
    found = Trained("mlp", *more, given=given)
    assert expected.facts["history"]
    assert found.margins(more[0]).tolist() == expected.margins(more[0]).tolist()
    with pytest.raises(HivemixError, match="no row has a weight"):
        Trained("mlp", rows, targets, 0.0)


def test_rates_count_by_their_impressions():
    rates, impressions = np.tile([0.1, 0.9, 0.6], 100), np.tile([9000.0, 1000, 5000], 100)
    rows, given = [[1], [1], [2]] * 100, {"epochs": 10}
    net = Trained("mlp", rows, rates, impressions, regression=False, given=given)
    assert expit(net.margins([[1], [2]])) == pytest.approx([0.18, 0.6], abs=0.03)


@every_net
def test_the_defaults_learn_and_stop(kind):
    (rows, targets), (new, truth) = listings(400), listings(200, seed=1)
    noisy = targets + np.random.default_rng(2).normal(0, 0.5, len(targets))
    net = Trained(kind, rows, noisy, given={"batch_size": 64})
    assert np.mean((net.margins(new) - truth) ** 2) < 0.3 * truth.var()
    assert 0.15 < net.facts["held_loss"] < net.facts["history"][0]
    assert len(net.facts["history"]) < 100


@pytest.mark.parametrize("count", [1, 2, 20, 1000])
def test_noise_is_not_learned(count):
    rows, _ = listings(count)
    clicks = np.random.default_rng(count).random(count) < 0.3
    chances = expit(Trained("mlp", rows, clicks, regression=False).margins(rows))
    assert chances == pytest.approx(clicks.mean(), abs=0.05)


def test_with_plenty_of_rows_the_best_net_is_kept_and_none_is_trained_again(monkeypatch):
    monkeypatch.setattr("hivemix_core.nets.training._PLENTY_OF_ROWS", 0)
    rows, targets = listings(500)
    noisy = targets + np.random.default_rng(2).normal(0, 0.5, len(targets))
    net = Trained("mlp", rows, noisy, given={"batch_size": 64})
    held = np.random.default_rng([0, 0]).permutation(500)[:20]
    assert np.mean((net.margins(rows) - noisy)[held] ** 2) == pytest.approx(
        net.facts["held_loss"], rel=1e-4
    )
    assert net.facts["held_loss"] < 0.7 * noisy[held].var()


@pytest.mark.parametrize(
    ("kind", "plenty", "epochs"), [("mlp", 0, None), ("cnn", 10**6, None), ("gru", 0, 2)]
)
def test_a_net_does_not_depend_on_where_it_paused(kind, plenty, epochs, monkeypatch):
    from hivemix_core.nets import training

    monkeypatch.setattr(training, "_PLENTY_OF_ROWS", plenty)
    monkeypatch.setattr(training, "_MOST_EPOCHS", 4)
    problem, given = (kind, *listings(200)), {"batch_size": 32, "epochs": epochs}
    paused, pauses = None, 0
    while True:
        net = Trained(*problem, given=given, should_pause=lambda: True, paused=paused)
        if "paused" not in net.facts:
            break
        stored = read_payload(payload_bytes(net.tensors | {"facts": net.facts}))
        paused, pauses = training.Trained(stored, stored.pop("facts")), pauses + 1
    straight = Trained(*problem, given=given)
    assert pauses >= 7
    assert net.facts == straight.facts
    assert len(net.facts["history"]) >= 2
    np.testing.assert_equal(net.tensors, straight.tensors)


def test_slices_and_checkpoints_give_the_same_nets_and_folds(tmp_path, monkeypatch):
    options = {"label": "price", "log_target": True, "text": "title", "learner": "mlp"}
    options |= {"seeds": 3, "folds": 2, "epochs": 2, "batch_size": 200, "threads": 2}
    rows = samples.listings()

    def train(name):
        oof = tmp_path / f"{name}.csv"
        model = hivemix.train(rows, **options, oof=oof, out=tmp_path / name)
        return model.margins(rows).tolist(), model.settings["history"], oof.read_text()

    def stop_after_five(work, state):
        if next(slices) == 5:
            raise KeyboardInterrupt
        epoch(work, state)

    straight, slices, epoch = train("straight"), itertools.count(), nets.epoch
    monkeypatch.setenv("HIVEMIX_CHECKPOINTS", str(tmp_path / "checkpoints"))
    monkeypatch.setattr("orchestrator.checkpoints.WORK_PER_SAVE", 0)
    monkeypatch.setattr(nets, "SLICE_SECONDS", 0)
    monkeypatch.setattr(nets, "epoch", stop_after_five)
    with pytest.raises(KeyboardInterrupt), pytest.warns(match="will go on from a checkpoint"):
        train("sliced")
    with pytest.warns(match="going on from the checkpoint"):
        assert train("sliced") == straight
    assert next(slices) == 9  # the one that was stopped, and four for each of a task's two nets


@readers
def test_the_order_of_words_matters(kind):
    rows, flipped = [[31, 32, 33], [33, 32, 31]] * 50, np.arange(100) % 2
    net = Trained(kind, rows, flipped, regression=False, given={"epochs": 8, "dropout": 0.0})
    assert expit(net.margins(rows[:2])) == pytest.approx([0, 1], abs=0.1)


def test_huge_values_are_learned_like_any_others():
    signs = np.random.default_rng(0).uniform(-1, 1, 300)
    block = block_of([[1, 2]] * 300, np.float32([1e7 * signs, np.ones(300)]).T.ravel())
    net = Trained("mlp", block, np.abs(signs), given={"epochs": 10})
    assert net.margins(block) == pytest.approx(np.abs(signs), abs=0.15)


def test_diverging_is_an_error_with_a_remedy():
    with pytest.raises(HivemixError, match=r"diverged .* --learning-rate below 100"):
        Trained("mlp", *listings(100), given={"learning_rate": 100.0})


def test_each_step_can_cancel_and_torch_gets_its_threads_back():
    import torch

    def cancel():
        raise InterruptedError(torch.get_num_threads())

    before, given = torch.get_num_threads(), {"batch_size": 1024}
    with pytest.raises(InterruptedError, match=f"^{before + 1}$"):
        Trained("mlp", *listings(50), given=given, threads=before + 1, each_step=cancel)
    assert torch.get_num_threads() == before
