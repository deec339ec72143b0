"""Fitting stackers, scoring them on rows that they did not see, and choosing among them.

A fold's labels have no part in the predictions for that fold. The other rows are split again, and
it is on their smaller part that nets stop and that `all` makes the choice that the fold scores.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, Protocol

import numpy as np

from hivemix_core.errors import HivemixError
from hivemix_core.jit import Array
from hivemix_core.stacking.blend import NET_STACKERS, Blend, cells_of, check_torch, fit_plain
from hivemix_core.stacking.choice import choose
from hivemix_core.stacking.folds import deal
from hivemix_core.stacking.linear import linear_margins
from hivemix_core.stacking.tasks import Parameters, Rows, Task

ALL = "all"
_INNER_PARTS = 6  # one of them judges
_FEWEST_ROWS = 4


class Progress(Protocol):
    def begin(self, activity: str, total: int | None = None) -> None: ...
    def advance(self, units: int, note: str = "") -> None: ...


class Fitted(NamedTuple):
    blend: Blend
    out_of_fold: dict[str, Array]  # of each stacker, and of `all` if there are several


class _Fold(NamedTuple):
    held_out: Array
    learned: Array
    judging: Array
    order: Array  # of the models
    seed: int


def fit_blend(
    task: Task,
    rows: Rows,
    stackers: Sequence[str],
    *,
    groups: Array | None = None,
    folds: int = 5,
    seeds: int = 1,
    seed: int = 0,
    threads: int = 1,
    progress: Progress,
) -> Fitted:
    """The mean of those `stackers` that help. The result does not depend on `threads`."""
    groups = np.arange(len(rows.targets)) if groups is None else groups
    _check_counts(groups, folds, seeds, seed, threads)
    check_torch(stackers)
    plan = list(_folds(groups, rows.predictions.shape[2], folds, range(seed, seed + seeds)))
    run = _Run(task, rows, groups, stackers, progress)
    progress.begin("Cross-validating", len(plan) * (1 + len(run.net_names)))
    out_of_fold: dict[str, Array] = {}
    nets: dict[str, list[Parameters]] = {name: [] for name in run.net_names}
    with run.pool(threads) as pool:
        inner = [pool.submit(run.fit_inner, fold) for fold in plan]
        trained = [
            {name: pool.submit(run.train, name, fold, start.result) for name in nets}
            for fold, start in zip(plan, inner, strict=True)
        ]
        scored = [
            pool.submit(run.predict, fold, start.result, {n: job.result for n, job in jobs.items()})
            for fold, start, jobs in zip(plan, inner, trained, strict=True)
        ]
        for fold, jobs, predicted in zip(plan, trained, scored, strict=True):
            for name, values in predicted.result().items():
                total = out_of_fold.setdefault(name, np.zeros(rows.targets.shape))
                total[fold.held_out] += values / seeds
            for name, job in jobs.items():
                nets[name].append(job.result())
    members = choose(task, {name: out_of_fold[name] for name in stackers}, rows.targets, groups)
    return Fitted(fit_plain(task, members, run.scale, rows).with_nets(nets), out_of_fold)


class _Run:
    """The jobs of one fold. Each waits only for jobs that went to the pool before it."""

    def __init__(
        self, task: Task, rows: Rows, groups: Array, stackers: Sequence[str], progress: Progress
    ) -> None:
        self.task, self.rows, self.groups, self.stackers = task, rows, groups, stackers
        self.progress, self.scale = progress, task.scale(rows)
        self.net_names = [name for name in stackers if name in NET_STACKERS]
        self._abandoned = threading.Event()

    @contextmanager
    def pool(self, threads: int) -> Iterator[ThreadPoolExecutor]:
        with ExitStack() as stack:
            if self.net_names:
                from hivemix_core.stacking.net_training import one_thread_each

                stack.enter_context(one_thread_each())
            pool = ThreadPoolExecutor(threads)
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(self._abandoned.set)  # so that Ctrl-C waits for no whole net
            yield pool

    def fit_inner(self, fold: _Fold) -> Blend:
        needed = self.stackers if len(self.stackers) > 1 else self.net_names
        return fit_plain(self.task, needed, self.scale, self.rows.take(fold.learned))

    def train(self, name: str, fold: _Fold, inner: Callable[[], Blend]) -> Parameters:
        from hivemix_core.stacking.net_training import train_net

        margins = self.task.margins(self.rows.predictions, self.scale)
        cells = cells_of(margins, linear_margins(margins, inner().plain["linear"]))
        del margins
        goals = self.task.goals(self.rows.targets, self.scale).astype(np.float32)
        parts = fold.learned, fold.judging
        net = train_net(name, self.task, cells, goals, parts, fold.order, fold.seed, self._go_on)
        self.progress.advance(1)
        return net

    def predict(
        self, fold: _Fold, inner: Callable[[], Blend], trained: dict[str, Callable[[], Parameters]]
    ) -> dict[str, Array]:
        rest = self.rows.take(np.sort(np.concatenate([fold.learned, fold.judging])))
        blend = fit_plain(self.task, self.stackers, self.scale, rest)
        nets = {name: [net()] for name, net in trained.items()}
        found = blend.with_nets(nets).by_member(self.rows.predictions[fold.held_out])
        if len(self.stackers) > 1:
            judging = self.rows.take(fold.judging)
            tried = inner().with_nets(nets).by_member(judging.predictions)
            members = choose(self.task, tried, judging.targets, self.groups[fold.judging])
            found[ALL] = np.mean([found[name] for name in members], 0)
        self.progress.advance(1)
        return found

    def _go_on(self) -> None:
        if self._abandoned.is_set():
            raise InterruptedError


def _folds(groups: Array, models: int, folds: int, seeds: range) -> Iterator[_Fold]:
    for seed in seeds:
        random = np.random.default_rng(seed)
        order, fold_of_row = random.permutation(models), deal(groups, folds, random)
        for fold in range(folds):
            rest = np.flatnonzero(fold_of_row != fold)
            apart = groups[rest] if np.ptp(groups[rest]) else rest  # one group must be cut
            parts = deal(apart, _INNER_PARTS, random)
            judges = parts == parts.max()  # the part that did not get the largest group
            held_out = np.flatnonzero(fold_of_row == fold)
            yield _Fold(held_out, rest[~judges], rest[judges], order, int(random.integers(2**31)))


def _check_counts(groups: Array, folds: int, seeds: int, seed: int, threads: int) -> None:
    given = {"folds": (folds, 2), "seeds": (seeds, 1), "seed": (seed, 0), "threads": (threads, 1)}
    for option, (value, least) in given.items():
        if not isinstance(value, int | np.integer) or value < least:
            raise HivemixError(f"--{option} is a whole number from {least} up, not {value!r}.")
    if len(groups) < _FEWEST_ROWS:
        raise HivemixError(f"stacking needs at least {_FEWEST_ROWS} rows, not {len(groups)}.")
    if (count := 1 + np.count_nonzero(np.diff(np.sort(groups)))) < folds:
        what = "rows" if count == len(groups) else "groups"
        raise HivemixError(f"--folds {folds} needs that many {what}, and there are {count}.")
