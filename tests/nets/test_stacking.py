"""The neural stackers."""

import json
import signal

import numpy as np
import pytest
from scipy.special import expit

import hivemix
from hivemix_core.stacking.blend import NET_STACKERS, STACKERS
from hivemix_core.stacking.tasks import TASKS, Rows
from tests.stacking.samples import (
    COMMAND,
    MODELS,
    bibtex,
    fitted,
    problem,
    run_stack,
    write_problem,
)
from tests.test_cli import on_a_terminal


def scores_of(task, rows, stackers=STACKERS):
    out_of_fold = fitted(task, rows, stackers, folds=2).out_of_fold
    return {name: TASKS[task].score(values, rows.targets) for name, values in out_of_fold.items()}


def test_each_net_learns_what_no_line_can():
    predictions, _ = problem("regression", 1000, 2)
    scores = scores_of("regression", Rows(predictions, predictions.max(2)))
    assert all(scores[name] < 0.8 * scores["linear"] for name in (*NET_STACKERS, "all")), scores


def test_a_label_learns_from_those_that_go_with_it():
    """Half of the labels repeat the others, but their own models know nothing of them."""
    random = np.random.default_rng(0)
    predictions, targets = problem("binary", 1500, 6)
    blind = expit(random.normal(-0.4, 0.1, predictions.shape))
    rows = Rows(np.hstack([predictions, blind]), np.hstack([targets, targets]))
    scores = scores_of("binary", rows, ["linear", "mlp", "cnn2d", "gcn"])
    assert max(scores["mlp"], scores["gcn"]) < 0.95 * min(scores["cnn2d"], scores["linear"]), scores


@pytest.mark.parametrize("task", TASKS)
def test_noise_shows_no_gain_and_costs_the_nets_little(task):
    predictions, targets = problem(task, 400, 6)
    targets = targets[::-1].copy()
    constant = TASKS[task].score(np.tile(targets.mean(0), (400, 1)), targets)
    scores = scores_of(task, Rows(predictions, targets))
    assert min(scores.values()) > constant
    assert all(scores[name] < 1.05 * scores["linear"] for name in NET_STACKERS), scores


def test_no_label_has_a_part_in_the_predictions_for_its_group_on_any_threads():
    predictions, targets = problem("binary", 120)
    groups = np.arange(120) % 2
    flipped = np.where((inside := groups == 0)[:, None], 1 - targets, targets)
    before, after = (
        fitted("binary", Rows(predictions, y), STACKERS, groups=groups, folds=2, threads=threads)[1]
        for y, threads in ((targets, 1), (flipped, 2))
    )
    assert all(np.array_equal(before[name][inside], after[name][inside]) for name in before)
    assert any(not np.allclose(before[name], before["linear"]) for name in NET_STACKERS)


def test_each_seed_shuffles_the_models():
    blend = fitted("binary", problem("binary", 20), ["cnn1d"], folds=2, seeds=4).blend
    orders = [tuple(net["order"][:-1]) for net in blend.nets["cnn1d"]]
    assert orders[::2] == orders[1::2]
    assert len(set(orders)) > 1
    assert all(sorted(order) == [0, 1, 2] for order in orders)


def test_one_model_one_label_and_four_alike_rows():
    rows = Rows(np.full((4, 1, 1), 0.5), np.zeros((4, 1)))
    out_of_fold = fitted("regression", rows, NET_STACKERS, folds=2).out_of_fold
    assert all(((values > -0.1) & (values <= 0.5)).all() for values in out_of_fold.values())


def test_the_command_saves_nets_that_predict_the_same(tmp_path):
    predictions, _ = problem("regression", 300, 2)
    write_problem(tmp_path, Rows(predictions, predictions.max(2)), problem("regression", 9, 2))
    summary = json.loads(run_stack(f"{COMMAND} --save saved --folds 2 --json", tmp_path))
    assert (list(summary["stackers"]), summary["left_out"]) == ([*STACKERS, "all"], {})
    assert {*summary["members"]} <= {*NET_STACKERS}
    test = [tmp_path / f"test.{name}.csv" for name in MODELS]
    hivemix.load_stacker(tmp_path / "saved").write_predictions(test, tmp_path / "again.csv")
    again, out = (
        np.loadtxt(tmp_path / n, delimiter=",", skiprows=1) for n in ("again.csv", "out.csv")
    )
    assert again == pytest.approx(out)


def test_ctrl_c_stops_the_nets_and_leaves_no_file(tmp_path):
    write_problem(tmp_path, problem("binary"), problem("binary", 9))
    process, screen = on_a_terminal(f"stack {COMMAND} --seeds 500", tmp_path)
    next(chunk for chunk in screen if b"Cross-validating" in chunk)
    process.send_signal(signal.SIGINT)
    assert b"Traceback" not in b"".join(screen)
    assert (process.wait(), (tmp_path / "out.csv").exists()) == (130, False)


def test_on_bibtex_the_graph_net_is_a_tenth_below_the_mean(public_data):
    train, test = bibtex(public_data)
    blend = fitted("binary", train, ["gcn"], folds=2).blend
    assert TASKS["binary"].score(blend.predict(test.predictions), test.targets) < 0.9 * 0.04305
